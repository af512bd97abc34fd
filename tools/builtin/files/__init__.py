"""The built-in file tools, and taking back what they did."""

from taskwood.tools.builtin.files.definitions import file_tools
from taskwood.tools.builtin.files.undo import undo_files

__all__ = ["file_tools", "undo_files"]
