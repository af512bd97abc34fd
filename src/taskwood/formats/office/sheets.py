"""A workbook: each sheet as CSV, under its name."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from io import BytesIO
from itertools import groupby

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from taskwood.errors import ValidationError
from taskwood.formats.office.limits import MAX_CELLS
from taskwood.formats.office.tables import csv_line

_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^<>]*?\bt=")e"')


def read(data: bytes, name: str) -> Iterator[str]:
    try:
        workbook = CalamineWorkbook.from_filelike(_with_errors_as_text(data))
    except CalamineError:  # in XLS and ODS, it does not tell the two apart
        raise ValidationError(
            f"'{name}' is a damaged Excel file, or is locked with a password. "
            "Open it, and save a copy without one."
        ) from None
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            is_hidden = sheet.visible != SheetVisibleEnum.Visible
            yield f"\n# Sheet: {sheet.name}" + " (hidden)" * is_hidden
            for is_empty, rows in groupby(_rows(workbook, sheet.name, name), _is_empty):
                yield from [""] if is_empty else (csv_line(map(_text, row)) for row in rows)


def _with_errors_as_text(data: bytes) -> BytesIO:
    """python-calamine gives an empty cell for #REF! and its kind, which hides the fault."""
    if not data.startswith(b"PK"):
        return BytesIO(data)
    copy = BytesIO()
    with zipfile.ZipFile(BytesIO(data)) as package, zipfile.ZipFile(copy, "w") as changed:
        for part in package.infolist():
            content = package.read(part)
            if part.filename.endswith(".xml") and b't="e"' in content:
                content = _ERROR_CELL.sub(rb'\1str"', content)
            changed.writestr(part.filename, content)
    copy.seek(0)
    return copy


def _rows(workbook: CalamineWorkbook, title: str, name: str) -> Sequence[Sequence[object]]:
    try:
        sheet = workbook.get_sheet_by_name(title)
        if sheet.height * sheet.width <= MAX_CELLS:
            return sheet.to_python()
    except CalamineError as error:
        if "Cell limit" not in str(error):
            raise
    raise ValidationError(
        f"The sheet '{title}' of '{name}' spans over {MAX_CELLS:,} cells. "
        "Split it, or clear any stray cell far from its data."
    )


def _is_empty(row: Sequence[object]) -> bool:
    return row.count("") == len(row)


def _text(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():
            return repr(value).removesuffix(".0")
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return "-" * (value.days < 0) + f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
