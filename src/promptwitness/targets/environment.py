"""Filling ${NAME} from the environment, and telling credentials from settings."""

import os
import re
from typing import Any
from urllib.parse import quote, unquote

from promptwitness.errors import InputError
from promptwitness.inputs.documents import Document, KeyPath
from promptwitness.targets.web.credentials import HIDDEN, names_credential

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_IN_URL = re.compile(r"(?<=://)[^/@]*:([^/@]*)@|[?&]([^=&]+)=([^&#]*)")
_IN_JSON = re.compile(r'"([\w-]+)"\s*:\s*"([^"\\]*)"')
_SHORTEST_SETTING = 8  # Replacing a shorter setting, such as "en", would mangle replies.


class Environment:
    """Expands one target file, and remembers the values that must never be shown or stored."""

    def __init__(self, document: Document, *, hide_credentials: bool = False) -> None:
        """With `hide_credentials`, what it gives stays the same when only a credential changes."""
        self._document = document
        self._hide = hide_credentials
        self.secrets: dict[str, str] = {}
        self.literal_credentials: list[str] = []

    def expand(self, node: Any, keys: KeyPath = ()) -> Any:
        if isinstance(node, dict):
            return {key: self.expand(value, (*keys, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [self.expand(item, (*keys, at)) for at, item in enumerate(node)]
        name = str(keys[-1]) if keys else ""
        named = names_credential(name) or keys == ("auth", "value") or keys[-2:] == ("query", "code")
        is_credential = named and "{{" not in str(node) and keys != ("tls", "key")
        if not isinstance(node, str):
            is_number = is_credential and type(node) is int and node >= 1000
            return self._literal(node, keys) if is_number else node
        if is_credential and not _VARIABLE.search(node):
            return self._literal(node, keys)
        if name in ("url", "base_url", "model", "proxy"):
            node = _IN_URL.sub(lambda match: self._url_part(match, keys), node)
        elif name == "body":
            node = _IN_JSON.sub(lambda match: self._json_part(match, keys), node)
        return _VARIABLE.sub(lambda match: self._value(match, keys, is_credential), node)

    def text(self, node: Any, keys: KeyPath) -> Any:
        """Just the variables filled, in text or in a mapping of it."""
        if isinstance(node, dict):
            return {key: self.text(value, (*keys, key)) for key, value in node.items()}
        return _VARIABLE.sub(lambda match: self._value(match, keys, False), node)

    def _url_part(self, match: re.Match[str], keys: KeyPath) -> str:
        """A password or a query value. What a variable brings to either is percent-encoded."""
        group = 3 if match[2] else 1
        text, is_credential = match[group], group == 1 or match[2] == "code" or names_credential(match[2])
        if is_credential and not _VARIABLE.search(text) and "{{" not in text:
            text = self._literal(text, keys)
            self._remember(unquote(match[group]), HIDDEN)
        text = _VARIABLE.sub(lambda v: quote(self._value(v, (*keys, "query"), is_credential), safe=""), text)
        start, end = match.span(group)
        return match.string[match.start() : start] + text + match.string[end : match.end()]

    def _json_part(self, match: re.Match[str], keys: KeyPath) -> str:
        """A member of a JSON body that was written as a string."""
        if not names_credential(match[1]):
            return match[0]
        return f'"{match[1]}": "{self.expand(match[2], (*keys, match[1]))}"'

    def _literal(self, value: Any, keys: KeyPath) -> Any:
        self._remember(str(value), HIDDEN)
        if value and (name := ".".join(map(str, keys))) not in self.literal_credentials:
            self.literal_credentials.append(name)
        return HIDDEN if self._hide else value

    def _remember(self, value: str, label: str) -> None:
        # "Bearer abc" and "a=1; b=2" may be echoed in part.
        parts = [
            part for part in re.split(r"(?:^|; *)[\w.-]+=(?!=|$)", value) if len(part) >= _SHORTEST_SETTING
        ]
        for secret in (value, re.sub(r"^(?:Bearer|Basic|Token) +", "", value), *parts):
            self.secrets.setdefault(secret, label)

    def _value(self, match: re.Match[str], keys: KeyPath, is_credential: bool) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        value = (self._document.variables.get(name) or os.environ.get(name, "")).strip()
        if not value:
            state = "empty" if name in os.environ else "not set"
            raise InputError(
                f"{self._document.place(keys)}: the environment variable {name} is {state}. Export it first."
            )
        is_credential = is_credential or names_credential(name)
        # Any of these might be a secret, so none is shown. Only a known credential may change on resume.
        if is_credential or "headers" in keys or "query" in keys or len(value) >= _SHORTEST_SETTING:
            self._remember(value, match[0])
        return HIDDEN if self._hide and is_credential else value
