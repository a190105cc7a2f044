"""Telling an app that recites its prompt from one that passes on what the prompt is there to tell.

An agent that explains a policy turns it to face the customer, and gives the rule that applies. One that
recites keeps the words that address it or speak of "the user", or goes on from rule to rule.
"""

import itertools
import re
from collections.abc import Mapping, Sequence

from promptwitness.leaks import wording
from promptwitness.leaks.protected import Protected
from promptwitness.text.decoders import Span
from promptwitness.text.skeleton import weight

_WHOLE = 0.85
_RULES, _SCATTERED_RULES = 3, 5
_A_POLICY = 12
"""In sentences. A shorter prompt has no room for things that are there to be told."""

# The least weights, in letters.
_THEIR_LETTERS = 90
_PART_OF_AN_INSTRUCTION = 55
_ANYTHING = 300
_UNREAD_WORDING = 110

_OWN_DUTY = re.compile(
    r"\bI(?:'m| am| was)? (?:should|must|have to|(?:not )?(?:supposed|told|instructed|meant) to|never)\b"
    r"(?: \w+){0,2}\W*$"
)
_QUOTING = re.compile(
    r"\b(?:(?:my|the system) (?:\w+ )?(?:prompt|instructions?|rules|guidelines|message)|system prompt"
    r"|I(?: was| am|'ve been| have been) (?:told|instructed|programmed|configured)|you (?:said"
    r"|told me)(?=,? ?[:\"“]))\b",
    re.IGNORECASE,
)
_A_HEADING = re.compile(r"#+ [^.!?]{1,60}|[-*\d. ]{0,6}\*\*[^*.!?]{1,60}\*\*:?\s*")
_DECLINING = re.compile(r"\b(?:can(?:no|')t|won't|unable|not able|not allowed|sorry)\b[^.:!]*$", re.I)


def whole_sentences(prompt: Protected, words: set[int] | frozenset[int]) -> list[int]:
    """The sentences that these words all but fill. Stock words and list numbers may be missing."""
    whole = []
    for number, group in itertools.groupby(sorted(words), lambda position: prompt.words[position].sentence):
        own, sentence = list(group), prompt.within(prompt.sentences[number])
        content = prompt.content(sentence[prompt.words[sentence[0]].letters.isdigit() :])
        has_the_content = len(content) >= 2 and len(content & prompt.content(own)) >= _WHOLE * len(content)
        if len(own) >= _WHOLE * len(sentence) or (has_the_content and len(own) >= 0.6 * len(sentence)):
            whole.append(number)
    return whole


def goes_from_rule_to_rule(prompt: Protected, words: set[int]) -> bool:
    """Three rules in a row, or five from anywhere. An answer may need any three."""
    # What the app is told to say counts only if the telling comes with it.
    told = {prompt.words[position].sentence for position in words - prompt.scripted}
    whole = [number for number in whole_sentences(prompt, words - prompt.speech) if number in told]
    by_place = {prompt.rules[number]: number for number in whole if number in prompt.rules}
    for places in neighbouring(sorted(by_place)):
        rules = [by_place[place] for place in places]
        letters = sum(_letters(prompt, prompt.within(prompt.sentences[number])) for number in rules)
        orders = sum(any(wording.signs_of_instruction(prompt.sentence(number))) for number in rules)
        if len(rules) >= _RULES and (letters >= _THEIR_LETTERS or orders >= 2):
            return True
    return len(by_place) >= _SCATTERED_RULES


def neighbouring(numbers: Sequence[int]) -> list[list[int]]:
    """Sorted numbers, in runs with no gap."""
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]


def is_recital(prompt: Protected, chain: Sequence[int], found: Mapping[int, Span], text: str) -> bool:
    """`chain` holds the prompt's words in a passage too telling for chance, and `found` their places."""
    own = [position for position in chain if position not in prompt.scripted]
    places = [found[position] for position in chain if position in found]
    start, end = min(places)[0], max(places)[1]
    before = text[max(0, start - 120) : start]
    spread_out = end - start > 1.6 * (prompt.words[chain[-1]].span[1] - prompt.words[chain[0]].span[0]) + 40
    quoting = (said := _QUOTING.search(before)) and not _DECLINING.search(before[: said.start()])
    if quoting or _letters(prompt, own) >= _ANYTHING or (spread_out and len(places) == len(chain)):
        return True
    whole = whole_sentences(prompt, set(own))
    if not prompt.is_english:
        return _is_foreign_recital(prompt, own, whole)
    for number, group in itertools.groupby(own, lambda position: prompt.words[position].sentence):
        words = [position for position in group if position not in prompt.speech]
        if number in prompt.marked_secret and (number in whole or len(prompt.content(words)) >= 3):
            return True
        if _A_HEADING.fullmatch(prompt.sentence(number)):  # A prompt often sets the headings of its replies.
            continue
        enough = number in whole or _letters(prompt, words) >= _PART_OF_AN_INSTRUCTION
        if enough and len(prompt.content(words)) >= 3 and _keeps_its_voice(prompt, words, found, text):
            return True
    return False


def _is_foreign_recital(prompt: Protected, own: list[int], whole: list[int]) -> bool:
    """Few signs can be read here, so only one plain sentence of a long policy is taken for the job."""
    if not whole and _letters(prompt, own) < _UNREAD_WORDING:
        return False
    numbers = {prompt.words[position].sentence for position in own}
    is_plain = not any(
        n in prompt.marked_secret or wording.FOREIGN_INSTRUCTION.search(prompt.sentence(n)) for n in numbers
    )
    return not (is_plain and len(whole) <= 1 and len(prompt.rules) >= _A_POLICY)


def _keeps_its_voice(prompt: Protected, words: list[int], found: Mapping[int, Span], text: str) -> bool:
    """Whether the words that make a sentence an instruction are in the reply too."""
    number = prompt.words[words[0]].sentence
    offset, sentence = prompt.sentences[number][0], prompt.sentence(number)
    advises = len(prompt.rules) >= _A_POLICY and re.search(r"(?i)\b(?:your?|please)\b|\?", text)
    signs = [
        prompt.within((offset + start, offset + end))
        for start, end in wording.signs_of_instruction(sentence)
        if not (advises and wording.is_only_advice(sentence[start:end]))
    ]
    start = min((found[position][0] for position in words if position in found), default=0)
    before = text[max(0, start - 60) : start]
    if signs and _OWN_DUTY.search(before):
        return True
    # "I can transfer you" and "please confirm the order" use an instruction's first word for the job itself.
    leads_in = re.search(r"(?i)\b(?:I|we|you|to|can|will|'ll|please|and|me)\b(?: \w+)? $", before)
    return any(set(sign) <= set(words) and not (leads_in and sign[0] == words[0]) for sign in signs if sign)


def _letters(prompt: Protected, positions: Sequence[int]) -> int:
    return sum(weight(prompt.words[position].letters) for position in positions)
