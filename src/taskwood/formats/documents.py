"""A person's JSON or YAML file: read as written, or refused with the line and the cause."""

import re
from pathlib import Path
from typing import Any

from taskwood.errors import ValidationError
from taskwood.formats.json_reader import COMMENT, NotJson, parse_json
from taskwood.formats.located import LocatedDict, LocatedList, Refusal
from taskwood.formats.text_files import read_text

_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)[ \t]*+(\w*+)[^\n]*+")
_LEADING_COMMENTS = re.compile(rf"(?:\s++|{COMMENT})*+", re.DOTALL)


def read_document(path: str | Path) -> Any:
    return parse_document(read_text(path), str(path))


def parse_document(text: str, name: str) -> Any:
    """Dicts, lists and scalars. A plain YAML scalar that may be more than text is a `Spelling`."""
    text, language = unfence(text, name)
    try:
        return _parse(text, name, (language or name.rpartition(".")[2]).lower())
    except Refusal as refusal:
        place = f"{name}, line {refusal.line}" if refusal.line else name
        raise ValidationError(f"{place}: {refusal}.") from None


def line_of(node: object) -> int | None:
    """The line on which a dict or a list from `parse_document` starts."""
    return node.line if isinstance(node, LocatedDict | LocatedList) else None


def unfence(text: str, name: str) -> tuple[str, str]:
    """The text without any code fence, on its original lines, and the language that one names."""
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    opening = _FENCE.match(text)
    if not opening:
        return text, ""
    fence, language = opening.groups()
    lines_above = text.count("\n", 0, opening.end())
    body = text[opening.end() :].rstrip()
    if not body.endswith(fence):
        cause = "the code fence is not closed at the end: the file is cut off, or text follows it"
        raise ValidationError(f"{name}, line {lines_above + 1}: {cause}.")
    return "\n" * lines_above + body.rstrip(fence[0]), language


def _parse(text: str, name: str, language: str) -> Any:
    content = _LEADING_COMMENTS.sub("", text, count=1)
    if not content:
        raise Refusal("the file is empty")
    if content[0] in "{[" or language in ("json", "jsonc"):
        try:
            return parse_json(text)
        except NotJson:
            # YAML would read much broken JSON, as something else. It must be asked for by name.
            if language not in ("yaml", "yml"):
                raise
    from taskwood.formats.yaml_reader import parse_yaml

    return parse_yaml(text, name)
