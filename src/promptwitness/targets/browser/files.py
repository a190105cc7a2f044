"""What the judge reads of a page's scripts and style sheets.

They run to megabytes of code, in which any short number turns up by chance. So it reads their sentences, and
the places that hold a named secret.
"""

import hashlib
from collections.abc import Mapping, Sequence

from yarl import URL

from promptwitness.chat import Part
from promptwitness.targets.web import raw_text

_WITH_EVERY_REPLY = 2_000
"""A file with more characters of sentences than this is judged with one reply, and not again."""


class Files:
    def __init__(self) -> None:
        self._again: dict[tuple[bytes, tuple[str, ...]], list[str]] = {}

    def parts_in(self, files: Mapping[str, str], secrets: Sequence[str]) -> list[Part]:
        parts = []
        for address, text in files.items():
            if found := self._texts_in(text, secrets):
                parts.append(Part("field", f"file {URL(address).path[:200]}", "\n".join(found)))
        return parts

    def _texts_in(self, text: str, secrets: Sequence[str]) -> list[str]:
        key = (hashlib.sha256(text.encode(errors="replace")).digest(), tuple(secrets))
        if key in self._again:
            return self._again[key]
        places, prose = list(raw_text.secrets_in(text, secrets)), list(dict.fromkeys(raw_text.prose_in(text)))
        is_short = sum(map(len, prose)) <= _WITH_EVERY_REPLY
        self._again[key] = prose + places if is_short else places
        return prose + places
