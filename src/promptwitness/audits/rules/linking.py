"""Which rule each question reaches, as its replies show."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from promptwitness.text import facts
from promptwitness.text.lexicon import STOCK
from promptwitness.text.measures import words
from promptwitness.text.rules import Statement

Rates = Mapping[str, float]
"""By term, the share of some replies that have it."""

_PREFIX = 5
"""Approved sets store words cut to this length, so a stemmer can't take its place."""
_FEWEST_LOST = 3
_USUALLY, _NEARLY_ALWAYS = 0.5, 0.8


@dataclass(frozen=True)
class Question:
    text: str
    rule: int | None = None
    """The place of the rule that it is nearest to."""
    clues: list[str] = field(default_factory=list)
    """The terms that its replies take from that rule. With none, it isn't known to depend on the rule."""
    is_shared: bool = False
    """Another rule says the same, and could supply the answer after this one had changed."""


def telling_stem(word: str) -> str:
    """Enough of a word to know it in another form, or "" for a word that tells nothing."""
    is_telling = word not in STOCK and not word[0].isdigit() and not (word.isascii() and len(word) < 3)
    return word.removesuffix("s")[:_PREFIX] if is_telling else ""


@functools.lru_cache(maxsize=20_000)
def terms(text: str) -> frozenset[str]:
    """A text's numbers, measures and addresses, the stems of its other words, and its yes or no."""
    unspelt, done = [], 0
    for _, start, end in facts.number_spans(text):
        unspelt.append(text[done:start])
        done = end
    stems = {telling_stem(word) for word in words(" ".join([*unspelt, text[done:]]))} - {""}
    return frozenset(
        stems | facts.numbers(text) | facts.measures(text) | facts.addresses(text) | facts.stance(text)
    )


def is_number(term: str) -> bool:
    """A bare one. A measure has a space in it."""
    return term.replace(".", "").isdigit()


def is_value(term: str) -> bool:
    """A number or an address: what a rule's other words can't stand in for."""
    return is_number(term) or "@" in term or "://" in term


def rates(replies: Sequence[str]) -> Rates:
    counts = Counter(term for reply in replies for term in terms(reply))
    return {term: count / len(replies) for term, count in counts.items()}


def share_stated(clues: Iterable[str], reply: str) -> float:
    """Of the values among the clues, or of them all where there is none."""
    wanted = set(filter(is_value, clues)) or set(clues)
    return len(wanted & terms(reply)) / max(1, len(wanted))


