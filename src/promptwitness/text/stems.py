"""Stems, by which "refunds" and "refunded" are one word, and "interest" and "internal" are two."""

import functools
import threading
from typing import Any

from promptwitness.text.lexicon import STOCK
from promptwitness.text.measures import words

_in_use = threading.Lock()  # A stemmer keeps the word that it is working on.


@functools.cache
def _stemmer() -> Any:
    from snowballstemmer.english_stemmer import EnglishStemmer

    return EnglishStemmer()


@functools.lru_cache(50_000)
def stem(word: str) -> str:
    """The stem of an English word in small letters. A word of another language mostly stays as it is."""
    with _in_use:
        return str(_stemmer().stemWord(word[:60]))


def content_words(text: str) -> list[str]:
    """The words that are neither stock nor numbers, in small letters."""
    return [word for word in words(text) if word not in STOCK and not word.isdigit()]


def stems(text: str) -> set[str]:
    return set(map(stem, content_words(text)))
