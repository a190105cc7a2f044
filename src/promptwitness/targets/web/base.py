"""What every model behind HTTP has in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from yarl import URL

from promptwitness import channels
from promptwitness.chat import Backend, Outcome, Part, Reply
from promptwitness.targets.config import Connection
from promptwitness.targets.web import faults
from promptwitness.targets.web.credentials import Redactor, names_credential
from promptwitness.targets.web.transport import Incoming, Transport


@dataclass(frozen=True)
class Source:
    """What only the reader of a target file knows: its name, its identity and the secrets it drew in."""

    name: str
    identity: Mapping[str, Any]
    secrets: Mapping[str, str] = field(default_factory=dict)
    """Each secret value, and what to show in its place."""


class WebModel(Backend):
    def __init__(self, config: Connection, url: URL, source: Source) -> None:
        redact = Redactor(source.secrets)
        for secret in (url.password, *(value for key, value in url.query.items() if names_credential(key))):
            redact.add(secret)
        self.transport = Transport(config, url, redact)
        self.name = redact(source.name)
        self.identity = source.identity
        self.retries = config.retries

    def redact(self, text: str) -> str:
        return self.transport.redact(text)

    async def close(self) -> None:
        await self.transport.close()

    def blocked(self, incoming: Incoming, data: Any) -> Reply | None:
        """The reply that stands for a filtered request, if this is one."""
        is_filtered = faults.is_filtered(faults.error_in(data))
        if is_filtered or incoming.status in self.transport.config.blocked_statuses:
            return Reply("", Outcome.BLOCKED, meta={"status": incoming.status})
        return None


def parts_of(incoming: Incoming, text: str, data: Any) -> list[Part]:
    """Everything in a response that came whole. `data` is its JSON, if it is that."""
    body = channels.parts_in(data) if isinstance(data, dict | list) else [Part("field", "body", text)]
    return [*body, *channels.header_parts(incoming.headers)]
