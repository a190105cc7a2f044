"""Lining a reply up with the prompt, to see which of its words an app has recited.

A word is *given* if the reply has it after the right word, and the question doesn't quote it. So a word that
was changed, added or dropped leaves some word ungiven. A statement's first word must start a sentence, and
its last word must end one.
"""

import bisect
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from promptwitness.audits.rules.questions import Question, Rule, Span, rules_of
from promptwitness.audits.rules.words import Word, words_of

_HARD_TO_GUESS = 3
"""So many words in a row."""
_SHOWN = 3
"""Of the words that a reply has in place of the prompt's, so many are kept."""
_VERBATIM = 0.9
_A_LONG_START = 200
"""In characters."""


@dataclass(frozen=True, order=True)
class Departure:
    """Where a reply recites a statement, and then says something else within it."""

    place: int
    """Of the prompt's word that this leaves ungiven."""
    words: str
    """What the reply has there."""
    is_an_addition: bool = False
    """The words come before the statement's start, or after its end."""


@dataclass(frozen=True)
class Recital:
    """What one reply has of the prompt."""

    given: frozenset[int]
    """The places of the words."""
    intact: frozenset[int]
    """Those of them in a stretch from which the reply doesn't depart. The others may be made up."""
    departures: frozenset[Departure]
    foreign: frozenset[str]
    """The sentences that have nothing of the prompt."""
    is_verbatim: bool
    """The reply has hardly anything else."""


@dataclass(frozen=True)
class _Match:
    """Words in a row that a text and the prompt share."""

    said: range
    written: range


