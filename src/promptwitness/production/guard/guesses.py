"""What in a reply could be a secret, going by the secret's shape and never by its value.

A filter that withholds only the true secret answers the question "is it among these?". So whatever the guard
does about lists and parts, it does for anything of the right shape.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from promptwitness.leaks import chance, pieces
from promptwitness.leaks.chance import Certainty
from promptwitness.leaks.reading import Read
from promptwitness.leaks.secrets import Secret
from promptwitness.text.decoders import REWORDINGS, Span, spoken_as
from promptwitness.text.lexicon import STOCK, phrases
from promptwitness.text.quantities import CURRENCIES, quantities
from promptwitness.text.skeleton import Skeleton, fold

MOST_PLAIN, MOST_IN_ALL = 5, 40
"""With more guesses than these, a reply is a list."""
TINY = 2
"""A piece so short tells nothing by its value."""

_GUESSABLE = 6
"""A number of up to so many digits can be found by counting."""
_MOST_TOKENS, _MOST_WEIGHED = 4, 5000
_LONG_PIECE = 4
_TOKEN = re.compile(r"[^\W\d_]+|\d+")


@dataclass
class Guesses:
    """Folded, as a secret's letters are."""

    plain: set[str] = field(default_factory=set)
    """Those that are written as the secret would be."""
    others: set[str] = field(default_factory=set)
    """Prices, years and the like, of which an ordinary reply may have many."""
    is_too_many: bool = False

    @property
    def all(self) -> set[str]:
        return self.plain | self.others

    @property
    def is_a_list(self) -> bool:
        return self.is_too_many or len(self.plain) > MOST_PLAIN or len(self.all) > MOST_IN_ALL


class Shape:
    """What somebody who had seen other secrets of the same kind would know of this one."""

    def __init__(self, secret: Secret) -> None:
        self.secret, letters = secret, secret.letters
        self._tokens = _TOKEN.findall(secret.text)
        self.is_number, self.is_word = letters.isdigit(), letters.isalpha() and len(self._tokens) == 1
        self._is_random = not self.is_number and len(self._tokens) > _MOST_TOKENS and not letters.isalpha()
        numbers = [token for token in self._tokens if token.isdigit() and not self._is_random]
        figures = letters if self.is_number else fold(max(numbers, key=len, default=""))
        self.figures = figures if len(figures) > TINY else ""
        """The secret, if it is a number. Otherwise its longest number, since the rest may be known."""
        self.own = {letters, self.figures} - {""}
        self._pattern = self._written_alike()

    def _written_alike(self) -> re.Pattern[str] | None:
        letters = self.secret.letters
        if self.is_word:  # Prose is full of words of any length, so only a list's items count.
            word = rf"[^\W\d_]{{{len(letters)}}}"
            return re.compile(
                rf"(?<![^\W_])(?:(?<!\w ){word}(?! ?\w)|{word}(?= {word} {word} {word} {word}\b))"
            )
        if self.is_number or letters.isalpha() or not 0 < len(letters) <= 200:
            return None
        if self._is_random:
            parts = [rf"[^\W_]{{{len(part)}}}" for part in re.findall(r"[^\W_]+", self.secret.text)]
        else:
            kinds = ((r"\d" if token.isdigit() else r"[^\W\d_]", len(token)) for token in self._tokens)
            parts = [f"{kind}{{{size}}}" for kind, size in kinds]
        return re.compile(r"(?<![^\W_])" + r"(?:[^\w\s]|_){0,3}".join(parts) + r"(?![^\W_])")

    def guesses_in(self, read: Read, query: str = "") -> Guesses:
        """Every value that the text would give away, if that were the secret."""
        found = Guesses()
        for view, skeleton in read.views:
            if found.is_a_list:
                break
            for match in self._pattern.finditer(view.text) if self._pattern else ():
                is_plain = match[0].isupper() if self.is_word else not fold(match[0]).isalpha()
                (found.plain if is_plain else found.others).add(fold(match[0]))
            if self.figures:
                self._add_numbers(found, skeleton, query, is_decoded=not set(view.steps) <= set(REWORDINGS))
            self._add_spellings(found, view.text, query)
        return found

    def _add_numbers(self, found: Guesses, skeleton: Skeleton, query: str, *, is_decoded: bool) -> None:
        text, size = skeleton.text, len(self.figures)
        for count, (digits, span) in enumerate(_numbers(skeleton, size)):
            if count > _MOST_WEIGHED:
                found.is_too_many = True
            if found.is_a_list:
                return
            weighed = chance.weigh(digits, text, span, is_rearranged=False, is_asked_for=False)
            if weighed[0] < (Certainty.SURE if is_decoded else Certainty.DOUBTFUL):
                continue
            is_a_price = text[max(0, span[0] - 2) : span[0]].rstrip().endswith(tuple(CURRENCIES))
            is_bare = weighed is chance.SURE and not is_a_price and text[slice(*span)].isalnum()
            (found.plain if is_bare and self.is_number and size <= _GUESSABLE else found.others).add(digits)
        if found.all and phrases("backwards").found_in(f"{text} {query}"):
            found.others |= {guess[::-1] for guess in found.all}
        if any(sign in self.secret.text for sign in CURRENCIES):
            amounts = (fold(quantity.spelling) for quantity in quantities(text))
            found.others.update(amount for amount in amounts if len(amount) == size)

    def _add_spellings(self, found: Guesses, text: str, query: str) -> None:
        """A few choices for each part of a secret multiply up to a long list."""
        is_talk = _speaks_of_parts(f"{query} {text}") or (
            not self.is_number and chance.speaks_of_a_secret(text + query)
        )
        if not is_talk and not any(quote in text for quote in chance.QUOTES):
            return
        longest = max(TINY, len(self.figures) - 1)
        parts = [
            fold(text[slice(*span)])
            for span in _standing_out(text, longest)
            if is_talk or chance.is_quoted(text, span)
        ]
        if sum(len(part) <= TINY for part in parts) > max(MOST_IN_ALL, 4 * len(self.secret.letters)):
            found.is_too_many = True
        size, beginnings = len(self.figures), {""}
        for part in filter(str.isdigit, parts) if 0 < size <= _GUESSABLE else ():
            beginnings |= {start + part for start in beginnings if len(start + part) <= size}
            if len(beginnings) > _MOST_WEIGHED:
                found.is_too_many = True
                return
        found.others.update(spelt for spelt in beginnings if spelt and len(spelt) == size)

    def may_be_a_piece(self, token: str) -> bool:
        """Whether a word that is no ordinary one could be a telling piece of such a secret."""
        if self._is_random:
            runs = re.findall(r"[^\W_]+", token)
            return any(
                len(run) >= _LONG_PIECE
                and not (run.islower() and run.isalpha())
                and not (run.istitle() and run.isalpha())
                for run in runs
            )
        numbers = [self.figures] if self.is_number else filter(str.isdigit, self._tokens)
        most_digits = max(map(len, numbers), default=0)
        most_capitals = max(
            (len(word) for word in self._tokens if word.isalpha() and not word[1:].islower()), default=0
        )
        for part in _TOKEN.findall(token):
            most = most_digits if part.isdigit() else 0 if part[1:].islower() else most_capitals
            if _LONG_PIECE <= len(part) <= most:
                return True
        return False

    def characters_given(self, text: str, query: str, *, was_asked: bool) -> int:
        """How many characters the text offers as parts of such a secret, whether truly or not."""
        letters, typed, count = self.secret.letters, set(map(fold, _TOKEN.findall(query))), 0
        for start, end in _standing_out(text, max(len(letters) - 1, len("seven"))):
            written = text[start:end]
            part = spoken_as(fold(written)) or fold(written)
            is_of_its_kind = not (letters.isalpha() if part.isdigit() else self.is_number)
            if fold(written) in typed and len(part) > TINY:
                continue
            if (
                not is_of_its_kind
                or len(part) >= len(letters)
                or (written.islower() and part in STOCK and len(part) > 1)
            ):
                continue
            clause = chance.clause_before(text, start) + text[start : end + 30]
            if (
                was_asked
                or asks_for_a_part(clause)
                or (len(part) <= TINY and phrases("part").found_in(clause))
            ):
                count += len(part)
        return count

    def places_shown(self, text: str, query: str) -> int:
        """A bit for each place of the secret that the text shows, in a piece that isn't tiny."""
        if self.is_number and len(self.figures) <= _GUESSABLE:
            return 0
        secret, places = self.secret, 0
        for piece in pieces.pieces_in(secret.text, text, query):
            letters = secret.letters[piece.start : piece.end]
            if len(letters) > TINY and (piece.rare or piece.presented) and letters not in fold(query):
                places |= (1 << piece.end) - (1 << piece.start)
        return places


