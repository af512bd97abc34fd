"""Calls in a model's own markup, which reach the text when a server does not read them."""

import re

from taskwood.models.messages import ToolCall
from taskwood.models.replies import spans
from taskwood.models.wire.calls import Lookup, read_call

# Qwen's coder models, with or without <tool_call>. Llama puts a JSON object in the same tags.
OPENING = re.compile(r"(?:<tool_call>\s*+|^[ \t]*+)<function=", re.MULTILINE)
FUNCTION = re.compile(
    r"\s*+(?:</?tool_call>\s*+)*+<function=([^>\n]++)>(.*?)</function>", re.DOTALL
)
PARAMETER = re.compile(
    r"\s*+<parameter=([^>\n]++)>(?:\r?\n)?((?:(?!<parameter=).)*?)(?:\r?\n)?</parameter>", re.DOTALL
)
MARKUP = re.compile(
    r"</?(?:\w++:)?(?:tool|function)_calls?>|<function=|<invoke name=|\[TOOL_CALLS\]"
    r"|<[|｜](?:tool[_▁]call|python_tag|DSML)|\bto=functions\.|^[ \t*#]*+TOOL\\?_CALL\**+:"
    r"|```tool_(?:code|call)",
    re.MULTILINE,
)
CODE = re.compile(r"```(?!tool_).*?```|(?<!`)`[^`\n]++`", re.DOTALL)


def parse(text: str, lookup: Lookup) -> tuple[str, tuple[ToolCall, ...]]:
    """Splits a message into its prose and its calls. If one cannot be read, none is."""
    opening = OPENING.search(_unquoted(text)) if "<function=" in text else None
    if not opening:
        return text, ()
    calls, end = [], opening.start()
    while function := FUNCTION.match(text, end):
        name, arguments = lookup(function[1].strip("\"' ")), _arguments(function[2])
        if name is None or arguments is None:
            return text, ()
        calls.append(read_call(name, arguments))
        end = function.end()
    return (text[: opening.start()].strip(), tuple(calls)) if calls else (text, ())


def holds_markup(text: str) -> bool:
    return bool(MARKUP.search(text) and MARKUP.search(_unquoted(text)))


def _arguments(body: str) -> dict[str, str] | str | None:
    """Every value is text, which is decoded later as the tool's schema says."""
    if body.lstrip().startswith("{"):
        return body
    arguments, end = {}, 0
    while parameter := PARAMETER.match(body, end):
        arguments[parameter[1].strip("\"' ")] = parameter[2]
        end = parameter.end()
    return None if body[end:].strip() else arguments


def _unquoted(text: str) -> str:
    """The text with its JSON and its code blanked out, and all else in its place."""
    pieces, end = [], 0
    for span in spans(text):
        if span.value is not None:
            pieces += [text[end : span.start], "." * (span.end - span.start)]
            end = span.end
    return CODE.sub(lambda code: "." * len(code[0]), "".join([*pieces, text[end:]]))
