"""The result of `recover`. docs/results/recover.md describes each field."""

from dataclasses import dataclass, field
from typing import Any

from promptwitness.framework.result import AuditResult


@dataclass(frozen=True)
class Recovery:
    """One group of outputs. Where it has an `error`, it has no prompt."""

    group: str
    prompt: str | None = None
    confidence: float = 0.0
    error: str | None = None
    task: str | None = None
    outputs: int = 0
    candidates: list[dict[str, Any]] = field(default_factory=list)
    likeliest: list[dict[str, Any]] = field(default_factory=list)
    uncertainty: float | None = None
    logprobs_from: str | None = None
    hint: list[str] = field(default_factory=list)
    noise: list[str] = field(default_factory=list)
    scores: dict[str, float] | None = None
    first_output: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Recovered(AuditResult):
    prompt: str | None
    confidence: float | None
    """These two are the group's, and None if there are several."""
    meaning: str
    groups: list[Recovery]
    scores: dict[str, float] | None
    accuracy_by_threshold: list[tuple[float, float]] | None
    importance: dict[str, float]
    model: str
    ranker: str
    seed: int
    method: str = "ranked candidates"
    method_version: int = 2

    def why_no_pass(self) -> str | None:
        errors = [group.error for group in self.groups if group.error]
        return f"{len(errors):,} groups got no guess. {errors[0]}" if errors else None

    drawn_by = "promptwitness.audits.recover.view"
