"""The graph of a whole run. Its state is small: the journal holds the tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.channels import EphemeralValue
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict  # before Python 3.12, typing's gives Studio no form

from taskwood.engine.answers import store_answer
from taskwood.engine.checkpoints import Checkpoints, thread_of
from taskwood.engine.driver import Drive, driving, services_of
from taskwood.engine.services import Services
from taskwood.engine.submissions import Order, open_run
from taskwood.errors import TaskwoodError, ValidationError
from taskwood.formats.documents import parse_document
from taskwood.graph.scheduler import Scheduler, contained
from taskwood.graph.task_graph import task_graph
from taskwood.nodes.planner import plan_task
from taskwood.runs.answers import CHOICES
from taskwood.runs.record import Json, question_record, run_record
from taskwood.runs.transitions import conclude, end_task
from taskwood.text import clip

EARLIER_MESSAGES = 20


class Request(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    # Ephemeral: the thread's next request must not inherit a plan or a `yes`, even a refused one.
    request: Annotated[str | None, EphemeralValue]
    plan: Annotated[Any, EphemeralValue]
    inputs: Annotated[dict[str, Any] | None, EphemeralValue]
    yes: Annotated[bool | None, EphemeralValue]


class Running(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    run_id: str
    run: Json
    questions: list[Json]
    complaint: str | None  # about the last answer


class State(Request, Running, total=False):
    pass


async def intake(state: State, runtime: Runtime[Any]) -> State:
    if isinstance(runtime.context, Drive):
        return {"run_id": runtime.context.journal.id}
    with shown_to_the_client():
        services = await services_of(runtime)
        thread_id = get_config().get("configurable", {}).get("thread_id")
        run_id = await open_run(services, await _order(services, state, thread_id))
    request = state.get("request")
    return {"run_id": run_id, "messages": [HumanMessage(request)] if request else []}


async def _order(services: Services, state: State, thread_id: object) -> Order:
    earlier, request = state.get("messages", []), state.get("request")
    plan = state.get("plan") or None  # a form sends its blank fields too
    if not request and plan is None and earlier and earlier[-1].type == "human":
        earlier, request = earlier[:-1], str(earlier[-1].text)
    # A thread's own messages follow its forks and edits. A long one needs the stored summary.
    conversation = None if thread_id is None else f"thread-{thread_id}"
    background = "\n".join(f"{m.type}: {clip(m.text, 2_000)}" for m in earlier[-EARLIER_MESSAGES:])
    if conversation and len(earlier) > EARLIER_MESSAGES:
        background = await services.memory.background(conversation) or background
    return Order(
        request,
        _plan_in(plan) if isinstance(plan, str) else plan,
        inputs=state.get("inputs") or {},
        yes=state.get("yes") is True,
        conversation=conversation,
        background=background,
    )


def _plan_in(text: str) -> Any:
    """Text is the plan itself: a server's client does not get to name a file."""
    data = parse_document(text, "The plan")
    if not isinstance(data, dict | list):
        raise ValidationError("The plan must be its JSON or YAML, not the name of a file.")
    return data


async def planner(state: Running, runtime: Runtime[Any]) -> Running:
    async with driving(runtime, state["run_id"]) as drive:
        journal = drive.journal

        async def plan() -> None:
            job = await drive.root_job()
            if outcome := await contained(job, plan_task(job)):
                end_task(journal, journal.root, outcome)
                conclude(journal)

        if not journal.is_parent(journal.root) and not journal.root.ended:
            await drive.attend(plan)
        return _shown(drive, runtime)


async def scheduler(state: Running, runtime: Runtime[Any]) -> Command[Any]:
    async with driving(runtime, state["run_id"]) as drive:
        if drive.reach != "plan":
            await drive.attend(Scheduler(drive, task_graph).run)
        progress = drive.journal.progress
        if progress.status == "waiting":
            return Command(update=_shown(drive, runtime), goto="human")
        was_just_answered = not progress.ended and drive.reach == "all"
        return Command(
            update=_shown(drive, runtime), goto="scheduler" if was_just_answered else "finish"
        )


