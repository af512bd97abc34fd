"""The files that a line of chat names as @FILE."""

import os
import re
from pathlib import Path

# A path with spaces is quoted, or has them escaped, as a terminal writes a file that is dropped in.
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))""")
_PUNCTUATION = ".,;:!?)"


def mentioned_files(line: str, workspace: Path) -> tuple[list[Path], list[str]]:
    """The files, and the names that look like a file's and are none. @anna is neither."""
    files, missing = [], []
    for match in _MENTION.finditer(line):
        written = match[1] or match[2] or match[3].replace("\\ ", " ")
        bare = written.rstrip(_PUNCTUATION)
        names = map(os.path.expanduser, (written, bare))
        places = (folder / name for name in names for folder in (Path.cwd(), workspace))
        if file := next(filter(os.path.isfile, places), None):
            files.append(file)
        elif not match[3] or re.search(r"[./]", bare):
            missing.append(bare)
    return list(dict.fromkeys(files)), missing
