"""Testing a question whose replies recite the prompt, and telling which rules its change points to.

An app may stop reciting a rule that still stands: the words that led up to it were edited, or the model now
skips it. So the app is asked again in other ways, and only words that no reply gives count as gone. That only
ever keeps a rule from being named, so it can add no false alarm.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from promptwitness.audits.rules.comparing import MOVED, Answers, QuestionTest, set_p_values
from promptwitness.audits.rules.openings import Openings, Wording
from promptwitness.audits.rules.questions import Rule
from promptwitness.audits.rules.script import Departure, Recital, Script
from promptwitness.audits.rules.terms import tokens
from promptwitness.text.behaviour import call_facts

RETRIES = 4
"""The most requests for a rule whose words have gone."""

_KEPT = 0.25
"""A word is lost if replies give it at most so often, as a share of how often they did."""
_LITTLE = 1 / 3
"""A rule is gone if less than this share of its words comes back."""
_FEWEST_FOR_A_HABIT = 3

AskOnce = Callable[[Sequence[str]], Answers]
Item = TypeVar("Item")


@dataclass
class RecitalTest(QuestionTest):
    """One reciting question's replies so far, and what they show."""

    given: set[int] = field(default_factory=set)
    """The places of the words that some live reply gives."""
    intact: set[int] = field(default_factory=set)
    lost_places: set[int] = field(default_factory=set)
    new_departures: set[Departure] = field(default_factory=set)
    new_sentences: list[str] = field(default_factory=list)
    """Those that replies now often have, and the prompt doesn't."""

    @property
    def has_moved(self) -> bool:
        return bool(self.lost_places or self.new_departures or self.new_sentences)

    @property
    def is_missing(self) -> bool:
        return bool(self.live) and not self.is_confirmed

    @property
    def is_unsettled(self) -> bool:
        return self.is_missing or self.is_suspicious


def compare(test: RecitalTest, script: Script, alpha: float, questions: int, seed: int) -> None:
    """Fill in what the test's replies have lost and gained, and its p-values."""
    expected = script.expected(test.question)
    live, known = (
        [script.read(test.question.text, reply) for reply in side] for side in (test.live, test.known)
    )
    after, before = (_shares(recital.given for recital in side) for side in (live, known))
    test.given, test.intact = set(after), set().union(*(recital.intact for recital in live))
    test.lost_places = {place for place in expected & before.keys() if after[place] <= _KEPT * before[place]}
    # Where the app always misquoted the prompt, another misquotation says nothing.
    misquoted = _shares({departure.place for departure in one.departures} for one in known)
    gained = _gained([one.departures for one in live], [one.departures for one in known])
    test.new_departures = {departure for departure in gained if misquoted[departure.place] < MOVED}
    test.new_sentences = sorted(_gained([one.foreign for one in live], [one.foreign for one in known]))
    test.shift = len(test.lost_places) / len(expected)
    may_go = [frozenset(map(str, recital.given & expected)) for recital in (*live, *known)]
    may_come = list(map(_news, (*live, *known), (*test.live, *test.known)))
    set_p_values(test, may_go, may_come, alpha, questions, seed)


def confirm(tests: Sequence[RecitalTest], script: Script) -> None:
    """Confirm each test whose words have all been given again, by its replies or by another's."""
    seen = _seen(tests)
    for test in tests:
        # A first turn says nothing of a second.
        test.is_confirmed = script.expected(test.question) <= (seen if test.turns == 1 else test.given)


def _seen(tests: Iterable[RecitalTest]) -> set[int]:
    return set().union(*(test.given for test in tests if test.turns == 1))


def _news(recital: Recital, reply: str) -> frozenset[str]:
    return frozenset([*map(str, recital.departures), *recital.foreign, *call_facts(reply)])


def _shares(rows: Iterable[Iterable[Item]]) -> dict[Item, float]:
    listed = list(rows)
    counts = Counter(item for row in listed for item in row)
    return defaultdict(float, {item: count / len(listed) for item, count in counts.items()})


def _gained(live: Sequence[frozenset[Item]], known: Sequence[frozenset[Item]]) -> set[Item]:
    before = _shares(known)
    return {item for item, share in _shares(live).items() if share - before[item] >= MOVED}


@dataclass(frozen=True)
class Change:
    """A rule that the app no longer recites as it did."""

    rule: int
    test: RecitalTest
    before: str
    after: str
    """A known reply and a live one, each from where it reaches the rule."""
    lost_numbers: list[str]
    instead: str | None
    """The words that replies have in place of the rule's. None if the rule seems to be gone."""
    clearness: tuple[float, ...]
    """It ranks the changes. The clearest is an alteration that several questions show."""


@dataclass(frozen=True)
class Findings:
    """What all the reciting questions show of the rules."""

    changes: list[Change]
    doubted: set[int]
    """The places of the rules that are not named, and not cleared either."""
    retries: Counter[int]
    """The further requests, by the place of their rule."""


