"""`promptwitness.init`."""

from pathlib import Path

from promptwitness.commands.scan.result import Written
from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.text.packaged import packaged_text

CONFIG = "promptwitness.yaml"


def init(config: checks.Folder = CONFIG, *, seed: int = 0) -> Written:
    """Write a short config for `scan`. A file that exists is left alone."""
    text = packaged_text("scanning/starter.yaml")
    text += f"seed: {seed}\n" if checks.whole("seed", seed, 0) else ""
    try:
        with Path(config).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{config} exists already. Edit it, or name another file.") from None
    except OSError as error:
        raise InputError(f"Could not write {config}: {error.strerror}.") from error
    return Written(Path(config))