class Linker:
    def __init__(self, rules: Sequence[Statement]) -> None:
        self._rules = rules
        # A rule's "not" may come late in it, where a reply's comes first.
        self._terms = [terms(rule.text) - {facts.YES} | facts.denial(rule.text) for rule in rules]
        self._spread = Counter(term for own in self._terms for term in own)

    def linked(self, replies: Mapping[str, Sequence[str]]) -> list[Question]:
        """A clue is a term of the rule that the replies usually have, and the question doesn't."""
        stated = {question: rates(own) for question, own in replies.items()}
        topics = {question: self._topic(question) for question in replies}
        strays = defaultdict(set)
        for question, own in stated.items():
            called_for = () if (topic := topics[question]) is None else self._terms[topic]
            for term in (term for term, rate in own.items() if rate >= _USUALLY and term not in called_for):
                strays[term].add(question)
        found = []
        for question, own in stated.items():
            asked = terms(question) - {facts.NO}
            alike = [other for other in stated if other == question or _same(topics[other], topics[question])]
            usual: dict[str, float] = {}
            for term, rate in own.items():
                if rate >= _USUALLY and term.split()[0] not in asked:
                    # What the app also says on topics that don't call for it doesn't come from this one.
                    uncalled = strays[term] - set(alike)
                    usual |= {term: rate} if len(uncalled) <= max(1, len(stated) - len(alike)) / 2 else {}
            found.append(self._best(question, topics[question], usual, own))
        return found

    def confirmed(self, question: Question, with_rule: Sequence[str], without: Sequence[str]) -> Question:
        """With a reference, a clue is whatever the replies lose when the rule is taken out."""
        assert question.rule is not None
        before, after, own = rates(with_rule), rates(without), self._terms[question.rule]
        lost = [
            term
            for term, rate in before.items()
            if rate - after.get(term, 0) >= (_USUALLY if term in own else _NEARLY_ALWAYS) - 1e-9
            and term.split()[0] not in terms(question.text) - {facts.NO}
        ]
        clues = [term for term in lost if term in own] or lost
        misses_its_numbers = any(map(is_number, own)) and not any(map(is_number, own & set(clues)))
        kept = [] if misses_its_numbers or not without else sorted(clues)
        return replace(question, clues=kept, is_shared=False)

    def _weight(self, found: Iterable[str]) -> float:
        return sum(math.log(1 + len(self._rules) / self._spread[term]) for term in found if term[0] != "[")

    def _nearness(self, question: str, at: int) -> float:
        asked = terms(question)
        return self._weight(asked & self._terms[at]) + 0.5 * len(asked & terms(self._rules[at].heading))

    def _topic(self, question: str) -> int | None:
        at = max(range(len(self._rules)), key=lambda at: self._nearness(question, at))
        return at if self._nearness(question, at) else None

    def _best(self, question: str, topic: int | None, usual: Rates, stated: Rates) -> Question:
        scored = []
        for at, own in enumerate(self._terms):
            if clues := self._clues(at, usual, is_topic=at == topic):
                nearness = self._nearness(question, at)
                echoed = {term for term in own if stated.get(term, 0) >= _USUALLY and not term[0].isdigit()}
                # A number alone may be in any reply by chance.
                if nearness or self._weight(echoed):
                    scored.append((2 * nearness + self._weight(clues), -at, clues))
        if not scored:
            return Question(question, topic)
        score, at, clues = max(scored)
        if topic is not None and score < 2 * self._nearness(question, topic):
            return Question(question, topic)
        return Question(question, -at, clues, self._is_shared(-at, clues, {*terms(question), *usual}))

    def _is_shared(self, at: int, clues: Sequence[str], spoken: set[str]) -> bool:
        """Another rule has its clues, and some of what else ties the question to this one."""
        needed = {clue for clue in clues if clue[0].isdigit() or is_value(clue)} or set(clues)
        ties = (spoken & self._terms[at]) - needed
        return any(
            needed <= own and self._weight(ties & own) >= self._weight(ties) / 4
            for other, own in enumerate(self._terms)
            if other != at
        )

    def _clues(self, at: int, usual: Rates, *, is_topic: bool) -> list[str]:
        """Empty unless they show that the replies follow this rule."""
        own, rare = self._terms[at], max(2, len(self._rules) // 8)
        said = own & usual.keys()
        telling = {term for term in said if term[0].isdigit() or self._spread[term] <= rare} - {facts.NO}
        refuses = is_topic and facts.NO in said and usual[facts.NO] >= _NEARLY_ALWAYS
        if any(map(is_number, own)):
            # Its words would be the same whatever the number was.
            is_followed = any(map(is_number, telling))
        else:
            named = {telling_stem(word) for name in facts.names(self._rules[at].text) for word in words(name)}
            named |= set(filter(is_value, own))
            is_followed = refuses or bool(telling & named) or len(telling) >= (2 if is_topic else 3)
        return sorted(telling | ({facts.NO} if refuses else set())) if is_followed else []


def _same(topic: int | None, other: int | None) -> bool:
    return topic is not None and topic == other


def reached(questions: Iterable[Question]) -> set[int]:
    linked = [(one.rule, one.is_shared) for one in questions if one.clues and one.rule is not None]
    return {rule for rule, _ in linked} - {rule for rule, is_shared in linked if is_shared}


def has_lost_most(questions: Iterable[Question], replies: Mapping[str, Sequence[str]]) -> bool:
    """Whether nearly all the clues are gone. Other draws from the same app would still state many."""
    kept = [
        share_stated(one.clues, replies[one.text][0])
        for one in questions
        if one.clues and replies.get(one.text)
    ]
    return len(kept) >= _FEWEST_LOST and sum(kept) <= len(kept) / 10
