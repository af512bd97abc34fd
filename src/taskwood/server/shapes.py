"""The replies, as the OpenAPI document describes them. `runs.record` is what makes them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from taskwood.config.settings import Policy
from taskwood.runs.entries import CallState, QuestionKind, RunStatus, TaskStatus


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Failure(Shape):
    success: Literal[False]
    error: str


class Accepted(Shape):
    run_id: str
    status: RunStatus


class Question(Shape):
    id: str
    kind: QuestionKind
    task_id: str
    text: str
    tool: str | None
    args: dict[str, Any] | None


class Task(Shape):
    id: str
    parent: str
    title: str
    description: str
    when: Any
    for_each: Any
    template: list[dict[str, Any]]
    tool: str | None
    args: dict[str, Any] | None
    priority: int
    depends_on: list[str]
    status: TaskStatus
    skipped: bool
    result: str | None
    error: str | None
    user_question: str | None
    research_query: str | None
    workflow_steps: list[str]
    metadata: dict[str, Any]
    created_at: str
    started_at: str | None
    completed_at: str | None


class ToolCall(Shape):
    id: str
    iteration: int
    task_id: str
    tool_name: str
    parameters: str
    result: str
    success: bool
    state: CallState
    started_at: str
    ended_at: str | None


class Metrics(Shape):
    model_calls: int
    input_tokens: int
    output_tokens: int
    tool_calls: int
    tool_calls_failed: int
    reflections: int
    confirmations: int
    duration_seconds: float
    by_role: dict[str, dict[str, int]]
    by_tool: dict[str, dict[str, int]]


class Totals(Metrics):
    runs: int
    by_status: dict[str, int]
    run_seconds: dict[str, float | None]
    skills_created: int


class RunSummary(Shape):
    run_id: str
    request: str
    title: str
    status: RunStatus
    success: bool
    error: str | None
    created_at: str
    questions: list[Question]
    iterations: int
    metrics: Metrics


class Run(RunSummary):
    final_answer: str | None
    suggest_skill: bool
    tasks: list[Task]
    tool_calls: list[ToolCall]


class Runs(Shape):
    runs: list[RunSummary]
    next_offset: int | None


class OpenQuestion(Question):
    run_id: str
    run_title: str


class Questions(Shape):
    questions: list[OpenQuestion]


class Tool(Shape):
    name: str
    policy: Policy
    read_only: bool
    server: str | None
    description: str
    parameters: dict[str, Any]


class Tools(Shape):
    tools: list[Tool]


class Health(Shape):
    status: Literal["ok"]
    version: str