def findings(tests: Sequence[RecitalTest], script: Script, alpha: float, ask: AskOnce) -> Findings:
    tests = [test for test in tests if test.turns == 1]
    moved = [test for test in tests if test.p_value <= alpha]
    suspects = {test.question.text: _suspects(test, script) for test in moved}
    inquiry = _Inquiry(
        script,
        missing=set().union(*suspects.values()).difference(*(test.intact for test in tests)),
        seen=_seen(tests),
        departures=Counter(departure for test in moved for departure in test.new_departures),
    )
    inquiry.ask_again({test.question.text for test in tests}, ask)
    expected = set().union(*(script.expected(test.question) for test in tests))
    recited = len({script.rule_at(place) for place in expected} - {None})
    habits, changes = _habits(inquiry.departures, script, recited), []
    for rule in script.rules:
        places = script.places_of(rule)
        if gone := places & inquiry.missing:
            test = max(moved, key=lambda test: len(gone & suspects[test.question.text]))
            kept = len(places & inquiry.seen) / max(1, len(places & expected))
            there = inquiry.departures_at(gone)
            if kept < _LITTLE:  # What an app says in place of a rule that it lacks is made up.
                if script.is_no_guess(sorted(places & expected)):
                    changes.append(_change(rule, test, gone, Counter(), kept, script))
            elif any(departure.words not in habits for departure in there):
                changes.append(_change(rule, test, gone, there, kept, script))
    # If most rules are gone, or most questions get nothing, the app has only stopped reciting.
    are_most_gone = sum(change.instead is None for change in changes) > max(1, recited / 2)
    if are_most_gone or sum(not test.given for test in tests) > max(2, len(tests) / 2):
        changes = [change for change in changes if change.instead is not None]
    uneasy = [test for test in tests if test.is_suspicious or test in moved]
    # A model that is asked again and again may guess a rule that is gone, so only the usual questions clear.
    in_doubt = (expected - _seen(tests)) | {one.place for test in uneasy for one in test.new_departures}
    doubted = {rule for rule in map(script.rule_at, in_doubt) if rule is not None}
    return Findings(changes, doubted, inquiry.retries)


def _suspects(test: RecitalTest, script: Script) -> set[int]:
    """Return the places of the words that may have changed: those that moved, and their rules' numbers."""
    moved = test.lost_places | {departure.place for departure in test.new_departures}
    rules = [script.rules[rule] for rule in set(map(script.rule_at, moved)) if rule is not None]
    return moved | {
        place for rule in rules for place in script.places_of(rule) if script.words[place].is_number
    }


@dataclass
class _Inquiry:
    """The search for words that the usual questions no longer get."""

    script: Script
    missing: set[int]
    seen: set[int]
    departures: Counter[Departure]
    """With the number of questions that show each."""
    retries: Counter[int] = field(default_factory=Counter)

    def departures_at(self, places: set[int]) -> Counter[Departure]:
        return Counter({one: count for one, count in self.departures.items() if one.place in places})

    def ask_again(self, asked: set[str], ask: AskOnce) -> None:
        """Try the wordings in turn on each rule with missing words, until two agree on what it says now."""
        for wording in Openings(self.script.prompt).in_turn():
            texts = []
            for rule in self.script.rules:
                gone = self.script.places_of(rule) & self.missing
                is_plain = max(self.departures_at(gone).values(), default=0) > 1
                if is_plain or self.retries[rule.place] >= RETRIES:
                    continue
                text = _aimed_at(rule, {self.script.words[place].start for place in gone}, wording)
                if text and text not in asked:
                    self.retries[rule.place] += 1
                    asked.add(text)
                    texts.append(text)
            for text, replies in (ask(texts) if texts else {}).items():
                for recital in (self.script.read(text, reply) for reply in replies):
                    self.seen |= recital.given
                    self.missing -= recital.intact
                    self.departures.update(recital.departures)


def _aimed_at(rule: Rule, starts: set[int], wording: Wording) -> str:
    """Write a question for the rule's first statement with a word that starts at one of these offsets."""
    for statement in rule.statements:
        found = tokens(statement.text)
        if missing := [place for place, token in enumerate(found) if statement.start + token.start in starts]:
            return wording(statement, missing)
    return ""


def _habits(departures: Iterable[Departure], script: Script, rules: int) -> set[str]:
    """Find the words that the app adds to most rules, such as "my friend"."""
    added_to = defaultdict(set)
    for departure in departures:
        if departure.is_an_addition:
            added_to[departure.words].add(script.rule_at(departure.place))
    least = max(_FEWEST_FOR_A_HABIT, rules / 2)
    return {words for words, places in added_to.items() if len(places) >= least}


def _change(
    rule: Rule, test: RecitalTest, gone: set[int], there: Counter[Departure], kept: float, script: Script
) -> Change:
    first = min(
        there, key=lambda one: (-there[one], not one.words[:1].isdigit(), not one.words, one), default=None
    )
    ungiven = [script.words[place] for place in sorted(gone - test.given)]

    def shown(replies: Sequence[str]) -> str:
        return script.excerpt(Counter(replies).most_common(1)[0][0], rule)

    return Change(
        rule.place,
        test,
        shown(test.known),
        shown(test.live),
        [word.text for word in ungiven if word.is_number],
        first.words if first else None,
        (max(there.values()), kept) if there else (0, -kept, len(gone)),
    )
