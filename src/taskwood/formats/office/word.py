"""A Word document: its text with tracked changes accepted, then its notes, headers and comments.

python-docx's own `text` leaves out insertions, content controls and text boxes, so the XML that it
opens is walked here.
"""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from docx.opc.package import OpcPackage
from docx.oxml import parse_xml

from taskwood.errors import ValidationError
from taskwood.formats.office.numbering import Element, Numbering, value
from taskwood.formats.office.tables import csv_line

_EXTRAS = ("footnotes", "endnotes", "header", "footer", "comments")
_UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def read(data: bytes, name: str) -> Iterator[str]:
    (main,) = _related(OpcPackage.open(BytesIO(data)), "officeDocument")
    body = parse_xml(main.blob)
    reader = _Reader(Numbering(_trees(main, "numbering"), _trees(main, "styles")))
    lines = list(reader.lines(body))
    for kind in _EXTRAS:
        texts = ("\n".join(reader.lines(tree)).strip() for tree in _trees(main, kind))
        if found := list(dict.fromkeys(filter(None, texts))):
            lines += [f"\n# {kind.capitalize()}", *found]
    if not "".join(lines).strip() and _related(main, "image"):
        raise ValidationError(
            f"'{name}' is a scan: it holds pictures and no text. "
            "Run it through OCR, or save the pictures and read those."
        )
    yield from lines


class _Reader:
    def __init__(self, numbering: Numbering) -> None:
        self._numbering = numbering

    def lines(self, element: Element) -> Iterator[str]:
        for child in _seen(element):
            match _tag(child):
                case "p":
                    yield (self._numbering.label(child) + self._text(child)).rstrip()
                case "tr":
                    if child.find("{*}trPr/{*}del") is None:
                        yield csv_line(self._cells(child))
                case _:
                    yield from self.lines(child)

    def _cells(self, element: Element) -> Iterator[str]:
        for child in _seen(element):
            if _tag(child) == "tc":
                yield "\n".join(self.lines(child)).strip()
                yield from [""] * (int(value(child, "tcPr/gridSpan") or 1) - 1)
            else:
                yield from self._cells(child)

    def _text(self, element: Element) -> str:
        return "".join(map(self._piece, _seen(element)))

    def _piece(self, element: Element) -> str:
        match tag := _tag(element):
            case "t":
                return element.text or ""
            case "txbxContent":
                return "\n".join(["", *self.lines(element), ""])
            case "footnoteReference" | "endnoteReference":
                return f"[^{value(element, name='id')}]"
            case "footnoteRef" | "endnoteRef":
                note = next(element.iterancestors("{*}footnote", "{*}endnote"), element)
                return f"[^{value(note, name='id')}]:"
        return _CHARACTERS.get(tag) or self._text(element)


def _related(part: Any, kind: str) -> list[Any]:
    inner = (link for link in part.rels.values() if not link.is_external)
    return [link.target_part for link in inner if link.reltype.endswith(f"/{kind}")]


def _trees(part: Any, kind: str) -> list[Element]:
    return [parse_xml(each.blob) for each in _related(part, kind)]


def _seen(element: Element) -> Iterator[Element]:
    return (child for child in element.iterchildren("{*}*") if _tag(child) not in _UNSEEN)


def _tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]