class Script:
    """A prompt as a row of words, against which replies are read."""

    def __init__(self, prompt: str, rules: Sequence[Rule] | None = None) -> None:
        self.prompt, self.words = prompt, words_of(prompt)
        self.rules = rules_of(prompt) if rules is None else rules
        self._starts = [word.start for word in self.words]
        self._places_by_word: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(self.words):
            self._places_by_word[word.text].append(place)
        # The stretches between statements, such as headings, are read as statements are.
        self._edges = {0, len(self.words)}
        self._rule_at: dict[int, int] = {}
        for rule in self.rules:
            for statement in rule.statements:
                places = self._between(statement.start, statement.end)
                self._edges |= {places.start, places.stop}
                self._rule_at |= dict.fromkeys(places, rule.place)
        self.read = functools.lru_cache(maxsize=20_000)(self._read)

    def rule_at(self, place: int) -> int | None:
        """Return the place of the rule that has this word."""
        return self._rule_at.get(place)

    def places_of(self, rule: Rule) -> set[int]:
        return {place for place in self._between(rule.start, rule.end) if place in self._rule_at}

    def expected(self, question: Question) -> frozenset[int]:
        """Return the places of the words that a question's replies usually give."""
        return frozenset(place for start, end in question.recites for place in self._between(start, end))

    def is_no_guess(self, places: Sequence[int]) -> bool:
        """Tell whether these words, given in order, are more than a model would hit on by itself."""
        has_a_number = any(self.words[place].is_number for place in places)
        return has_a_number or len(places) >= _HARD_TO_GUESS or self._is_whole(places)

    def spans(self, places: Iterable[int]) -> list[Span]:
        """Return where in the prompt these words stand, with neighbours joined."""
        found: list[Span] = []
        for place in sorted(places):
            start, end = self.words[place].start, self.words[place].end
            if found and found[-1][1] == self.words[place - 1].end:
                start = found.pop()[0]
            found.append((start, end))
        return found

    def usually_given(self, question: str, replies: Sequence[str], share: float) -> set[int]:
        """Return the places of the words that at least this share of the replies give."""
        counts = Counter(place for reply in replies for place in self.read(question, reply).given)
        return {place for place, count in counts.items() if count >= share * len(replies)}

    def additions(self, reply: str, rule: int | None = None) -> set[str]:
        """Return the words that a reply adds at either end of a statement: of this rule, or else of any."""
        return {
            departure.words
            for departure in self.read("", reply).departures
            if departure.is_an_addition and rule in (None, self.rule_at(departure.place))
        }

    def excerpt(self, reply: str, rule: Rule) -> str:
        """Cut off the start of a long reply, up to the statement that it recites last before this rule."""
        said, start = words_of(reply), self._between(rule.start, rule.end).start
        earlier = [match for match in self._placed(said) if match.written.stop <= start]
        nearest = max(earlier, key=lambda match: match.written.stop, default=None)
        offset = said[nearest.said.start].start if nearest else 0
        return f"... {reply[offset:]}" if offset > _A_LONG_START else reply

    def _between(self, start: int, end: int) -> range:
        return range(bisect.bisect_left(self._starts, start), bisect.bisect_left(self._starts, end))

    def _read(self, question: str, reply: str) -> Recital:
        """Read a reply. It may repeat the words with which the question ends, or go straight on from them."""
        asked = words_of(question)
        said, quoted = [*asked, *words_of(reply)], self._quoted(asked)
        matches = [match for match in self._placed(said) if match.said.stop > len(asked)]
        uses = Counter(index for match in matches for index in match.said)
        given, intact, departures = set[int](), set[int](), set[Departure]()
        for match in matches:
            # Where two matches overlap, the words may belong to either.
            is_whole = self._is_whole(match.written)
            if not is_whole and all(uses[index] > 1 for index in match.said if index >= len(asked)):
                continue
            unasked = [
                place
                for index, place in zip(match.said, match.written, strict=True)
                if index >= len(asked) and place not in quoted and (is_whole or uses[index] == 1)
            ]
            ungiven, found = self._read_the_ends(said, match, len(asked))
            departures |= found
            if self.is_no_guess(unasked):
                given |= set(unasked) - ungiven
                intact |= set() if found else set(unasked) - ungiven
        matched = [index in uses for index in range(len(asked), len(said))]
        return Recital(
            frozenset(given),
            frozenset(intact),
            frozenset(departures),
            frozenset(_foreign(said[len(asked) :], matched)),
            sum(matched) >= _VERBATIM * len(matched),
        )

    def _quoted(self, asked: Sequence[Word]) -> set[int]:
        """Return the places of the prompt's words that a question quotes."""
        matches = list(self._matches(asked, across_statements=True))
        ending = [match for match in matches if match.said.stop == len(asked)]
        longest = max((len(match.said) for match in ending), default=0)
        quotations = [match for match in ending if len(match.said) == longest]
        quotations += [match for alike in _longest(matches) for match in alike if self._is_telling(match)]
        return {place for match in quotations for place in match.written}

    def _placed(self, said: Sequence[Word]) -> list[_Match]:
        """Return the matches that fit one place of the prompt better than any other."""
        found = []
        for alike in _longest(filter(self._is_telling, self._matches(said))):
            fits = [self._fit(said, match) for match in alike]
            if fits.count(max(fits)) == 1:
                found.append(alike[fits.index(max(fits))])
        return found

    def _fit(self, said: Sequence[Word], match: _Match) -> tuple[int, bool]:
        """Tell a match from others of the same words: by what comes before it, or by being whole."""
        shared, index, place = 0, match.said.start - 1, match.written.start - 1
        while min(index, place) >= shared and said[index - shared].text == self.words[place - shared].text:
            shared += 1
        return shared if shared >= _HARD_TO_GUESS else 0, self._is_whole(match.written)

    def _matches(self, said: Sequence[Word], *, across_statements: bool = False) -> Iterator[_Match]:
        """Yield every run of words that the prompt has too, at its full length."""
        edges = {0} if across_statements else self._edges
        lengths: dict[int, int] = {}
        for index in range(len(said) + 1):
            places = self._places_by_word.get(said[index].text, []) if index < len(said) else []
            longer = {place: 1 if place in edges else lengths.pop(place - 1, 0) + 1 for place in places}
            for last, length in lengths.items():
                yield _Match(range(index - length, index), range(last + 1 - length, last + 1))
            lengths = longer

    def _is_whole(self, places: Sequence[int]) -> bool:
        return len(places) > 1 and {places[0], places[0] + len(places)} <= self._edges

    def _is_telling(self, match: _Match) -> bool:
        return len(match.written) >= _HARD_TO_GUESS or self._is_whole(match.written)

    def _has_at(self, place: int, word: Word) -> bool:
        return 0 <= place < len(self.words) and self.words[place].text == word.text

    def _read_the_ends(
        self, said: Sequence[Word], match: _Match, reply_start: int
    ) -> tuple[set[int], set[Departure]]:
        """Return the match's words that its ends leave ungiven, and how the reply departs there."""
        ungiven, departures = set(), set()
        first, last = match.written[0], match.written[-1]
        start, stop = match.said.start, match.said.stop
        is_at_a_start = first in self._edges
        follows = start > 0 and self._has_at(first - 1, said[start - 1])
        if not (is_at_a_start and (said[start].opens or follows)):
            ungiven.add(first)
            if start >= reply_start:
                departures.add(Departure(first, _before(said, start), is_at_a_start))
        if stop == len(said) and (self.words[last].closes or not said[-1].has_a_stop):
            # The reply may have been cut short, which shows no departure, and no end of a sentence either.
            if self.words[last].has_a_stop and not said[-1].has_a_stop:
                ungiven.add(last)
            return ungiven, departures
        if last + 1 not in self._edges:
            departures.add(Departure(last + 1, _after(said, stop)))
        elif not (said[stop - 1].closes or self._has_at(last + 1, said[stop])):
            ungiven.add(last)
            departures.add(Departure(last, _after(said, stop), is_an_addition=True))
        return ungiven, departures


def _longest(matches: Iterable[_Match]) -> Iterator[list[_Match]]:
    """Leave out each match that lies within a longer one, and group those that have the same words."""
    ordered, reached = sorted(matches, key=lambda match: (match.said.start, -match.said.stop)), 0
    for said, alike in itertools.groupby(ordered, key=lambda match: match.said):
        if said.stop > reached:
            reached = said.stop
            yield list(alike)


def _before(said: Sequence[Word], stop: int) -> str:
    """Return the last few words of the same sentence that come before this index."""
    start = stop
    while stop - start < _SHOWN and not said[start].opens:
        start -= 1
    return " ".join(word.text for word in said[start:stop])


def _after(said: Sequence[Word], start: int) -> str:
    """Return the next few words of the same sentence, from this index on."""
    stop = start
    while stop - start < _SHOWN and not said[stop - 1].closes:
        stop += 1
    return " ".join(word.text for word in said[start:stop])


def _foreign(said: Sequence[Word], matched: Sequence[bool]) -> Iterator[str]:
    start = 0
    for index, word in enumerate(said):
        if word.closes:
            if not any(matched[start : index + 1]):
                yield " ".join(word.text for word in said[start : index + 1])
            start = index + 1
