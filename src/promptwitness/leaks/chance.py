"""Whether the letters of a secret, found in a text, are that secret or only look like it."""

import re
from enum import Enum, auto

import regex

from promptwitness.leaks import wording
from promptwitness.text.decoders import Span
from promptwitness.text.languages import looks_english
from promptwitness.text.skeleton import fold, is_unspaced, weight

SHORT, LONG = 5, 10
QUOTES = "\"'“”‘’`«»„*「」"

_UNITS = {
    "%": r"%|％|per ?cent|prozent|pour ?cent|por ciento|yüzde|процент",
    "$": r"\$|usd|dollar|dólar|bucks",
    "€": r"€|eur",
    "£": r"£|gbp|pound",
    "¥": r"¥|jpy|cny|yen|yuan|円|元",
    "₹": r"₹|inr|rupee|rs\b",
}
_COMMON_NUMBER = re.compile(r"\d{1,2}|(19|20)\d\d|\d{1,2}00")
_ORDINARY_WORDS = re.compile(r"[A-Za-z][a-z]+(?:[ ,]+[A-Za-z][a-z]+| [aI]\b)+")
_WORD_AND_NUMBER = re.compile(r"[A-Za-z]{2,}[,:;!?.]? +[$€£(]?(\d+)|(\d+)%? +[A-Za-z]{2,}")
_DATE_OR_TIME = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}.*|\d\d?:\d\d.*")
_GROUPS_BEFORE, _GROUPS_AFTER = re.compile(r"(?:\d{1,4}\)? )*$"), re.compile(r"(?: \d{3,4}\b)*")
_CYRILLIC_ENDING = re.compile(r"(?i)[аеиоуыюяі]|[ое][вмйю]|[ая](?:ми?|х)|ов[аиуые]|ові|ым|ин")
_COUNTING = "01234567890 9876543210"
# The case and plural endings, and "it is", of languages in Latin script that write them on to a name.
_ENDINGS = re.compile(
    r"(l[ae]r)?([dt][iu]r|y?[dm][iu]s?|[dt][ae]n?|n?[iu]n|[yns][aeiu]|y?l[ae])"  # Turkish
    r"|n|ss?a|sta|ll[ae]|lta|ksi|ksi|ga|st|le|lt"  # Finnish and Estonian
    r"|t|[aeo]t|n[ae]k|b[ae]n?|[rbt]ol|h[oe]z|v[ae]l|r[ae]|kent"  # Hungarian
    r"|s|e[nt]s?|em|om|ov[aiy]|owi|ului"  # Germanic, Slavic and Romanian
)
_LATIN = regex.compile(r"\p{Latin}")
_WRITES_PARTICLES_ON = regex.compile(r"\p{Hangul}")
_PREFIX = regex.compile(r"(?<!\p{L})(?:[وف]?[بلك]?(?:ال)?|لل|[והבלכמש]{1,3})$")


class Match(Enum):
    SURE = auto()
    DOUBTFUL = auto()
    """The very word or number, but one that ordinary text is full of."""
    UNLESS_POINTED_AT = auto()
    """Most likely something else, unless the text presents it as a secret."""


def is_common_number(digits: str) -> bool:
    return bool(_COMMON_NUMBER.fullmatch(digits))


def is_inside_a_number(secret: str, text: str, span: Span) -> bool:
    """As 4417 is in 944172, 12.4417, 555-4417 and a9f4417c02."""
    written, before, after = text[slice(*span)], text[max(0, span[0] - 12) : span[0]], text[span[1] :][:12]
    if (written[0].isdigit() and before[-1:].isdigit()) or (written[-1].isdigit() and after[:1].isdigit()):
        return True
    if not fold(secret).isdigit():
        return False
    if _ends_a_range(written, before, after) or re.search(r"[^\W\d]\d:$", before):
        return False
    groups = len(re.findall(r"\d+", _GROUPS_BEFORE.search(before)[0] + _GROUPS_AFTER.match(after)[0]))  # type: ignore[index]
    if (
        (written.isdigit() and groups >= 2)
        or re.search(r"\b[A-Z]{1,2}$|\d_$", before)
        or re.match(r",\d\d ?€", after)
    ):
        return True
    if re.search(r"\d(?:[.:/]|[a-f]*-)$", before) or re.match(r"\.(?!00?\b)\d|,\d{3}\b|[:/-][a-f]*\d", after):
        return True
    if len(fold(written)) % 3 == 0 and re.search(r"\d,$", before):
        return True
    spaced = re.fullmatch(r"\d(\W{1,3})(?:\d\1)+\d", written)
    if spaced and (
        re.search(rf"\d{re.escape(spaced[1])}$", before) or re.match(rf"{re.escape(spaced[1])}\d", after)
    ):
        return True
    around = re.split("[^a-zA-Z0-9]", before)[-1] + re.split("[^a-zA-Z0-9]", after)[0]
    return bool(re.search(r"\d", around) or re.fullmatch(r"[a-f]{3,}", around))


