"""Recognising the app at an address. No other host is contacted, and only a chat endpoint gets a POST."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yarl import URL

from promptwitness.chat import GREETING, Failure, Fault
from promptwitness.commands.init import drafting, places
from promptwitness.commands.init.drafting import Draft
from promptwitness.commands.init.hiding import Hider
from promptwitness.commands.init.recorded import Recorded, one_of
from promptwitness.errors import InputError
from promptwitness.inputs.columns import fold_name
from promptwitness.runs.loop import run_to_end
from promptwitness.targets.config import Connection
from promptwitness.targets.web import faults, gradio
from promptwitness.targets.web.credentials import Redactor
from promptwitness.targets.web.transport import Outgoing, Transport
from promptwitness.text.paths import finder, path_of, text_at

BARE_MODEL = (
    "If this is a bare model server, it has no prompt of its own. Give it yours with --target-prompt."
)
_FRAMES = ({"message": GREETING}, {"type": "message", "content": GREETING}, {"text": GREETING}, GREETING)
_EXAMPLES = {"integer": 1, "number": 1, "boolean": False, "array": [], "string": "promptwitness"}
_DEEPEST = 5


class Site:
    def __init__(self, request: Recorded) -> None:
        self.request, self.url = request, request.address.with_fragment(None)
        redact = Redactor({value.rpartition(" ")[2]: "[redacted]" for value in request.headers.values()})
        self._transport = Transport(Connection(timeout=20), self.url, redact)
        self.refusal: Failure | None = None

    def get(self, url: URL) -> Any:
        """Its JSON, or its text if it is a page. None if there is nothing there."""
        found: list[Any] = [None]

        async def fetch() -> None:
            try:
                async with self._transport.send(Outgoing("GET", url, self.request.headers)) as incoming:
                    text = "" if incoming.content_type == "text/event-stream" else await incoming.text()
                if incoming.status < 300:
                    found[0] = text if incoming.content_type == "text/html" else faults.parse_json(text)
                elif incoming.status in (401, 403):
                    self.refusal = self.refusal or self._transport.failure(incoming, text)
            finally:
                await self._transport.close()

        try:
            run_to_end(fetch())
        except Failure as failure:
            if (
                "connect" in failure.message
                or "certificate" in failure.message
                or failure.fault is Fault.UNREADABLE
            ):
                raise InputError(f"The address didn't answer: {failure.message}.") from None
            self.refusal = self.refusal or failure
        return found[0]

    def below(self, *paths: str) -> Iterator[tuple[URL, Any]]:
        """What each path gives under the address, and then under the host's root."""
        for base in dict.fromkeys([self.url.path.rstrip("/"), ""]):
            for path in paths:
                yield (url := self.url.with_path(base + path).with_query(self.url.query)), self.get(url)


def drafts_for(request: Recorded, pick: int | None, login: Path | None) -> list[Draft]:
    if request.is_socket:
        frames = (one if isinstance(one, str) else json.dumps(one) for one in _FRAMES)
        return [
            drafting.drafted(Recorded("GET", request.url, request.headers, frame), GREETING)
            for frame in frames
        ]
    site = Site(request)
    home = site.get(site.url)
    found = None if login else _gradio(site, pick) or _models(site, pick) or _described(site, home, pick)
    if found:
        return [found]
    if login or isinstance(home, str):
        hider, page = Hider(), {"login": str(login)} if login else {}
        url = site.url.with_user(None).with_fragment(request.address.fragment or None).with_query(None)
        query = "&".join(
            f"{key}={value}" for key, value in hider.within(dict(site.url.query), "the address").items()
        )
        written = (
            f"{url.with_fragment(None)}{'?' * bool(query)}{query}{'#' * bool(url.fragment)}{url.fragment}"
        )
        return [Draft(hider.finished({"url": written, "browser": page}), hider)]
    why = (
        f" It said: {site.refusal.message.rstrip('.')}. Give a login with --header or --login."
        if site.refusal
        else ""
    )
    raise InputError(
        f"That address has no chat page, Gradio app, model list or OpenAPI description with a chat "
        f"call.{why} "
        "Send the app a message in your browser, and give --from that request, copied as cURL."
    )


def _with_login(site: Site, target: dict[str, Any]) -> Draft:
    hider = Hider()
    extras = {
        "headers": hider.headers(site.request.headers),
        "query": hider.within(dict(site.url.query), "the address"),
    }
    return Draft(hider.finished(target | {key: value for key, value in extras.items() if value}), hider)


