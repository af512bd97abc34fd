"""Pauses one task until its questions are answered. Other tasks go on."""

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from taskwood.engine.context import TaskContext
from taskwood.nodes.state import TaskState
from taskwood.prompts.sections import local_time
from taskwood.prompts.transcript import told
from taskwood.runs.entries import now
from taskwood.runs.record import question_record


async def human(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    """Runs again from its top on resume, and then finds the answers in the journal."""
    context, transcript = runtime.context, state.get("transcript", [])
    subject = f"{context.task.attempt.number}.{len(transcript)}"
    if asking := state.get("asking"):
        await context.ask_user(subject, "input", asking)
    if questions := context.run.open_questions(context.task):
        interrupt({"questions": [question_record(question) for question in questions]})
    if question := context.question_about(subject):
        answer = told(f"It is {local_time(now())}. The user answers: {question.answer}")
        answer["answers"] = question.id
        return {"transcript": [*transcript, answer], "asking": None, "next": "executor"}
    return {"next": "act" if transcript else "direct"}
