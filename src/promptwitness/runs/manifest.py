"""A run's manifest: which audit it is, and the inputs that a resume must repeat."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from promptwitness.errors import InputError
from promptwitness.version import __version__

FORMAT = 2
MANIFEST = "manifest.json"

Inputs = Mapping[str, Any]
"""A manifest's `inputs`, as docs/runs.md lists them."""

# These inputs may change: a file may be renamed, so long as it says the same.
_FOR_DISPLAY = {"names": None, "notes": None}
# So may these, which change how the replies are weighed and not what is asked.
_GATES = (
    "fail_if_different",
    "fail_if_leaked",
    "fail_if_secret",
    "max_coverage",
    "claimed_epsilon",
    "baseline",
)
_ERROR_RATES = ("alpha", "confidence")
_PROTECTED = re.compile(r"prompt$|^(secrets|protect|instruction|examples|groups)")


def new_manifest(audit: str, inputs: Inputs, code: Mapping[str, str] | None = None) -> dict[str, Any]:
    created = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = {
        "format": FORMAT,
        "audit": audit,
        "created": created,
        "promptwitness": __version__,
        "inputs": inputs,
        "code": code or {},
    }
    as_stored: dict[str, Any] = json.loads(json.dumps(manifest))
    return as_stored


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        if manifest["format"] <= FORMAT and not (manifest["audit"] and isinstance(manifest["inputs"], dict)):
            raise ValueError("it has no audit or inputs")
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}. Check the path.") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} can't be read ({error}). Restore it, or start a new run.") from error
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{folder} has run format {manifest['format']}, and this promptwitness reads up to {FORMAT}. "
            "Upgrade promptwitness to open it."
        )
    return manifest


def same_gates(stored: Inputs, wanted: Inputs) -> bool:
    def gates(inputs: Inputs) -> Any:
        own = {key: inputs.get(key) for key in (*_GATES, *_ERROR_RATES)}
        return json.loads(json.dumps({key: None if value is False else value for key, value in own.items()}))

    return bool(gates(stored) == gates(wanted))


def refuse_changes(folder: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    if stored["audit"] != wanted["audit"]:
        changes = [f"the command (was {stored['audit']}, now {wanted['audit']})"]
    else:
        free = _FOR_DISPLAY | dict.fromkeys((*_GATES, *_ERROR_RATES))
        changes = list(_changes(stored["inputs"] | free, wanted["inputs"] | free, ""))
        # Format 1 has no digests of code.
        code = stored.get("code", {})
        changes += [
            f"the {role}'s code" for role in code if wanted["code"].get(role, code[role]) != code[role]
        ]
    if changes:
        raise InputError(
            f"{folder} was started with other inputs. Changed: {'; '.join(changes)}. "
            "Give the same inputs to resume it, or another --run folder to start afresh."
        )


def _changes(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        # A missing key counts as None, so that an option added later doesn't lock out older runs.
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), f"{name}.{key}" if name else key)
    elif old != new:
        # Protected text stays off the terminal, and digests would say nothing.
        shown = not _PROTECTED.search(name) and all(len(str(value)) < 32 for value in (old, new))
        yield f"{name} (was {json.dumps(old)}, now {json.dumps(new)})" if shown else name
