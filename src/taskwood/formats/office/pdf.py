"""A PDF: its text, page by page."""

from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from taskwood.errors import ValidationError
from taskwood.formats.office.limits import locked

_LINE_BREAK_HYPHEN = "\ufffe"  # PDFium's mark for it


def read(data: bytes, name: str) -> Iterator[str]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise locked(name) from None
        raise
    has_text = False
    with closing(document):
        document.init_forms()
        for index in range(len(document)):
            text = _text(document, index)
            has_text = has_text or bool(text)
            yield f"\n# Page {index + 1}"
            yield text or "[No text: this page is blank, a picture or a scan.]"
    if not has_text:
        raise ValidationError(
            f"'{name}' is a scan, or a PDF with no text in it. "
            "Run it through OCR, or save its pages as images and read those."
        )


def _text(document: pdfium.PdfDocument, index: int) -> str:
    if document.formenv:
        with closing(document[index]) as page:  # makes what was filled in part of the page
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    with closing(document[index]) as page:
        text: str = page.get_textpage().get_text_range()
    return text.replace("\r\n", "\n").replace(_LINE_BREAK_HYPHEN, "-").strip()
