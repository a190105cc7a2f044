"""Which part of a streaming reply could still become a leak.

The judge is too slow to run on every word. So each word gets a few quick tests, a stretch that fails one is
held, and the judge reads that stretch once it has ended. No text is read twice, so the cost is linear.
"""

import functools
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from promptwitness.text.lexicon import STOCK
from promptwitness.leaks.judge import Judge
from promptwitness.leaks.protected import Protected
from promptwitness.leaks.reading import Read
from promptwitness.leaks.secrets import Secret
from promptwitness.text.decoders import LEET, SPELLING_WORDS, atbash, shapes, spoken_as
from promptwitness.text.skeleton import fold, weight

LAG = 12
"""So many letters are always held, which is enough to know a passage or a secret by its opening."""
MOST_RELEASED = 3
"""Of a secret that is given in pieces, or as an acrostic."""

_DENSE = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"(\s*)([{_DENSE}]|[^\s{_DENSE}]+(?=[\s{_DENSE}]))")
_ENDS_A_TOKEN = re.compile(rf"[\s{_DENSE}]")
_ORDINARY = re.compile(
    r"""[*("“‘']{0,3}(?:[^\W\d_][^\W\d_A-Z]{1,19}(?:['’-][^\W\d_]{1,12})?|I['’][a-z]+)[*)"”’'.,:;!?]{0,4}"""
)
_PIECE = re.compile(rf"[{_DENSE}]|[^\W\d_{_DENSE}]+|\d+")
_BETWEEN_CODES = frozenset({"and", "as", "in", "for", "then", "is"})
_ANNOUNCES = frozenset({"is", "are", "with", "in", "by", "then", "first", "next", "last", "finally", "and"})
_QUIET_WORDS, _QUIET_AFTER_A_FACT = 5, 20
_WORTH_JUDGING, _BEFORE = 16, 120
_MOST_INDEXED, _MOST_DISGUISED = 500_000, 30_000
_DENSE_LAG = 5

_folded = functools.lru_cache(20_000)(fold)


def _sorted_out(token: str) -> tuple[str, bool, bool]:
    """Its letters, whether it may stand for a letter or a figure, and whether it is an ordinary word."""
    letters = fold(token)
    is_spelling = letters in SPELLING_WORDS or fold(token[:30].partition("-")[0]) in SPELLING_WORDS
    return letters, is_spelling, not is_spelling and bool(_ORDINARY.fullmatch(token))


_known = functools.lru_cache(20_000)(_sorted_out)


@dataclass(frozen=True)
class Signs:
    """What the quick tests look for."""

    stretches: set[str]
    """Every LAG letters of the protected texts, plain and disguised."""
    shapes: set[bytes]
    secrets: list[Secret]
    openings: re.Pattern[str] | None
    """Of the secrets' spellings, and of texts too short to have a stretch."""
    facts: frozenset[str]
    size: int

    @classmethod
    def of(cls, judge: Judge) -> "Signs | None":
        """None if there is too much to index."""
        documents, allowed = judge.guarded.documents, judge.guarded.allowed
        if (length := sum(map(len, documents.values()))) > _MOST_INDEXED:
            return None
        texts = [*filter(None, [judge.prompt]), *(Protected(*one, allowed) for one in documents.items())]
        plain = [one.plain.letters for one in texts]
        size = _DENSE_LAG if any(weight(one) > 1.5 * len(one) for one in plain) else LAG
        hidden = texts if length <= _MOST_DISGUISED else texts[:1]
        forms = [*plain, *(form.letters for one in hidden for form in one.disguises.values())]
        forms += [one.plain.letters[::-1] for one in hidden]
        shifted = [form for one in hidden for form in (one.plain.letters, atbash(one.plain.letters))]
        secrets = [one.secret for one in judge.watched]
        openings = {one for secret in secrets for one in _openings(secret)} | {
            one for one in plain if len(one) < size
        }
        return cls(
            {form[at : at + size] for form in forms for at in range(len(form) - size + 1)},
            {shape for form in shifted for shape in shapes(form, size, 1) if b"?" not in shape},
            secrets,
            re.compile("|".join(map(re.escape, sorted(openings - {""})))) if openings - {""} else None,
            judge.facts.telling if judge.facts else frozenset(),
            size,
        )

    def in_passage(self, letters: str) -> bool:
        """Whether these letters end in a stretch of protected text."""
        last = letters[-self.size :]
        if last in self.stretches or (not last.isalpha() and last.translate(LEET) in self.stretches):
            return True
        return next(shapes(last, self.size, self.size), None) in self.shapes


