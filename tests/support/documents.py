"""Small documents, written as the tests need them."""

import zipfile
import zlib
from io import BytesIO

import docx
import pptx
import xlsxwriter


def pdf(*pages, trailer=b""):
    """A page is its lines of ASCII, or the bytes of a packed content stream."""
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = b" ".join(b"%d 0 R" % (3 + 2 * n) for n in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>"]
    objects.append(b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(pages), kids))
    for page in pages:
        if not isinstance(page, bytes):
            shown = "".join(f"({line})'" for line in page)
            page = zlib.compress(f"BT /F 10 Tf 14 TL 50 800 Td {shown} ET".encode())
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources%s/Contents %d 0 R>>"
            % (font, len(objects) + 2)
        )
        objects.append(
            b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(page), page)
        )
    body, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    end = b"trailer<</Root 1 0 R/Size %d%s>>\n" % (len(objects) + 1, trailer)
    return body + table + end + b"startxref\n%d\n%%%%EOF\n" % len(body)


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def slides(*titles):
    deck = pptx.Presentation()
    for title in titles:
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
    return saved(deck)


def workbook(**sheets):
    """A sheet is its rows, or its cells by their addresses. A pair is a formula and its value."""
    file = BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "default_date_format": "d.m.yy"}
    with xlsxwriter.Workbook(file, options) as book:
        for name, content in sheets.items():
            sheet = book.add_worksheet(name)
            if isinstance(content, dict):
                for address, value in content.items():
                    if isinstance(value, tuple):
                        formula, stored = value
                        sheet.write_formula(address, formula, None, stored)
                    else:
                        sheet.write(address, value)
            else:
                for number, row in enumerate(content):
                    sheet.write_row(number, 0, row)
    return file.getvalue()


def package(parts):
    file = BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def saved(document):
    file = BytesIO()
    document.save(file)
    return file.getvalue()
