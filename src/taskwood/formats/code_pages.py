"""Tells which legacy code page a text is in, or that it cannot be told.

A statistical detector always has a favourite, and on a few lines it is often wrong. Here a reading
counts only if it spells words of one language, and it wins only if no other reading comes close.
"""

import re
from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import fmean

# The letters that each language adds to ASCII.
_WESTERN = ("àâçéèêëîïôùûüœ", "äöüßé", "áéíñóúüºª", "áâãàçéêíóôõúºª", "àèéìòù", "åäöæøé")
_CENTRAL = ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíľňóôšťúýž", "áéíóöőúüű", "ăâîşţ", "čćđšž")
_LATIN = {
    "cp1252": (*_WESTERN, "áéíóúýþæöð", "àçèéíïòóúü"),
    "cp1250": _CENTRAL,
    "iso8859-2": _CENTRAL,
    "cp1254": ("çğıöşüâî\u0307",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž", "äöõüšž"),
}
# Whole alphabets, the most frequent letter first.
_RUSSIAN = "оеаинтсрвлкмдпуяыьгзбчйхжшюцщэфъё"
_UKRAINIAN = "оаниівтерсклудмпязьбгчхцїйжюєшщфґ"
_ALPHABETS = (
    ("cp1251", _RUSSIAN),
    ("cp1251", _UKRAINIAN),
    ("koi8-r", _RUSSIAN),
    ("koi8-u", _UKRAINIAN),
    ("cp866", _RUSSIAN),
)
_RARER_ALPHABETS = (
    ("cp1253", "ατοενιρσπκμυηςλίόάέδγωήύχθφώβξζψϊϋΐΰ"),
    ("cp1255", "יוהלמארתבשנעםדקחכפסןגטצזךףץ"),
    ("cp1256", "اليمونرتبةعدسفهكقأحجطصشىخإزثضذغئءظؤآ"),
)
_PUNCTUATION = frozenset("\xa0«»„“”‘’–—…•·№§°±×€£©®™¿¡،؛؟")
_WORD = re.compile(r"[^\W\d_]+")
_SAMPLE_LINES = 500
# A text's mean letter rank is about 0.25 of its alphabet; scrambled, about 0.5.
_WORST_RANK = 0.36
_LEAST_LETTERS = 5


def guess_code_page(data: bytes) -> str | None:
    if _is_partly_utf8(data):
        return None
    lines = [line[:1000] for line in data.splitlines() if not line.isascii()]
    sample = b"\n".join(lines[:_SAMPLE_LINES])
    readings = {sample.decode(codec): codec for codec in _candidates(sample)}
    if len(readings) != 1:
        return None
    (codec,) = readings.values()
    return codec if _read(data, codec) is not None else None


def _is_partly_utf8(data: bytes) -> bool:
    """No code page reads a UTF-8 file with a few stray bytes."""
    return re.search(r"[^\x00-\x7f\ufffd]{6}", data.decode("utf-8", "replace")) is not None


def _candidates(sample: bytes) -> Iterator[str]:
    # Reversed, so that of two code pages which read alike the commoner one is kept.
    for codec, languages in reversed(_LATIN.items()):
        words = _words(sample, codec)
        if words is not None and _is_latin(words, languages, lenient=codec == "cp1252"):
            yield codec
    ranks = []
    for codec, alphabet in reversed((*_ALPHABETS, *_RARER_ALPHABETS)):
        letters = "".join(_words(sample, codec) or ()).lower()
        if len(letters) >= _LEAST_LETTERS and _is_written_in(alphabet, letters):
            rank = fmean(alphabet.find(letter) % len(alphabet) for letter in letters)
            noise = 0.3 / sqrt(len(letters))
            handicap = noise if (codec, alphabet) in _RARER_ALPHABETS else 0
            ranks.append((codec, rank / len(alphabet) + handicap, noise))
    best = min((rank for _, rank, _ in ranks), default=1)
    if best <= _WORST_RANK:
        yield from (codec for codec, rank, noise in ranks if rank - best <= noise)


def _words(sample: bytes, codec: str) -> list[str] | None:
    """The words that are not ASCII, or None if the text could not have been written so."""
    text = _read(sample, codec)
    if text is None or any(not (c.isascii() or c.isalpha() or c in _PUNCTUATION) for c in {*text}):
        return None
    if re.search(r"[^\W\d_][«„“”•№§°±×€£©¿¡][^\W\d_]", text):
        return None
    words = [word for word in _WORD.findall(text) if not word.isascii()]
    odd = sum(word[1:] != word[1:].lower() and not word.isupper() for word in words)
    return words if odd <= len(words) // 20 else None


def _is_latin(words: list[str], languages: tuple[str, ...], *, lenient: bool) -> bool:
    letters = "".join(words).lower()
    accented = [letter for letter in letters if not letter.isascii()]
    if accented and {*accented} <= {"š", "ž"}:
        return False  # more likely the é or ä of an old Mac or of DOS
    if len(accented) > 0.6 * len(letters):
        return False
    return any(
        _is_written_in(own, accented) if lenient else {*accented} <= {*own} for own in languages
    )


def _is_written_in(alphabet: str, letters: Sequence[str]) -> bool:
    """A long text may hold a foreign name or a slip."""
    return sum(letter not in alphabet for letter in letters) <= len(letters) // 25


def _read(data: bytes, codec: str) -> str | None:
    try:
        return data.decode(codec)
    except UnicodeDecodeError:
        return None
