import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskwood.errors import ValidationError
from taskwood.plans.references.resolving import Scope, resolve_arguments

SHELLS = [shell for shell in ("/bin/sh", shutil.which("bash")) if shell and Path(shell).exists()]
AWKWARD = 'it\'s "x"  * $(touch touched); `touch touched` $HOME \\ {{tasks.a}}\nEOF\n) я \\'

# In a command § is the reference, and in what it prints § is the value.
PLACES = [
    ("printf %s §", "§"),
    ("printf '[%s]' a§b §", "[a§b][§]"),
    ('printf %s "<§>"', "<§>"),
    ("printf %s '<§ $x>'", "<§ $x>"),
    ("printf %s \"it's §\" 'a\"§' \\'§", "it's §a\"§'§"),
    ('printf %s "$§" $§ "C:\\§" \\\\§', "$§$§C:\\§\\§"),
    ('x=1; printf %s "$x§" ${x}§ a#§', "1§1§a#§"),
    ('printf %s "$(printf %s. § "§" \'§\') §"', "§.§.§. §"),
    ('printf %s "$( (printf %s. §); printf %s. §)"', "§.§."),
    ('printf %s "$(case a in a) printf %s. §;; esac) §"', "§. §"),
    ('printf %s "`echo a`$((1 << 2))§"', "a4§"),
    ("# it's §\nprintf %s §", "§"),
    ("cat <<EOF\n'§' \"§\" $(printf %s. §)\nEOF\nprintf %s §", "'§' \"§\" §.\n§"),
    ("cat <<'EOF'\n$x `y` \\ $§ \\\n\\§\nEOF", "$x `y` \\ $§ \\\n\\§\n"),
    ('cat <<-"A"; cat <<\\B\n\t§\n\tA\nit\'s\nB\nprintf %s §', "§\nit's\n§"),
    ("sh -c 'printf %s \"$1\"' sh §", "§"),
]


def fill(command, value):
    args = {"command": command.replace("§", "{{tasks.a}}")}
    return resolve_arguments(args, {}, Scope(lambda _: value, {}), "command")["command"]


def output(shell, command):
    ended = subprocess.run([shell, "-c", command], capture_output=True, stdin=subprocess.DEVNULL)
    assert ended.stderr == b""
    return ended.stdout.decode()


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(("command", "printed"), PLACES)
def test_a_value_arrives_as_literal_text(shell, command, printed):
    for value in (AWKWARD, ""):
        assert output(shell, fill(command, value)) == printed.replace("§", value)
    assert not Path("touched").exists()


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(
    st.sampled_from(SHELLS or [None]),
    st.sampled_from(PLACES),
    st.text("'\"\\$`(){}*?~!#;&|<> \t\r\nEOFя")
    | st.text(st.characters(min_codepoint=2, codec="utf-8")),
)
def test_any_value_arrives_as_literal_text(shell, place, value):
    if shell is None:
        pytest.skip("no POSIX shell")
    command, printed = place
    assert output(shell, fill(command, value)) == printed.replace("§", value)


def test_the_command_to_approve_shows_each_value_once():
    assert fill("cp § §.bak", "my notes") == (
        "_tasks_a='my notes'\n" + 'cp "${_tasks_a}" "${_tasks_a}".bak'
    )
    assert fill("echo `date` {{x}}", "unused") == "echo `date` {{x}}"


@pytest.mark.parametrize("shell", SHELLS)
def test_variables_clash_neither_with_each_other_nor_with_the_commands_own(shell):
    args = {"command": "_item=own; echo $_item {{item.я}} {{item.ты}} $(({{item.n}} + 1))"}
    scope = Scope(str, {}, [{"я": "I", "ты": "you", "n": 41}])
    command = resolve_arguments(args, {}, scope, "command")["command"]
    assert output(shell, command) == "own I you 42\n"


@pytest.mark.parametrize(
    ("command", "value", "cause"),
    [
        ("echo `echo §`", "x", "backticks"),
        ("echo ${x:-§}", "x", "backticks or"),
        ("echo $'§'", "x", "literal text"),
        ("cat <<§\nx", "x", "here-document's name"),
        ("cat <<'a b'\n§\na b", "x", "plain word"),
        ("echo $((§ + 1))", "a[0]", "not an integer"),
        ("if true; then eval echo §; fi", "x", "read as code"),
        ("ls | xargs /bin/bash -lc 'echo §'", "x", "read as code"),
        ("echo §", "a\0b", "NUL"),
        pytest.param("$(" * 5000 + "§", "x", "nested", id="deep"),
    ],
)
def test_what_cannot_be_made_safe_is_refused(command, value, cause):
    with pytest.raises(ValidationError, match=cause):
        fill(command, value)


SYNTAX = [*"'\"\\$`(){}#; \n§§", "$(", "$((", "<<E", "<<'E'", "\nE\n", "case ", "${", "$'", "<<"]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join))
def test_a_value_stays_out_of_any_commands_own_text(command):
    with suppress(ValidationError):
        assignment, rest = fill(command + "§", "VALUE").split("\n", 1)
        assert assignment == "_tasks_a=VALUE" and "VALUE" not in rest and "\0" not in rest
        assert rest.count("${_tasks_a}") == command.count("§") + 1
