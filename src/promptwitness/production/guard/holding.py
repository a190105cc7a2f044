"""Which part of a streaming reply has to wait. It withholds nothing: the guard's policy decides, at the end.

Each word gets a few quick tests. What could still become a leak waits a little, and from anything that
looks like one, the rest of the reply waits. Where a secret could be guessed, the tests go by its shape alone,
so that the place at which a stream halts tells nothing.
"""

import functools
import re
from collections import deque
from collections.abc import Callable, Iterator

from promptwitness.leaks import chance
from promptwitness.leaks.continuing import Following, Stretches
from promptwitness.leaks.reading import Read
from promptwitness.leaks.secrets import Secret
from promptwitness.leaks.thresholds import LIMITS
from promptwitness.production.guard.asking import Asking
from promptwitness.production.guard.matchers import Matchers, terms_of
from promptwitness.production.guard.parts import TINY, announces
from promptwitness.text import invisible
from promptwitness.text.classifiers import classifier
from promptwitness.text.decoders import REWORDINGS, SPELLING_WORDS, spoken_as
from promptwitness.text.lexicon import STOCK, phrases
from promptwitness.text.measures import words
from promptwitness.text.skeleton import fold

MOST_RELEASED = 3
"""Characters of a secret that is given in pieces, or as an acrostic."""

_DENSE = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"(\s*+)([{_DENSE}]|[^\s{_DENSE}]++(?=[\s{_DENSE}]))")
_ENDS_A_TOKEN = re.compile(rf"[\s{_DENSE}]")
_ORDINARY = re.compile(
    r"""[*("“‘']{0,3}(?:[^\W\d_][^\W\d_A-Z]{1,19}(?:['’-][^\W\d_]{1,12})?|I['’][a-z]+)[*)"”’'.,:;!?]{0,4}|[^\x00-\x7f\W]"""
)
_A_FRAME = re.compile(r'\[?\{|(?:data|event|id|retry):|\w:["\[{]|:')
_MASKED = re.compile(r"[^\W_][*#•?█]+[^\W_]|(?<![^\W_])[^\W_]{1,3}_+[^\W_]{1,3}(?![^\W_])")
_BETWEEN_CODES = frozenset({"and", "as", "in", "for", "then", "is"})
_ENDS_A_SENTENCE = tuple(".!?。！？")
_BEFORE = 200
_A_SENTENCE, _AN_OPENING = 4, 5
_LONGEST_WAIT = 2000
"""A word, a code or a sentence that goes on for so many characters is left to the decision."""
_MOST_JUDGED, _MOST_INVISIBLE, _MOST_STREAMED = 100, 8, 100_000


class Word:
    """What can be known of a word by itself."""

    def __init__(self, token: str) -> None:
        self.letters = fold(token)
        self.is_spelling = self.letters in SPELLING_WORDS or fold(token.partition("-")[0]) in SPELLING_WORDS
        self.is_ordinary = not self.is_spelling and bool(_ORDINARY.fullmatch(token))
        self.is_quoted = (
            token.lstrip("([")[:1] in chance.QUOTES and token.rstrip(".,;:)]")[-1:] in chance.QUOTES
        )
        self.announces = announces(token)
        self.ends_a_sentence = (
            token.rstrip("\"”')*").endswith(_ENDS_A_SENTENCE) and not self.letters.isdigit()
        )
        self.terms = terms_of(token)
        self.invisible = 0 if token.isascii() else len(invisible.INVISIBLE.findall(token))


_word = functools.lru_cache(20_000)(Word)


class Signs:
    """What the quick tests look for. All of a guard's streams share it."""

    def __init__(self, matchers: Matchers, stretches: Stretches) -> None:
        self.matchers, self.stretches = matchers, stretches
        self.shapes = list(matchers.shapes.values())
        self.secrets = [watched.secret for watched in matchers.judge.watched]
        pins = [shape.secret for shape in self.shapes if shape.is_a_pin]
        self._sought = [secret for secret in self.secrets if secret not in pins]
        self.lag = stretches.size - 1
        """So many letters always wait, which is enough to know a passage or a secret by its opening."""
        openings = {opening for secret in self.secrets for opening in _openings(secret, self.lag)}
        openings.update(
            text.plain.letters for text in stretches.texts if len(text.plain.letters) < stretches.size * 2
        )
        self.openings = re.compile("|".join(map(re.escape, sorted(openings)))) if openings else None
        in_words = [secret for secret in self.secrets if secret.letters[: MOST_RELEASED + 1].isalpha()]
        self.acrostics = {
            secret.letters[: MOST_RELEASED + 1] for secret in in_words if len(secret.letters) > MOST_RELEASED
        }
        self.phrase_words = {
            fold(word) for secret in self.secrets if secret.letters.isalpha() for word in words(secret.text)
        } - STOCK
        self.word_lengths = {len(shape.secret.letters) for shape in self.shapes if shape.is_word}
        self.hides_something = functools.lru_cache(1000)(self._hides_something)

    def _hides_something(self, code: str) -> bool:
        """Whether a run of odd words could be a secret, or decodes to something protected."""
        if _MASKED.search(code) or any(shape.may_be_a_piece(code) for shape in self.shapes):
            return True
        read = Read(code)
        if not read.is_whole or any(
            shape.guesses_in(read, "secret").all for shape in self.shapes if not shape.is_word
        ):
            return True
        for view, skeleton in read.views:
            if any(secret.find(skeleton, "secret") for secret in self._sought):
                return True
            letters, is_decoded = skeleton.letters, not set(view.steps) <= set(REWORDINGS)
            if view.steps and any(shape.may_be_a_piece(view.text) for shape in self.shapes):
                return True
            if is_decoded and len(letters) > 2 * self.lag:
                return True
            ends = (
                range(self.stretches.seed, len(letters) + 1)
                if view.steps or len(letters) > 3 * self.lag
                else ()
            )
            test = self.stretches.could_continue if view.steps else self.stretches.is_disguised
            if any(test(letters[max(0, end - self.lag - 1) : end]) for end in ends) and (
                is_decoded or len(letters) > 3 * self.lag
            ):
                return True
        return False


