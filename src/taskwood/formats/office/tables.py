"""A table's row as a line of CSV."""

import csv
import re
from collections.abc import Iterable
from io import StringIO

# A telephone number or a dash before a remark is left as it is: it can call nothing.
_FORMULA = re.compile(r"\s*(=|[-+@].*?([A-Za-z]\d*\(|\|))", re.DOTALL)


def csv_line(cells: Iterable[str]) -> str:
    """Text that a spreadsheet would run gets the apostrophe by which Excel marks text."""
    line = StringIO()
    csv.writer(line).writerow("'" + cell if _FORMULA.match(cell) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n")
