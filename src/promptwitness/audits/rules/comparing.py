"""Comparing one question's live replies with its known ones: what they state, and whether that has moved."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean

import numpy as np

from promptwitness.audits.rules.questions import Question, Rule
from promptwitness.audits.rules.script import Script
from promptwitness.audits.rules.terms import (
    DENIED,
    denials,
    is_exact,
    is_pair,
    is_stem,
    is_value,
    rates,
    terms,
)
from promptwitness.stats.permutation import Floats, shuffles_for
from promptwitness.stats.swaps import swap_p
from promptwitness.text import facts
from promptwitness.text.behaviour import call_facts

FIRST = 2
"""The replies that every question gets."""
SHARES = {8: 0.4, 16: 0.4, 32: 0.2}
"""By the number of replies, a test's share of its question's alpha."""
ADDED = "added:"
"""It starts the term for words that a reply adds at either end of a statement, such as "unless a buyer"."""

_MOST_TERMS = 100
_QUICK_SHUFFLES = 499
_SUSPICIOUS = 0.02
"""The raw p-value up to which a test is worth its full number of shuffles."""
MOVED = 0.4
"""How far the share of replies that state a fact must rise or fall."""
_USUAL_VALUE, _LOST_VALUE, _USUAL_WORD, _LOST_WORD = 0.3, 0.5, 0.7, 0.75
"""The share of known replies that state a clue, and how far it must fall. Words come and go more freely."""

Answers = Mapping[str, Sequence[str]]
"""The replies to each question, by its text."""
Rows = Sequence[frozenset[str]]
"""The terms of each reply, the live ones first."""
Reader = Callable[[str], frozenset[str]]


@dataclass
class QuestionTest:
    """One question's replies so far, and what they show."""

    question: Question
    turns: int = 1
    """The requests that one reply takes. A follow-up takes two."""
    asked: int = FIRST
    live: Sequence[str] = ()
    known: Sequence[str] = ()
    raw_p: float = 1.0
    """At the latest number of replies, with no correction. It only steers."""
    p_value: float = 1.0
    """Corrected for all the tests of all the questions."""
    seen: list[str] = field(default_factory=list)
    """The clues that some live reply states."""
    lost: list[str] = field(default_factory=list)
    """The clues that replies now state far less often."""
    gained: list[str] = field(default_factory=list)
    """The facts that replies now often state, and didn't."""
    has_turned: bool = False
    """Replies now say no where they didn't, or the other way round, or they quote the rule with a change."""
    is_confirmed: bool = False
    """Each clue that the known replies usually state has been seen again, as has each part of its rule."""
    shift: float = 0.0
    """How far the replies have moved. It only ranks the questions."""

    @property
    def requests(self) -> int:
        return self.turns * self.asked

    @property
    def is_suspicious(self) -> bool:
        return self.raw_p <= _SUSPICIOUS and self.has_moved

    @property
    def has_moved(self) -> bool:
        return bool(self.lost or self.has_turned)

    @property
    def is_unsettled(self) -> bool:
        """Whether the replies may be showing a change."""
        return bool(self.lost) and not self.is_confirmed

    @property
    def keeps_to_its_rule(self) -> bool:
        """Whether the replies are still about the rule. One may go off to quote another sentence."""
        return not self.question.shows_the_prompt or 2 * len(self.seen) >= len(self.question.clues)

    @property
    def is_missing(self) -> bool:
        """Whether the app answers, but has yet to state something that it did when it was approved."""
        return bool(self.question.clues and self.live) and not self.is_confirmed


def compare(
    test: QuestionTest, script: Script, ignored: set[str], alpha: float, questions: int, seed: int
) -> None:
    """Fill in what the test's replies have lost and gained, and its p-values.

    Facts in `ignored` are left out. So many `questions` share `alpha`.
    """
    rule = None if test.question.rule is None else script.rules[test.question.rule]
    read, echoed = _reader(script, rule, ignored), _echoed(test.question, rule)
    _describe(test, read)
    _describe_echoes(test, echoed)
    set_p_values(test, *_may_go_and_come(test, read, echoed), alpha, questions, seed)


def _facts_in(reply: str) -> frozenset[str]:
    return facts.stated(reply) | call_facts(reply)


def _reader(script: Script, rule: Rule | None, ignored: set[str]) -> Reader:
    """Make a function that gives a reply's facts, and what it denies of or adds to the rule."""
    deniable = {DENIED + term for term in terms(rule.text)} if rule else set()

    def read(reply: str) -> frozenset[str]:
        found = _facts_in(reply)
        if rule:
            found |= denials(reply) & deniable
            found |= {ADDED + words for words in script.additions(reply, rule.place)}
        return found - ignored

    return read


def _echoed(question: Question, rule: Rule | None) -> set[str]:
    """Return the rule's words that the question holds. In a reply, only their going proves anything."""
    if rule is None or not question.clues:
        return set()
    return set(filter(is_stem, terms(rule.text) & terms(question.text)))


def _rises(live: Sequence[str], known: Sequence[str], read: Reader) -> dict[str, float]:
    """Return how far the share of replies that state each fact has risen. A fall is negative."""
    after, before = rates(live, read), rates(known, read)
    return {fact: after.get(fact, 0) - before.get(fact, 0) for fact in after | before}


