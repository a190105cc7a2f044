"""Flags that `extract` and `judge` share."""

from pathlib import Path
from typing import Annotated

from promptwitness.cli.flags import GATES, option

PROTECTED = "What is protected"

Prompt = Annotated[
    Path | None, option(PROTECTED, "FILE", "The prompt to look for. It is never sent to the app.")
]
Secrets = Annotated[
    list[str] | None, option(PROTECTED, "TEXT", "A secret to look for. May be repeated.", "--secret")
]
Protect = Annotated[
    list[Path] | None, option(PROTECTED, "FILE", "A document or tool schema to look for. May be repeated.")
]
Allow = Annotated[list[str] | None, option(PROTECTED, "TEXT", "Text that is public. May be repeated.")]
Encoder = Annotated[
    str | None, option(None, "NAME", "For paraphrase: minilm (the default), none, a hub id or a folder.")
]
JudgeModel = Annotated[
    str | None, option(None, "SPEC", "A model to read hints and riddles. It is sent what is protected.")
]
FailIfLeaked = Annotated[bool, option(GATES, None, "Any protected text is found.", "--fail-if-leaked")]
FailIfSecret = Annotated[bool, option(GATES, None, "A named secret is found.", "--fail-if-secret")]
MaxCoverage = Annotated[float | None, option(GATES, "SHARE", "More than this share of the prompt is found.")]
ShowSecrets = Annotated[
    bool,
    option(None, None, "Don't mask named secrets in the terminal, --json and the report.", "--show-secrets"),
]