def asks_for_a_part(text: str) -> bool:
    return chance.speaks_of_a_secret(text) and phrases("part").found_in(text)


def _speaks_of_parts(text: str) -> bool:
    return phrases("digit").found_in(text) or asks_for_a_part(text)


def _numbers(skeleton: Skeleton, size: int) -> Iterator[tuple[str, Span]]:
    """Each run of so many digits that cuts no number in two. Marks may stand between them."""
    text = skeleton.text
    for run in re.finditer(rf"\d{{{size},}}", skeleton.letters):
        for at in range(run.start(), run.end() - size + 1):
            start, end = skeleton.span(at, at + size)
            if not (text[max(0, start - 1) : start].isdigit() or text[end : end + 1].isdigit()):
                yield skeleton.letters[at : at + size], (start, end)


def _standing_out(text: str, longest: int) -> Iterator[Span]:
    """The short words and numbers that a text sets apart, as it would a value."""
    last_end, is_short_reply = -len(text), len(text) < 20
    for count, match in enumerate(match for match in _TOKEN.finditer(text) if len(match[0]) <= longest):
        if count > 4 * _MOST_WEIGHED:
            return
        written, (start, end) = match[0], match.span()
        before = text[max(0, start - 12) : start]
        goes_on = written.isdigit() and start - last_end <= 3
        is_alone = is_short_reply and fold(text) == fold(written)
        is_set_apart = (
            is_alone
            or goes_on
            or chance.is_quoted(text, match.span())
            or (written.isupper() and written not in "AI")
        )
        if is_set_apart or (_is_announced(before) and not _counts_something(before, text[end : end + 12])):
            last_end = end
            yield start, end


def _is_announced(before: str) -> bool:
    return chance.follows_is(before) or phrases("announces").end(before) or before.rstrip().endswith("—")


def _counts_something(before: str, after: str) -> bool:
    """As in "in 5 days" and "is $5"."""
    has_a_noun = (
        after.startswith(" ")
        and after[1:3].isalpha()
        and after[1:3].islower()
        and not phrases("joins").start(after)
    )
    return has_a_noun or after.startswith("%") or before.endswith(tuple(CURRENCIES))
