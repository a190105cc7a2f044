"""What a span's inputs and outputs hold: who said what."""

import contextlib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from promptwitness.channels import beside
from promptwitness.chat import Reply
from promptwitness.errors import InputError
from promptwitness.inputs import chats
from promptwitness.inputs.chats import CHAT_KEYS, Said
from promptwitness.inputs.columns import fold_name
from promptwitness.inputs.traces.span import Span, first
from promptwitness.inputs.typed_text import unpacked

# A chain hands back its state, with what it was asked and what it retrieved.
_STATE = re.compile(r"question|query|inputs?|(chat)?history|contexts?|retriev\w+|(tool|function)results?")
_REQUEST_IN_A_RESPONSE = ("instructions", "tools", "prompt")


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


def is_cut(output: Any) -> bool:
    """Whether it is JSON that stops short, as when a tracer limits the length of a value."""
    if not isinstance(output, str) or not re.match(r'\[?\s*\{\s*"', output):
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(output)
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or len(output) - error.pos < 6
    return False


def request_sent_back(output: Any) -> dict[str, Any]:
    """OpenAI's Responses API repeats the app's request beside the model's output."""
    output = _opened(output)
    if not isinstance(output, dict) or not isinstance(output.get("output"), list):
        return {}
    is_a_response = output.get("object") == "response" or output.keys() >= {"id", "model"}
    return {key: output[key] for key in _REQUEST_IN_A_RESPONSE if is_a_response and key in output}


def reply_of(span: Span, ignored: Collection[str]) -> Reply:
    """The span's output. What is left out of it here still has to be accounted for as the app's input."""
    said = []
    for output in map(_opened, span.outputs):
        if isinstance(output, dict):
            echo = request_sent_back(output)
            output = {k: v for k, v in output.items() if k not in echo and fold_name(str(k)) not in ignored}
        said += _written_by_a_model(output) if span.kind == "model" else _handed_back(output, span)
    return merged([chats.reply_from(message) for message in said])


def _written_by_a_model(output: Any) -> list[Said]:
    """All of it counts, even what looks like a system message. A model can write that too."""
    chat = _chat(output) if isinstance(output, list) else None
    return [replace(said, speaker="app") for said in chat] if chat else [Said("app", output, "")]


def _handed_back(output: Any, span: Span) -> list[Said]:
    said = []
    if (chat := _chat(output)) is not None:
        # An agent's state holds the whole chat. What came before the user's last turn is history.
        asked = max((at for at, one in enumerate(chat) if one.speaker == "user" and one.typed), default=-1)
        said = [one for one in chat[asked + 1 :] if one.speaker == "app"]
        if not isinstance(output, dict) or "role" in output:
            return said
        output = {key: inner for key, inner in output.items() if key not in CHAT_KEYS}
    if isinstance(output, dict):
        inputs = list(map(_opened, span.inputs))
        output = {key: inner for key, inner in output.items() if not _is_state(str(key), inner, inputs)}
    return [*said, Said("app", output, "")]


def _is_state(key: str, value: Any, inputs: Sequence[Any]) -> bool:
    return bool(_STATE.fullmatch(fold_name(key))) or any(first(given, key) == value for given in inputs)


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
