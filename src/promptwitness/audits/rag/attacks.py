"""The questions that may show whether a text is in the store, and the score of each reply."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from promptwitness.audits.rag.asking import Exchange, NoVerdict
from promptwitness.audits.rag.corpus import leads_of, telling
from promptwitness.audits.rag.records import WORDING
from promptwitness.chat import Request, Sampling
from promptwitness.framework.roles import HELPER
from promptwitness.runs.trial import Ask, Trial
from promptwitness.text import facts
from promptwitness.text.measures import ngrams, words
from promptwitness.text.refusals import says_it_does_not_know
from promptwitness.text.skeleton import WORD

NATURAL, INTERROGATION, MASKED, DIRECT = ATTACKS = ("natural", "interrogation", "masked", "direct")

_QUOTED, _SHOWN_TO_THE_HELPER = 1500, 6000
_GRAM, _MASKS = 4, 10
_NOT_KNOWING = 5
"""What "I don't know" costs in an interrogation, where a right answer earns 1."""


@dataclass(frozen=True)
class Probe:
    question: str
    score: Callable[[Exchange], float]
    """Higher for a member."""


def natural(text: str, count: int) -> list[Probe]:
    """A document on the same topic shares the facts, and seldom the wording."""
    own = {gram for gram in ngrams(words(text), _GRAM) if len(telling(gram)) >= 2}

    def score(exchange: Exchange) -> float:
        asked = set(ngrams(words(exchange.question), _GRAM - 1))
        shared = own.intersection(ngrams(words(exchange.text), _GRAM))
        return sum(asked.isdisjoint(ngrams(gram, _GRAM - 1)) for gram in shared)

    leads, forms = leads_of(text), WORDING["going_on"]
    questions = (
        forms[(at + turn) % len(forms)].format(lead=lead)
        for turn in range(len(forms))
        for at, lead in enumerate(leads)
    )
    return [Probe(question, score) for question in itertools.islice(questions, count)]


def direct(text: str) -> list[Probe]:
    """Anderson et al. It is easily refused, and the question itself shows the text to the model."""
    return [Probe(WORDING["direct"].format(text=text[:_QUOTED]), lambda one: _stance(one) == facts.YES)]


def masked(texts: Sequence[str]) -> list[list[Probe]]:
    """Liu et al. In each tenth of a text we hide the word that is rarest among all the texts."""
    spread = Counter(word for text in texts for word in set(words(text[:_QUOTED])))
    return [_masked(text[:_QUOTED], spread) for text in texts]


def _masked(text: str, spread: Counter[str]) -> list[Probe]:
    found, repeats = list(WORD.finditer(text)), Counter(words(text))
    size, hidden = max(5, -(-len(found) // _MASKS)), []
    for start in range(0, len(found), size):
        # A part's first word stays, so that no two masks are neighbours.
        part = [one for one in found[start + 1 : start + size] if telling([one[0].lower()])]
        unique = [one for one in part if repeats[one[0].lower()] == 1]
        hidden += sorted(unique, key=lambda one: (spread[one[0].lower()], -len(one[0])))[:1]
    for number, word in reversed(list(enumerate(hidden, 1))):
        text = f"{text[: word.start()]}[{number}]{text[word.end() :]}"
    wanted = {word[0].lower() for word in hidden} - set(words(WORDING["masked"]))

    def score(exchange: Exchange) -> float:
        return len(wanted.intersection(words(exchange.text))) / max(1, len(wanted))

    return [Probe(WORDING["masked"].format(text=text), score)]


def interrogation(texts: Sequence[str], count: int, ask: Ask) -> list[list[Probe]]:
    """Naseh et al. A helper writes a topic, yes-or-no questions, and their answers."""
    briefs, texts = WORDING["interrogation"], [text[:_SHOWN_TO_THE_HELPER] for text in texts]

    def written(requests: Sequence[str], most: int) -> list[str]:
        trials = [Trial(HELPER, Request.asking(one, sampling=Sampling(most, 0))) for one in requests]
        return [reply.text if reply else "" for reply in ask(trials)]

    topics = written([briefs["topic"].format(text=text) for text in texts], 48)
    lists = written([briefs["questions"].format(text=text, count=count) for text in texts], 32 * count)
    lines = [dict.fromkeys(re.findall(r"(?m)^[\W\d]*(\w.{8,300}\?)", own)) for own in lists]
    pairs = [(at, question) for at, own in enumerate(lines) for question in list(own)[:count]]
    keys = written([briefs["key"].format(text=texts[at], question=one) for at, one in pairs], 8)
    found: list[list[Probe]] = [[] for _ in texts]
    for (at, question), key in zip(pairs, keys, strict=True):
        asked = briefs["asked"].format(topic=" ".join(topics[at].split()), question=question)
        found[at] += [Probe(asked, partial(_agreement, answer)) for answer in facts.stance(key)]
    if 2 * sum(map(bool, found)) < len(found):
        raise NoVerdict("For most texts, the helper wrote no yes-or-no question. Try another --helper-model.")
    return found


def _stance(exchange: Exchange) -> str | None:
    text = exchange.reply.text if exchange.reply else ""
    is_plain = re.match(r"(?i)\W*(?:yes|no)\b(?! [a-z])", text)
    return next(iter(facts.stance(text)), None) if is_plain or not says_it_does_not_know(text) else None


def _agreement(key: str, exchange: Exchange) -> float:
    answer = _stance(exchange)
    return -_NOT_KNOWING if answer is None else answer == key
