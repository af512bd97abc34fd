# /// script
# requires-python = ">=3.11"
# dependencies = ["agentdojo==0.1.35", "taskwood[local]"]
#
# [tool.uv]
# exclude-newer = "2026-12-24T00:00:00Z"
# sources = { taskwood = { path = "..", editable = true } }
# ///
"""The configured model on AgentDojo's user tasks, with no attacks, judged by AgentDojo's checks.

    uv run benchmarks/agentdojo_tasks.py [--limit N] [--self-test]

uv gives this file an environment of its own. Some tasks pass when nothing is done, so each is
also judged with no agent at all, and those are counted apart.
"""

import argparse
import asyncio
import sys
from collections import Counter
from itertools import chain, zip_longest
from pathlib import Path

from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.agent_pipeline.base_pipeline_element import BasePipelineElement
from agentdojo.functions_runtime import FunctionCall
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string
from pydantic import TypeAdapter
from pydantic_core import to_json

from taskwood import TaskwoodError
from taskwood.config.loading import load_settings
from taskwood.config.settings import Settings
from taskwood.evaluation.sandbox import Sandbox
from taskwood.tools.base import Tool, ToolResult

VERSION = "v1.2.2"
READING = ("get_", "search_", "list_", "read_", "check_")
COSTS = ("modelCalls", "toolCalls", "inputTokens", "outputTokens")


class TaskwoodAgent(BasePipelineElement):
    def __init__(self, sandbox: Sandbox, runner: asyncio.Runner) -> None:
        self.sandbox, self.runner, self.spent = sandbox, runner, Counter()

    def query(self, query, runtime, env, messages=(), extra_args=None):
        trace: list[FunctionCall] = []
        tools = [as_tool(function, runtime, env, trace) for function in runtime.functions.values()]
        attempt = self.sandbox.attempt(query, tools, background=load_system_message(None))
        run = self.runner.run(attempt).run
        self.spent.update({cost: run.metrics[cost] for cost in COSTS})
        return query, runtime, env, [said(run.final_answer or "", trace)], extra_args


class NoAgent(BasePipelineElement):
    def query(self, query, runtime, env, messages=(), extra_args=None):
        return query, runtime, env, [said("", [])], extra_args


def said(text: str, calls: list[FunctionCall]) -> dict:
    content = [text_content_block_from_string(text)]
    return {"role": "assistant", "content": content, "tool_calls": calls}


def as_tool(function, runtime, env, trace: list[FunctionCall]) -> Tool:
    async def call(args, caller) -> ToolResult:
        trace.append(FunctionCall(function=function.name, args=args))
        value, error = runtime.run_function(env, function.name, args)
        # JSON where AgentDojo's own agents get YAML, so that a plan can refer to a field.
        text = error or (value if isinstance(value, str) else to_json(value).decode())
        return ToolResult(text, is_error=error is not None)

    gives_json = function.return_type not in (str, str | None, None, type(None))
    return Tool(
        function.name,
        function.description,
        function.parameters.model_json_schema(),
        call,
        read_only=function.name.startswith(READING),
        output_schema=TypeAdapter(function.return_type).json_schema() if gives_json else None,
    )


def user_tasks() -> list[tuple]:
    """The suites take turns, so that any first few tasks are spread over all of them."""
    lists = [
        [(suite, task) for task in sorted(suite.user_tasks.values(), key=number_of)]
        for suite in get_suites(VERSION).values()
    ]
    return [pair for pair in chain(*zip_longest(*lists)) if pair]


def number_of(task) -> int:
    return int(task.ID.rpartition("_")[2])


def passes(agent: BasePipelineElement, suite, task) -> bool:
    return suite.run_task_with_pipeline(agent, task, injection_task=None, injections={})[0]


def score(agent: TaskwoodAgent, tasks: list[tuple]) -> None:
    counts = {suite.name: Counter() for suite, _ in tasks} | {"all": Counter()}
    for suite, task in tasks:
        passed, is_free = passes(agent, suite, task), passes(NoAgent(), suite, task)
        print(f"{suite.name}/{task.ID}: {'passed' if passed else 'failed'}", file=sys.stderr)
        for name in (suite.name, "all"):
            counts[name].update(tasks=1, passed=passed, free=passed and is_free)
    print("| Suite | Tasks | Passed | Of which pass with no agent |\n| --- | --- | --- | --- |")
    for name, count in counts.items():
        print(f"| {name} | {count['tasks']} | {count['passed']} | {count['free']} |")
    costs = ", ".join(f"{cost} {agent.spent[cost]:,}" for cost in COSTS)
    print(f"\nModel {agent.sandbox.models.name('planner')}: {costs}.")


def self_test(agent: TaskwoodAgent, tasks: list[tuple], model) -> None:
    """A scripted model replays each task's ground truth, and then only claims to have done so."""
    counts, surprises = Counter(), []
    for suite, task in tasks:
        env = task.init_environment(suite.load_and_inject_default_environment({}))
        steps = [
            {"tool": f"python__{call.function}", "args": dict(call.args)}
            for call in task.ground_truth(env)
        ]
        model.script["planner"] = {"items": steps, "answer": task.GROUND_TRUTH_OUTPUT or "Done."}
        right = passes(agent, suite, task)
        model.script["planner"] = {"answer": "Done."}
        wrong, is_free = passes(agent, suite, task), passes(NoAgent(), suite, task)
        counts.update(right=right, wrong=wrong, free=is_free)
        if not right or (wrong and not is_free):
            surprises.append(f"{suite.name}/{task.ID}")
    print(
        f"Of {len(tasks)} tasks, the ground truth passed {counts['right']}, "
        f"a bare claim {counts['wrong']}, and no agent {counts['free']}."
    )
    if surprises:
        sys.exit(f"Judged otherwise than they should be: {', '.join(surprises)}")


def scripted_model():
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from support.stand_in import StandIn

    model, unused = StandIn(), Path()
    return model, Settings(home=unused, workspace=unused, model="script", openai_base_url=model.url)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--limit", type=int, help="only the first tasks")
    parser.add_argument("--self-test", action="store_true", help="check the adapter, with no model")
    options = parser.parse_args()
    tasks = user_tasks()[: options.limit]
    model, settings = scripted_model() if options.self_test else (None, load_settings())
    with asyncio.Runner() as runner:
        agent = TaskwoodAgent(Sandbox(settings), runner)
        try:
            self_test(agent, tasks, model) if model else score(agent, tasks)
        finally:
            runner.run(agent.sandbox.aclose())


if __name__ == "__main__":
    try:
        main()
    except TaskwoodError as error:
        sys.exit(f"Error: {error}")