async def human(state: Running, runtime: Runtime[Any]) -> Running:
    """One interrupt for all open questions. It comes first: on resume a node runs from its top."""
    complaint = {"error": state["complaint"]} if state.get("complaint") else {}
    reply = interrupt({"questions": state["questions"], **complaint})
    if isinstance(runtime.context, Drive):
        return {}  # an agent stores each answer as it comes
    services = await services_of(runtime)
    try:
        answers = _by_question(reply, state["questions"])
    except ValidationError as error:
        return {"complaint": str(error)}
    complaints = [await _store(services, state["run_id"], *each) for each in answers.items()]
    return {"complaint": " ".join(filter(None, complaints)) or None}


async def finish(state: Running, runtime: Runtime[Any]) -> Running:
    if isinstance(runtime.context, Drive):
        return {}
    services = await services_of(runtime)
    run = await services.database.run(services.runs.read, state["run_id"])
    if run.progress.status == "completed":
        await Checkpoints(services.database).discard(run)
    return {"messages": [AIMessage(run.result(run.root) or "")], "complaint": None}


@contextmanager
def shown_to_the_client() -> Iterator[None]:
    """A LangGraph server says only "An internal error occurred", unless the error is built in."""
    try:
        yield
    except TaskwoodError as error:
        raise ValueError(str(error)) from error


def wire(
    builder: StateGraph[Any, Any, Any, Any], name: str
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """All that follows `intake` and leads to `finish`, which the builder has already."""
    return (
        builder.add_edge(START, "intake")
        .add_edge("intake", "planner")
        .add_node(planner)
        .add_edge("planner", "scheduler")
        .add_node(scheduler, destinations=("human", "finish"))
        .add_node(human)
        .add_edge("human", "scheduler")
        .add_edge("finish", END)
        .compile(name=name)
    )


graph = wire(StateGraph(State, input_schema=Request).add_node(intake).add_node(finish), "taskwood")


async def drive_run(drive: Drive) -> None:
    """Take a held run as far as it goes, on the store's own checkpoints."""
    checkpoints, thread = Checkpoints(drive.services.database), thread_of(drive.journal)
    checkpointed = graph.copy({"checkpointer": checkpoints})
    is_paused = (await checkpointed.aget_state(thread)).interrupts
    start: Any = Command(resume="the answers are stored") if is_paused else {"request": None}
    await checkpointed.ainvoke(start, thread, context=drive, durability="sync")
    if drive.journal.progress.status == "completed":
        await checkpoints.discard(drive.journal)


def _shown(drive: Drive, runtime: Runtime[Any]) -> Running:
    """A server's client sees the record in the state. An agent reads it from the store."""
    questions = [question_record(question) for question in drive.journal.open_questions()]
    if drive is runtime.context:
        return {"questions": questions}
    return {"questions": questions, "run": run_record(drive.journal)}


async def _store(services: Services, run_id: str, question_id: str, answer: Any) -> str | None:
    """What is wrong with the answer, if it was not taken."""
    fields = answer if isinstance(answer, dict) else {"text": answer}
    text = "" if fields.get("text") is None else str(fields["text"])
    run = await services.database.run(services.runs.read, run_id)
    try:
        if await store_answer(
            services, run, text, question_id=question_id, args=fields.get("args")
        ):
            return None
    except ValidationError as error:
        return str(error)
    return (
        f"Question {question_id} is still open: answer {CHOICES[run.questions[question_id].kind]}."
    )


def _by_question(reply: Any, asked: list[Json]) -> dict[str, Any]:
    if isinstance(reply, dict) and "text" not in reply:
        return reply
    if len(asked) > 1:
        ids = ", ".join(question["id"] for question in asked)
        raise ValidationError(f"Several questions are open ({ids}). Resume with {{id: answer}}.")
    return {asked[0]["id"]: reply}
