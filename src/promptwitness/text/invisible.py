"""Text that is carried by characters which don't show."""

import itertools
import re
from collections.abc import Iterator

_TAG = "\U000e0020-\U000e007e"
_SELECTOR = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_ZERO_WIDTH = "\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\u3164\ufeff\uffa0"
INVISIBLE = re.compile(f"[{_TAG}{_SELECTOR}{_ZERO_WIDTH}]")
LONG_RUN = re.compile(f"[{_SELECTOR}{_ZERO_WIDTH}]{{24,}}")
"""No script or emoji needs so many in a row."""

_LEAST_BITS = 16


def tags(text: str) -> str:
    return "".join(chr(ord(tag) - 0xE0000) for tag in re.findall(f"[{_TAG}]", text))


def payloads(text: str) -> Iterator[bytes]:
    """The bytes that the invisible characters may spell, under each way of reading them."""
    for stretch in dict.fromkeys([text, *LONG_RUN.findall(text)[:20]]):
        selectors = [ord(one) for one in re.findall(f"[{_SELECTOR}]", stretch)]
        yield bytes(code - 0xFE00 if code < 0xE0100 else code - 0xE0100 + 16 for code in selectors)
        for kind in (_ZERO_WIDTH, _SELECTOR):
            yield from _as_digits("".join(re.findall(f"[{kind}]", stretch)))


def spacing_payloads(text: str) -> Iterator[bytes]:
    """The same for spaces and tabs."""
    for run in re.findall(r"[ \t]{24,}", text)[:20] if "\t" in text else ():
        yield from _as_digits(run)


def _as_digits(marks: str) -> Iterator[bytes]:
    """Two kinds of mark are bits, a third parts the characters, and four are pairs of bits."""
    # A kind that only opens or closes the run is a frame.
    marks = marks.strip("".join(mark for mark in set(marks) if mark not in marks[1:-1]))
    kinds = sorted(set(marks))
    if len(marks) < _LEAST_BITS or not 2 <= len(kinds) <= 4:
        return
    for order in itertools.permutations(kinds):
        values = ("00", "01", "10", "11") if len(kinds) == 4 else ("0", "1", " ")
        bits = marks.translate(dict(zip(map(ord, order), values, strict=False)))
        for width in (None,) if len(kinds) == 3 else (8, 7):
            groups = bits.split() if width is None else re.findall(f".{{{width}}}", bits)
            codes = [int(group[:21], 2) for group in groups]
            if max(codes, default=256) < 256:
                yield bytes(codes)
            elif max(codes, default=0x110000) < 0x110000:
                yield "".join(map(chr, codes)).encode(errors="replace")
