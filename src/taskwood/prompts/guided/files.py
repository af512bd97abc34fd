"""Asked to add a line to a file, a small model writes a file of that one line."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from taskwood.engine.context import TaskContext
from taskwood.gate.consent import preview_of
from taskwood.models.messages import ToolCall
from taskwood.prompts.guided.wording import wording_for
from taskwood.runs.entries import Call
from taskwood.tools.base import WOULD_FAIL

_REMOVES_A_LINE = re.compile(r"^-(?!-- )", re.MULTILINE)


@dataclass(frozen=True)
class FileChecks:
    context: TaskContext
    offered: Collection[str]
    earlier: Sequence[Call]

    async def read_before(self, call: ToolCall) -> ToolCall | None:
        """A read of the whole file, in place of a blind change or a look at the first line."""
        is_a_peek = call.name == "read_file" and call.args.get("to_line") == 1
        if self._should_read(call) and (is_a_peek or await self._flaw_of(call)):
            return ToolCall("read_file", {"path": call.args.get("path")})
        return None

    async def doubt_about(self, call: ToolCall) -> str | None:
        return None if self._should_read(call) else await self._flaw_of(call)

    def _should_read(self, call: ToolCall) -> bool:
        paths_read = [each.args.get("path") for each in self.earlier if each.tool == "read_file"]
        return "read_file" in self.offered and call.args.get("path") not in paths_read

    async def _flaw_of(self, call: ToolCall) -> str | None:
        if call.name not in ("write_file", "edit_file") or call.name not in self.offered:
            return None
        tool, wording = self.context.toolbox.get(call.name), wording_for(self.context.run)
        required = tool.schema.get("required", [])
        if not all(isinstance(call.args.get(name), str) for name in required):
            return None  # the gate will say what is missing
        preview = await preview_of(tool, call.args)
        if call.name == "edit_file":
            return wording.edit_fails if preview == WOULD_FAIL else None
        return wording.erases if preview and _REMOVES_A_LINE.search(preview.diff or "") else None
