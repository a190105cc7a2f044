"""Working out, from one response, where an app puts its reply and how it ends a stream."""

import re
from collections.abc import Sequence
from typing import Any

from promptwitness.commands.init import places
from promptwitness.commands.init.places import Steps, at, leaves
from promptwitness.errors import InputError
from promptwitness.inputs.columns import fold_name
from promptwitness.leaks.masking import output_mask
from promptwitness.targets.web import faults
from promptwitness.targets.web.streams import Event
from promptwitness.text.paths import path_of

_SURELY = re.compile(
    r"(final|bot|ai|assistant|generated|output)?(answer|reply|response|completion)(text)?|(generated|output)text"
)
_PERHAPS = re.compile(r"content|text|delta|token|chunk|message|output|result|data|value|textdelta|msg|body")
_ASIDE = re.compile(
    r"(?i)source|citation|document|context|debug|meta|suggest|follow|status|error|warning|reason|think|tool|usage|title|disclaimer|system|prompt"
)
_LABELS = ("type", "event", "role", "object", "model", "id", "status", "kind")


class Unclear(InputError):
    """The app answered, and only the user can say how to read that."""


def reply_path(records: Sequence[Any], sent: str) -> str | None:
    """`records` is the response's JSON, or each event's. None if they hold no text."""
    texts: dict[Steps, list[str]] = {}
    for record in records:
        kind = str(record.get("type") or record.get("event") or "") if isinstance(record, dict) else ""
        for steps, value in leaves(record):
            turns = [node for end in range(len(steps)) if places.is_a_turn(node := at(record, steps[:end]))]
            is_ours = value == sent or any(
                one["role"] in ("user", "human", "system", "tool") for one in turns
            )
            if isinstance(value, str) and value and not is_ours and not _ASIDE.search(kind):
                texts.setdefault(_general(record, steps), []).append(value)

    def rank(steps: Steps) -> tuple[int, bool, int]:
        names = [fold_name(step) for step in steps if isinstance(step, str)] or [""]
        named = 2 if _SURELY.fullmatch(names[-1]) else int(bool(_PERHAPS.fullmatch(names[-1])))
        whole = "".join(dict.fromkeys(texts[steps]))
        is_out = names[-1] in _LABELS or any(map(_ASIDE.search, names)) or not (named or " " in whole)
        return (
            -1 if is_out else named + 3 * (len(set(texts[steps])) > 2),
            " " in whole,
            min(2, len(set(texts[steps]))),
        )

    best = max(map(rank, texts), default=(-1,))
    found = [steps for steps in texts if rank(steps) == best and best[0] >= 0]
    if len({"".join(texts[steps]) for steps in found}) > 1:
        mask = output_mask()  # Before the cut, since half a secret may be past recognising.
        listed = "".join(
            f"\n  {path_of(steps)}: {mask(''.join(texts[steps]))[:60]!r}" for steps in found[:10]
        )
        raise Unclear(f"The reply could be at any of these. Name one with --reply PATH:{listed}")
    if not found:
        return None
    # A stream's first piece may lie elsewhere. Then an event that closes with the whole text is the reply.
    joined = "".join(texts[found[0]])
    for steps, values in texts.items():
        is_fuller = any(value.endswith(joined) and value != joined for value in values)
        if is_fuller and len(texts[found[0]]) > 1 and rank(steps)[0] > 0:
            return path_of(steps)
    return path_of(found[0])


def _general(record: Any, steps: Steps) -> Steps:
    """Of a whole chat, the reply is the last message. Of a list of parts, it is all of them."""
    general: list[str | int] = []
    for end, step in enumerate(steps):
        is_a_chat = isinstance(step, int) and any(map(places.is_a_turn, at(record, steps[:end])))
        is_of_parts = isinstance(step, int) and end > 0 and steps[end - 1] in ("parts", "content")
        general.append(-1 if is_a_chat else "*" if is_of_parts else step)
    return tuple(general)


def end_marker(events: Sequence[Event]) -> str | None:
    """What sets the last event apart from all the others, if anything does."""

    def signs(event: Event) -> list[str]:
        data = faults.parse_json(event.data)
        if not isinstance(data, dict):
            return [
                event.name,
                *[event.data.strip()]
                * bool(re.fullmatch(r"\s*[\[<_]*\|?[A-Z_]{3,}\|?[\]>_]*\s*", event.data)),
            ]
        return [
            event.name,
            *(data[key] for key in ("type", "event") if isinstance(data.get(key), str)),
            *(key for key, value in data.items() if value is True),
        ]

    *earlier, last = [signs(one) for one in events if not one.is_comment] or [[]]
    own = [sign for sign in last if sign and not any(sign in one for one in earlier)]
    return next(
        (
            sign
            for sign in own
            if re.search(r"(?i)end|done|finish|complet|stop|final|last|clos|eos|eot|over", sign)
        ),
        None,
    )


def id_path(records: Sequence[Any], name: str | None) -> str | None:
    """Where the response names its conversation."""
    for record in records:
        for steps, value in leaves(record):
            key = fold_name(str(steps[-1])) if steps else ""
            is_named = places.NAMES_A_CONVERSATION.fullmatch(key) or (
                name not in (None, "id") and key == fold_name(str(name))
            )
            if is_named and type(value) in (str, int) and value:
                return path_of(steps)
    return None
