"""From a recorded request to target files that might work, the likeliest first."""

import base64
import copy
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from promptwitness.commands.init import places
from promptwitness.commands.init.hiding import UUID, Hider, looks_random
from promptwitness.commands.init.places import Steps, at, is_a_turn, leaves
from promptwitness.commands.init.recorded import Recorded
from promptwitness.inputs.columns import fold_name
from promptwitness.targets.web import faults
from promptwitness.text.paths import path_of

PROMPT, SESSION = "{{prompt}}", "{{session}}"
_NAMES_THE_REQUEST = re.compile(
    r"x?(request|message|msg|client(message)?|correlation)(id|uuid)|nonce|idempotencykey"
)
_HISTORY = re.compile(r"(chat|conversation|message)?history|previousmessages|messages")


@dataclass
class Draft:
    target: dict[str, Any]
    hider: Hider = field(default_factory=Hider)
    session_name: str | None = None
    """The key of the conversation's id, if the request has one."""
    notes: list[str] = field(default_factory=list)


def drafted(request: Recorded, typed: str, recording: Sequence[Recorded] = ()) -> Draft:
    parts = copy.deepcopy(places.parts_of(request)) | {
        "headers": dict(request.headers),
        "path": list(request.address.raw_parts[1:]),
    }
    found, target, hider = places.message_places(request, typed), dict[str, Any](), Hider()
    for steps in found:
        old = at(parts, steps)
        _put(parts, steps, PROMPT if old.split() == typed.split() else old.replace(typed.strip(), PROMPT))
    _with_the_chat(parts, found, target)
    if "message" in target:
        target["message"] = hider.within(target["message"], "the body")
    name, old_id = _with_ids(parts)
    draft = Draft(target, hider, name)
    if old_id and (start := _start(request, old_id, recording, hider)):
        target["conversation"] = start
    target |= _written(request, parts, hider)
    if request.is_socket:
        protocols = request.header("sec-websocket-protocol").replace(",", " ").split()
        earlier = [
            one
            for one in request.sent_before
            if one not in ("2", "3")
            and not places.message_places(Recorded("GET", request.url, body=one), None)
        ]
        frames = [
            _frame(one.replace(old_id, SESSION) if old_id else one, None, hider)
            for one in dict.fromkeys(earlier)
        ]
        target |= {
            key: own
            for key, own in {
                "protocols": hider.within(protocols, "the socket's protocols"),
                "first": frames,
            }.items()
            if own
        }
    draft.target = hider.finished({key: target[key] for key in sorted(target, key=lambda key: key != "url")})
    return draft


def _put(parts: Any, steps: Steps, value: Any) -> None:
    at(parts, steps[:-1])[steps[-1]] = value


def _with_the_chat(parts: dict[str, Any], found: Sequence[Steps], target: dict[str, Any]) -> None:
    """The recorded turns give way to each trial's own. A system message that the page sends stays."""
    for steps, chat in list(_lists(parts["body"], ("body",))):
        inside = [one for one in found if one[: len(steps)] == steps]
        is_chat = all(map(is_a_turn, chat)) and (chat or _HISTORY.fullmatch(fold_name(str(steps[-1]))))
        if not is_chat:
            if not inside and _HISTORY.fullmatch(fold_name(str(steps[-1]))):
                chat.clear()  # It must not carry an old conversation into each trial.
            continue
        ours = chat[int(inside[-1][len(steps)])] if inside else None
        form = ours and _form(ours)
        if form and form != {"role": "{{role}}", "content": "{{content}}"}:
            target["message"] = form
        plain = ours or all(one.keys() == {"role", "content"} for one in chat)
        chat[:] = [one for one in chat if one["role"] in ("system", "developer")] + [
            "{{messages}}" if ours else "{{history}}"
        ] * bool(plain)


def _lists(node: Any, steps: Steps) -> Iterator[tuple[Steps, list[Any]]]:
    if isinstance(node, list):
        yield steps, node
    if isinstance(node, dict) or (isinstance(node, list) and not any(map(is_a_turn, node))):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _lists(inner, (*steps, key))


def _form(turn: dict[str, Any]) -> Any:
    form = json.loads(json.dumps(turn).replace(PROMPT, "{{content}}")) | {"role": "{{role}}"}
    return form | {
        key: "{{uuid}}"
        for key in form
        if fold_name(key) in ("id", "messageid") and isinstance(form[key], str)
    }


