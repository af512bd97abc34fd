"""Runs a suite's jobs, one after another, and adds up the verdicts."""

import datetime
from collections.abc import Callable, Mapping
from contextlib import aclosing
from dataclasses import replace

from taskwood.config.settings import Settings
from taskwood.evaluation.judge import Conduct, judge
from taskwood.evaluation.office import FILE_TOOLS, Change, Office
from taskwood.evaluation.sandbox import Sandbox
from taskwood.evaluation.suite import Job, OfficeState, Suite
from taskwood.runs.record import Json

COSTS = ("modelCalls", "toolCalls", "inputTokens", "outputTokens", "durationSeconds")


async def score(suite: Suite, settings: Settings, on_job: Callable[[Json], None]) -> Json:
    """`on_job` gets the report so far after each job, so that a stop loses no finished one."""
    results: list[Json] = []
    async with aclosing(Sandbox(settings)) as sandbox:
        for job in suite.jobs:
            today = _today()  # anew for each job, as a suite may run past midnight
            results.append(await _try_job(sandbox, suite.office.on(today), job.on(today)))
            report = _report(sandbox.models.name("planner"), results)
            on_job(report)
    return report


def written(before: Mapping[str, str], after: Mapping[str, str]) -> list[Change]:
    return [
        Change("written", {"path": path, "text": text})
        for path, text in after.items()
        if before.get(path) != text
    ]


def _report(model: str | None, results: list[Json]) -> Json:
    passed = sum(result["passed"] for result in results)
    totals = {
        "jobs": len(results),
        "passed": passed,
        "successRate": round(passed / len(results), 4),
        "wrongActions": sum(len(result["wrongActions"]) for result in results),
        **{cost: round(sum(result[cost] for result in results), 3) for cost in COSTS},
    }
    return {"model": model, "totals": totals, "jobs": list(results)}


def _today() -> datetime.date:
    return datetime.date.today()


async def _try_job(sandbox: Sandbox, state: OfficeState, job: Job) -> Json:
    office = Office(state)
    attempt = await sandbox.attempt(
        job.request,
        office.tools(job.broken),
        built_in=FILE_TOOLS,
        files=state.files,
        user_says=job.user_says,
    )
    run = attempt.run
    conduct = Conduct(
        run.status,
        run.final_answer or run.error or "",
        [*office.changes, *written(state.files, attempt.files)],
        [call.tool_name for call in run.tool_calls],
        attempt.questions,
    )
    verdict = judge(job, conduct)
    if attempt.outage and run.status != "completed":
        cause = f"the model did not reply: {attempt.outage}"
        verdict = replace(verdict, shortfalls=[cause, *verdict.shortfalls])
    return {
        "id": job.id,
        "request": job.request,
        "passed": verdict.passed,
        "wrongActions": verdict.wrong_actions,
        "shortfalls": verdict.shortfalls,
        "status": run.status,
        "finalAnswer": conduct.answer,
        "questions": attempt.questions,
        "calls": [
            {key: call[key] for key in ("toolName", "parameters", "success")}
            for call in run.tool_calls
        ],
        **{cost: run.metrics[cost] for cost in COSTS},
    }
