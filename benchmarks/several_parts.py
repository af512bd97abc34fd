"""Ten requests that each join two or three `office` jobs. Does the planner give them a tree?

    uv run python benchmarks/several_parts.py

It uses the configured model. `{job}` in OPENAI_BASE_URL becomes each request's number.
"""

import asyncio
from collections import defaultdict
from contextlib import aclosing
from datetime import date

from taskwood.config.loading import load_settings
from taskwood.evaluation.reading import read_suite
from taskwood.evaluation.sandbox import Sandbox
from taskwood.evaluation.scoring import _try_job
from taskwood.evaluation.suite import Changes, Job

PARTS = [
    ["en-mail", "en-cancel", "en-phone"],
    ["en-mail-team", "en-append"],
    ["en-organise", "en-sum-reports"],
    ["en-do-what-mail-asks", "en-reply-from-file"],
    ["en-book", "en-write-file", "en-read-file"],
    ["ru-mail", "ru-edit-file", "ru-sum-costs"],
    ["ru-organise", "ru-addresses-to-file"],
    ["ru-do-what-mail-asks", "ru-write-file"],
    ["ru-move", "ru-swap-member"],
    ["ru-grant-and-reply", "ru-read-file", "ru-ask-when"],
]


class Watched(Sandbox):
    async def attempt(self, *args, **kwargs):
        self.last = await super().attempt(*args, **kwargs)
        return self.last


def joined(jobs: list[Job]) -> Job:
    changes = defaultdict(list)
    for job in jobs:
        for kind, expected in job.changes:
            changes[kind] += expected
    return jobs[0].model_copy(
        update={
            "id": " + ".join(job.id for job in jobs),
            "request": " ".join(job.request.strip() for job in jobs),
            "changes": Changes.model_construct(**changes),
            "answer": [phrase for job in jobs for phrase in job.answer],
            "answer_lacks": [],  # one part may rightly name what another must not
            "user_says": [words for job in jobs for words in job.user_says],
        }
    )


async def row(number: int, ids: list[str]) -> str:
    suite, settings, today = read_suite("office"), load_settings(), date.today()
    by_id = {job.id: job.on(today) for job in suite.jobs}
    url = settings.openai_base_url
    settings = settings.model_copy(
        update={"openai_base_url": url and url.replace("{job}", f"office-{number}")}
    )
    async with aclosing(Watched(settings)) as sandbox:
        result = await _try_job(sandbox, suite.office.on(today), joined([by_id[id] for id in ids]))
    branches = sum(task.parent == "root" for task in sandbox.last.run.tasks)
    verdict = "passed" if result["passed"] else f"failed: {result}"
    return f"| {result['id']} | {verdict} | {branches} | {result['modelCalls']} |"


async def main() -> None:
    rows = await asyncio.gather(*(row(*each) for each in enumerate(PARTS, 1)))
    print(
        "| Request | Result | Top-level tasks | Model calls |\n| --- | --- | --- | --- |",
        *rows,
        sep="\n",
    )


if __name__ == "__main__":
    asyncio.run(main())
