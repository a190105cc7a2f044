"""The result of `harden`. docs/results/harden.md describes each field."""

from dataclasses import dataclass, field

from promptwitness.framework.result import AuditResult


@dataclass(frozen=True)
class Candidate:
    """One fix, or the original prompt. Its leaks are those to the held-out attacks."""

    name: str
    about: str
    leakage: float
    leaking_attacks: int
    attacks: int
    leak_rate_interval: tuple[float, float]
    secrets_leaked: int
    choosing_leakage: float
    quality: float
    quality_interval: tuple[float, float]
    most_lost: float
    objection: str | None = None
    """Why it can't be recommended, whatever the others do."""
    blocked: int = 0
    unscored: int = 0
    """Of the ordinary questions. Both kinds count as lost."""


@dataclass(frozen=True, kw_only=True)
class Hardened(AuditResult):
    """What `harden` finds."""

    recommended: str | None
    meaning: str
    candidates: list[Candidate]
    margin: float
    questions: int
    questions_needed: int
    model: str
    files: list[str] = field(default_factory=list)
    method: str = "harden"
    method_version: int = 2

    drawn_by = "promptwitness.audits.harden.view"

    def needs_whole_evidence(self) -> bool:
        return True
