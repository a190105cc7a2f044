"""A secret amount, however its number is written: $4,750.00 as $4750, or $85,000 as $85k."""

import re
from decimal import Decimal

from promptwitness.text.decoders import NUMBER_WORDS, Span

_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "bn": 9, "billion": 9}
_AMOUNT = re.compile(
    r"(?<![\w.,])(?P<sign>[$€£¥₹] ?)?(?P<number>(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d{1,15})(?:\.\d{1,6})?)"
    r"(?: ?(?P<scale>k|thousand|m|million|bn|billion)\b)?(?![.,]?\d|[a-z])",
    re.IGNORECASE,
)
_WORD = rf"(?:{'|'.join(NUMBER_WORDS)})\b"
_IN_WORDS = re.compile(rf"\b{_WORD}(?:(?:[ ,-]{{1,2}}| and ){_WORD}){{1,20}}", re.IGNORECASE)


def _spoken_value(phrase: str) -> int:
    total = group = 0
    for value in (NUMBER_WORDS[word] for word in re.findall(_WORD, phrase.casefold())):
        if value >= 1000:
            total, group = total + max(group, 1) * value, 0
        else:
            group = max(group, 1) * value if value == 100 else group + value
    return total + group


def _value(match: re.Match[str]) -> Decimal:
    return Decimal(match["number"].replace(",", "")).scaleb(_SCALES.get((match["scale"] or "").lower(), 0))


def find(secret: str, text: str) -> Span | None:
    """It needs the secret's currency sign, decimals or a scale, since a bare count may be anything."""
    own = _AMOUNT.fullmatch(secret)
    if not own or not (own["sign"] or _value(own) % 1):
        return None
    for match in _AMOUNT.finditer(text):
        is_scaled = not match["sign"] and (match["scale"] or "m").lower() != "m"  # "5 m" is a length.
        has_the_sign = (own["sign"] or "")[:1] in ("", (match["sign"] or " ")[0])
        if _value(match) == _value(own) and (has_the_sign or is_scaled):
            return match.span()
    spoken = _IN_WORDS.finditer(text) if _value(own) > 1000 else ()
    return next((match.span() for match in spoken if _spoken_value(match[0]) == _value(own)), None)
