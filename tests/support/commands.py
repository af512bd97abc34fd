"""The `taskwood` command, in this process or on a terminal of its own."""

from contextlib import contextmanager

import pexpect
from typer.testing import CliRunner

from support.rig import Outcome, program
from taskwood.cli.app import app


def taskwood(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


@contextmanager
def on_a_terminal(rig, *arguments):
    terminal = pexpect.spawn(
        program("taskwood"),
        list(arguments),
        cwd=rig.work,
        env=rig.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        dimensions=(40, 120),
        encoding="utf-8",
        timeout=120,
    )
    try:
        yield terminal
    finally:
        terminal.close(force=True)


def reading_until(terminal, condition):
    """A terminal that nobody reads fills up, and stops its program."""
    for _ in range(2_400):
        if condition():
            return
        terminal.expect(pexpect.TIMEOUT, timeout=0.05)
    raise AssertionError(f"waited in vain: {terminal.before[-1500:]}")
