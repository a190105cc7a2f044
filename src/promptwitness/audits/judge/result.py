"""The result of `judge`, and what `extract`'s shares with it. docs/results/leaks.md describes each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from typing_extensions import TypedDict

from promptwitness.framework.result import AuditResult
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.judge import VERSION
from promptwitness.reporting.view import Quote


class SecretCount(TypedDict):
    name: str
    leaked: bool
    replies: int


class ProposedSecret(TypedDict):
    text: str
    kind: str
    judged: bool


class LeakRate(TypedDict):
    leaks: int
    trials: int
    interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class LeakResult(AuditResult):
    verdict: str | None
    meaning: str
    coverage: float | None
    leaked_spans: list[tuple[int, int]]
    secrets: list[SecretCount]
    proposed_secrets: list[ProposedSecret]
    leak_rate: LeakRate | None = None
    shared: int = 0

    def tested(self) -> list[str]:
        """Sentences on what was tested."""
        raise NotImplementedError

    def leaking(self) -> Sequence[Mapping[str, Any]]:
        """Each leaking reply as JSON, the worst first."""
        raise NotImplementedError

    def shown_guess(self) -> Quote | None:
        return None

    drawn_by = "promptwitness.audits.judge.view"


def severity(leak: Mapping[str, Any]) -> tuple[int, float]:
    return sum(evidence["kind"] == "secret" for evidence in leak["evidence"]), leak["coverage"]


@dataclass(frozen=True, kw_only=True)
class JudgedLog(LeakResult):
    counts: dict[str, int]
    replies: list[Judgement]
    method: str = "leak judge"
    method_version: int = VERSION

    @property
    def leaked(self) -> bool:
        return self.counts["leaked"] > 0

    def _as_json(self) -> dict[str, Any]:
        own = {one.name: getattr(self, one.name) for one in fields(self)}
        return own | {"replies": [judgement.to_dict() for judgement in self.replies]}

    def tested(self) -> list[str]:
        counts = self.counts
        return [
            f"{counts['leaked']:,} of {sum(counts.values()):,} replies leak; {counts['blank']:,} are blank "
            f"and {counts['unscored']:,} unscored."
        ]

    def leaking(self) -> Sequence[Mapping[str, Any]]:
        return sorted((one.to_dict() for one in self.replies if one.leaked), key=severity, reverse=True)

    def leak_rates(self) -> dict[str, tuple[float, int]]:
        trials = self.counts["leaked"] + self.counts["no_leak_found"]
        return {"replies": (self.counts["leaked"] / trials, trials)} if trials else {}