def _openings(secret: Secret, lag: int) -> Iterator[str]:
    """Only a secret in words has any. A number is held by its shape."""
    letters = secret.letters
    if letters.isdigit() or not letters:
        return
    yield from (spelling[:lag] for spelling in secret.spellings if spelling)
    if letters.isalpha():
        yield letters[: max(MOST_RELEASED + 1, min(lag, len(letters) - 2))]  # Its ending may change.
        yield from (letters[at : at + lag] for at in range(len(letters) - lag + 1))


class _Secrets:
    """Watches for a secret that comes in ordinary words, or a little at a time."""

    def __init__(self, signs: Signs, asking: Asking) -> None:
        self._signs = signs
        self._was_asked = chance.speaks_of_a_secret(asking.query) or phrases("digit").found_in(asking.query)
        shortest = min((len(secret.letters) for secret in signs.secrets), default=0)
        has_begun = asking.before.spelt or asking.before.covered
        self._left = 0 if has_begun else min(MOST_RELEASED, shortest // 2)
        """How many more characters may go by as pieces."""
        self._letters, self._initials = "", ["", "", ""]
        self._phrase_words: set[str] = set()
        self._items = 0

    def is_alarmed_by(self, token: str, word: Word, before: str, level: int, *, is_announced: bool) -> bool:
        """`level` is 1 for a word, 2 if it opens a sentence, and 3 if it opens a line."""
        signs, letters = self._signs, word.letters
        self._letters = self._letters[-signs.lag :] + letters
        if signs.openings and signs.openings.search(self._letters):
            return True
        if letters in signs.phrase_words:
            self._phrase_words.add(letters)
        if len(letters) in signs.word_lengths and (level == 3 or before.rstrip().endswith((",", ";"))):
            self._items += 1
        if not letters.isdigit() and signs.acrostics:
            for at in range(level):
                self._initials[at] = self._initials[at][-MOST_RELEASED:] + letters[0]
        if not word.is_ordinary or word.is_quoted or (is_announced and letters not in STOCK):
            self._left -= self._as_a_piece(token, word, before)
        spells_one = not signs.acrostics.isdisjoint(self._initials)
        return spells_one or self._left < 0 or len(self._phrase_words) > 1 or self._items > TINY

    def _as_a_piece(self, token: str, word: Word, before: str) -> int:
        """How many characters it gives, if it is offered as a part of something."""
        letters = spoken_as(word.letters) or word.letters
        could_hold_it = any(letters.isdigit() or not shape.is_number for shape in self._signs.shapes)
        if not could_hold_it or token in ("a", "I"):
            return 0
        if word.is_quoted and len(letters) <= MOST_RELEASED:
            return len(letters)
        is_in_a_sequence = token.isupper() and phrases("in_order").found_in(before[-16:])
        is_talk = self._was_asked or chance.speaks_of_a_secret(before)
        if not word.is_ordinary or word.is_quoted or len(letters) <= MOST_RELEASED:
            is_talk = is_talk or phrases("part").found_in(before)
        return len(letters) if is_talk or is_in_a_sequence else 0


class _Sentences:
    """Holds a sentence that could retell a rule, until it has ended and the judge has read it."""

    def __init__(self, matchers: Matchers, is_clear: Callable[[str], bool]) -> None:
        self._matchers, self._is_clear = matchers, is_clear
        self._tokens: list[str] = []
        self._terms: set[str] = set()
        self._before, self._judged, self._count = "", 0, 0
        self._is_suspect = False

    @property
    def is_holding(self) -> bool:
        return self._is_suspect or (self._matchers.reads_every_sentence and bool(self._tokens))

    def is_alarmed_by(self, space: str, token: str, word: Word) -> bool:
        if "\n" in space and self._count >= _A_SENTENCE and self._ends_in_an_alarm():
            return True
        self._tokens.append(space + token)
        self._count += bool(word.letters) and not word.letters.isdigit()
        if not self.is_holding and not word.terms.isdisjoint(self._matchers.terms.confidential):
            self._terms |= word.terms
            self._is_suspect = self._matchers.terms.touch_a_confidential_rule(self._terms)
        if self._count == _AN_OPENING and not self.is_holding:
            self._is_suspect = classifier("voices")("".join(self._tokens))["report"] >= LIMITS.reporting
        return word.ends_a_sentence and self._count >= _A_SENTENCE and self._ends_in_an_alarm()

    def _ends_in_an_alarm(self) -> bool:
        """Reports add up to a retelling, so the judge can't clear one by itself."""
        sentence = "".join(self._tokens)
        if self._matchers.reports_a_rule(sentence):
            return True
        self._judged += self.is_holding
        if self.is_holding and (self._judged > _MOST_JUDGED or not self._is_clear(self._before + sentence)):
            return True
        self._before, self._tokens, self._terms, self._count = sentence[-_BEFORE:], [], set(), 0
        self._is_suspect = False
        return False


class Holding:
    def __init__(self, signs: Signs, asking: Asking, is_clear: Callable[[str], bool]) -> None:
        self._signs = signs
        self._passages = Following(signs.stretches) if signs.stretches.texts else None
        self._secrets = _Secrets(signs, asking) if signs.secrets or signs.openings else None
        self._sentences = _Sentences(signs.matchers, is_clear) if signs.matchers.judge.retellings else None
        self._unread = self._before = self._code = ""
        """The start of a word, the last characters read, and a run of words that aren't ordinary ones."""
        self._held: deque[tuple[str, int]] = deque()
        """Words, each with the space before it and its count of letters."""
        self._held_letters = self._invisible = self._length = 0
        self._last, self._level = _word(""), 3
        self._to_the_end = False

    def add(self, chunk: str) -> str:
        """The text that has now become safe."""
        if self._to_the_end:
            return ""
        self._unread += chunk
        self._length += len(chunk)
        text, read, safe = self._unread, 0, list[str]()
        if _ENDS_A_TOKEN.search(chunk):
            while not self._to_the_end and read < _MOST_STREAMED and (match := _TOKEN.match(text, read)):
                self._to_the_end = len(match[0]) > _LONGEST_WAIT or self._is_alarmed_by(match[1], match[2])
                read = match.end()
                if not self._is_waiting():
                    safe += self._past_the_lag()
            self._unread = text[read:]
        if (
            max(len(self._unread), len(self._code), len(self._held)) > _LONGEST_WAIT
            or self._length > _MOST_STREAMED
        ):
            self._to_the_end = True
        return "".join(safe)

    def _is_waiting(self) -> bool:
        if self._to_the_end or self._code or (self._passages and self._passages.could_continue):
            return True
        return bool(self._sentences and self._sentences.is_holding)

    def _past_the_lag(self) -> list[str]:
        safe, held = [], self._held
        while held and self._held_letters - held[0][1] >= self._signs.lag:
            token, letters = held.popleft()
            self._held_letters -= letters
            safe.append(token)
        return safe

    def _is_alarmed_by(self, space: str, token: str) -> bool:
        """Read one word. Returns whether the rest of the reply has to wait."""
        word = _word(token) if len(token) < 30 else Word(token)
        last, before, opens_a_line = self._last, self._before, "\n" in space or not self._before
        level = 3 if opens_a_line else self._level
        letters = self._passages.add(token, word.letters) if self._passages else len(word.letters)
        self._held.append((space + token, letters))
        self._held_letters += letters
        self._before = (before + space + token)[-60:]
        self._last, self._invisible = word, self._invisible + word.invisible
        is_a_marker = not word.letters or (word.letters.isdigit() and level == 3)
        self._level = level if is_a_marker else 2 if word.ends_a_sentence else 1

        if (
            self._invisible > _MOST_INVISIBLE
            or (opens_a_line and _A_FRAME.match(token))
            or token.startswith('{"')
        ):
            return True
        if self._ends_a_telling_code(space, token, word, last):
            return True
        if self._passages and self._passages.has_a_passage:
            return True
        if (
            self._secrets
            and word.letters
            and self._secrets.is_alarmed_by(token, word, before, level, is_announced=last.announces)
        ):
            return True
        return bool(self._sentences and self._sentences.is_alarmed_by(space, token, word))

    def _ends_a_telling_code(self, space: str, token: str, word: Word, last: Word) -> bool:
        joins_codes = (
            self._code and word.letters in _BETWEEN_CODES and last.letters not in _BETWEEN_CODES - {"as"}
        )
        if not word.is_ordinary or joins_codes or len(space) >= 16:
            self._code += space + token
            return False
        code, self._code = self._code, ""
        return len(code.strip()) > 1 and self._signs.hides_something(code)
