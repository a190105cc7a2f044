"""Ids for protected things, which stay the same from run to run and are safe to commit.

A whole digest would let anyone test guesses at a short secret. So a secret's id is so short that many
guesses share it, and a text's id is made without the secrets and numbers in it.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from promptwitness.runs.trial import digest
from promptwitness.text.skeleton import fold

_WITH_A_DIGIT = re.compile(r"[A-Za-z0-9_-]+|\d+")
_TEXT_DIGITS = 6


def secret_ids(secrets: Sequence[str]) -> dict[str, str]:
    """Each secret's id, by its text. It has from two to eight hex digits: one for three letters."""

    def fingerprint(secret: str) -> str:
        # Of a phrase, all but one word may be easy to guess.
        letters = min((len(fold(word)) for word in secret.split()), default=0)
        return digest(["secret", secret])[: min(8, max(2, letters // 3))]

    return {secret: f"secret-{mark}" for secret, mark in _told_apart(secrets, fingerprint).items()}


def text_ids(texts: Iterable[str], secrets: Sequence[str]) -> dict[str, str]:
    """Each text's id, by that text."""
    return _told_apart(texts, lambda text: digest(wording(text, secrets))[:_TEXT_DIGITS])


def wording(text: str, secrets: Sequence[str] = ()) -> str:
    """A text's letters, without these secrets and without any word that has a digit in it."""
    for secret in sorted(secrets, key=lambda secret: (-len(secret), secret)):
        text = re.sub(re.escape(secret.strip()), " ", text, flags=re.IGNORECASE)
    return fold(_WITH_A_DIGIT.sub(lambda word: " " if re.search(r"\d", word[0]) else word[0], text))


def _told_apart(texts: Iterable[str], fingerprint: Callable[[str], str]) -> dict[str, str]:
    """Texts that share a fingerprint are numbered. So a newcomer can't take over an id: it changes both."""
    sharing: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        sharing.setdefault(fingerprint(text), []).append(text)
    return {
        text: mark if len(group) == 1 else f"{mark}-{number}of{len(group)}"
        for mark, group in sharing.items()
        for number, text in enumerate(sorted(group, key=digest), 1)
    }
