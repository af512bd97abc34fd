"""Pauses one task until a question of its own is answered. Other tasks go on."""

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from taskwood.engine.context import TaskContext
from taskwood.nodes.router import route_of
from taskwood.nodes.state import TaskState
from taskwood.prompts.transcript import answered, told


async def human(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    """Runs again from its top on resume, and then finds the answers in the journal."""
    context, transcript = runtime.context, state.get("transcript", [])
    run, task = context.run, context.task
    subject = f"{task.attempt.number}.{len(transcript)}"
    if asking := state.get("asking"):
        await context.ask_user(subject, "input", asking)
    has_news = not asking and run.closed_questions(task) > state.get("closed", len(run.questions))
    if (run.open_questions(task) and not has_news) or run.unread_notes or run.awaits_subtasks(task):
        interrupt([question.id for question in run.open_questions(task)])
    if question := context.question_about(subject):
        answer = told(answered(question.answer), answers=question.id)
        return {"transcript": [*transcript, answer], "asking": None, "next": "executor"}
    return {"next": "act" if transcript else route_of(context)}
