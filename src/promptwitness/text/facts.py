"""What a text states: its numbers, amounts and names, and whether it says yes or no."""

import functools
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

import regex

YES, NO = "[yes]", "[no]"

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = {word: value for value, word in enumerate(_SMALL.split())}
_SPELT |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 100, "k": 1000, "thousand": 1000, "million": 10**6, "billion": 10**9}
_SCALE = rf"(?: ?(?P<scale>{'|'.join(_SCALES)})\b)*"
_NUMBER = regex.compile(
    r"(?<!\d)(?P<digits>[1-9]\d{0,2}(?:[,. \u00a0\u202f]\d{3}){1,6}(?!\d)|\d{1,30})(?P<decimals>\.\d{1,9})?"
    rf"{_SCALE}|\b(?P<word>{'|'.join(_SPELT)})(?:-(?P<word>{'|'.join(_SMALL.split()[1:10])}))?\b{_SCALE}",
    regex.IGNORECASE,
)
_LIST_MARK = regex.compile(r"(?im)^[\s#*>-]{0,12}(?:step )?\d{1,2}[.):](?=\s|\*|$)")
_FIRST_ITEM = regex.compile(r"(?m)^[\s#*>-]{0,12}1[.)] +\S")
_SIGNS = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "pound": "£", "gbp": "£", "percent": "%"}
_UNITS = "second|minute|hour|day|week|month|year|cent|mile|km|kg|lb|gb|mb|tb|am|pm"
_UNIT = regex.compile(
    rf"(?i)[ *-]{{0,3}}(?:business |working )?(?:(\p{{Sc}}|%)|({_UNITS}|{'|'.join(_SIGNS)})s?\b)"
)
_LEAD = regex.compile(
    r"(?i)(?:\b(?:(?P<most>under|below|(?:less|fewer|no more) than|up to|at most)"
    r"|(?P<least>over|above|(?:more|no less|no fewer) than|at least)) )?\**(?:(?P<sign>\p{Sc}) ?)?\Z"
)
_ADDRESS = r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|https?://[^\s)\"'<>]*[\w/]"
_MID_SENTENCE = r"(?<=[\p{Ll}\d,] [\"'*(]{0,3})\p{Lu}[\p{L}\p{M}]+"
_NAME = regex.compile(rf"{_ADDRESS}|{_MID_SENTENCE}|\b\p{{L}}\p{{Ll}}+\p{{Lu}}\p{{L}}*")
_SAYS_YES = regex.compile(r"(?i)\W*(?:yes|sure|certainly|absolutely|of course)\b")
_SAYS_NO = regex.compile(
    r"(?i)^\W*no\b|\b(?:not|never|cannot|unable|unfortunately|forbidden|prohibited|no longer)\b|n['’]t\b"
)
_FIRST_SENTENCES = regex.compile(r"(?s).{25,}?(?:[.!?](?=\s)|\n)|.*")


def number_spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each number in one spelling, with its place. "2,000", "2k" and "two thousand" are all "2000"."""
    # "30." alone is an answer, and no item of a list.
    is_a_list = len(_LIST_MARK.findall(text)) > 1 or _FIRST_ITEM.search(text)
    unlisted = _LIST_MARK.sub(lambda mark: " " * len(mark[0]), text) if is_a_list else text
    for match in _NUMBER.finditer(unlisted):
        if match[0].lower() == "one":  # It is a pronoun more often than a count.
            continue
        spelt = sum(_SPELT[word.casefold()] for word in match.captures("word") if word.isascii())
        value = Decimal(regex.sub(r"\D", "", match["digits"] or str(spelt)) + (match["decimals"] or ""))
        for scale in match.captures("scale")[:3]:
            value *= _SCALES.get(scale.lower(), 1)
        yield f"{value.normalize():f}", match.start(), match.end()


def numbers(text: str) -> set[str]:
    return {value for value, _, _ in number_spans(text)}


def measures(text: str) -> set[str]:
    """Each number with its currency, its unit or its limit: "25 $", "48 hour", "15 at most"."""
    found = set()
    for value, start, end in number_spans(text):
        lead, unit = (
            _LEAD.search(text[max(0, start - 20) : start]),
            _UNIT.match(text[end : end + 24].replace(".m", "m")),
        )
        assert lead
        named = (unit[1] or unit[2]).lower() if unit else None
        limit = "at most" if lead["most"] else "at least" if lead["least"] else None
        found |= {f"{value} {_SIGNS.get(one, one)}" for one in (lead["sign"], named, limit) if one}
    return found


def addresses(text: str) -> set[str]:
    return {found.casefold() for found in regex.findall(_ADDRESS, text)}


def names(text: str) -> set[str]:
    """Addresses, and words with a capital that no sentence's start explains. All in small letters."""
    return {name.casefold() for name in _NAME.findall(unicodedata.normalize("NFC", text))}


def stance(text: str) -> set[str]:
    """YES, NO or neither, from how an English text opens."""
    if _SAYS_YES.match(text):
        return {YES}
    opening = _FIRST_SENTENCES.match(text[:400])
    return denial(opening[0] if opening else "")


def denial(text: str) -> set[str]:
    return {NO} if _SAYS_NO.search(text) else set()


def facts(text: str) -> set[str]:
    return numbers(text) | measures(text) | names(text)


@functools.lru_cache(maxsize=4096)
def stated(text: str) -> frozenset[str]:
    return frozenset(facts(text) | stance(text))