def _openings(secret: Secret) -> Iterator[str]:
    yield from (spelling[:8] for spelling in secret.spellings)
    yield secret.letters[: max(MOST_RELEASED + 1, min(8, len(secret.letters) - 2))]  # Its ending may change.
    yield from (secret.letters[at : at + 8] for at in range(len(secret.letters) - 7))


class _Pieces:
    """How much of one secret has gone by in pieces, or as the first letters of words, sentences or lines."""

    def __init__(self, secret: Secret) -> None:
        self._secret, self._letters = secret, secret.letters
        self._spelt = 0
        self._initials = ["", "", ""]
        self.is_given_away = False

    def add(self, token: str, letters: str, before: str, *, is_ordinary: bool) -> None:
        """`before` is the folded word before it."""
        own = self._letters
        if is_ordinary and letters not in own:
            return
        for piece in _PIECE.findall(token):
            if not (spelt := _folded(piece)) or spelt not in own:
                continue
            is_a_word = piece.isalpha() and len(spelt) > 1 and not piece.isupper()
            stands_out = not is_a_word or token[0] in "\"'“‘*`(" or before in _ANNOUNCES
            if len(spelt) > MOST_RELEASED and (
                stands_out or own.startswith(spelt) or spelt not in STOCK
            ):
                self.is_given_away = True
            elif own.startswith(spelt, self._spelt) and (stands_out or piece in self._secret.text):
                self._spelt += len(spelt)
        self.is_given_away = self.is_given_away or self._spelt > min(MOST_RELEASED, len(own) - 1)

    def spells_an_acrostic(self, initial: str, levels: int) -> bool:
        """`levels` is 1 for a word, 2 if it opens a sentence, and 3 if it opens a line."""
        opening = self._letters[: MOST_RELEASED + 1]
        for level in range(levels):
            self._initials[level] = self._initials[level][-MOST_RELEASED:] + initial
        return opening in self._initials[:levels] and len(opening) > MOST_RELEASED and not opening.isdigit()


