"""`taskwood heartbeat`."""

import json
import time
from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskwood.cli.session import Session, parse_duration
from taskwood.errors import ConfigurationError, TaskwoodError, ValidationError

if TYPE_CHECKING:
    from taskwood.runs.record import Json

MEANINGS = {
    "idle": "HEARTBEAT.md asks for nothing.",
    "busy": "The last beat is still running, or waits for an answer.",
    "ok": "Nothing needs doing.",
    "ran": "The beat has something to tell.",
}


def heartbeat(
    session: Session,
    once: Annotated[bool, Option("--once", help="One beat, now.")] = False,
    every: Annotated[
        str | None, Option("--every", metavar="30m", help="Now, and then on a timer.")
    ] = None,
) -> None:
    """Do what HEARTBEAT.md in the workspace asks."""
    if once == (every is not None):
        raise ValidationError("Give either --once, or a timer such as --every 30m.")
    if every is not None:
        _keep_beating(session, parse_duration(every).total_seconds())
    elif session.as_json:
        session.show(session.agent.heartbeat(), str)
    else:
        _tell(session, session.agent.heartbeat(), in_full=True)


def _keep_beating(session: Session, seconds: float) -> None:
    if seconds < 1:
        raise ValidationError("The timer's shortest step is 1s.")
    agent, last_run = session.agent, None
    while True:
        started = time.monotonic()
        try:
            beat = agent.heartbeat()
        except ConfigurationError:
            raise
        except TaskwoodError as error:  # the file may be put right before the next beat
            session.note(f"Error: {error}", "red")
        else:
            if session.as_json:
                print(json.dumps(beat, ensure_ascii=False), flush=True)
            else:
                _tell(session, beat, in_full=beat["run"] != last_run)
            last_run = beat["run"]
        time.sleep(seconds - (time.monotonic() - started) % seconds)


def _tell(session: Session, beat: "Json", *, in_full: bool) -> None:
    """Only what needs reading reaches standard output, so cron mails nothing else."""
    from taskwood.agent.heartbeat import FILE
    from taskwood.agent.views import Run
    from taskwood.cli.terminal.live import report
    from taskwood.memory.markdown import find_file

    meaning, file = MEANINGS[beat["status"]], session.agent.settings.workspace / FILE
    if beat["status"] == "idle" and not find_file(file.parent, FILE):
        meaning = f"There is no {file}. Write your standing checks there."
    session.note(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {meaning}")
    if in_full and beat["run"] and beat["status"] != "ok":
        run = Run(beat["run"])
        report(session, run, is_the_result=run.status != "completed")