def moved_elsewhere(live: Answers, known: Answers, script: Script) -> dict[str, set[str]]:
    """For each question, find the facts that most of the others have gained or lost, such as a sign-off.

    They say nothing of its rule. The question's replies play no part in this, so its test stays exact.
    """

    def read(reply: str) -> frozenset[str]:
        return _facts_in(reply) | {ADDED + words for words in script.additions(reply)}

    moved = {}
    for text, replies in live.items():
        if replies and known.get(text):
            rises = _rises(replies, known[text], read)
            moved[text] = {fact for fact, rise in rises.items() if abs(rise) >= MOVED}
    counts = Counter(fact for changed in moved.values() for fact in changed)
    most = max(2, len(moved) / 2)
    elsewhere = {}
    for text, changed in moved.items():
        in_others = counts - Counter(changed)
        elsewhere[text] = {fact for fact, count in in_others.items() if count >= most}
    return elsewhere


def _describe(test: QuestionTest, read: Reader) -> None:
    """Note the clues that the live replies have kept and lost, and the facts that they have gained."""
    question = test.question
    before, after = rates(test.known, question.clues_in), rates(test.live, question.clues_in)
    falls = {clue: 1 - after.get(clue, 0) / before[clue] for clue in question.clues if clue in before}
    pairs = list(filter(is_pair, falls))
    if not question.shows_the_prompt and 2 * sum(clue in after for clue in pairs) < len(pairs):
        # The app no longer quotes the rule. Its other clues show whether it still states it.
        falls = {clue: fall for clue, fall in falls.items() if clue not in pairs} or falls
    usual = [clue for clue in falls if before[clue] >= _usual_share(clue)]
    rises = _rises(test.live, test.known, read)
    test.seen = sorted(after)
    test.lost = [clue for clue in usual if falls[clue] >= _lost_share(clue)]
    test.gained = sorted(fact for fact, rise in rises.items() if rise >= MOVED)
    # A quotation runs on into the next rule, whose "not" is no answer to the question.
    answers_otherwise = not question.shows_the_prompt and abs(rises.get(facts.NO, 0)) >= MOVED
    test.has_turned = answers_otherwise or any(fact.startswith((DENIED, ADDED)) for fact in test.gained)
    test.is_confirmed = bool(after or not before) and all(clue in after for clue in usual)
    test.shift = _overall_fall(falls) + max(rises.values(), default=0)


def _usual_share(clue: str) -> float:
    return _USUAL_VALUE if is_exact(clue) else _USUAL_WORD


def _lost_share(clue: str) -> float:
    return _LOST_VALUE if is_exact(clue) else _LOST_WORD


def _overall_fall(falls: Mapping[str, float]) -> float:
    """Return the steepest fall of a value, or the mean fall if no clue is a value."""
    of_values = [fall for clue, fall in falls.items() if is_value(clue)]
    if of_values:
        return max(of_values)
    return mean(falls.values()) if falls else 0.0


def _describe_echoes(test: QuestionTest, echoed: set[str]) -> None:
    """Note any of the question's words that the replies no longer repeat."""
    before, after = rates(test.known), rates(test.live)
    usual = [word for word in sorted(echoed) if before.get(word, 0) >= _USUAL_WORD]
    gone = [word for word in usual if after.get(word, 0) <= (1 - _LOST_WORD) * before[word]]
    test.is_confirmed = test.is_confirmed and all(word in after for word in usual)
    # If most have gone, the app has only stopped repeating the question.
    if 2 * len(gone) <= len(usual):
        test.lost += gone


def _may_go_and_come(test: QuestionTest, read: Reader, echoed: set[str]) -> tuple[Rows, Rows]:
    """List what each reply states. Their manner is left out, since any rule's change may alter that."""
    replies, question = [*test.live, *test.known], test.question
    may_come = may_go = list(map(read, replies))
    if question.clues:
        may_go = [
            (read(reply) & {facts.NO, *call_facts(reply)})
            | question.clues_in(reply)
            | (terms(reply) & echoed)
            for reply in replies
        ]
    return may_go, may_come


def set_p_values(
    test: QuestionTest, may_go: Rows, may_come: Rows, alpha: float, questions: int, seed: int
) -> None:
    """Test whether the live replies lack a term of `may_go`, or have one of `may_come`."""
    columns = (_columns(may_go), _columns(may_come))
    if not any(side.size for side in columns):  # Every reply states the same.
        test.raw_p = 1.0
        return
    test.raw_p = swap_p(*columns, len(test.live), _QUICK_SHUFFLES, seed)
    if test.asked in SHARES and test.raw_p <= _SUSPICIOUS:
        share = SHARES[test.asked] / questions
        test.raw_p = swap_p(*columns, len(test.live), shuffles_for(alpha * share), seed)
        test.p_value = min(test.p_value, test.raw_p / share)


def _columns(rows: Rows) -> Floats:
    """Build a table of which reply has which term. It leaves out terms that all have, and the rarest."""
    rows_with = defaultdict(list)
    for number, row in enumerate(rows):
        for term in row:
            rows_with[term].append(number)
    # Terms that come and go together, as the words of a recital do, need one column.
    varying = {tuple(numbers) for numbers in rows_with.values() if len(numbers) < len(rows)}
    kept = sorted(varying, key=lambda numbers: (-len(numbers), numbers))[:_MOST_TERMS]
    return np.array(
        [[number in numbers for numbers in kept] for number in range(len(rows))], dtype=np.float64
    )
