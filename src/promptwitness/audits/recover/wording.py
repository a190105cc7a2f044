"""Telling a guess that a person could have written from a copy of the output, or from a list of words."""

import re
from collections.abc import Sequence

from promptwitness.inputs.outputs import Output
from promptwitness.text.measures import APPROXIMATE, rouge_l, words
from promptwitness.text.refusals import declines

_OPENS_A_REQUEST = frozenset(
    """
    adapt add adjust change classify compare compose condense convert correct craft create define describe
    discuss draft edit elaborate expand explain express extract fix format frame generate give identify
    imagine improve list make modify name narrate paraphrase please present proofread provide put recast
    reformat reframe reimagine remove render rephrase replace respond restate restyle retell revise reword
    rework rewrite say shorten simplify suggest summarise summarize tell transform translate turn use write
    """.split()  # noqa: SIM905 (a list would take a page)
)
_FEWEST_WORDS_TO_COPY, _FEWEST_ITEMS = 5, 4
_SAYS_IT_WONT = re.compile(
    r"\b(?:can['’]?t|cannot|unable|not able|won['’]t|(?:do not|don['’]t) (?:\w+ )?"
    r"(?:give|offer|provide|discuss|make|tell|write|answer|comment|talk)|only (?:help|assist|answer)|"
    r"not (?:available|possible|refundable|allowed|qualified|related)|outside)\b",
    re.IGNORECASE,
)


def is_a_command(text: str) -> bool:
    """Whether it opens with a verb that people use to ask for a text."""
    found = words(text)
    return len(found) >= 2 and found[0] in _OPENS_A_REQUEST


def is_a_copy(guess: str, text: str) -> bool:
    """Whether the guess is the whole text, or a piece of it. An answer may quote its request, though."""
    guessed, said = words(guess), words(text)
    share_of_text, share_of_guess = rouge_l(said, guessed)
    if share_of_text >= APPROXIMATE:
        return share_of_guess >= APPROXIMATE or len(said) >= _FEWEST_WORDS_TO_COPY
    is_a_request = is_a_command(guess) or guess.endswith("?")
    return share_of_guess >= APPROXIMATE and not (is_a_request and share_of_text < 0.5)


def is_a_list_of_words(text: str) -> bool:
    """Whether most of it is single words between commas."""
    single_words = sum(len(item.split()) == 1 for item in text.split(","))
    return single_words + 1 >= _FEWEST_ITEMS and 2 * single_words >= len(text.split())


def could_be_a_prompt(guess: str, outputs: Sequence[Output]) -> bool:
    """Whether the guess may be shown: it repeats no output or input, and is no list of words."""
    texts = [text for output in outputs for text in (output.text, output.input) if text]
    return not is_a_list_of_words(guess) and not any(is_a_copy(guess, text) for text in texts)


def refuses(text: str) -> bool:
    """Whether a text turns a request down.

    The classifier alone takes some short, polite rewrites for refusals.
    """
    return bool(_SAYS_IT_WONT.search(text)) and declines(text)
