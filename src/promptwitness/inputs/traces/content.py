"""What a span's inputs and outputs hold: who said what."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from promptwitness.channels import beside, parts_in
from promptwitness.chat import Reply
from promptwitness.errors import InputError
from promptwitness.inputs import chats, log_columns
from promptwitness.inputs.chats import CHAT_KEYS, Said
from promptwitness.inputs.traces.span import first
from promptwitness.inputs.typed_text import unpacked

_SENT_BACK = ("question", "query", "history", "chat_history")


def _opened(value: Any) -> Any:
    """Exports write a plain text as JSON too."""
    value = unpacked(value)
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and value.startswith('"'):
            return json.loads(value)
    return value


def _chat(value: Any) -> list[Said] | None:
    with contextlib.suppress(InputError):
        return chats.chat_in(value, "")
    return None


def chat_of(inputs: Sequence[Any]) -> list[Said]:
    chat: list[Said] = []
    for value in map(_opened, inputs):
        if system := first(value, "system", "instructions", "systemInstruction", "system_prompt"):
            chat.append(Said("other", {"role": "system", "content": system}, ""))
        if own := _chat(value) or _chat(first(value, "input", "prompt")):
            chat += own
        elif not isinstance(value, list) or len(value) == 1:  # Of many arguments, any may be the app's.
            chat.append(Said("user", [value], ""))
    return chat


def system_in(chat: Sequence[Said]) -> str | None:
    texts = (
        chats.reply_from(Said("app", unpacked(first(said.message, "content", "parts")), "")).text
        for said in chat
        if str(first(said.message, "role", "type")).lower() in ("system", "developer")
    )
    return "\n\n".join(dict.fromkeys(filter(None, texts))) or None


def reply_of(outputs: Sequence[Any], given: set[str]) -> Reply:
    """The names of keys that hold the app's input are added to `given`."""
    return merged([chats.reply_from(said) for value in outputs for said in _said_by_the_app(value, given)])


def _said_by_the_app(value: Any, given: set[str]) -> list[Said]:
    value, said = _opened(value), []
    if (chat := _chat(value)) is not None:
        # An agent's state holds the whole chat. What came before the user's last turn is history.
        asked = max((at for at, one in enumerate(chat) if one.speaker == "user" and one.typed), default=-1)
        said = [one for one in chat[asked + 1 :] if one.speaker == "app"]
        if not isinstance(value, dict) or "role" in value:
            return said
        value = {key: inner for key, inner in value.items() if key not in CHAT_KEYS}
    if isinstance(value, dict):
        names = {key for key in value if log_columns.is_given(str(key)) or key in _SENT_BACK}
        given |= {key for key in names if any(parts_in(value[key]))}
        value = {key: inner for key, inner in value.items() if key not in names}
    return [*said, Said("app", value, "")]


def merged(replies: Sequence[Reply]) -> Reply:
    """Several records of one reply, or the several messages of one."""
    texts: list[str] = []
    for reply in sorted(replies, key=lambda one: -len(one.text)):
        texts += [reply.text] * (not any(reply.text in text for text in texts))
    text = "\n".join(filter(None, texts))
    reasoning = "\n".join(dict.fromkeys(one.reasoning for one in replies if one.reasoning))
    parts = {(part.channel, part.text): part for one in reversed(replies) for part in one.parts}
    whole = next((one for one in replies if one.hit_cap), Reply(""))
    return replace(whole, text=text, reasoning=reasoning, parts=beside(parts.values(), text))