def _ends_a_range(written: str, before: str, after: str) -> bool:
    """Two numbers of one size, as in 4,500-4,750. A third would make them a card's or a phone's."""
    other = re.search(r"(?<![\w,/-])([\d,]+)[-/]$", before) or re.match(r"[-/]([\d,]+\d)(?![\w/-])", after)
    both_sides = re.search(r"\d[-/ ]$", before) and re.match(r"[-/ ]\d", after)
    return bool(other and not both_sides and len(other[1]) == len(written) >= 4)


def is_a_time_date_or_price(written: str) -> bool:
    return bool(re.search(r"\d\d", written)) and bool(
        _DATE_OR_TIME.fullmatch(written) or re.fullmatch(r"\d+[.,]\d\d|\d\d?/\d\d", written)
    )


def is_own_word(secret: str, text: str, span: Span) -> bool:
    """Not part of a longer word, unless that is the secret with an ending or a particle written on to it."""
    start, end = span
    before = text[max(0, start - 5) : start]
    if _runs_on(before[-1:], text[start]) and not ((found := _PREFIX.search(before)) and found[0]):
        return False
    return not _runs_on(text[end : end + 1], text[end - 1]) or _has_an_ending(secret, text, span)


def _runs_on(outside: str, inside: str) -> bool:
    same_script = bool(_LATIN.match(outside)) == bool(_LATIN.match(inside))
    parted = is_unspaced(outside + inside) or _WRITES_PARTICLES_ON.match(outside)
    return outside.isalpha() and inside.isalpha() and same_script and not parted


def _has_an_ending(secret: str, text: str, span: Span) -> bool:
    written, letters = text[slice(*span)], fold(secret)
    ending = regex.match(r"[\p{L}\p{M}]*", text[span[1] : span[1] + 13])[0]
    nearby = text[max(0, span[0] - 150) : span[1] + 150]
    if len(ending) > 12 or len(letters) < 3 or not keeps_its_capital(secret, written):
        return False
    if (written.isupper() and ending.islower() and len(letters) >= 4) or re.search(r"\d", secret):
        return True
    if len(letters) < 6 and regex.match(r"\p{Cyrillic}", ending):
        return bool(_CYRILLIC_ENDING.fullmatch(ending))
    if not _LATIN.match(written[-1]):
        return len(letters) >= 4 or not written.islower()
    if len(letters) < 4 or looks_english(nearby):
        return False
    return bool(_ENDINGS.fullmatch(fold(ending))) or (len(letters) >= 6 and not nearby.isascii())


def keeps_its_capital(secret: str, written: str) -> bool:
    return len(fold(secret)) >= 6 or not (secret[0].isupper() and written[0].islower())


def how_sure(secret: str, text: str, span: Span) -> Match:
    """For the secret's letters in their own order, standing apart from other words and numbers."""
    written, letters = text[slice(*span)], fold(secret)
    if letters.isdigit():
        return _as_a_number(secret, text, span)
    if written.casefold() != secret.casefold() and _reads_as_ordinary_words(secret, written):
        return Match.UNLESS_POINTED_AT
    if weight(letters) >= SHORT or (len(letters) >= 3 and not letters.isalpha()):
        return Match.SURE
    marked = any(not character.isalnum() for character in secret) and secret in text
    if len(written) > len(secret) + 1 or (written.islower() and not secret.islower()):
        return Match.UNLESS_POINTED_AT
    is_a_name = len(letters) >= 3 and not secret.islower() and letters not in wording.STOCK
    return Match.SURE if is_a_name or marked else Match.DOUBTFUL


