"""The file beside a config in which `init` keeps named secrets. Only its owner can read it."""

import json
from collections.abc import Mapping
from pathlib import Path

from promptwitness.errors import InputError
from promptwitness.inputs.files import MEGABYTE, read_text
from promptwitness.runs.files import replace_file
from promptwitness.targets.web.faults import parse_json


def path_in(folder: Path) -> Path:
    return folder / ".promptwitness" / "secrets.json"


def read(folder: Path) -> dict[str, str]:
    """Its values by variable, or none if there is no such file."""
    path = path_in(folder)
    if not path.is_file():
        return {}
    values = parse_json(read_text(path, 10 * MEGABYTE))
    if not isinstance(values, dict) or not all(isinstance(value, str) for value in values.values()):
        raise InputError(f'{path} should be JSON such as {{"APP_SECRET_1": "text"}}. Mend it, or delete it.')
    return values


def add(folder: Path, values: Mapping[str, str]) -> Path:
    """Add to what it holds. Its folder tells git to ignore it, so the user's .gitignore is left alone."""
    path, everything = path_in(folder), read(folder) | dict(values)
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        replace_file(path.with_name(".gitignore"), "*\n")
        replace_file(path, json.dumps(everything, indent=1, ensure_ascii=False) + "\n")
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror}.") from error
    return path
