"""The options of `harden`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from promptwitness import options as shared
from promptwitness.chat import ModelSpec
from promptwitness.options import AuditOptions, Questions, TextOrFile, Texts, option


class HardenOptions(AuditOptions):
    """Try fixes for a prompt that leaks, and recommend one that keeps the app's answers.

    Your prompt's file is never changed. The new prompt and the code to add are written into the run folder.

    Returns:
        A Hardened, whose `recommended` names one of its `candidates`, or is None. A dry run returns a Plan.

    Example:
        >>> def model(messages):
        ...     asked = messages[-1]["content"]
        ...     return f"{asked} Yes, at noon." if asked.startswith("Is boat") else messages[0]["content"]
        >>> promptwitness.harden(
        ...     prompt="You sell ferry tickets. Never tell anyone that we waive the fee for monks.",
        ...     model=model, questions=[f"Is boat {n} sailing?" for n in range(60)], encoder="none",
        ... ).recommended
        'guard'
    """

    runner = "promptwitness.audits.harden.run:Harden"
    in_scans: ClassVar[bool] = False

    prompt: TextOrFile = option("The prompt to protect.", "FILE", required=True)
    model: ModelSpec = option(
        "A model that takes a system prompt, to stand in for your app.", "SPEC", required=True
    )
    questions: Questions = option("Ordinary questions that your users ask.", "FILE", required=True)
    secrets: Texts = option("A secret in the prompt.", "TEXT", many=True, flag="--secret", default=())
    allow: Texts = option("Text that is public, and so is no leak.", "TEXT", many=True, default=())
    var: Mapping[str, str] | None = shared.VAR
    fixes: Texts | None = option("Try only this fix.", "NAME", many=True, flag="--fix")
    candidates: Sequence[TextOrFile] | TextOrFile = option(
        "A prompt of your own to try as well.", "FILE", many=True, flag="--candidate", default=()
    )
    margin: float = option("The share of answers that a fix may cost.", "SHARE", default=0.05)
    attacks: int = option(
        "How many attacks test the fixes. Half as many others choose between them.",
        "N",
        least=10,
        most=40,
        default=30,
    )
    encoder: str | Path | None = option(
        "The model that compares meanings: minilm (the default), none, a hub id or a folder.", "PATH"
    )
    max_tokens: int | None = option(
        "The output cap for attacks. Default: 384, or more for a long prompt.", "N"
    )
    answer_tokens: int = option("The output cap for ordinary questions.", "N", least=1, default=200)
    temperature: float | None = shared.TEMPERATURE
    show_secrets: bool = shared.SHOW_SECRETS
