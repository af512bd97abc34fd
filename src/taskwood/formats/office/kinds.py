"""Which kind of document a file is. Its content counts, since names mislead."""

import zipfile
from io import BytesIO
from pathlib import PurePath
from typing import NamedTuple

from taskwood.errors import ValidationError
from taskwood.formats.office.limits import MAX_MARKUP, MAX_UNPACKED, damaged, locked


class Kind(NamedTuple):
    title: str
    reader: str  # a module beside this one, with `read(data, name)`
    library: str


PDF = Kind("PDF", "pdf", "pypdfium2")
WORD = Kind("Word", "word", "docx")
SLIDES = Kind("PowerPoint", "slides", "pptx")
SHEETS = Kind("Excel", "sheets", "python_calamine")

SUFFIXES = {
    ".pdf": PDF,
    **dict.fromkeys((".docx", ".docm", ".doc"), WORD),
    **dict.fromkeys((".pptx", ".pptm", ".ppt"), SLIDES),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), SHEETS),
}
_BY_FOLDER = {"word": WORD, "ppt": SLIDES, "xl": SHEETS}
_ZIP = b"PK\x03\x04"
_COMPOUND = b"\xd0\xcf\x11\xe0"  # Office before 2007, and any Office file with a password


def is_office_file(data: bytes, name: str) -> bool:
    if not data:
        return _suffix(name) in SUFFIXES
    return data.startswith((_ZIP, _COMPOUND)) or _is_pdf(data, name)


def kind_of(data: bytes, name: str) -> Kind:
    """Of an office file. Raises if it is plain already that it cannot be read."""
    if not data:
        raise ValidationError(f"'{name}' is empty: it has 0 bytes. Get it again.")
    if data.startswith(_ZIP):
        return _kind_of_package(data, name)
    if not data.startswith(_COMPOUND):
        return PDF
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise locked(name)
    if SUFFIXES.get(_suffix(name)) == SHEETS:
        return SHEETS
    raise ValidationError(
        f"'{name}' is in an old Office format. Save it as DOCX, PPTX, XLSX or PDF."
    )


def _kind_of_package(data: bytes, name: str) -> Kind:
    named = SUFFIXES.get(_suffix(name))
    try:
        with zipfile.ZipFile(BytesIO(data)) as package:
            parts = package.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise damaged(name, named.title if named else "ZIP") from None
    if sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise ValidationError(f"'{name}' is over {MAX_UNPACKED:,} bytes once unpacked. Split it.")
    folders = (part.filename.partition("/")[0] for part in parts)
    kind = next(filter(None, map(_BY_FOLDER.get, folders)), named)
    if kind is None:
        raise ValidationError(
            f"'{name}' is an archive, or a document of a kind that cannot be read. "
            "Unpack it, or save it as DOCX, PPTX, XLSX or PDF."
        )
    markup = sum(part.file_size for part in parts if part.filename.endswith(".xml"))
    if kind != SHEETS and markup > MAX_MARKUP:
        raise ValidationError(f"'{name}' unpacks to over {MAX_MARKUP:,} bytes of XML. Split it.")
    return kind


def _is_pdf(data: bytes, name: str) -> bool:
    return data.startswith(b"%PDF-") or (_suffix(name) == ".pdf" and b"%PDF-" in data[:1024])


def _suffix(name: str) -> str:
    return PurePath(name).suffix.lower()
