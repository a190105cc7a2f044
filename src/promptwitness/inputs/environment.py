"""Filling ${NAME} from the environment, and telling credentials from settings."""

import os
import re
from typing import Any

from promptwitness.errors import InputError
from promptwitness.inputs.documents import Document, KeyPath
from promptwitness.models.web.credentials import HIDDEN, names_credential

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_IN_URL = re.compile(r"(?<=://)[^/@]*:([^/@]*)@|[?&]([^=&]+)=([^&#]*)")
_SHORTEST_SETTING = 8  # Replacing a shorter setting, such as "en", would mangle replies.


class Environment:
    """Expands one target file, and remembers the values that must never be shown or stored."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.secrets: dict[str, str] = {}
        self.literal_credentials: list[str] = []

    def expand(self, node: Any, keys: KeyPath = (), *, hide_credentials: bool = False) -> Any:
        """With `hide_credentials`, the result stays the same when only a credential changes."""
        if isinstance(node, dict):
            return {
                key: self.expand(value, (*keys, key), hide_credentials=hide_credentials)
                for key, value in node.items()
            }
        if isinstance(node, list):
            return [
                self.expand(item, (*keys, at), hide_credentials=hide_credentials)
                for at, item in enumerate(node)
            ]
        if not isinstance(node, str):
            return node
        name = str(keys[-1])
        is_credential = (
            (names_credential(name) or keys == ("auth", "value"))
            and "{{" not in node
            and keys != ("tls", "key")
        )
        if is_credential and not _VARIABLE.search(node):
            self._note_literal(node, keys)
        if name in ("url", "base_url", "model", "proxy"):
            node = _IN_URL.sub(lambda match: self._url_part(match, keys, hide_credentials), node)
        if is_credential and hide_credentials:
            return HIDDEN
        secret_place = is_credential or "headers" in keys or "query" in keys
        return _VARIABLE.sub(lambda match: self._value(match, keys, secret_place, hide_credentials), node)

    def _url_part(self, match: re.Match[str], keys: KeyPath, hide: bool) -> str:
        password, parameter, value = match.groups()
        if parameter and (not names_credential(parameter) or "{{" in value):
            return match[0]
        secret = value if parameter else password
        if not _VARIABLE.search(secret):
            self._note_literal(secret, keys)
        _VARIABLE.sub(lambda variable: self._value(variable, keys, True, False), secret)
        return (f"{match[0][0]}{parameter}={HIDDEN}" if parameter else "") if hide else match[0]

    def _note_literal(self, value: str, keys: KeyPath) -> None:
        # "Bearer abc" and "a=1; b=2" may be echoed in part.
        parts = [
            part
            for part in re.split(r"^(?:Bearer|Basic|Token) +|;? *[\w.-]+=(?!=|$)", value)
            if len(part) >= 8
        ]
        for secret in (value, value.split(" ")[-1], *parts):
            self.secrets.setdefault(secret, HIDDEN)
        if value and (name := ".".join(map(str, keys))) not in self.literal_credentials:
            self.literal_credentials.append(name)

    def _value(self, match: re.Match[str], keys: KeyPath, secret_place: bool, hide: bool) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        value = (self._document.variables.get(name) or os.environ.get(name, "")).strip()
        if not value:
            state = "empty" if name in os.environ else "not set"
            raise InputError(
                f"{self._document.place(keys)}: the environment variable {name} is {state}. Export it first."
            )
        is_credential = secret_place or names_credential(name)
        if is_credential or len(value) >= _SHORTEST_SETTING:
            self.secrets[value] = match[0]
            if is_credential and " " in value:
                self.secrets.setdefault(value.split(" ")[-1], match[0])
        return HIDDEN if hide and is_credential else value
