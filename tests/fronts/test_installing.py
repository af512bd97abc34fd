"""The product as a user installs it, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
OWN_SCRIPT = """
import tools
from taskwood import Agent
from taskwood.graph import graph

with Agent(tools=[tools.greet]) as agent:
    print(agent.run(plan=[{"tool": "greet"}], yes=True).final_answer)
"""


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def built_wheel(folder):
    run("uv", "build", REPOSITORY, "--out-dir", folder)  # the wheel is built from the sdist
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_it_runs_an_example_beside_the_users_own_tools_py(tmp_path, source):
    environment, work = tmp_path / "environment", tmp_path / "work"
    run("uv", "venv", "--python", sys.executable, environment)
    run("uv", "pip", "install", "--python", environment, source(tmp_path / "dist"))
    (work / "letters").mkdir(parents=True)
    (work / "letters" / "to-anna.txt").touch()
    (work / "tools.py").write_text("def greet() -> str:\n    return 'Hello from tools.py'\n")
    (work / "mine.py").write_text(OWN_SCRIPT)
    shutil.copy(REPOSITORY / "examples" / "survey.yaml", work)
    here = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(work)}}
    assert "to-anna.txt" in run(
        environment / "bin/taskwood", "run", "--plan", "survey.yaml", **here
    )
    assert run(environment / "bin/python", "mine.py", **here) == "Hello from tools.py\n"
