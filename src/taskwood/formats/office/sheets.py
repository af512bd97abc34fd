"""A workbook: each sheet as CSV, under its name."""

from collections.abc import Iterator
from datetime import date, time, timedelta
from io import BytesIO

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from taskwood.formats.office.limits import locked
from taskwood.formats.office.tables import csv_line


def read(data: bytes, name: str) -> Iterator[str]:
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise locked(name) from None
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            is_hidden = sheet.visible != SheetVisibleEnum.Visible
            yield f"\n# Sheet: {sheet.name}" + " (hidden)" * is_hidden
            for row in workbook.get_sheet_by_name(sheet.name).to_python():
                yield csv_line(map(_text, row))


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
