"""`read_file`, `write_file`, `edit_file` and `list_dir`."""

import asyncio
import os
import re
import stat
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from taskwood.config.settings import Policy, Settings
from taskwood.errors import ValidationError, did_you_mean
from taskwood.formats.text_files import decode, detect_encoding, write_atomically
from taskwood.tools.base import Args, Caller, Denied, Tool, ToolResult
from taskwood.tools.builtin.workspace import Workspace
from taskwood.tools.schemas import text_parameters
from taskwood.tools.text import as_text, image_url, storable

MAX_FILE = 50_000_000
MAX_IMAGE = 5_000_000
_LINE_END = re.compile(r"\r\n|\r|\n")
_EDITING = threading.Lock()  # or one of two parallel edits of a file would be lost


def file_tools(settings: Settings) -> list[Tool]:
    files = _Files(settings)
    return [
        Tool(
            "read_file",
            "Read a text file or an image in the workspace.",
            text_parameters("path"),
            _off_the_loop(files.read),
            read_only=True,
            gives_text=True,
        ),
        Tool(
            "write_file",
            "Create or overwrite a text file.",
            text_parameters("path", "content"),
            _off_the_loop(files.write),
            default_policy=files.write_policy,
            is_local=True,
        ),
        Tool(
            "edit_file",
            "Replace old_text, which must occur once in the file.",
            text_parameters("path", "old_text", "new_text"),
            _off_the_loop(files.edit),
            default_policy=files.edit_policy,
            is_local=True,
        ),
        Tool(
            "list_dir",
            "List a folder, as a JSON list of names. Folders end in /.",
            {"type": "object", "properties": {"path": {"type": "string", "default": "."}}},
            _off_the_loop(files.list_folder),
            read_only=True,
        ),
    ]


class _Files:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Writes that go unasked because the file was new. Nobody agreed that they replace one.
        # Known by the identity of their arguments, so that one call's mark never binds another.
        self._meant_as_new: dict[int, Args] = {}

    def read(self, args: Args) -> ToolResult:
        name = args["path"]
        data = _read(self._locate(name), name)
        if not (image := image_url(data)):
            return ToolResult(decode(data, name, guess=True))
        if len(data) > MAX_IMAGE:
            raise ValidationError(f"'{name}' is over {MAX_IMAGE:,} bytes. Scale the image down.")
        return ToolResult(f"[image: {name}]", images=(image,))

    def write_policy(self, args: Args, caller: Caller) -> Policy:
        workspace = Workspace(self._settings)
        with suppress(Denied):  # the call will be refused, so there is nothing to ask
            if workspace.locate(args["path"]).is_file() or workspace.steers(args["path"]):
                return "confirm"
        self._meant_as_new[id(args)] = args
        return "allow"

    def write(self, args: Args) -> ToolResult:
        is_meant_as_new = self._meant_as_new.pop(id(args), None) is not None
        name, data = args["path"], storable(args["content"]).encode()
        path = self._locate(name)
        if name.endswith("/") or (path.exists() and not path.is_file()):
            raise ValidationError(f"'{name}' is a folder or a device. Name a file.")
        if file := next((parent for parent in path.parents if parent.is_file()), None):
            raise ValidationError(
                f"'{name}' cannot be written: '{file.name}' is a file, not a folder. "
                "Choose another path."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_meant_as_new:
            _create(path, data, name)
        else:
            write_atomically(path, data)
        return ToolResult(f"Wrote {len(data)} bytes to {name}.")

    def edit_policy(self, args: Args, caller: Caller) -> Policy:
        try:
            self._locate(args["path"])
        except Denied:
            return "allow"
        return "confirm"

    def edit(self, args: Args) -> ToolResult:
        name = args["path"]
        path = self._locate(name)
        with _EDITING:
            data = _read(path, name)
            encoding = detect_encoding(data, name)
            text = _replace_once(data.decode(encoding), args["old_text"], args["new_text"], name)
            write_atomically(path, _encode(text, encoding, name))
        return ToolResult(f"Edited {name}.")

    def list_folder(self, args: Args) -> ToolResult:
        workspace = Workspace(self._settings)
        paths = workspace.locate(args.get("path") or ".").iterdir()
        names = [p.name + "/" * p.is_dir() for p in paths if not workspace.hides(p)]
        return ToolResult(as_text(sorted(names)))

    def _locate(self, name: str) -> Path:
        return Workspace(self._settings).locate(name)


def _off_the_loop(
    work: Callable[[Args], ToolResult],
) -> Callable[[Args, Caller], Awaitable[ToolResult]]:
    async def call(args: Args, caller: Caller) -> ToolResult:
        try:
            return await asyncio.to_thread(work, args)
        except OSError as error:
            return ToolResult(f"'{args.get('path', '.')}': {error.strerror}.", is_error=True)

    return call


def _read(path: Path, name: str) -> bytes:
    if not path.exists():
        beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        raise ValidationError(f"There is no file '{name}'.{did_you_mean(path.name, beside)}")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValidationError(f"'{name}' is not a file. For a folder, use list_dir.")
    if status.st_size > MAX_FILE:
        raise ValidationError(f"'{name}' is over {MAX_FILE:,} bytes. Read a part of it with exec.")
    return path.read_bytes()


def _create(path: Path, data: bytes, name: str) -> None:
    """Whole or not at all, and never in place of another file."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        write_atomically(draft, data)
        try:
            os.link(draft, path)
        except OSError:
            if path.exists():
                raise ValidationError(
                    f"'{name}' has appeared meanwhile, and was left alone. "
                    "Write it again to be asked about replacing it."
                ) from None
            draft.rename(path)  # a file system without hard links
    finally:
        draft.unlink(missing_ok=True)


def _replace_once(text: str, old: str, new: str, name: str) -> str:
    """Any line end in `old` matches any in the text, and `new` takes the text's kind."""
    if not old:
        raise ValidationError("old_text is empty. Give the text to replace, or use write_file.")
    pattern = f"(?>{_LINE_END.pattern})".join(map(re.escape, _LINE_END.split(old)))
    found = list(re.finditer(pattern, text))
    if not found:
        raise ValidationError(f"old_text is not in '{name}'. Read the file, and copy it exactly.")
    if len(found) > 1:
        raise ValidationError(
            f"old_text occurs {len(found)} times in '{name}'. Include more of the text around it."
        )
    start, end = found[0].span()
    if line_end := _LINE_END.search(text, start) or _LINE_END.search(text):
        new = line_end[0].join(_LINE_END.split(new))
    return text[:start] + new + text[end:]


def _encode(text: str, encoding: str, name: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise ValidationError(
            f"'{name}' is in {encoding}, which has no {text[error.start]!r}. "
            "Do without it, or rewrite the file in UTF-8 with write_file."
        ) from None