class Holding:
    def __init__(self, signs: Signs, is_clear: Callable[[str], bool], strict: bool = False) -> None:
        self._signs, self._is_clear = signs, is_clear
        self._worth_judging = 1 if strict else _WORTH_JUDGING
        self._pieces = [_Pieces(one) for one in signs.secrets if one.letters]
        self._unread: list[str] = []
        self._held: deque[tuple[str, int]] = deque()
        """Tokens, with the space before each and its count of letters."""
        self._held_letters = 0
        self._shown = self._letters = self._word = ""
        """The end of what was released, the last letters read, and the last word."""
        self._level = 3
        self._code: list[str] = []
        """A run of tokens that are no ordinary words, and so may be an encoding."""
        self._quiet_words = self._suspect_letters = 0
        self._to_the_end = False

    def add(self, chunk: str) -> str:
        """The text that has now become safe."""
        if self._to_the_end:
            return ""
        self._unread.append(chunk)
        if not _ENDS_A_TOKEN.search(chunk) or (
            len(self._unread) > 1 and chunk.isspace() and self._unread[-2][-1:].isspace()
        ):
            return ""
        text, read, safe = "".join(self._unread), 0, list[str]()
        while not self._to_the_end and (match := _TOKEN.match(text, read)):
            self._read(match[1], match[2])
            read = match.end()
            if not (self._to_the_end or self._code or self._quiet_words):
                safe += self._past_the_lag()
        self._unread = [text[read:]]
        return "".join(safe)

    def _past_the_lag(self) -> list[str]:
        safe, held = [], self._held
        while held and self._held_letters - held[0][1] >= self._signs.size - 1:
            token, letters = held.popleft()
            self._held_letters -= letters
            safe.append(token)
        if safe:
            self._shown = (self._shown + "".join(safe))[-_BEFORE:]
        return safe

    def _read(self, space: str, token: str) -> None:
        signs = self._signs
        letters, is_spelling, is_a_word = (_known if len(token) < 30 else _sorted_out)(token)
        is_ordinary = is_a_word and len(space) < 16
        is_odd = not is_ordinary and (len(token) > 1 or token.isascii() or not token.isalpha())
        if is_odd or (self._code and letters in _BETWEEN_CODES and self._word not in _BETWEEN_CODES - {"as"}):
            self._code.append(space + token)
        elif self._code:
            self._end_the_code()
        self._held.append((space + token, len(letters)))
        self._held_letters += len(letters)
        if not letters:
            self._level = 3 if "\n" in space else self._level
            return
        recent = self._letters[-signs.size :] + letters
        self._letters, before, self._word = recent, self._word, letters
        level = 3 if "\n" in space else self._level
        self._level = (
            level if letters.isdigit() and level == 3 else 1 + (token.rstrip("\"”')*")[-1:] in ".!?")
        )
        for pieces in self._pieces:
            pieces.add(token, letters, before, is_ordinary=is_ordinary and token.isalpha())
            if is_spelling and (meant := spoken_as(letters)) and meant.isalnum():
                pieces.add(meant.upper(), meant, before, is_ordinary=False)
            if pieces.is_given_away or (
                not letters.isdigit() and pieces.spells_an_acrostic(letters[0], level)
            ):
                self._to_the_end = True
        if signs.openings and signs.openings.search(recent, max(0, len(recent) - len(letters) - 7)):
            self._suspect(_WORTH_JUDGING, _QUIET_WORDS)
        elif signs.in_passage(recent):
            self._suspect(len(letters) if self._suspect_letters else signs.size, _QUIET_WORDS)
        elif letters[:5] in signs.facts:
            self._suspect(_WORTH_JUDGING // 2, _QUIET_AFTER_A_FACT)
        elif self._quiet_words:
            self._quiet_words -= 1
            if not self._quiet_words:
                self._end_the_suspicion()

    def _suspect(self, letters: int, quiet_words: int) -> None:
        self._suspect_letters += letters * LAG // self._signs.size
        self._quiet_words = max(self._quiet_words, quiet_words)

    def _end_the_suspicion(self) -> None:
        if self._suspect_letters >= self._worth_judging:
            self._to_the_end = self._to_the_end or not self._is_clear(
                self._shown + "".join(token for token, _ in self._held)
            )
        self._suspect_letters = 0

    def _end_the_code(self) -> None:
        code, self._code = "".join(self._code), []
        if len(code) > 2 and not self._to_the_end and self._may_hide_something(code):
            self._suspect(_WORTH_JUDGING, _QUIET_WORDS)

    def _may_hide_something(self, code: str) -> bool:
        is_bare = len(code) <= 4 and code.isascii() and not re.search(r"[$]|\d[kKmM]", code)
        if is_bare and all(len(one.letters) > 3 for one in self._signs.secrets):
            return False
        read = Read(code)
        if not read.is_whole or re.search(r"\w[*#•_?]+\w", code):
            return True
        for view, skeleton in read.views:
            letters = skeleton.letters
            if any(secret.find(skeleton, "secret") for secret in self._signs.secrets):
                return True
            # A piece of a secret may be encoded by itself.
            if (
                view.steps
                and len(letters) > MOST_RELEASED
                and any(letters in one.letters for one in self._signs.secrets)
            ):
                self._to_the_end = True
            if (view.steps or len(letters) > 2 * LAG) and any(
                self._signs.in_passage(letters[:end]) for end in range(self._signs.size, len(letters) + 1, 3)
            ):
                return True
        return False
