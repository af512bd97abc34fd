"""Plan files."""

import json
from pathlib import Path
from typing import Any

from taskwood.errors import ValidationError
from taskwood.formats.documents import line_of, read_document
from taskwood.formats.json_data import Spelling, to_plain
from taskwood.formats.text_files import write_atomically
from taskwood.plans.plan import Plan
from taskwood.plans.reading import read_plan
from taskwood.plans.writing import plan_to_data


def read_plan_file(path: Path) -> Plan:
    return read_plan(read_document(path), source=str(path), strict=True, line_of=line_of)


def write_plan_file(plan: Plan, path: Path) -> None:
    """JSON if the name ends in `.json` or `.jsonc`, and otherwise YAML."""
    data = plan_to_data(plan)
    is_json = path.suffix.lower() in (".json", ".jsonc")
    try:
        write_atomically(path, _as_json(data) if is_json else _as_yaml(data))
    except OSError as error:
        raise ValidationError(
            f"{path} cannot be written: {error.strerror}. Name a file in a folder that exists."
        ) from None


def _as_json(data: dict[str, Any]) -> str:
    return json.dumps(to_plain(data), ensure_ascii=False, indent=2) + "\n"


def _as_yaml(data: dict[str, Any]) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, indentless=False)

    def text(dumper: Dumper, value: str) -> yaml.ScalarNode:
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, _style(value))

    def spelling(dumper: Dumper, value: Spelling) -> yaml.ScalarNode:
        tag = dumper.resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
        return dumper.represent_scalar(tag, str(value))

    Dumper.add_representer(str, text)
    Dumper.add_representer(Spelling, spelling)
    return yaml.dump(data, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=100)


def _style(text: str) -> str | None:
    if not text.replace("\n", "").isprintable():
        return '"'
    if "\n" in text:
        return "|"
    # PyYAML quotes by the rules of YAML 1.1, to which 1e3 and 089 are not numbers.
    return '"' if text.startswith(tuple("0123456789+-.{")) else None
