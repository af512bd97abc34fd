"""Pauses one task until its questions are answered. Other tasks go on."""

from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from taskwood.engine.context import Job, Step, TaskState
from taskwood.prompts.sections import local_time
from taskwood.prompts.transcript import told
from taskwood.runs.entries import now
from taskwood.runs.record import question_record


async def human(state: TaskState, runtime: Runtime[Job]) -> Step:
    """Runs again from its top on resume, and then finds the answers in the journal."""
    job, transcript = runtime.context, state.get("transcript", [])
    subject = f"{job.task.attempt}.{len(transcript)}"
    if asking := state.get("asking"):
        await job.ask_user(subject, "input", asking)
    if questions := job.journal.open_questions(job.task):
        interrupt({"questions": [question_record(question) for question in questions]})
    if question := job.question_about(subject):
        answer = told(f"It is {local_time(now())}. The user answers: {question.answer}")
        answer["answers"] = question.id
        return Command(
            update={"transcript": [*transcript, answer], "asking": None}, goto="executor"
        )
    return Command(goto="act" if transcript else "direct")
