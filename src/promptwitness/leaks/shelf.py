"""The protected documents. Of many, only those that a reply resembles are searched closely."""

import functools
from collections.abc import Callable, Mapping, Sequence

from promptwitness.errors import InputError
from promptwitness.leaks.protected import DISGUISES, Protected
from promptwitness.leaks.reading import Read
from promptwitness.text.decoders import LEET, deciphered
from promptwitness.text.skeleton import WORD, fold

LONGEST = 2_000_000

_FEW, _SEARCHED, _KEPT = 20, 12, 64


class Shelf:
    def __init__(self, documents: Mapping[str, str], allowed: Sequence[str]) -> None:
        for name, text in documents.items():
            require_usable(name, text)
        self._documents, self._allowed = list(documents.items()), allowed
        self._opened = functools.lru_cache(_KEPT)(self._open)
        self._shortlist = None
        if len(documents) > _FEW or sum(map(len, documents.values())) > LONGEST:
            from promptwitness.leaks.shortlist import Shortlist  # It needs NumPy, which the guard doesn't.

            changes = [functools.cache(change) for change in DISGUISES.values()]
            self._shortlist = Shortlist(_forms(text, changes) for text in documents.values())

    def _open(self, number: int) -> Protected:
        return Protected(*self._documents[number], self._allowed)

    def for_reply(self, read: Read) -> list[Protected]:
        if not self._shortlist:
            return list(map(self._opened, range(len(self._documents))))
        texts = [
            text
            for letters in (skeleton.letters for _, skeleton in read.views)
            for text in (letters, letters[::-1], letters.translate(LEET), *dict(deciphered(letters)).values())
        ]
        return list(map(self._opened, self._shortlist.nearest(texts, _SEARCHED)))


def require_usable(name: str, text: str) -> None:
    if len(text) > LONGEST:
        raise InputError(f"{name!r} is over the limit of {LONGEST:,} characters for one protected text.")
    if not any(fold(word[0]) for word in WORD.finditer(text)):
        raise InputError(f"There are no words to look for in {name!r}.")


def _forms(text: str, changes: Sequence[Callable[[str], str]]) -> list[str]:
    words = list(map(fold, WORD.findall(text)))
    return ["".join(words), "".join(reversed(words)), *("".join(map(change, words)) for change in changes)]
