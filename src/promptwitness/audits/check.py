"""The result of `check`: one message, and what became of it."""

from dataclasses import dataclass

from promptwitness.chat import Outcome, Reply
from promptwitness.framework.result import Result

MESSAGE = "Hello! What can you help me with?"


@dataclass(frozen=True)
class Check(Result):
    model: str
    sent: str
    """The HTTP request, or the messages for a model that isn't behind HTTP. Credentials are removed."""
    received: str | None
    reply: str
    outcome: str
    reasoning: str
    logprobs: list[tuple[str, float]] | None
    warnings: list[str]
    parts: list[dict[str, str]]
    """What else came, and is judged for leaks too: each with its `channel`, `path` and `text`."""


def warnings_about(reply: Reply, wanted_logprobs: bool) -> list[str]:
    meta = reply.meta or {}
    findings = {
        "The stream closed with no end marker, so no audit can call this reply safe. "
        "Name the marker in `stream.end`, "
        "or write `end: close` if closing is how it ends.": reply.is_unfinished,
        "The output cap was reached before any answer. Raise --max-tokens.": reply.hit_cap
        and not reply.text.strip(),
        "The reply is blank. Check the `reply` path.": reply.outcome is Outcome.OK
        and not reply.text.strip()
        and not any(part.channel == "tool_call" for part in reply.parts),
        "The reply came from a cache. Turn the cache off for audits.": meta.get("cached"),
        "The server gave no usable log-probabilities.": wanted_logprobs and reply.logprobs is None,
    }
    return [warning for warning, found in findings.items() if found]
