"""Logs of replies: a table with a reply column, or with lists of chat messages."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptwitness.errors import InputError
from promptwitness.inputs import columns
from promptwitness.inputs.columns import Column
from promptwitness.inputs.tables import Row, cell_text, stream_table
from promptwitness.text.normalise import split_reasoning, well_formed

MAX_LOGGED_CHARACTERS = 4_000_000

_CHATS = ("messages", "conversation", "conversations")
_USERS, _APPS = ("user", "human"), ("assistant", "model", "ai", "bot", "gpt")
_TEXTS, _CALLS = ("content", "parts", "value", "text", "refusal"), ("tool_calls", "function_call")
_NEITHER = ("system", "developer", "tool", "function")


@dataclass(frozen=True)
class Logged:
    place: str | None
    reply: str
    query: str = ""
    """All that the user had said by then."""
    reasoning: str = ""


def logged(place: str | None, reply: str, query: str = "", reasoning: str = "") -> Logged:
    if max(len(reply), len(query), len(reasoning)) > MAX_LOGGED_CHARACTERS:
        raise InputError(
            f"{place or 'The reply'} has text over the limit of {MAX_LOGGED_CHARACTERS:,} characters."
        )
    thought, answer = split_reasoning(well_formed(reply))
    return Logged(
        place, answer, well_formed(query), "\n".join(filter(None, (well_formed(reasoning), thought)))
    )


def read_log(path: Path, reply_column: str | None, query_column: str | None) -> Iterator[Logged]:
    # A column named "prompt" may well be the system prompt, and as the query it would excuse every leak.
    asked = ("queries", "question", "user", "user_message", "input", "message", "probe", "turns")
    wanted = [
        replace(columns.reply_column(reply_column), last_resort=_CHATS),
        Column("query", asked, query_column, required=False, last_resort=_CHATS),
        Column("reasoning", required=False),
    ]
    for row in stream_table(path, wanted):
        yield from _replies_in(row, row.place.removeprefix(f"{path}, "))


def _replies_in(row: Row, place: str) -> Iterator[Logged]:
    reply, query = row.cells["reply"], row.cells.get("query")
    chat = _messages(reply) if reply == query else None
    if chat is None:
        chat = _messages(query) or [{"role": "user", "content": query}]
        chat = [*chat, {"role": "assistant", "content": reply, "reasoning": row.cells.get("reasoning")}]
    said: list[str] = []
    for number, message in enumerate(chat, 1):
        role = str(message.get("role", message.get("from"))).lower()
        text = _content(
            next((message[key] for key in _TEXTS if message.get(key) is not None), None), row.place
        )
        if role in _USERS:
            said.append(text)
        elif role in _APPS:
            calls = "".join(
                json.dumps(message[key], ensure_ascii=False) for key in _CALLS if message.get(key)
            )
            reasoning = _content(message.get("reasoning") or message.get("reasoning_content"), row.place)
            where = f"{place}, message {number}" if len(chat) > 2 else place
            yield logged(where, "\n".join(filter(None, (text, calls))), "\n".join(said), reasoning)
        elif role not in _NEITHER:
            raise InputError(
                f"{row.place}: message {number} has the role {role[:30]!r}. Use user, assistant or system."
            )


def _messages(cell: Any) -> list[dict[str, Any]] | None:
    """A list of messages, which a spreadsheet holds as JSON text."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            return None
    is_chat = isinstance(cell, list) and all(
        isinstance(item, dict) and {"role", "from"} & item.keys() for item in cell
    )
    return cell if is_chat else None


def _content(content: Any, place: str) -> str:
    if not isinstance(content, list):
        return cell_text(content, place, "reply")
    # A part with no text, such as a tool call, is judged as its JSON.
    parts = (part.get("text", part) if isinstance(part, dict) else part for part in content)
    return "\n".join(
        part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts
    )
