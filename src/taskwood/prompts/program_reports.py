"""How a program went, as the executor is told."""

from taskwood.programs.running import Report
from taskwood.prompts.sections import RESULTS_LIMIT, as_data
from taskwood.prompts.transcript import notes_on
from taskwood.runs.account import describe_call
from taskwood.text import clip, one_line

OUTPUT_KEPT = 200_000  # for paging
CALLS_LISTED = 40


def output_of(report: Report) -> str:
    error = report.error and clip(report.error, 3_000)
    output = clip("\n".join(filter(None, [report.printed.rstrip(), report.value])), OUTPUT_KEPT)
    return "\n".join(filter(None, [error, output]))


def reply_to(report: Report, source: str) -> str:
    """Its changes are listed, so that a model which goes on does not make them again."""
    listed = [
        call for call in report.calls if call.is_of_note and (call.changing or call.was_altered)
    ]
    lines = [
        " ".join(
            [
                f"{describe_call(call.tool, call.args)} {call.state}: {one_line(call.result, 200)}",
                *notes_on(call),
            ]
        )
        for call in listed[-CALLS_LISTED:]
    ]
    earlier = len(listed) - len(lines)
    changes = "\n".join([*[f"({earlier} changes before these)"] * bool(earlier), *lines])
    output = output_of(report)
    parts = [
        report.error and "The program failed.",
        report.was_stopped and "The program stopped at a call that was skipped.",
        output and as_data(source, output, RESULTS_LIMIT),
        changes and as_data("changes", changes, RESULTS_LIMIT),
    ]
    return "\n".join(part for part in parts if part) or "The program ended, and showed nothing."
