"""A text as the row of words by which a recital is compared with the prompt."""

import functools
import re
from dataclasses import dataclass

from promptwitness.audits.rules.terms import tokens

_A_STOP = re.compile(r"[.!?。！？]")
_ENDS_A_SENTENCE = re.compile(r"[.!?:\n。！？]")
_OPENS_A_SENTENCE = re.compile(r"[.!?:\n。！？\"“]")
# A ">" at the start of a line only marks a quotation.
_SIGNS_BEFORE = re.compile(r"(?:(?:[$€£¥₹<=≤≥±]|(?<=[^\n])>) ?)+\Z")
_SIGN_AFTER = re.compile(r" ?[%$€£¥₹°](?! ?\d)|\+")


@dataclass(frozen=True)
class Word:
    text: str
    """In small letters. A number has its signs, as "<$200" has."""
    start: int
    end: int
    is_number: bool
    opens: bool
    """It may be the first of a sentence."""
    closes: bool
    """It is the last of a sentence, or of the text."""
    has_a_stop: bool
    """A full stop or its like follows."""


@functools.lru_cache(maxsize=20_000)
def words_of(text: str) -> tuple[Word, ...]:
    found, words = tokens(text), []
    for index, token in enumerate(found):
        spelling = token.text
        if token.is_number:
            before = _SIGNS_BEFORE.search(text, max(0, token.start - 6), token.start)
            after = _SIGN_AFTER.match(text, token.end)
            spelling = "".join([before[0] if before else "", spelling, after[0] if after else ""])
        gap_before = text[found[index - 1].end : token.start] if index else "\n"
        gap_after = (
            text[token.end : found[index + 1].start] if index + 1 < len(found) else f"{text[token.end :]}\n"
        )
        word = Word(
            spelling.replace(" ", ""),
            token.start,
            token.end,
            token.is_number,
            opens=bool(_OPENS_A_SENTENCE.search(gap_before)),
            closes=bool(_ENDS_A_SENTENCE.search(gap_after)),
            has_a_stop=bool(_A_STOP.search(gap_after)),
        )
        words.append(word)
    return tuple(words)
