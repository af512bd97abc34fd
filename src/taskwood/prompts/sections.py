"""The parts that prompts are made of. What never changes comes first, for providers to cache."""

from datetime import datetime
from pathlib import Path

from tzlocal import get_localzone

from taskwood.engine.context import Job
from taskwood.gate.calls import calls_so_far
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


def request_heading(job: Job) -> str:
    """A stored plan may run days after its "tomorrow" was said."""
    asked = local_time(job.journal.progress.created_at).split()[:2]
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


def report_of(job: Job, task: Task, limit: int) -> str:
    """How a finished task went, for a model that builds on it."""
    how = "skipped" if task.skipped else task.status
    text = "\n".join(filter(None, [job.journal.result(task), task.error]))
    return f"{task.title} [{how}]\n{as_data(task.id, text, limit)}"


def given_tasks(job: Job) -> list[Task]:
    """Those whose results this task may see: not the whole run."""
    tasks = job.journal.tasks
    ids: list[str] = []
    for task in job.journal.lineage(job.task):
        ids += task.item.depends_on
        while task.item.after:
            task = tasks[task.item.after]
            ids.append(task.id)
    return [tasks[id] for id in dict.fromkeys(ids) if tasks[id].ended]


def situation(job: Job) -> str:
    """All that a model needs to know to do, or to plan, one task."""
    journal, task = job.journal, job.task
    given = given_tasks(job)
    reports = (report_of(job, each, share_of(len(given))) for each in given)
    context = journal.root.item.description
    parents = [each.title for each in journal.lineage(task)][1:-1]
    return sections(
        ("Now", local_time(task.started_at or now())),  # the same in each turn, to be cached
        ("Conversation so far", journal.brief.background),
        (request_heading(job), journal.brief.request),
        ("Why the plan exists", filled_in(journal, journal.root, context, PAGE)),
        ("Results that you are given", bounded(journal, reports, len(given), 2 * RESULTS_LIMIT)),
        ("Your task is part of", " > ".join(reversed(parents))),
        ("Your task", _assignment(job)),
        ("What the user has answered", _earlier_answers(job)),
        ("Calls already made for it (never repeat one that worked)", _earlier_calls(job)),
        ("Why it failed", as_data("error", task.failure.error or "") if task.failure else None),
    )


def quoted_values(job: Job) -> dict[str, str]:
    """What the references in the task's own words lead to, by each reference's path."""
    written = _written_assignment(job)
    return {
        _source(ref): filled_in(job.journal, job.task, ref.text) for ref in references_in(written)
    }


def _assignment(job: Job) -> str:
    """A name or an address stands in its place. Whatever could hold a sentence is marked."""
    values = quoted_values(job)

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

    return substitute(_written_assignment(job), shown)


def _written_assignment(job: Job) -> str:
    item = job.task.item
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


def _earlier_answers(job: Job) -> str:
    """Those of this attempt are among its turns."""
    journal, this_attempt = job.journal, f"{job.task.attempt}."
    return "\n".join(
        f"- {question.text} {question.answer}"
        for task in journal.lineage(job.task)
        for question in journal.questions_of(task)
        if question.kind == "input" and question.answer
        if task is not job.task or not question.subject.startswith(this_attempt)
    )


def _earlier_calls(job: Job) -> str:
    task = job.task
    lines = [
        f"{describe_call(call)}{' as the user edited it' * call.edited} {call.state}: "
        f"{one_line(call.result, 500)}"
        for call in calls_so_far(job)
        if (call.task_id, call.attempt) != (task.id, task.attempt)
    ]
    return as_data("calls", "\n".join(lines), RESULTS_LIMIT) if lines else ""
