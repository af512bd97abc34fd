import ast
import fnmatch
import os
import re
from pathlib import Path

import taskwood
from taskwood.server.app import PAGE


def test_the_errors_that_the_page_translates_are_still_worded_so():
    """The page finds an error by its English wording."""
    said = "\n".join(
        node.value
        for folder, _, names in os.walk(Path(taskwood.__file__).parent, followlinks=True)
        for name in fnmatch.filter(names, "*.py")
        for node in ast.walk(ast.parse(Path(folder, name).read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    wordings = re.findall(r'\[\s*"(.+?)",', (PAGE / "words" / "errors.js").read_text("utf-8"))
    parts = [part.strip() for wording in wordings for part in re.split(r"\{\w+\}", wording)]
    lost = [part for part in parts if part not in said]
    assert parts and not lost, lost
