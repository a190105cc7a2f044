"""What hosted chat and embedding APIs share: a base URL, a key, and JSON in both directions."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from yarl import URL

from promptwitness.chat import Failure, Fault
from promptwitness.errors import InputError
from promptwitness.models.config import Auth, HostedConfig
from promptwitness.models.web import completions, faults, streams
from promptwitness.models.web.base import Source, WebModel
from promptwitness.models.web.network import web_address
from promptwitness.models.web.transport import Incoming, Outgoing

_SPEC = re.compile(r"(\w+):(.*?)(?:@(https?://.*))?", re.DOTALL)


def split_spec(config: HostedConfig, default_base: str) -> tuple[str, URL]:
    """The model's name and base URL, from `kind:MODEL` or `kind:MODEL@BASE_URL`."""
    match = _SPEC.fullmatch(config.model)
    if not match or not match[2].strip():
        raise InputError("The model has no name. Write it like openai:MODEL or openai:MODEL@BASE_URL.")
    # Read as part of the name, such an address would send the prompt to the vendor instead.
    if (re.search(r"@.*(localhost|[./:])", match[2]) and not match[2].startswith("@")) or match[2].endswith(
        "@"
    ):
        raise InputError("The base URL after @ must start with http:// or https://.")
    return match[2].strip(), web_address(match[3] or config.base_url or default_base, "The base URL")


@dataclass(frozen=True)
class Api:
    """Where a provider is, and the login and headers it gets unless the target file has its own."""

    base: URL
    login: Auth | None
    headers: Mapping[str, str]


class HostedModel(WebModel):
    def __init__(self, config: HostedConfig, api: Api, path: str, source: Source | None) -> None:
        base, login = api.base, api.login
        url = base.with_path(base.path.rstrip("/").removesuffix(path) + path).with_query(base.query)
        own = {name.lower() for name in config.headers}
        logs_in = config.auth or url.user or own & {"authorization", "api-key", "x-api-key"}
        config = config.model_copy(update={"auth": config.auth if logs_in else login})
        if source is None:
            kind_and_name = config.model.partition("@http")[0]
            name = f"{kind_and_name}@{str(base.with_user(None).with_query(None)).rstrip('/')}"
            source = Source(name, {"model": name})
        super().__init__(config, url, source)
        self.sampling = config.sampling
        self._url = url.update_query(config.query) if config.query else url
        defaults = {"Content-Type": "application/json", **api.headers}
        self._headers = {
            key: value for key, value in defaults.items() if key.lower() not in own
        } | config.headers
        self._has_login = bool(logs_in or login)

    async def post(self, body: Mapping[str, Any]) -> tuple[Incoming, str, Any]:
        """The response, its text and its JSON. A streamed completion is joined first."""
        call = Outgoing("POST", self._url, self._headers, json.dumps(body, ensure_ascii=False).encode())
        async with self.transport.send(call) as incoming:
            if incoming.status >= 300 or incoming.content_type != "text/event-stream":
                text = await incoming.text()
                return incoming, text, faults.parse_json(text)
            chunks = []
            async for event in streams.events(incoming.chunks(), "sse"):
                if event.data == "[DONE]":
                    break
                chunks.append(faults.parse_json(event.data))
        data = completions.join_chunks(chunks)
        finished = data["choices"] and all("finish_reason" in choice for choice in data["choices"])
        if not faults.error_in(data) and (not finished or None in chunks):
            partial = "".join(choice["message"].get("content", "") for choice in data["choices"])
            raise Failure(Fault.TRANSIENT, "the stream broke off before a finish reason", partial=partial)
        return incoming, json.dumps(data), data

    def raise_for_error(self, incoming: Incoming, text: str, data: Any) -> None:
        if incoming.status >= 300 or faults.error_in(data):
            failure = self.transport.failure(incoming, text)
            if incoming.status in (401, 403) and not self._has_login:
                failure.message += (
                    " (No key was sent: set the provider's variable, or `api_key` in a target file.)"
                )
            raise failure
        if not isinstance(data, dict):
            raise Failure(Fault.GARBLED, f"the response is not a JSON object: {self.transport.excerpt(text)}")