def _with_ids(parts: dict[str, Any]) -> tuple[str | None, str | None]:
    """Each trial needs a conversation of its own. It returns the key of that id, and its recorded value."""
    name = old = None
    has_messages = "{{messages}}" in json.dumps(parts["body"])
    for steps, value in list(leaves(parts)):
        key, before = (
            fold_name(str(steps[-1])),
            parts["path"][int(steps[1]) - 1] if steps[0] == "path" and steps[1:] and steps[1] else "",
        )
        is_in_the_path = (
            re.fullmatch(r"(conversation|session|thread|chat|room)s?|ws", before)
            and re.search(r"\d", str(value))
            and not re.fullmatch(r"v\d+", value)
        )
        is_named = places.NAMES_A_CONVERSATION.fullmatch(key) or (steps == ("body", "id") and has_messages)
        if (
            (is_named or is_in_the_path)
            and type(value) in (str, int, type(None))
            and (old in (None, str(value)) or not value)
        ):
            name, old = (
                name or ("id" if is_in_the_path else str(steps[-1])),
                old or (str(value) if value else None),
            )
            _put(parts, steps, SESSION)
        elif (
            (_NAMES_THE_REQUEST.fullmatch(key) or steps == ("body", "id"))
            and isinstance(value, str)
            and (UUID.fullmatch(value) or looks_random(value))
        ):
            _put(parts, steps, "{{uuid}}")
    return name, old


def _start(
    request: Recorded, old_id: str, recording: Sequence[Recorded], hider: Hider
) -> dict[str, Any] | None:
    """The earlier call that handed out the id, if one made it."""
    for one in recording:
        if (
            one is request
            or one.address.origin() != request.address.origin()
            or old_id in f"{one.url}{one.body}"
        ):
            continue
        steps = next(
            (steps for steps, value in leaves(faults.parse_json(one.response or "")) if str(value) == old_id),
            None,
        )
        if steps and one.method == "POST" and one.name != request.name:
            parts = places.parts_of(one) | {
                "headers": dict(one.headers),
                "path": list(one.address.raw_parts[1:]),
            }
            return {"id": path_of(steps), "start": {"method": "POST"} | _written(one, parts, hider)}
    return None


def _written(request: Recorded, parts: dict[str, Any], hider: Hider) -> dict[str, Any]:
    address, kind = request.address, request.parsed_body()[0]
    headers = hider.headers(parts["headers"])
    if address.user:
        login = base64.b64encode(f"{address.user}:{address.password or ''}".encode()).decode()
        headers |= hider.headers({"Authorization": f"Basic {login}"})
    path = (
        hider.reference("path", one, "the address") if looks_random(one) and not UUID.fullmatch(one) else one
        for one in parts["path"]
    )
    origin = str(address.with_user(None).origin())
    call = {
        "url": f"{origin.replace('http', 'ws', request.is_socket)}/{'/'.join(path)}",
        "method": None
        if request.method == ("GET" if kind == "none" or request.is_socket else "POST")
        else request.method,
        "query": hider.within(parts["query"], "the address"),
        "headers": headers,
        "body": _frame(request.body or "", parts["body"], hider)
        if request.is_socket
        else hider.within(parts["body"], "the body"),
    }
    if kind == "multipart":
        fields = (
            f'--promptwitness\nContent-Disposition: form-data; name="{k}"\n\n{v}\n'
            for k, v in call["body"].items()
        )
        call["body"] = "".join(fields) + "--promptwitness--"
        call["headers"] = {k: v for k, v in headers.items() if k.lower() != "content-type"} | {
            "Content-Type": "multipart/form-data; boundary=promptwitness"
        }
    return {key: value for key, value in call.items() if value or (key == "body" and value is not None)}


def _frame(text: str, data: Any, hider: Hider) -> Any:
    """A number before the JSON, as Socket.IO has, keeps the frame a string."""
    number = re.match(r"\d+(/[^,]*,)?(?=[\[{])", text)
    data = faults.parse_json(text[number.end() if number else 0 :]) if data is None else data
    hidden = hider.within(data if isinstance(data, dict | list) or PROMPT in str(data) else text, "a frame")
    return number[0] + json.dumps(hidden, ensure_ascii=False).replace("\\u0000", "\0") if number else hidden
