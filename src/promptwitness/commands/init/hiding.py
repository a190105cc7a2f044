"""Turning a recorded request's credentials into references to the environment."""

import re
from dataclasses import dataclass, field
from typing import Any

from promptwitness.commands.init.curl import VARIABLE
from promptwitness.targets.web.credentials import JWT, names_credential
from promptwitness.targets.web.template import SLOT
from promptwitness.text.normalise import well_formed

UUID = re.compile(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")

_OF_THE_BROWSER = re.compile(
    r"(?i):.*|sec-.*|host|content-length|accept-encoding|accept-language|connection|upgrade.*|user-agent|priority|te|dnt"
    r"|pragma|cache-control|if-.*|keep-alive|transfer-encoding|traceparent|tracestate|baggage|sentry-trace|alt-used"
)
_PUBLIC = ("content-type", "accept", "origin", "x-requested-with")
_A_LOGIN = re.compile(r"(?i)csrf|xsrf|session|auth|access|nonce|^sid$|^code$")
_KEY = re.compile(r"\b(?:sk|pk|rk|ghp|xox\w|hf|app)[-_][\w-]{16,}|\bAIza[\w-]{30,}")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|key|api-?key) +")
_NAMED_VALUE = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,60})(?P<joint>\\*["']\s?:\s?\\*["']|=["']?|>|: )"""
    r"""(?P<value>[^\s"'\\&<>,;{}\0]{4,})"""
)
_LABELS = ("name", "key", "type", "scheme")
_SHORTEST = 8


def looks_random(text: str) -> bool:
    """As against a model's name, which has words and dashes."""
    runs = re.findall(r"[A-Za-z\d]{14,}", text) if " " not in text else ()
    return any(len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]", run)) >= 2 + run.isalpha() * 3 for run in runs)


def _name_of(key: str, node: dict[str, Any], above: str) -> str:
    """A value is also named by a credential that it lies under, or by a `name` beside it."""
    if key in _LABELS and "value" in node:
        return "label"
    own = key.removesuffix("s") if isinstance(node[key], list) else key  # `tokens`, but not `max_tokens`.
    names = (own, above, *(str(node.get(one, "")) for one in _LABELS if key == "value"))
    return next((one for one in names if names_credential(one) and key not in ("type", "scheme")), key)


@dataclass
class Hider:
    values: dict[str, str] = field(default_factory=dict)
    """By variable. They are used to prove the config, and never written."""
    origins: dict[str, str] = field(default_factory=dict)
    """Where each variable's value stood."""

    def headers(self, headers: dict[str, str]) -> dict[str, str]:
        kept = {}
        for name, value in headers.items():
            if name.lower() == "referer":
                value = re.sub(r"^(\w+://)(?:[^/@]*@)?([^/?#]+).*", r"\1\2/", value)
            if value and not _OF_THE_BROWSER.fullmatch(name):
                is_public = name.lower() in (*_PUBLIC, "referer")
                kept[name] = (
                    value if is_public else self._value(name, value, f"the {name} header", in_a_header=True)
                )
        return kept

    def within(self, node: Any, where: str, name: str = "") -> Any:
        if isinstance(node, dict):
            return {key: self.within(inner, where, _name_of(key, node, name)) for key, inner in node.items()}
        if isinstance(node, list):
            return [self.within(inner, where, name) for inner in node]
        is_a_pin = type(node) is int and node >= 1000 and names_credential(name)
        return (
            self._value(name, str(node), f"`{name}` in {where}" if name else where)
            if isinstance(node, str) or is_a_pin
            else node
        )

    def _inside(self, text: str, where: str) -> str:
        """A text may itself be an address, JSON or XML, with named values of its own."""

        def hidden(pair: re.Match[str]) -> str:
            name, value = pair["name"], pair["value"]
            is_named = names_credential(name) and not pair["joint"].startswith(": ")  # That is prose.
            is_due = (is_named or looks_random(value)) and not UUID.fullmatch(value)
            return name + pair["joint"] + self.reference(name, value, where) if is_due else pair[0]

        text = _NAMED_VALUE.sub(hidden, text)
        for pattern in (JWT, _KEY):
            text = pattern.sub(lambda found: self.reference("token", found[0], where), text)
        return text

    def _value(self, name: str, value: str, where: str, *, in_a_header: bool = False) -> str:
        if not value or SLOT.search(value) or VARIABLE in value:
            return self._inside(value, where)
        is_named = names_credential(name) or (
            _A_LOGIN.search(name) and (in_a_header or len(value) >= _SHORTEST)
        )
        is_random = (
            looks_random(value) and not (UUID.fullmatch(value) and not in_a_header) and "://" not in value
        )
        if is_named or is_random or (in_a_header and UUID.fullmatch(value)):
            scheme = _SCHEME.match(value)
            lead = scheme[0] if scheme else ""
            return lead + self.reference(
                "token" if name.lower() == "authorization" else name,
                value[len(lead) :],
                f"{where}, after “{lead.strip()}”" if lead else where,
            )
        return self._inside(value, where)

    def reference(self, name: str, value: str, where: str) -> str:
        known = next((variable for variable, own in self.values.items() if own == value), None)
        if known is None:
            stem = "APP_" + (
                re.sub(r"\W+", "_", re.sub(r"(?i)^x-", "", name), flags=re.ASCII).strip("_").upper()[:40]
                or "KEY"
            )
            stem += (
                "" if names_credential(stem) else "_KEY"
            )  # Then its value may change when a run is resumed.
            known = next(
                one
                for one in (stem, *(f"APP{n}{stem[3:]}" for n in range(2, len(self.values) + 3)))
                if one not in self.values
            )
            self.values[known], self.origins[known] = value, where
        return f"{VARIABLE}{{{known}}}"

    def finished(self, node: Any) -> Any:
        """As a target file has it. A credential is hidden wherever it stands, and ${ stays literal."""
        if isinstance(node, dict | list):
            return (
                {k: self.finished(v) for k, v in node.items()}
                if isinstance(node, dict)
                else list(map(self.finished, node))
            )
        if not isinstance(node, str):
            return node
        node = well_formed(node)
        for variable, value in list(self.values.items()):
            node = node.replace(value, f"{VARIABLE}{{{variable}}}") if len(value) >= _SHORTEST else node
            for name, cookie in re.findall(r"([\w.-]+)=([^;]{8,})", value) if "COOKIE" in variable else ():
                if cookie in node and re.search(r"\d", cookie) and "." not in cookie[-5:]:
                    node = node.replace(cookie, self.reference(name, cookie, f"the cookie {name}"))
        return re.sub(r"\$(?=\{[A-Za-z_]\w*\})", "$$", node).replace(VARIABLE, "$")
