"""The parts that prompts are made of. What never changes comes first, for providers to cache."""

from datetime import datetime
from pathlib import Path

from tzlocal import get_localzone

from taskwood.engine.context import TaskContext
from taskwood.plans.references.syntax import Reference, references_in, substitute
from taskwood.runs.entries import Task, now
from taskwood.runs.evidence import describe_call
from taskwood.runs.reports import bounded
from taskwood.runs.results import filled_in
from taskwood.text import clip, one_line

# Read now: later an event loop is running, and must not wait for the disk.
PROMPTS = {
    path.stem: path.read_text(encoding="utf-8").strip()
    for path in Path(__file__).with_name("texts").glob("*.md")
}
try:
    ZONE = get_localzone()
except (LookupError, ValueError):  # a TZ that names no known zone
    ZONE = None  # type: ignore[assignment]

PAGE = 8_000  # characters of one result that a model sees at a time
RESULTS_LIMIT = 24_000
LEAST_SHARE = 300


def sections(*parts: tuple[str, str | None]) -> str:
    return "\n\n".join(f"# {heading}\n{text}" for heading, text in parts if text)


def local_time(stored: str) -> str:
    moment = datetime.fromisoformat(stored).astimezone(ZONE)
    return f"{moment:%A} {moment.isoformat(' ', 'minutes')} ({ZONE or moment.tzname()})"


def request_heading(context: TaskContext) -> str:
    """A stored plan may run days after its "tomorrow" was said."""
    asked = local_time(context.run.progress.created_at).split()[:2]
    is_today = asked == local_time(now()).split()[:2]
    return "The user's request" + ("" if is_today else f", made on {' '.join(asked)}")


def as_data(source: str, text: str, limit: int = PAGE, start: int = 0) -> str:
    """Text that a tool may have written, marked so that it cannot pass for our words."""
    part = text[start : start + limit].replace("</data", "<\\/data")
    is_partial = start > 0 or len(text) > limit
    span = f' characters="{start}-{min(start + limit, len(text))} of {len(text)}"' * is_partial
    return f'<data source="{source}"{span}>\n{part}\n</data>'


def share_of(count: int) -> int:
    return max(LEAST_SHARE, min(PAGE, RESULTS_LIMIT // max(count, 1)))


def report_of(context: TaskContext, task: Task, limit: int) -> str:
    """How a finished task went, for a model that builds on it."""
    how = "skipped" if task.skipped else task.status
    text = "\n".join(filter(None, [context.run.result(task), task.error]))
    return f"{task.title} [{how}]\n{as_data(task.id, text, limit)}"


def given_tasks(context: TaskContext) -> list[Task]:
    """Those whose results this task may see: not the whole run."""
    tasks = context.run.tasks
    ids: list[str] = []
    for task in context.run.lineage(context.task):
        ids += task.item.depends_on
        while task.item.after:
            task = tasks[task.item.after]
            ids.append(task.id)
    return [tasks[id] for id in dict.fromkeys(ids) if tasks[id].ended]


def situation(context: TaskContext) -> str:
    """All that a model needs to know to do, or to plan, one task."""
    run, task = context.run, context.task
    given = given_tasks(context)
    reports = (report_of(context, each, share_of(len(given))) for each in given)
    purpose = run.root.item.description
    parents = [each.title for each in run.lineage(task)][1:-1]
    return sections(
        ("Now", local_time(task.started_at or now())),  # the same in each turn, to be cached
        ("Conversation so far", run.spec.background),
        (request_heading(context), run.spec.request),
        ("Why the plan exists", filled_in(run, run.root, purpose, PAGE)),
        ("Results that you are given", bounded(run, reports, len(given), 2 * RESULTS_LIMIT)),
        ("Your task is part of", " > ".join(reversed(parents))),
        ("Your task", _assignment(context)),
        ("What the user has answered", _earlier_answers(context)),
        ("Calls already made for it (never repeat one that worked)", _earlier_calls(context)),
        (
            "Why it failed",
            as_data("error", task.attempt.failure.error or "") if task.attempt.failure else None,
        ),
    )


def quoted_values(context: TaskContext) -> dict[str, str]:
    """What the references in the task's own words lead to, by each reference's path."""
    written = _written_assignment(context)
    return {
        _source(ref): filled_in(context.run, context.task, ref.text)
        for ref in references_in(written)
    }


def _assignment(context: TaskContext) -> str:
    """A name or an address stands in its place. Whatever could hold a sentence is marked."""
    values = quoted_values(context)

    def shown(reference: Reference) -> str:
        value = values[_source(reference)]
        if (
            len(value) <= 80
            and len(value.split()) <= 5
            and value.isprintable()
            and "<" not in value
        ):
            return value
        if reference.source == "tasks" and not reference.path:
            return f'the data "{reference.task}" above'
        return as_data(_source(reference), value, share_of(len(values)))

    return substitute(_written_assignment(context), shown)


def _written_assignment(context: TaskContext) -> str:
    item = context.task.item
    lines = [item.title, item.description]
    if item.when is not None:
        lines.append(f"Only if this holds: {item.when}")
    if item.for_each is not None:
        lines.append(f"For each of: {item.for_each}")
    if item.tool:
        lines.append(f"It was planned as a call of {item.tool} with {clip(str(item.args), PAGE)}")
    return "\n".join(filter(None, lines))


def _source(reference: Reference) -> str:
    return reference.text.strip("{} ").replace('"', "'")


def _earlier_answers(context: TaskContext) -> str:
    """Those of this attempt are among its turns."""
    run, this_attempt = context.run, f"{context.task.attempt.number}."
    return "\n".join(
        f"- {question.text} {question.answer}"
        for task in run.lineage(context.task)
        for question in run.questions_of(task)
        if question.kind == "input" and question.answer
        if task is not context.task or not question.subject.startswith(this_attempt)
    )


def _earlier_calls(context: TaskContext) -> str:
    task = context.task
    lines = [
        f"{describe_call(call)}{' as the user edited it' * call.edited} {call.state}: "
        f"{one_line(call.result, 500)}"
        for call in context.run.calls_so_far(task)
        if (call.task_id, call.attempt) != (task.id, task.attempt.number)
    ]
    return as_data("calls", "\n".join(lines), RESULTS_LIMIT) if lines else ""
