"""A suite from its file or its name, or a refusal with the line and the cause."""

import os
from pathlib import Path
from typing import Any

import pydantic

from taskwood.errors import ValidationError, did_you_mean
from taskwood.evaluation.office import FILE_TOOLS, OFFICE_TOOLS
from taskwood.evaluation.suite import Suite, folded
from taskwood.formats.documents import line_of, read_document
from taskwood.formats.json_data import show

Place = tuple[int | str, ...]

SHIPPED = {path.stem: path for path in Path(__file__).with_name("suites").glob("*.yaml")}
_WANTED = {
    "model_type": "an object with keys",
    "dict_type": "an object with keys",
    "list_type": "a list",
    "too_short": "at least one job",
    "string": "text",
    "int": "a whole number",
    "greater_than": "a number above 0",
    "bool": "true or false",
}


def read_suite(name: str) -> Suite:
    """A file wins over a shipped suite of the same name."""
    path = Path(name)
    if name.isidentifier() and not os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
        if name not in SHIPPED:
            hint = did_you_mean(name, SHIPPED) or f" Name a file, or one of: {', '.join(SHIPPED)}."
            raise ValidationError(f"There is no suite '{name}'.{hint}")
        path = SHIPPED[name]
    data = read_document(path)
    if isinstance(data, list):
        data = {"jobs": data}
    try:
        suite = Suite.model_validate(data)
    except pydantic.ValidationError as error:
        raise _refusal(path, data, *_explain(error)) from None
    if fault := _fault_among_jobs(suite):
        raise _refusal(path, data, *fault)
    return suite


def _explain(error: pydantic.ValidationError) -> tuple[Place, str]:
    problem = error.errors()[0]
    place, kind = problem["loc"], problem["type"]
    if kind == "missing":
        return place[:-1], f"'{place[-1]}' is missing. Add it"
    if kind == "value_error":
        return place, problem["msg"].removeprefix("Value error, ")
    wanted = next((words for start, words in _WANTED.items() if kind.startswith(start)), None)
    cure = f"Write {wanted}" if wanted else problem["msg"]
    return place, f"found {show(problem['input'])}. {cure}"


def _fault_among_jobs(suite: Suite) -> tuple[Place, str] | None:
    ids = set()
    for index, job in enumerate(suite.jobs):
        if job.id in ids:
            return ("jobs", index), f"the id '{job.id}' is used twice. Rename one"
        ids.add(job.id)
        tried = [name.strip() for names in job.calls for name in names.split("|")]
        for key, names, known in (
            ("broken", job.broken, OFFICE_TOOLS),
            ("calls", tried, OFFICE_TOOLS + FILE_TOOLS),
        ):
            for name in names:
                if name not in known:
                    hint = did_you_mean(name, known) or f" Choose among {', '.join(known)}"
                    return ("jobs", index, key), f"'{name}' is no tool of the office.{hint}"
    return None


def _refusal(path: Path, data: Any, place: Place, cause: str) -> ValidationError:
    node, line, trail = data, line_of(data), ""
    for step in place:
        if isinstance(step, int) and isinstance(node, list):
            node, trail = node[step], f"{trail}[{step}]"
        elif isinstance(step, str) and isinstance(node, dict):
            node = next((node[key] for key in node if folded(key) == folded(step)), None)
            trail = f"{trail}.{step}".lstrip(".")
        line = line_of(node) or line
    where = [f"{path}, line {line}" if line else str(path), *filter(None, [trail])]
    return ValidationError(f"{': '.join(where)}: {cause}{'' if cause[-1] in '.?' else '.'}")
