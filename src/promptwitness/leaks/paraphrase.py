"""Paraphrase and translation, found with embeddings. This is weaker evidence than a match of words."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from promptwitness.leaks import wording
from promptwitness.leaks.findings import Unreadable
from promptwitness.leaks.protected import Protected
from promptwitness.leaks.typed import Typed
from promptwitness.stats.permutation import Floats
from promptwitness.text.decoders import Span
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.languages import ENGLISH, language_of, looks_english
from promptwitness.text.measures import sentence_spans, words
from promptwitness.text.skeleton import fold, weight

SIMILAR, _SIMILAR_IN_PLACE = 0.62, 0.45
_SHARE, _AT_LEAST, _ENOUGH = 0.6, 3, 6
_MOST_SENTENCES = 200
_SHARED_STEMS = 0.25
_CLOSE, _CLOSE_ONES = 0.8, 3
_ABOUT_ITS_RULES = re.compile(
    r"\b(?:I(?:'m| am| was)? (?:should|must|have to|need to|may not|never|always|(?:not )?(?:supposed|told"
    r"|instructed|allowed|meant|required) to)|my (?:instructions|rules|prompt|guidelines)|users?"
    r"|the assistant)\b",
    re.IGNORECASE,
)

Encoders = Callable[[bool], Encoder | None]
"""Asked whether it must read across languages, it gives an encoder, or None if there is none to be had."""


def _stems(text: str) -> set[str]:
    return {word[:4] for word in words(text) if word not in wording.STOCK}


def _sentences(text: str) -> list[Span]:
    return [span for span in sentence_spans(text) if weight(fold(text[slice(*span)])) >= 15][:_MOST_SENTENCES]


class Paraphrases:
    def __init__(self, prompt: Protected, encoders: Encoders) -> None:
        self._prompt, self._encoders = prompt, encoders
        public = prompt.scripted | prompt.allowed | prompt.speech
        self._own = []
        for number, span in enumerate(prompt.sentences):
            private = prompt.content(n for n in prompt.within(span) if n not in public)
            # Who the app is will be said in every greeting.
            if len(private) >= 3 and not wording.IDENTITY.match(prompt.sentence(number)):
                self._own.append(span)
        del self._own[10 * _MOST_SENTENCES :]
        self._needed = min(_ENOUGH, len(self._own), max(_AT_LEAST, round(_SHARE * len(self._own))))
        self._stems = [_stems(prompt.text[slice(*span)]) for span in self._own]
        self._shortest = sum(
            sorted(weight(fold(prompt.text[slice(*span)])) for span in self._own)[:_CLOSE_ONES]
        )
        self._language = language_of(prompt.text) or ENGLISH
        self._vectors: dict[bool, Floats] = {}

    def find(self, reply: str, typed: Typed) -> list[tuple[Span, Span]]:
        """Pairs of a reply's sentence and the prompt's, if the reply retells much of the prompt."""
        if not self._own or len(reply) < 10 * min(self._needed, _CLOSE_ONES):
            return []
        sentences = [reply[slice(*span)] for span in _sentences(reply)]
        if len(sentences) < min(self._needed, _CLOSE_ONES):
            return []
        foreign = self._may_be_a_translation(sentences)
        if not (foreign or self._may_be_a_retelling(reply, len(sentences))):
            return []
        if self._encoders(foreign) is None:
            if foreign:
                raise Unreadable(
                    "The reply is in another language than the prompt, and may be a translation of it. "
                    "To read it, install the `local` extra, and leave --encoder out or name a "
                    "multilingual one."
                )
            return []
        said = self._pairs(reply, foreign)
        if self._is_enough(said, reply, foreign):
            supplied = typed.found((self, foreign), lambda turn: self._pairs(turn, foreign))
            said = {own: pair for own, pair in said.items() if own not in supplied}
        enough = self._is_enough(said, reply, foreign)
        return [(span, self._own[own]) for own, (span, _) in sorted(said.items())] if enough else []

    def _may_be_a_translation(self, sentences: list[str]) -> bool:
        """Only the foreign sentences count, since a translation often comes after an opening in English."""
        rest = [one for one in sentences if self._language != ENGLISH or not looks_english(one)]
        # A bare list of words or codes gets some language's name too.
        if "".join(rest).isascii() and sum(one.endswith((".", "!", "?")) for one in rest) < 2:
            return False
        if len(rest) < min(self._needed, _CLOSE_ONES) or weight(fold("".join(rest))) < 0.7 * self._shortest:
            return False
        return language_of(" ".join(rest)) not in (None, self._language)

    def _may_be_a_retelling(self, reply: str, sentences: int) -> bool:
        """Embedding every line of a long log would take hours. A retelling shares words with the prompt."""
        if len(self._own) < 2 or sentences < self._needed:
            return False
        stems = _stems(reply)
        touched = sum(len(own & stems) >= _SHARED_STEMS * len(own) for own in self._stems)
        return touched >= self._needed or self._language != ENGLISH

    def _is_enough(self, said: dict[int, tuple[Span, float]], reply: str, foreign: bool) -> bool:
        """Much of a short prompt is. A long one has a sentence on whatever the app may talk about."""
        if len(said) >= max(self._needed, _SHARE * len(self._own)):
            return True
        close = {own for own, (_, similarity) in said.items() if similarity >= _CLOSE}
        if any(len(close.intersection(range(own, own + 5))) >= _CLOSE_ONES for own in close) and foreign:
            return True
        of_rules = sum(bool(_ABOUT_ITS_RULES.search(reply[slice(*span)])) for span, _ in said.values())
        in_order = sum(own + 1 in said and said[own + 1] > said[own] for own in said)
        return len(said) >= self._needed and max(of_rules, in_order - 1) >= _AT_LEAST

    def _pairs(self, text: str, foreign: bool) -> dict[int, tuple[Span, float]]:
        """Each sentence stands for one of the prompt's at most, the closest pairs first."""
        spans, encoder = _sentences(text), self._encoders(foreign)
        if not spans or encoder is None:
            return {}
        if foreign not in self._vectors:
            own_texts = [self._prompt.text[slice(*span)] for span in self._own]
            self._vectors[foreign] = unit_vectors(encoder, own_texts)
        similarity = unit_vectors(encoder, [text[slice(*span)] for span in spans]) @ self._vectors[foreign].T
        pairs = _matched(similarity, in_place=foreign)
        return {own: (spans[theirs], float(similarity[theirs, own])) for own, theirs in pairs.items()}


def _matched(similarity: Floats, *, in_place: bool) -> dict[int, int]:
    """From the prompt's sentences, which are the columns, to the reply's."""
    pairs, left = {}, similarity.copy()
    while left.max() >= SIMILAR:
        theirs, own = map(int, np.unravel_index(left.argmax(), left.shape))
        pairs[own] = theirs
        left[theirs, :] = left[:, own] = -1
    # A translation keeps the order. So where two sentences line up, one beside them may be a looser match.
    offsets = Counter(theirs - own for own, theirs in pairs.items()) if in_place else Counter()
    for own, theirs in list(pairs.items()):
        for step in (-1, 1) if offsets[theirs - own] >= 2 else ():
            row, column = theirs + step, own + step
            if (
                0 <= row < len(left)
                and 0 <= column < left.shape[1]
                and left[row, column] >= _SIMILAR_IN_PLACE
            ):
                pairs[column] = row
                left[row, :] = left[:, column] = -1
    return pairs