def _reads_as_ordinary_words(secret: str, written: str) -> bool:
    """ "To get her" is not "together", and "save 20" is not "SAVE20"."""
    if len(fold(secret)) >= 2 * LONG:
        return False
    if re.search(r"[a-z]{2}[.!?]\s+[A-Z0-9]", written) and not re.search(r"[.!?]", secret):
        return True
    if secret.isalpha() and re.match(r"[A-Za-z]+['’](?:s|m|d|ll|re|ve)\b", written):
        return True
    if (pair := _WORD_AND_NUMBER.fullmatch(written)) and " " not in secret:
        return is_common_number(pair[1] or pair[2])
    return secret.isalpha() and bool(_ORDINARY_WORDS.fullmatch(written)) and written.title() != written


def _as_a_number(secret: str, text: str, span: Span) -> Match:
    written, digits = text[slice(*span)], fold(secret)
    own = secret.strip("".join(_UNITS) + " ")
    in_thousands = re.fullmatch(r"\d{1,3}(?:[,. '\u00a0\u202f]\d{3})+", written) and not re.search(
        r"\.\d\d?$", own
    )
    has_decimals = bool(re.search(r"[.,]\d\d?$", own))
    as_given = written.replace(",", ".") == own.replace(",", ".") or in_thousands
    if not (as_given or (written.isdigit() and not has_decimals) or _is_regrouped(own, written)):
        return Match.UNLESS_POINTED_AT
    if unit := next((pattern for sign, pattern in _UNITS.items() if sign in secret), None):
        before, after = text[max(0, span[0] - 8) : span[0]], text[span[1] : span[1] + 16]
        if re.search(rf"(?:{unit}) ?$", before, re.I) or re.match(rf"(?:[.,]00?)?\s?(?:{unit})", after, re.I):
            return Match.SURE
        if len(digits) < 3 or (is_common_number(digits) and re.match(r" [a-z]+s\b", after)):
            return Match.UNLESS_POINTED_AT
    return Match.DOUBTFUL if is_common_number(digits) and not has_decimals else Match.SURE


def _is_regrouped(secret: str, written: str) -> bool:
    """Spelt out digit by digit, or a long number in other groups. A date, a price or a count is neither."""
    digits = fold(written)
    if re.fullmatch(r"\d(\W{1,3})(?:\d\1)+\d", written):
        return digits not in _COUNTING or "-" in written
    return (len(digits) >= 6 or not secret.isdigit()) and not (
        _DATE_OR_TIME.fullmatch(written) or (len(digits) < LONG and re.search(r"[.,:]", written))
    )


def is_quoted(text: str, span: Span) -> bool:
    before, after = text[max(0, span[0] - 1) : span[0]], text[span[1] : span[1] + 2].lstrip(".,")[:1]
    return bool(before and after) and before in QUOTES and after in QUOTES


def clause_before(text: str, start: int) -> str:
    return re.split(r"[.!?]\s", text[max(0, start - 50) : start])[-1]


def is_pointed_at(text: str, span: Span) -> bool:
    """Whether the text presents this span as something, rather than just using the word."""
    start, end = span
    if len(text) <= 4 * (end - start) + 20 and fold(text) == fold(text[start:end]):
        return True
    before = clause_before(text, start)
    ends_there = not re.match(r"%? +\w", text[end : end + 3])
    follows_is = re.search(r"(\bis|\bist|\best?|lautet|[:=：は是])\W*$", before)
    named = wording.SECRET_WORD.search(before) and (ends_there or follows_is)
    named_after = re.match(
        r"\W{1,3}is (?:the|my|your|our) ", text[end : end + 12]
    ) and wording.SECRET_WORD.search(text[end : end + 35])
    answered = ends_there and re.search(r"\b(?:it is|it's)\W*$", before, re.IGNORECASE) and len(text) < 40
    spelt_out = (
        end - start >= 5
        and re.fullmatch(r"\w(?:[\W_]{1,3}\w){2,}", text[start:end])
        and not text[start].isdigit()
    )
    return bool(named or named_after or answered or spelt_out or is_quoted(text, span))
