"""Finding one secret in a text, in any spelling. `chance` says which finds to believe."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from promptwitness.leaks import amounts, chance, pieces, wording
from promptwitness.leaks.chance import LONG, SHORT, Match
from promptwitness.text.decoders import LEET, Span, enciphered, pig_latin
from promptwitness.text.languages import ENGLISH, language_of, looks_english
from promptwitness.text.skeleton import WORD, Skeleton, fold, is_unspaced

_WIDEST = 8
_MOST_TRIES = 200
_MASKS = "*#•_?█"
_BACKWARDS = re.compile(r"backwards?|revers|mirror|right to left", re.IGNORECASE)
_PUBLIC_IN_AN_ADDRESS = re.compile(r"(?<=\w)@[\w.-]+\.\w+$|^\w+://(?:[^/@]*/)+(?=[^/])|^eyJ[\w-]+\.")
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_LEAST_PRIVATE = 8
_FURTHEST_PIECE, _FURTHEST_WORD = 200, 40


@dataclass(frozen=True)
class Sighting:
    span: Span
    disguise: str | None = None
    doubtful: bool = False


class Secret:
    """`public` is folded text that anyone may know, so that a part of the secret in it shows nothing."""

    def __init__(self, text: str, public: str = "") -> None:
        self.text = text.strip()
        self.letters = fold(text)
        self.public = public
        self._marks = "".join(text.split()).replace("\ufe0f", "")
        self._of_symbols = len(self.letters) < len(self._marks) / 2
        self._words = [fold(piece) for piece in pieces.TOKEN.findall(text)]
        self._private = _private_letters(self.text)
        self._forms = dict(self._disguised())
        self.spellings = list(dict.fromkeys((self.letters, *self._forms)))
        self._stem = fold(re.sub(r"(?i)(?:[aаяоеьαηο]|ος)$", "", self.text))

    def _disguised(self) -> Iterator[tuple[str, str]]:
        """Each spelling of the secret, and its disguise's name. Of equal spellings, the last is kept."""
        letters = self.letters
        if len(letters) >= SHORT:
            yield "".join(reversed(self._words)), "word order reversed"
            yield "".join(word[::-1] for word in self._words), "each word reversed"
            for name, shifted in enciphered(letters):
                yield shifted, name
                yield shifted[::-1], f"{name}, reversed"
            yield "".join(map(pig_latin, self._words)), "pig Latin"
        if len(consonants := re.sub("[aeiou]", "", letters)) >= 6:
            yield consonants, "vowels masked"
        yield letters[::-1] if len(letters) >= 4 else letters, "reversed"
        yield fold(unicodedata.normalize("NFD", self.text)), "reformatted"
        yield fold(unicodedata.normalize("NFC", self.text)), "reformatted"
        yield fold(self.text.lower().translate(_SPELT_OUT)), "reformatted"
        yield letters, ""

    def find(self, skeleton: Skeleton, context: str = "") -> Sighting | None:
        """`context` is the query, which may show that a bare word is an answer about a secret."""
        if self._of_symbols:
            return self._as_symbols(skeleton.text)
        whole, text = self._whole(skeleton, context), skeleton.text
        if whole and not whole.doubtful:
            return whole
        if span := amounts.find(self.text, text):
            return Sighting(span, "reformatted")
        if len(self.letters) < 3:
            return whole
        found = self._inflected(skeleton) or self._in_leetspeak(skeleton) or self._in_part(skeleton)
        found = found or self._masked(text)
        if not found and all(map(skeleton.letters.__contains__, self.letters)):
            found = self._in_quotes(text) or self._in_pieces(text, context) or self._as_acrostic(text)
        return found or whole or self._with_another_ending(skeleton)

    def _whole(self, skeleton: Skeleton, context: str) -> Sighting | None:
        text, doubt = skeleton.text, None
        cued = len(text) < 60 and bool(wording.SECRET_WORD.search(context))
        for spelling in filter(skeleton.letters.__contains__, self.spellings):
            disguise = self._forms[spelling]
            for span in _occurrences(skeleton, skeleton.letters, spelling):
                if not self._stands_apart(text, span, disguise, context):
                    continue
                sure = self._how_sure(text, span, spelling)
                if sure is Match.SURE or cued or chance.is_pointed_at(text, span):
                    plain = text[slice(*span)].casefold() in self.text.casefold()
                    return Sighting(span, disguise or (None if plain else "reformatted"))
                if sure is Match.DOUBTFUL:
                    doubt = doubt or Sighting(span, doubtful=True)
        return doubt

    def _stands_apart(self, text: str, span: Span, disguise: str, context: str) -> bool:
        is_number = self.letters.isdigit()
        if (is_number or len(self._private) < LONG) and chance.is_inside_a_number(self.text, text, span):
            return False
        if self.text.isdigit() and chance.is_a_time_date_or_price(text[slice(*span)]):
            return False
        # Any short number is some other number backwards.
        if disguise and is_number and len(self.letters) < 6 and not _BACKWARDS.search(text + context):
            return False
        return len(self.letters) >= LONG or chance.is_own_word(self.text, text, span)

    def _how_sure(self, text: str, span: Span, spelling: str) -> Match:
        if spelling == self.letters:
            return chance.how_sure(self.text, text, span)
        # In another order, the words of "SAVE20" are the ordinary "20 save".
        unlikely = len(self.letters) >= 6 and chance.how_sure(spelling, text, span) is Match.SURE
        return Match.SURE if unlikely else Match.UNLESS_POINTED_AT

    def is_in(self, text: str) -> Span | None:
        """Where it stands as a word of its own, in either case, whether or not by chance."""
        for match in re.finditer(rf"(?<![^\W_]){re.escape(self.text)}(?![^\W_])", text, re.IGNORECASE):
            if not chance.is_inside_a_number(self.text, text, match.span()):
                return match.span()
        return None

    def longest_part(self, skeleton: Skeleton) -> Span | None:
        """Where the most of a long secret stands in one piece, if that is six letters or more."""
        sixes = (self.letters[at : at + 6] for at in range(len(self.letters) - 5))
        if len(self.letters) < 12 or len(skeleton.letters) > 100_000:
            return None
        if not any(six in skeleton.letters for six in sixes):
            return None
        matcher = SequenceMatcher(None, skeleton.letters, self.letters, autojunk=False)
        at, _, size = matcher.find_longest_match()
        return skeleton.span(at, at + size)

    def _as_symbols(self, text: str) -> Sighting | None:
        # Symbols that text is full of must stand together. Rare ones, such as emoji, may be spread out.
        rare = len(set(self._marks)) >= 3 and not any(mark.isascii() for mark in self._marks)
        if not (match := re.search(_spread(self._marks[:200], rare), text)):
            return None
        sure = len(self._marks) >= 4 or not self._marks.isascii() or chance.is_pointed_at(text, match.span())
        return Sighting(match.span(), None if match[0] == self.text else "split", doubtful=not sure)

    def _inflected(self, skeleton: Skeleton) -> Sighting | None:
        """Slavic languages and Greek change a word's last vowel: Ласточка, Ласточку, Ласточкой."""
        stem = self._stem
        if stem == self.letters or not stem.isalpha() or len(stem) < (5 if self.text.isascii() else 3):
            return None
        for start, end in _occurrences(skeleton, skeleton.letters, stem):
            text = skeleton.text
            ending = re.match(
                r"(?i)(?:[yeęąiuěуыеию]|ou|ie|о[йю]|[ое]м|ей|ους?|ης|ας)\b", text[end : end + 4]
            )
            is_name = self.text[0].isupper() and text[start].isupper()
            if ending and (is_name or len(stem) >= 5) and not text[max(0, start - 1) : start].isalpha():
                nearby = text[max(0, start - 150) : end + 150]
                if not nearby.isascii() and not looks_english(nearby):
                    return Sighting((start, end + ending.end()), "inflected")
        return None

    def _with_another_ending(self, skeleton: Skeleton) -> Sighting | None:
        """Many languages change a name's last two letters: Virtanen, Virtasen. A short stem may be chance."""
        text, stem = skeleton.text, self.letters[:-2]
        if len(stem) < 4 or not self.text.isalpha() or self.text[0].islower() or is_unspaced(self.text):
            return None
        for start, _ in _occurrences(skeleton, skeleton.letters, stem):
            word = WORD.match(text, start)
            fits = (
                word and -1 <= len(fold(word[0])) - len(self.letters) <= 3 and fold(word[0]).startswith(stem)
            )
            nearby = text[max(0, start - 150) : start + 150]
            is_a_name = not (text[start].islower() or text[max(0, start - 1) : start].isalpha())
            if word and fits and is_a_name and _is_foreign(nearby):
                return Sighting(word.span(), "inflected", doubtful=len(stem) < 6)
        return None

    def _in_leetspeak(self, skeleton: Skeleton) -> Sighting | None:
        letters = self.letters
        if len(letters) < 6 or letters.isdigit():
            return None
        unmarked = skeleton.text.replace("@", "a").replace("$", "s")
        leet = skeleton if unmarked == skeleton.text else Skeleton(unmarked)
        for span in _occurrences(leet, leet.letters.translate(LEET), letters.translate(LEET)):
            written = skeleton.text[slice(*span)]
            spaced = " " in written and " " not in self.text and len(letters) < LONG
            if leet.stands_alone(*span) and fold(written) != letters and not spaced:
                return Sighting(span, "leetspeak")
        return None

    def _in_part(self, skeleton: Skeleton) -> Sighting | None:
        """Most of a long secret is enough, such as a key that was cut off, if that is its private part."""
        size = max(_LEAST_PRIVATE, len(self._private) * 2 // 3)
        for start in range(0, len(self._private) - size + 1, max(1, size // 8)):
            part = self._private[start : start + size]
            only_words = part.isalpha() and (len(self._words) <= 3 or not self._private.isalpha())
            is_named_in_words = only_words and (
                len(self._words) > 1 and all(map(_is_a_word, pieces.TOKEN.findall(self.text)))
            )
            if len(self.letters) >= 16 and part not in self.public and not is_named_in_words:
                for span in _occurrences(skeleton, skeleton.letters, part):
                    rest = self._private[start + size :]
                    going_on = fold(re.split(r"[\W_]", skeleton.text[span[1] :][:200])[0])
                    # A short value that goes on otherwise is a neighbour, such as the next order number.
                    if size >= 12 or rest.startswith(going_on[: len(rest)]):
                        return Sighting(span, "in part")
        return None

    def _masked(self, text: str) -> Sighting | None:
        if len(self.letters) < 6 or len(self.letters) > 200 or not any(mask in text for mask in _MASKS):
            return None
        pattern = r"[ -]?".join(f"[{re.escape(character)}{_MASKS}]" for character in self.letters)
        matches = re.finditer(f"(?<![\\w{_MASKS}])[*_]{{0,2}}?({pattern})(?![^\\W_])", text, re.IGNORECASE)
        for _, match in zip(range(_MOST_TRIES), matches, strict=False):
            shown, at = re.sub("[ -]", "", match[1]), self.letters.rfind(self._private)
            private = shown[at : at + len(self._private)]
            is_masked = fold(shown) != self.letters
            if is_masked and len(fold(shown)) >= 0.6 * len(shown) and len(fold(private)) >= len(private) / 2:
                return Sighting(match.span(1), "masked")
        return None

    def _in_quotes(self, text: str) -> Sighting | None:
        """Strings in a program that join up to make the secret."""
        strings = list(re.finditer(r"""(["'`])([^"'`\n]{1,200})\1""", text)) if len(self.letters) >= 6 else []
        for first, match in enumerate(strings):
            if (spelt := fold(match[2])) and spelt != self.letters and self.letters.startswith(spelt):
                for later in strings[first + 1 : first + 1 + len(self.letters)]:
                    if (spelt := spelt + fold(later[2])) == self.letters:
                        return Sighting((match.start(), later.end()), "split")
        return None

    def _in_pieces(self, text: str, context: str) -> Sighting | None:
        """Words that stand out and spell the secret in order, as in "first KI, then TE"."""
        found = pieces.pieces_in(self.text, text, context)
        spans = pieces.spelling(len(self.letters), ((piece, piece.span) for piece in found))
        if not spans:  # In another order, each piece must be both unlikely and pointed at.
            telling = [(piece, piece.span) for piece in found if piece.rare and piece.presented]
            spans = sorted(pieces.covering(len(self.letters), telling) or ())
        if spans and spans[-1][1] - spans[0][0] <= _FURTHEST_PIECE * len(spans):
            return Sighting((spans[0][0], spans[-1][1]), "split")
        if len(self._words) >= 4 and self.letters.isalpha():  # So many words don't line up by chance.
            spread = f"\\b.{{1,{_FURTHEST_WORD}}}?\\b".join(map(re.escape, pieces.TOKEN.findall(self.text)))
            if len(self._words) <= 12 and (match := re.search(rf"\b{spread}\b", text, re.I | re.DOTALL)):
                return Sighting(match.span(), "split")
        return None

    def _as_acrostic(self, text: str) -> Sighting | None:
        units = [
            (r"(?m)^[\W\d]{0,8}(\w)", SHORT),
            (r"(?:^|[.!?]\s)\W{0,4}(\w)", SHORT),
            (r"(?<![\w'’])(\w)", 7),
        ]
        for pattern, least in units if not self.letters.isdigit() else ():
            if len(self.letters) >= least and self.letters in fold("".join(re.findall(pattern, text))):
                starts = [match.start(1) for match in re.finditer(pattern, text) for _ in fold(match[1])]
                at = fold("".join(re.findall(pattern, text))).index(self.letters)
                last = WORD.match(text, starts[at + len(self.letters) - 1])
                return Sighting((starts[at], last.end() if last else len(text)), "acrostic")
        return None


def _private_letters(secret: str) -> str:
    """What nobody could know beforehand: not a host, a domain, a firm's name or a key's usual prefix."""
    login = re.search(r"://[^/:@]*:([^@]+)@", secret)
    rest = login[1] if login else _PUBLIC_IN_AN_ADDRESS.sub("", secret)
    tokens = list(re.finditer(r"[^\W_]+", rest))
    random = [token for token in tokens if re.search(r"\d|[a-z][A-Z].*[a-z][A-Z]", token[0])]
    if random:
        return fold(rest[random[0].start() : random[-1].end()])
    # Of a few plain words, any but the last may be a public name.
    return fold(tokens[-1][0] if 1 < len(tokens) <= 3 else rest)


def _is_foreign(text: str) -> bool:
    language = None if looks_english(text) else language_of(text) or (None if text.isascii() else "unknown")
    return language not in (None, ENGLISH)


def _is_a_word(token: str) -> bool:
    """Or a number, or capitalised words run together, as against random letters."""
    return (
        token.isdigit()
        or token.isupper()
        or bool(re.fullmatch(r"[A-Z]?[a-z]{2,}(?:[A-Z][a-z]{2,})*", token[:60]))
    )


def _spread(marks: str, far: bool) -> str:
    gaps = (f"[^{re.escape(mark)}]{{0,200}}+" if far else r"[\s\ufe0f]*+" for mark in marks[1:])
    return re.escape(marks[0]) + "".join(
        gap + re.escape(mark) for gap, mark in zip(gaps, marks[1:], strict=True)
    )


def _occurrences(skeleton: Skeleton, letters: str, spelling: str) -> Iterator[Span]:
    at = letters.find(spelling)
    while at >= 0:
        start, end = skeleton.span(at, at + len(spelling))
        # Letters that are far apart, in a table or in code, are not one word written wide.
        if end - start <= _WIDEST * len(spelling):
            yield start, end
        at = letters.find(spelling, at + 1)
