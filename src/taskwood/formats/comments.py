"""A `#` after unquoted text starts a comment, in YAML and in `.env`. People often mean text."""

import logging
import re

from taskwood.formats.located import Refusal
from taskwood.text import clip

logger = logging.getLogger("taskwood")

_TIGHT_COMMENT = re.compile(r"[ \t]++(#\w++)")
_CURE = "Put the whole text in quotes, or a space after # if a comment is meant"


def check_comment(text: str, end: int, value: str, name: str, line: int) -> None:
    """Looks at what follows the unquoted `value`, which stops at `end`."""
    if not (comment := _TIGHT_COMMENT.match(text, end)):
        return
    if not value or comment[1][1].isdecimal():
        raise lost_to_comment(comment[1], line)
    logger.warning("%s, line %s: %s is read as a comment. %s.", name, line, clip(comment[1]), _CURE)


def lost_to_comment(word: str, line: int) -> Refusal:
    return Refusal(f"the text from {clip(word)} on would be lost as a comment. {_CURE}", line)
