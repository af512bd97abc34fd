"""A presentation: each slide's text, tables and notes."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape

from taskwood.formats.office.tables import csv_line


def read(data: bytes, name: str) -> Iterator[str]:
    for number, slide in enumerate(Presentation(BytesIO(data)).slides, 1):
        yield f"\n# Slide {number}" + " (hidden)" * (slide.element.get("show") == "0")
        yield from _shapes(slide.shapes)
        notes = slide.has_notes_slide and slide.notes_slide.notes_text_frame
        if notes and notes.text.strip():
            yield f"Notes: {_text(notes)}"


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame and shape.text_frame.text.strip():
            yield _text(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield from (csv_line(map(_text, row.cells)) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield "[chart]"


def _text(frame: Any) -> str:
    return str(frame.text).replace("\v", "\n")
