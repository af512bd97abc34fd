"""Text files, in the encodings that people save them in."""

import codecs
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from taskwood.errors import ValidationError
from taskwood.formats.code_pages import guess_code_page

MAX_BYTES = 5 * 1024 * 1024

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8-sig",
}
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_SAMPLE_BYTES = 65_536
# Bell, backspace and escape are left out: logs are full of them.
_CONTROL_BYTES = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f-\x9f\ue000-\uf8ff\ufeff\ufffe\uffff]")
_ALPHABETIC = re.compile("[\t-\u06ff]")


def decode(data: bytes, name: str, *, guess: bool = False) -> str:
    """The text of UTF-8, -16 or -32. With `guess`, also of a code page that leaves no doubt."""
    return data.decode(_encoding(data, name, guess)).lstrip("\ufeff")


def detect_encoding(data: bytes, name: str) -> str:
    """A codec for which `data.decode(codec).encode(codec)` gives `data` back."""
    return _encoding(data, name, guess=True)


def read_bytes(path: str | Path, *, limit: int = MAX_BYTES) -> bytes:
    try:
        # Checked before opening, since opening a pipe waits for its writer.
        mode = Path(path).stat().st_mode
        if stat.S_ISDIR(mode):
            raise ValidationError(f"{path} is a folder. Name a file.")
        if not stat.S_ISREG(mode):
            raise ValidationError(f"{path} is a pipe or a device. Save its content to a file.")
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise ValidationError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise ValidationError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise ValidationError(f"{str(path)!r} is not a valid path.") from None
    if len(data) > limit:
        size = f"{limit // 2**20} MB" if limit % 2**20 == 0 else f"{limit:,} bytes"
        raise ValidationError(f"{path} is too large: the limit is {size}. Split it.")
    return data


def read_text(path: str | Path, *, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit=limit), str(path))


def write_atomically(path: str | Path, data: str | bytes) -> None:
    """After a crash the file is the old one or the new one. A link stays a link.

    Raises `OSError`, so that the caller can say what was being saved.
    """
    content = data.encode() if isinstance(data, str) else data
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".taskwood-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    # Windows and some network drives cannot do this, and the file is in place by now.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _encoding(data: bytes, name: str, guess: bool) -> str:
    for mark, codec in _MARKS.items():
        if data.startswith(mark):
            return _marked_encoding(data, name, codec)
    sample = data[:_SAMPLE_BYTES]
    controls = len(_CONTROL_BYTES.findall(sample))
    if b"\0" in data or controls > max(1, len(sample) // 20):
        return _wide_encoding(data, name)
    try:
        data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if error.reason == "unexpected end of data" and not data[: error.start].isascii():
            cause = "it ends in the middle of a character, so it was cut off. Save it again"
        elif guess and (code_page := guess_code_page(data)):
            return code_page
        elif guess:
            cause = "the encoding is not UTF-8, and its code page is ambiguous. Save it as UTF-8"
        else:
            cause = "the encoding is not UTF-8; it may be a Windows code page. Save it as UTF-8"
        raise ValidationError(f"{name}, line {line}: {cause}.") from None
    return "utf-8"


def _marked_encoding(data: bytes, name: str, codec: str) -> str:
    try:
        text = data.decode(codec)
    except UnicodeDecodeError:
        raise ValidationError(
            f"{name} begins as {codec.removesuffix('-sig').upper()}, but is cut off or goes on in "
            "another encoding. Save it again as UTF-8."
        ) from None
    if "\0" in text:
        raise _binary(name)
    return codec


def _wide_encoding(data: bytes, name: str) -> str:
    """Without a mark, the right byte order is the one that yields spaces and alphabets."""
    shares: dict[str, float] = {}
    for codec in _WIDE:
        with suppress(UnicodeDecodeError):
            sample = data.decode(codec)[:_SAMPLE_BYTES]
            if not _NOT_TEXT.search(sample):
                shares[codec] = len(_ALPHABETIC.findall(sample)) / len(sample)
    if max(shares.values(), default=0) < 0.25:
        raise _binary(name)
    return max(shares, key=lambda codec: shares[codec])


def _binary(name: str) -> ValidationError:
    return ValidationError(
        f"{name} is binary, or mixes several encodings. Save it as plain text in UTF-8."
    )
