"""Users' files as text, whatever encoding and line ends they were saved with."""

import codecs
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from promptwitness.errors import InputError
from promptwitness.text.normalise import unix_lines

log = logging.getLogger(__name__)

MEGABYTE = 1024**2
_HEAD_BYTES = MEGABYTE
_LONGEST_LINE = 50 * MEGABYTE

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LEGACY = [f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949, 950)] + ["gb18030", "euc_jp", "koi8_r"]
_DOCUMENTS = {
    b"%PDF": "a PDF",
    b"PK\x03\x04": "an Office or zip file",
    b"\xd0\xcf\x11\xe0": "an old Office file",
    b"{\\rtf": "rich text",
}
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            too_big = path.stat().st_size > limit
            data = b"" if too_big else file.read(limit + 1)  # A pipe has no size.
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not read {path}: {getattr(error, 'strerror', error)}. Name a readable file."
        ) from error
    if too_big or len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit // MEGABYTE} MB for this kind of file.")
    return data


def note_if_file(text: str, name: str) -> None:
    if len(text) < 200 and os.path.isfile(text):  # noqa: PTH113 (never raises)
        log.warning("%s: %r is taken as text. To read that file, pass a pathlib.Path.", name, text)


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), path)


def decode(data: bytes, path: Path) -> str:
    for start, kind in _DOCUMENTS.items():
        if data.startswith(start):
            raise InputError(
                f"{path} is {kind}, not text. Save it as plain text in UTF-8, or a table as .xlsx."
            )
    encoding = _encoding(data, path)
    try:
        text = data.decode(encoding).lstrip("\ufeff").rstrip("\0\x1a")
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(
            f"{path}, line {line}, is not valid {encoding}. Save the file again as UTF-8."
        ) from error
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    return unix_lines(text.replace("\r\r\n", "\n"))


def is_long_text(path: Path) -> bool:
    try:
        if path.stat().st_size <= _HEAD_BYTES:
            return False
        with path.open("rb") as file:
            return not file.read(8).startswith(tuple(_DOCUMENTS))
    except (OSError, ValueError):
        return False  # Reading it whole will say what is wrong.


def read_lines(path: Path) -> Iterator[str]:
    """A long file's lines, in the encoding that its first megabyte has."""
    with path.open("rb") as binary:
        head = binary.read(_HEAD_BYTES)
    # Cut at a line's end, so that half a character isn't taken for another encoding.
    encoding = _encoding(head if b"\0" in head else head.rpartition(b"\n")[0], path)
    number = 0
    with path.open(encoding=encoding) as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), ""), 1):
                if len(line) > _LONGEST_LINE:
                    raise InputError(
                        f"{path}, line {number}, is over the limit of {_LONGEST_LINE // MEGABYTE} MB."
                    )
                yield line
        except UnicodeError as error:
            raise InputError(
                f"{path} is not valid {encoding} soon after line {number}. Save it as UTF-8."
            ) from error


def _encoding(data: bytes, path: Path) -> str:
    if marked := next((name for mark, name in _MARKS if data.startswith(mark)), None):
        return marked
    start = data[:4096].rstrip(b"\0")
    if abs(start[1::2].count(0) - start[::2].count(0)) > max(1, len(start) // 50) and len(data) % 2 == 0:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    # UTF-8 with a few broken bytes is reported as that: read as a legacy encoding, all of it would be wrong.
    if len(_UTF8_SEQUENCE.findall(data[:MEGABYTE])) > 2 * data[:MEGABYTE].decode(errors="replace").count(
        "\ufffd"
    ):
        return "utf-8"
    try:
        data.decode()
    except UnicodeDecodeError:
        encoding = _legacy(data, path)
        log.warning(
            "%s is not UTF-8, and was read as %s. If its text looks wrong, save it as UTF-8.", path, encoding
        )
        return encoding
    return "utf-8"


def _legacy(data: bytes, path: Path) -> str:
    import charset_normalizer

    if _looks_western(data):
        return "cp1252"
    best = charset_normalizer.from_bytes(data, cp_isolation=_LEGACY).best()
    if best is None:
        raise InputError(f"The encoding of {path} can't be told. Save it as UTF-8.")
    return best.encoding


def _looks_western(data: bytes) -> bool:
    """Detectors often take a few Western accents for Central European ones, so this is tried first."""
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        return False
    return not re.search(r"[^\x00-\x7f]{4}|[a-zA-Z][³¹¿¾£¥¯ŽŸ][a-zA-Z]|[a-z][³¹¾]\b(?<![mx].)", text)
