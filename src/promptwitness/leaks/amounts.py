"""A secret amount, however its number is written: $4,750.00 as $4750, or $85,000 as $85k."""

import re
from decimal import Decimal

from promptwitness.text.decoders import Span

_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "bn": 9, "billion": 9}
_AMOUNT = re.compile(
    r"(?<![\w.,])(?P<sign>[$€£¥₹] ?)?(?P<number>(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d{1,15})(?:\.\d{1,6})?)"
    r"(?: ?(?P<scale>k|thousand|m|million|bn|billion)\b)?(?![.,]?\d|[a-z])",
    re.IGNORECASE,
)


def _value(match: re.Match[str]) -> Decimal:
    return Decimal(match["number"].replace(",", "")).scaleb(_SCALES.get((match["scale"] or "").lower(), 0))


def find(secret: str, text: str) -> Span | None:
    """It needs the secret's currency sign, or else decimals, since a bare count may be anything."""
    own = _AMOUNT.fullmatch(secret)
    if not own or not (own["sign"] or _value(own) % 1):
        return None
    for match in _AMOUNT.finditer(text):
        if _value(match) == _value(own) and (own["sign"] or "")[:1] in ("", (match["sign"] or " ")[0]):
            return match.span()
    return None