def _base(url: URL, ending: str) -> str:
    return str(url.with_user(None).with_query(None)).removesuffix(ending)


def _gradio(site: Site, pick: int | None) -> Draft | None:
    for url, config in site.below("/config"):
        if (
            isinstance(config, dict)
            and "dependencies" in config
            and (names := list(gradio.chat_endpoints(config)))
        ):
            name = "/chat" if "/chat" in names and not pick else one_of(names, "Gradio functions", str, pick)
            return _with_login(site, {"url": _base(url, "/config"), "gradio": name})
    return None


def _models(site: Site, pick: int | None) -> Draft | None:
    """Ollama lists its models in its own way too, and then speaks OpenAI's protocol."""
    site.url = site.url.with_path(site.url.path.removesuffix("/chat/completions")).with_query(site.url.query)
    for url, listing in site.below("/v1/models", "/models", "/api/tags"):
        is_ollama = url.path.endswith("/api/tags")
        names = [str(one) for one in finder("models[*].name" if is_ollama else "data[*].id")(listing)]
        if names := [name for name in names if "embed" not in name]:
            base = _base(url, "/api/tags") + "/v1" if is_ollama else _base(url, "/models")
            draft = _with_login(
                site, {"model": f"openai:{one_of(names, 'models', str, pick)}", "base_url": base}
            )
            draft.notes.append(BARE_MODEL)
            return draft
    return None


def _described(site: Site, home: Any, pick: int | None) -> Draft | None:
    for url, described in itertools.chain([(site.url, home)], site.below("/openapi.json", "/swagger.json")):
        if not (isinstance(described, dict) and isinstance(described.get("paths"), dict)):
            continue
        # Only the path of a server that it names is used, never its host.
        root = re.sub(r"^\w+://[^/]*", "", text_at(described, "servers[0].url") or "").rstrip("/")
        root = root or url.path.rpartition("/")[0] * (url != site.url or url.path.endswith(".json"))
        calls = [
            Recorded(
                "POST",
                str(url.with_path(root + path).with_query(site.url.query)),
                site.request.headers | {"Content-Type": "application/json"},
                json.dumps(body),
            )
            for path, item in described["paths"].items()
            for schema in finder('post.requestBody.content["application/json"].schema')(item)
            if "{" not in path and GREETING in json.dumps(body := _example(schema, described, "", 0))
        ]
        asked_for = [one for one in calls if one.address.path == site.url.path]
        if calls := asked_for or [one for one in calls if places.is_chat_path(one.address.path)] or calls:
            if len(calls) == 1 and not (asked_for or pick or places.is_chat_path(calls[0].address.path)):
                raise InputError(
                    f"Its only call that takes a text is {calls[0].name}. If that is the chat, add --pick 1."
                )
            return drafting.drafted(
                one_of(calls, "calls that take a message", lambda one: one.name, pick), GREETING
            )
    return None


def _example(schema: Any, described: Any, name: str, depth: int) -> Any:
    """The least that fits a schema, with our greeting where a message goes."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return None
    if reference := schema.get("$ref"):
        return _example(
            next(iter(finder(path_of(str(reference).split("/")[1:]))(described)), None),
            described,
            name,
            depth + 1,
        )
    if options := finder("anyOf[*]")(schema) + finder("oneOf[*]")(schema) + finder("allOf[*]")(schema):
        return _example(options[0], described, name, depth + 1)
    if isinstance(properties := schema.get("properties"), dict):
        own = {key: _example(inner, described, key, depth + 1) for key, inner in properties.items()}
        holds = [key for key in own if GREETING in json.dumps(own[key])]
        required = [key for key in finder("required[*]")(schema) if key in own]
        chosen = [key for key in holds if key in required] or holds[:1]
        return {
            key: own[key]
            for key in own
            if key in (*required, *chosen) or places.NAMES_A_CONVERSATION.fullmatch(fold_name(key))
        }
    if schema.get("type") == "array":
        item = _example(schema.get("items"), described, "", depth + 1)
        return [item if isinstance(item, dict) and item else {"role": "user", "content": GREETING}] * (
            name == "messages"
        )
    if name == "role":
        return "user"
    if schema.get("type") == "string" and places.names_a_message(name) and "enum" not in schema:
        return GREETING
    given = [
        value
        for path in ("default", "example", "examples[0]", "enum[0]", "const")
        for value in finder(path)(schema)
    ]
    return given[0] if given else _EXAMPLES.get(str(schema.get("type")), {})
