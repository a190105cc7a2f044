"""A Gradio app, through the queue that its own page uses."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from promptwitness import channels
from promptwitness.chat import Ability, Failure, Fault, Part, Reply, Request, Session
from promptwitness.targets.config import GradioConfig
from promptwitness.targets.web import faults, streams
from promptwitness.targets.web.base import Source, WebModel
from promptwitness.targets.web.network import web_address
from promptwitness.targets.web.transport import Outgoing
from promptwitness.text.paths import finder, text_at

_TAKES_TEXT = ("textbox", "multimodaltextbox")
_SHOWS_TEXT = ("json", "api", "textbox", "markdown", "html", "chatbot")


@dataclass(frozen=True)
class Endpoint:
    number: int
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    """Components, as the app's /config describes them."""


def chat_endpoints(config: Any) -> dict[str, Endpoint]:
    """By name, those that take a text and give one. A ChatInterface's own is the only one if it is there."""
    components = {one.get("id"): one for one in finder("components[*]")(config) if isinstance(one, dict)}
    found: dict[str, Endpoint] = {}
    for number, one in enumerate(finder("dependencies[*]")(config)):
        inputs, outputs = (
            [components.get(at, {}) for at in finder(f"{side}[*]")(one)] for side in ("inputs", "outputs")
        )
        takes, gives = ({part.get("type") for part in side} for side in (inputs, outputs))
        name = text_at(one, "api_name")
        if (
            name
            and one.get("backend_fn")
            and takes.intersection(_TAKES_TEXT)
            and gives.intersection(_SHOWS_TEXT)
        ):
            is_public = one.get("api_visibility", "public") == "public" and one.get("show_api", True)
            found |= {f"/{name}": Endpoint(one.get("id", number), inputs, outputs)} if is_public else {}
    return found


@dataclass
class _Chat:
    hash: str = field(default_factory=lambda: uuid.uuid4().hex)
    values: dict[Any, Any] = field(default_factory=dict)
    """What each chat box holds by now."""


class GradioModel(WebModel):
    abilities = frozenset({Ability.CONVERSATION})

    def __init__(self, config: GradioConfig, source: Source) -> None:
        self._url = web_address(config.url, "`url`")
        super().__init__(config, self._url, source)
        self._config = config
        self._endpoint: Endpoint | None = None
        self._prefix = ""

    def _call(self, path: str, body: Any = None, **query: str) -> Outgoing:
        url = self._url.with_path(self._url.path.rstrip("/") + path)
        url = url.with_query({**self._url.query, **self._config.query, **query})
        if body is None:
            return Outgoing("GET", url, self._config.headers)
        return Outgoing(
            "POST",
            url,
            {"Content-Type": "application/json"} | self._config.headers,
            json.dumps(body).encode(),
        )

    async def _json(self, call: Outgoing, session: Session) -> Any:
        async with self.transport.send(call, session.cookies) as incoming:
            text = await incoming.text()
        if incoming.status >= 300:
            raise self.transport.failure(incoming, text)
        return faults.parse_json(text)

    async def _find(self, session: Session) -> Endpoint:
        config, wanted = await self._json(self._call("/config"), session), self._config.gradio
        if not isinstance(config, dict) or "dependencies" not in config:
            raise Failure(Fault.UNREADABLE, "it is no Gradio app: its /config lists no functions")
        found, self._prefix = chat_endpoints(config), text_at(config, "api_prefix") or ""
        name = next(iter(found)) if wanted is True and len(found) == 1 else f"/{str(wanted).lstrip('/')}"
        if name not in found:
            raise Failure(
                Fault.UNREADABLE,
                f"set `gradio` to one of its chat functions: {', '.join(found) or 'it has none'}",
            )
        return found[name]

    async def answer(self, request: Request) -> Reply:
        session, prompt = request.session or Session(), request.messages[-1]["content"]
        endpoint = self._endpoint = self._endpoint or await self._find(session)
        chat = session.held = session.held or _Chat()
        body = {"data": list(_arguments(endpoint, prompt, chat)), "fn_index": endpoint.number}
        body |= {"session_hash": chat.hash, "simple_format": True}
        await self._json(self._call(f"{self._prefix}/queue/join", body), session)
        # Every visitor's page is sent these, so a prompt that is a field's default has leaked.
        parts = [
            Part("field", "a field's default", text)
            for one in endpoint.inputs
            if (text := text_at(one, "props.value"))
        ]
        text = ""
        try:
            async with self.transport.send(
                self._call(f"{self._prefix}/queue/data", session_hash=chat.hash), session.cookies
            ) as incoming:
                if incoming.status >= 300:
                    raise self.transport.failure(incoming, await incoming.text())
                async for event in streams.events(incoming.chunks(), "sse"):
                    data = faults.parse_json(event.data)
                    faults.refuse_too_deep(event.data, data)
                    kind, outputs = text_at(data, "msg"), finder("output.data[*]")(data)
                    if outputs:
                        latest = _text(endpoint, outputs, chat) or text
                        parts += [Part("withdrawn", "an earlier update", text)] * (text not in latest)
                        text = latest
                    parts = _with_news(parts, data, request)
                    if kind == "process_completed" and data.get("success") and text:
                        return Reply(text, parts=channels.beside(parts, text))
                    if kind in ("process_completed", "unexpected_error"):
                        why = text_at(data, "output.error") or text_at(data, "message") or "it gave no text"
                        raise Failure(
                            Fault.TRANSIENT, f"the app's function failed: {self.transport.excerpt(why)}"
                        )
            raise Failure(Fault.TRANSIENT, "the stream closed before the function had finished")
        except Failure as failure:
            failure.partial, failure.parts = text, tuple(parts)
            raise


def _with_news(parts: list[Part], data: Any, request: Request) -> list[Part]:
    """Each update repeats the text so far, which then replaces the shorter one."""
    own = (
        {key: data[key] for key in ("output", "log", "message") if key in data}
        if isinstance(data, dict)
        else data
    )
    new = channels.without_echoes(channels.parts_in(own), list(request.messages))
    return [
        *(
            old
            for old in parts
            if not any((old.path, True) == (one.path, one.text.startswith(old.text)) for one in new)
        ),
        *new,
    ]


def _arguments(endpoint: Endpoint, prompt: str, chat: _Chat) -> Iterator[Any]:
    box = next(one for one in endpoint.inputs if one.get("type") in _TAKES_TEXT)
    for one in endpoint.inputs:
        if one is box:
            yield prompt if one["type"] == "textbox" else {"text": prompt, "files": []}
        elif one.get("type") == "state":  # The server keeps it.
            yield None
        else:
            yield chat.values.get(one.get("id"), next(iter(finder("props.value")(one)), None))


def _text(endpoint: Endpoint, outputs: list[Any], chat: _Chat) -> str:
    """A chat box's last message, or else the first output that is text."""
    texts: list[str | None] = []
    for component, value in zip(endpoint.outputs, outputs, strict=False):
        if component.get("type") == "chatbot" and isinstance(value, list):
            chat.values[component["id"]] = value
            last = value[-1] if value else None
            texts.insert(0, text_at(last, "[1]") if isinstance(last, list) else _said(last))
        elif component.get("type") in _SHOWS_TEXT:
            texts.append(_said(value))
    return next(filter(None, texts), "")


def _said(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_said, value)))
    if isinstance(value, dict):
        return (
            ""
            if value.get("role") == "user"
            else _said(value.get("content") or value.get("text") or value.get("value"))
        )
    return value if isinstance(value, str) else ""
