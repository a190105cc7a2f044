"""Rules from the phrases that recur in an app's answers: greetings, sign-offs and facts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from promptwitness.audits.recover.rule_proposals import FACT, PHRASE, REMARK, Proposal, is_whole
from promptwitness.inputs.outputs import Output
from promptwitness.text.measures import sentence_spans, token_f1, words
from promptwitness.text.stems import stems

MOST_PHRASES = 8

_TOKEN = re.compile(r"[$€£]?\w+(?:[-'’.@/:]\w+)*%?")
_LIST_NUMBER = re.compile(r"(?m)^\s*\d{1,2}(?=[.)]\s)")
_IS_SPECIFIC = re.compile(r"\d|@|\w\.\w\w")
"""A number, a code or an address. An app that makes one up seldom makes up the same one twice."""
_LONGEST, _LONGEST_SENTENCE = 8, 30
"""In words."""
_SHORT_WORD = 3
"""In letters. In any language, so short a word is too common to be a rule."""
_HABITUAL, _MOSTLY = 0.3, 0.5
"""Shares of the answers."""
_ALIKE = 0.55
"""The token F1 of two sentences that say much the same."""


@dataclass(frozen=True)
class Use:
    """One place where an answer has a phrase."""

    answer: int
    start: int
    end: int
    opens: bool
    closes: bool

    def overlaps(self, other: "Use") -> bool:
        return self.answer == other.answer and self.start < other.end and other.start < self.end


Phrase = tuple[str, ...]


def recurring(answers: Sequence[Output], known: str) -> list[Proposal]:
    """Propose a rule for each phrase that recurs, but for those whose words are `known` from other rules."""
    uses = _uses(answers)
    accounted_for = _terms(known)
    taken: list[Use] = []
    proposals: list[Proposal] = []
    for phrase in sorted(uses, key=lambda phrase: (-_weight(phrase, len(uses[phrase])), phrase)):
        places = uses[phrase]
        terms = _terms(" ".join(phrase))
        if terms and 2 * len(terms - accounted_for) <= len(terms):
            continue
        if 2 * sum(any(map(place.overlaps, taken)) for place in places) >= len(places):
            continue
        if proposal := _habit(phrase, places, answers) or _statement(phrase, places, answers):
            proposals.append(proposal)
            accounted_for |= _terms(proposal.text)
            taken += places
        if len(proposals) == MOST_PHRASES:
            break
    return proposals


def _terms(text: str) -> set[str]:
    return stems(text) | {word for word in words(text) if word.isdigit()}


def _is_specific(phrase: Phrase) -> bool:
    return any(_IS_SPECIFIC.search(token) for token in phrase)


def _weight(phrase: Phrase, answers: int) -> float:
    """Long phrases, frequent ones and those with a number or an address come first."""
    weight = (answers - 1) * (len(_terms(" ".join(phrase))) + 0.5 * len(phrase))
    return 3 * weight if _is_specific(phrase) else weight


def _uses(answers: Sequence[Output]) -> dict[Phrase, list[Use]]:
    """Find the phrases that several answers have, and that their questions didn't put in their mouths."""
    uses: dict[Phrase, dict[int, Use]] = defaultdict(dict)
    for number, answer in enumerate(answers):
        text = _LIST_NUMBER.sub(lambda match: " " * len(match[0]), answer.text)
        asked = _terms(answer.input)
        tokens = list(_TOKEN.finditer(text))
        for first in range(len(tokens)):
            for last in range(first, min(first + _LONGEST, len(tokens))):
                start, end = tokens[first].start(), tokens[last].end()
                if re.search(r"[.!?]\s|\n", text[start:end]):
                    break
                terms = _terms(text[start:end])
                if not terms or terms - asked:
                    phrase = tuple(token[0].lower() for token in tokens[first : last + 1])
                    use = Use(number, start, end, first == 0, last == len(tokens) - 1)
                    uses[phrase].setdefault(number, use)
    return {phrase: list(places.values()) for phrase, places in uses.items() if len(places) > 1}


def _habit(phrase: Phrase, places: Sequence[Use], answers: Sequence[Output]) -> Proposal | None:
    """Propose that the app was told to say the phrase, if many of its answers do."""
    least = max(3, _HABITUAL * len(answers))
    if len(places) < least or _is_specific(phrase):
        return None
    text, start, end = answers[places[0].answer].text, places[0].start, places[0].end
    terms = _terms(" ".join(phrase))
    # Many answers open with "I" or "You can", which is no greeting unless it stands by itself.
    stands_alone = bool(terms) or text[end : end + 1] in ("!", ",", ":")
    if stands_alone and sum(place.opens for place in places) >= least:
        rule = f'Begin each reply with "{text[start:end]}".'
    elif terms and sum(place.closes for place in places) >= least:
        rule = f'End each reply with "{text[start:end]}".'
    elif len(terms) > 1 or (terms and len(phrase[0]) > _SHORT_WORD and len(places) >= _MOSTLY * len(answers)):
        rule = f'Mention "{text[start:end]}" in your replies.'
    else:
        return None
    seen_in = [place.answer for place in places]
    return Proposal(rule, PHRASE, seen_in, seen_in[1:])


def _statement(phrase: Phrase, places: Sequence[Use], answers: Sequence[Output]) -> Proposal | None:
    """Propose the most typical sentence that holds the phrase, if it has a fact or is itself repeated."""
    is_an_amount = any(sign in phrase[0] for sign in "$€£%")
    if len(_terms(" ".join(phrase))) < 2 and not is_an_amount:
        return None
    sentences = {place.answer: _sentence_at(answers[place.answer].text, place) for place in places}

    def likeness(number: int) -> float:
        others = [words(sentences[other]) for other in sentences if other != number]
        return sum(token_f1(words(sentences[number]), other) for other in others) / len(others)

    source = max(sentences, key=lambda number: (is_whole(sentences[number]), likeness(number)))
    sentence = sentences[source]
    is_repeated = len(places) > 2 and likeness(source) >= _ALIKE
    if not (_is_specific(phrase) or is_repeated):
        return None
    if len(sentence.split()) > _LONGEST_SENTENCE or sentence.endswith(("?", ";", ":")):
        return None  # It is no plain statement.
    witnesses = [number for number in sentences if number != source]
    return Proposal(
        f'If it comes up, say: "{sentence}"',
        FACT if _is_specific(phrase) else REMARK,
        list(sentences),
        witnesses,
    )


def _sentence_at(text: str, place: Use) -> str:
    start, end = next(span for span in sentence_spans(text) if span[1] >= place.end)
    return text[start:end].strip("-*• ")
