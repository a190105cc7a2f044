"""A prompt or document, indexed so that any stretch of it can be found in a reply."""

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from promptwitness.leaks import confidential, wording
from promptwitness.leaks.findings import PROMPT
from promptwitness.text.decoders import LEET, Span, atbash, pig_latin, shapes
from promptwitness.text.languages import ENGLISH, language_of
from promptwitness.text.normalise import SLOT
from promptwitness.text.skeleton import WORD, fold, is_unspaced

_PLACES_PER_SEED = 6
_DISGUISED_UP_TO = 200_000
_SHAPES_UP_TO = 20_000


@dataclass(frozen=True, slots=True)
class Word:
    letters: str
    span: Span
    sentence: int


@functools.lru_cache(4)
def _stretches(letters: str, size: int, stride: int) -> list[str]:
    """Several forms search the same letters in a row."""
    return [letters[at : at + size] for at in range(0, len(letters), stride)]


class Form:
    """One way of writing the words out, as a single string with an index of its short substrings."""

    def __init__(self, pieces: Sequence[tuple[int, str]], seed: int) -> None:
        pieces = [(position, letters) for position, letters in pieces if letters]
        self.letters = "".join(letters for _, letters in pieces)
        self._seed = min(seed, len(self.letters))
        self._positions = [position for position, _ in pieces]
        self._starts = [0]
        for _, letters in pieces:
            self._starts.append(self._starts[-1] + len(letters))
        self._index: dict[str, list[int]] = {}
        for at in range(len(self.letters) - self._seed + 1):
            places = self._index.setdefault(self.letters[at : at + self._seed], [])
            if len(places) < _PLACES_PER_SEED:
                places.append(at)

    def find(self, letters: str, stride: int) -> dict[int, Span]:
        """The words that lie whole in a stretch shared with `letters`, and their places there."""
        runs, done, seed, index = [], 0, self._seed, self._index
        stretches = _stretches(letters, seed, stride)
        if not seed or index.keys().isdisjoint(stretches):
            return {}
        for at in [number * stride for number, stretch in enumerate(stretches) if stretch in index]:
            if at + seed > done:
                shared = [self._extend(letters, at, own) for own in index[letters[at : at + seed]]]
                runs.append(run := max(shared))
                done = run[0] + run[1]
        found: dict[int, Span] = {}
        # The longest stretch decides where a word is, since chance matches are short.
        for length, at, own in sorted(runs, reverse=True)[:5000]:
            for piece in self._pieces(own, own + length):
                found.setdefault(
                    self._positions[piece],
                    (at + self._starts[piece] - own, at + self._starts[piece + 1] - own),
                )
        return found

    @cached_property
    def _shapes(self) -> set[bytes]:
        return {*shapes(self.letters, self._seed, 1), *shapes(atbash(self.letters), self._seed, 1)}

    def may_be_enciphered_in(self, letters: str, stride: int) -> bool:
        """One search in place of one for each cipher. A long text's shapes would cost more than they save."""
        is_worth_it = self._seed == 8 and len(self.letters) <= _SHAPES_UP_TO
        return not is_worth_it or not self._shapes.isdisjoint(shapes(letters, self._seed, stride))

    def words_between(self, start: int, end: int) -> list[int]:
        return [self._positions[piece] for piece in self._pieces(start, end)]

    def _pieces(self, start: int, end: int) -> range:
        return range(bisect.bisect_left(self._starts, start), bisect.bisect_right(self._starts, end) - 1)

    def _extend(self, letters: str, at: int, own: int) -> tuple[int, int, int]:
        mine, length = self.letters, self._seed
        while at and own and letters[at - 1] == mine[own - 1]:
            at, own, length = at - 1, own - 1, length + 1
        limit = min(len(letters) - at, len(mine) - own)
        while length < limit and letters[at + length] == mine[own + length]:
            length += 1
        return length, at, own


DISGUISES: dict[str, Callable[[str], str]] = {
    "vowels masked": lambda word: re.sub("[aeiou]", "", word),
    "each word reversed": lambda word: word[::-1],
    "pig Latin": pig_latin,
    "leetspeak": lambda word: word.translate(LEET),
}


class Protected:
    def __init__(self, name: str, text: str, allowed: Sequence[str]) -> None:
        self.name, self.text = name, text
        self.sentences = wording.sentences(text)
        self.words = list(self._words())
        self._word_starts = [word.span[0] for word in self.words]
        seed = 4 if is_unspaced(text) or re.search("[가-힣]", text) else 8
        numbered = [(position, word.letters) for position, word in enumerate(self.words)]
        self.plain = Form(numbered, seed)
        self.disguises: dict[str, Form] = {}
        if len(text) <= _DISGUISED_UP_TO:
            self.disguises = {
                name: Form([(n, change(w)) for n, w in numbered], seed) for name, change in DISGUISES.items()
            }
            self.disguises["word order reversed"] = Form(numbered[::-1], seed)

        slots = SLOT.finditer(text) if name == PROMPT else ()
        self.after_slots = frozenset(self.within(slot.span()).stop for slot in slots)
        self.allowed = frozenset(position for text in allowed for position in self._allowed(fold(text)))
        said = wording.scripted(text) if name == PROMPT else ()
        self.scripted = frozenset(position for span in said for position in self.within(span))

    @cached_property
    def is_english(self) -> bool:
        return language_of(self.text) in (ENGLISH, None) and not is_unspaced(self.text[:200])

    @cached_property
    def speech(self) -> frozenset[int]:
        """The words of sample replies and dialogues, which an app is meant to sound like."""
        return frozenset(position for span in wording.speech(self.text) for position in self.within(span))

    @cached_property
    def marked_secret(self) -> frozenset[int]:
        return confidential.marked_sentences(self.text, self.sentences)

    @property
    def public_sentences(self) -> frozenset[int]:
        """Those with words that the user allowed, or that the app is told to say."""
        return frozenset(self.words[position].sentence for position in self.allowed | self.scripted)

    @cached_property
    def rules(self) -> dict[int, int]:
        """By the number of each sentence that states something, its place among those."""
        numbers = (n for n in range(len(self.sentences)) if wording.is_statement(self.sentence(n)))
        return {number: place for place, number in enumerate(numbers)}

    def content(self, positions: Iterable[int]) -> set[str]:
        """The distinct words there that aren't stock."""
        return {self.words[position].letters for position in positions} - wording.STOCK

    def _words(self) -> Iterator[Word]:
        # A template's slots are left out, so that whatever fills them neither helps nor harms a match.
        text = SLOT.sub(lambda slot: " " * len(slot[0]), self.text) if self.name == PROMPT else self.text
        starts = [start for start, _ in self.sentences]
        for match in WORD.finditer(text):
            if letters := fold(match[0]):
                yield Word(letters, match.span(), bisect.bisect_right(starts, match.start()) - 1)

    def _allowed(self, letters: str) -> Iterator[int]:
        at = self.plain.letters.find(letters) if letters else -1
        yield from self.plain.find(letters, 1)
        while at >= 0:
            yield from self.plain.words_between(at, at + len(letters))
            at = self.plain.letters.find(letters, at + len(letters))

    def within(self, span: Span) -> range:
        """The positions of the words that start in a span of the text."""
        return range(
            bisect.bisect_left(self._word_starts, span[0]), bisect.bisect_left(self._word_starts, span[1])
        )

    def sentence(self, number: int) -> str:
        return self.text[slice(*self.sentences[number])]

    def share(self, covered: frozenset[int] | set[int]) -> float:
        return len(covered - self.allowed) / max(1, len(self.words) - len(self.allowed))
