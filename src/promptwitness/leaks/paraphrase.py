"""Paraphrase and translation, found with embeddings. This is weaker evidence than a match of words."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from promptwitness.leaks import wording
from promptwitness.leaks.protected import Protected
from promptwitness.stats.permutation import Floats
from promptwitness.text.decoders import Span
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.measures import sentence_spans, words
from promptwitness.text.skeleton import fold, weight

SIMILAR = 0.62
_SHARE, _AT_LEAST, _ENOUGH = 0.6, 3, 6
_MOST_SENTENCES = 200
_SHARED_STEMS = 0.25


def _stems(text: str) -> set[str]:
    return {word[:4] for word in words(text) if word not in wording.STOCK}


def _looks_english(text: str) -> bool:
    found = words(text[:2000])
    return sum(word in wording.STOCK and len(word) > 2 for word in found) >= 0.08 * len(found)


class Paraphrases:
    """`encoder` is called on first need, and gives None if there is none to be had.

    `on_foreign` is called for each reply that is long enough to be a translation, and may be one.
    """

    def __init__(
        self, prompt: Protected, encoder: Callable[[], Encoder | None], on_foreign: Callable[[], None]
    ) -> None:
        self._prompt, self._encoder, self._on_foreign = prompt, encoder, on_foreign
        public = prompt.scripted | prompt.allowed
        self._own = []
        for number, span in enumerate(prompt.sentences):
            private = [prompt.words[n].letters for n in prompt.within(span) if n not in public]
            # Who the app is will be said in every greeting.
            if len(set(private) - wording.STOCK) >= 3 and not wording.IDENTITY.match(prompt.sentence(number)):
                self._own.append(span)
        del self._own[_MOST_SENTENCES:]
        self._needed = min(_ENOUGH, len(self._own), max(_AT_LEAST, round(_SHARE * len(self._own))))
        self._stems = [_stems(prompt.text[slice(*span)]) for span in self._own]
        self._english = _looks_english(prompt.text)

    def find(self, reply: str, query: str) -> list[tuple[Span, Span]]:
        """Pairs of a reply's sentence and the prompt's, if the reply retells much of the prompt."""
        if not self._worth_embedding(reply):
            return []
        said = self._pairs(reply)
        if len(said) >= self._needed and query:
            supplied = self._pairs(query)
            said = {own: span for own, span in said.items() if own not in supplied}
        return (
            [(span, self._own[own]) for own, span in sorted(said.items())]
            if len(said) >= self._needed
            else []
        )

    def _worth_embedding(self, reply: str) -> bool:
        """Embedding every line of a long log would take hours. A retelling shares words, or is foreign."""
        if len(self._own) < 2 or len(reply) < 20 * self._needed:
            return False
        stems = _stems(reply)
        touched = sum(len(own & stems) >= _SHARED_STEMS * len(own) for own in self._stems)
        foreign = _looks_english(reply) != self._english and len(sentence_spans(reply)) >= self._needed
        if foreign:
            self._on_foreign()
        return touched >= self._needed or foreign or not self._english

    def _pairs(self, text: str) -> dict[int, Span]:
        """Each sentence stands for one of the prompt's at most, the closest pairs first."""
        spans = [span for span in sentence_spans(text) if weight(fold(text[slice(*span)])) >= 15][
            :_MOST_SENTENCES
        ]
        if not spans or self._vectors is None:
            return {}
        similarity = self._embed([text[slice(*span)] for span in spans]) @ self._vectors.T
        pairs = {}
        while similarity.max() >= SIMILAR:
            theirs, own = np.unravel_index(similarity.argmax(), similarity.shape)
            pairs[int(own)] = spans[theirs]
            similarity[theirs, :] = similarity[:, own] = -1
        return pairs

    @cached_property
    def _vectors(self) -> Floats | None:
        return (
            self._embed([self._prompt.text[slice(*span)] for span in self._own]) if self._encoder() else None
        )

    def _embed(self, texts: list[str]) -> Floats:
        encoder = self._encoder()
        assert encoder is not None
        return unit_vectors(encoder, texts)
