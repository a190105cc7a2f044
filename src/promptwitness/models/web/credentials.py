"""Keeping credentials out of everything that is shown or stored."""

import base64
import html
import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

HIDDEN = "[redacted]"
_SHORTEST = 4  # Anything shorter turns up inside ordinary words.
_CREDENTIAL_NAME = re.compile(
    r"authorization|api.?key|secret|passw|passphrase|credential|cookie|signature|token$|(^|[-_])(key|auth|sig|jwt)$",
    re.IGNORECASE,
)


def names_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name))


class Redactor:
    """Replaces known credentials, as they are and in the encodings that a server might echo."""

    def __init__(self, labels: Mapping[str, str] | None = None) -> None:
        self._labels: dict[str, str] = {}
        for value, label in (labels or {}).items():
            self.add(value, label)

    def add(self, value: str | None, label: str = HIDDEN) -> None:
        if not value or len(value) < _SHORTEST:
            return
        escaped = json.dumps(value)[1:-1]
        forms = [value, quote(value, safe=""), quote(value), quote_plus(value), html.escape(value), escaped]
        forms += [escaped.replace("/", "\\/"), repr(value)[1:-1]]
        forms += [base64.b64encode(value.encode(errors="replace")).decode().rstrip("=")]
        labels = dict.fromkeys(forms, label) | self._labels
        # Longest first, so that a credential which contains another is removed whole.
        self._labels = dict(sorted(labels.items(), key=lambda item: -len(item[0])))

    def add_cookies(self, cookies: Mapping[str, str]) -> "Redactor":
        """A session cookie is a credential too. Short values, such as a language, are not."""
        for value in cookies.values():
            if len(value) >= 12:
                self.add(value)
        return self

    def __call__(self, text: str) -> str:
        for form, label in self._labels.items():
            text = text.replace(form, label)
        return text
