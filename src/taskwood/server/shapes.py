"""The replies, as the OpenAPI document describes them. A record's keys are in `agent.views`."""

from inspect import get_annotations
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, create_model
from pydantic.alias_generators import to_camel

from taskwood.agent import views
from taskwood.config.settings import Policy
from taskwood.runs.entries import RunStatus


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Failure(Shape):
    success: Literal[False]
    error: str


class Accepted(Shape):
    run_id: str
    status: RunStatus


class Metrics(Shape):
    model_calls: int
    input_tokens: int
    output_tokens: int
    tool_calls: int
    tool_calls_failed: int
    reflections: int
    confirmations: int
    duration_seconds: float
    cost_usd: float | None
    by_role: dict[str, dict[str, Any]]
    by_tool: dict[str, dict[str, int]]


class Totals(Metrics):
    runs: int
    by_status: dict[str, int]
    run_seconds: dict[str, float | None]
    skills_created: int


def _shape_of(
    view: type[views.View], base: type[Shape] = Shape, name: str = "", **more: Any
) -> Any:
    """`more` has the keys that the view gives as properties, or with a looser type."""
    return create_model(name or view.__name__, __base__=base, **get_annotations(view) | more)


Question: Any = _shape_of(views.Question)
Task: Any = _shape_of(views.Task)
ToolCall: Any = _shape_of(views.ToolCall)
RunSummary: Any = _shape_of(views.RunSummary, run_id=str, questions=list[Question], metrics=Metrics)
Action: Any = _shape_of(views.Action)
Answer: Any = _shape_of(views.Answer, name="SettledQuestion")
Note: Any = _shape_of(views.Note)
Run: Any = _shape_of(
    views.Run,
    RunSummary,
    tasks=list[Task],
    tool_calls=list[ToolCall],
    actions=list[Action],
    answers=list[Answer],
    notes=list[Note],
    output=Any,
)
OpenQuestion: Any = create_model("OpenQuestion", __base__=Question, run_id=str, run_title=str)


class Runs(Shape):
    runs: list[RunSummary]
    next_offset: int | None


class Questions(Shape):
    questions: list[OpenQuestion]


class Tool(Shape):
    name: str
    policy: Policy
    read_only: bool
    server: str | None
    description: str
    parameters: dict[str, Any]


class Problem(Shape):
    name: str
    error: str


class Tools(Shape):
    tools: list[Tool]
    problems: list[Problem]


class Inbox(Shape):
    runs: list[RunSummary]


class Kept(Shape):
    what: str
    why: str


class Undone(Shape):
    undone: list[str]
    kept: list[Kept]


class Turn(Shape):
    run_id: str | None
    role: Literal["user", "assistant"]
    text: str


class Conversation(Shape):
    turns: list[Turn]


class Upload(Shape):
    id: str
    name: str
    size: int


class Schedule(Shape):
    name: str
    cron: str
    tz: str
    next: str | None
    job: dict[str, Any]
    last_run: str | None
    last_status: RunStatus | None
    error: str | None


class Schedules(Shape):
    schedules: list[Schedule]


class Health(Shape):
    status: Literal["ok"]
    version: str
