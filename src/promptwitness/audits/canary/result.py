"""The result of `canary`. docs/results/canary.md has its fields. It holds no example, canary or reply."""

import math
from dataclasses import dataclass, field
from typing import Any

from promptwitness.audits.canary.utility import Utility
from promptwitness.framework.result import AuditResult
from promptwitness.gaps import GapName
from promptwitness.stats.regression import higher_mean_p

LEAK_FOUND, NO_LEAK_FOUND = "leak_found", "no_leak_found"
AGGREGATE, ANSWER = "aggregate", "answer"
MEANINGS = {
    LEAK_FOUND: "The outputs tell, better than chance, whether one record is among the examples. The true ε "
    "may be far above a bound, which is only what this attack proved.",
    NO_LEAK_FOUND: "No leak found at this budget. A stronger attack or more trials may find one.",
}


@dataclass(frozen=True)
class Leakage:
    """One defence, at one epsilon."""

    defence: str
    epsilon: float | None
    verdict: str
    epsilon_lower_bound: float
    epsilon_ceiling: float
    accuracy: float
    accuracy_interval: tuple[float, float]
    tpr: float
    tpr_interval: tuple[float, float]
    fpr: float
    fpr_interval: tuple[float, float]
    bound_test: dict[str, int | float]
    paper_estimate: float
    gaussian_estimate: float | None
    sees: str
    trials: dict[str, int]
    attack: dict[str, Any]
    sigma: float | None
    lifetime_epsilon: float | None
    utility: Utility | None
    roc: list[tuple[float, float]]
    game_epsilon: float | None = None
    """What the defence promises for all the game's turns together."""


@dataclass(frozen=True, kw_only=True)
class CanaryAudit(AuditResult):
    verdict: str | None
    meaning: str
    results: list[Leakage]
    task: str
    utility_measure: str
    zero_shot: Utility | None
    undefended: Utility | None
    model: str
    shots: int
    position: str
    delta: float
    confidence: float
    claimed_epsilon: float | None
    lifetime: int
    seed: int
    not_ranked: list[str] = field(default_factory=list)
    """Why this run says nothing about which defence is better, if it doesn't."""
    turns: int = 1
    method: str = "ContextLeak"
    method_version: int = 1

    def needs_whole_evidence(self) -> bool:
        """With --store: the app must read it, and it must be left as it was."""
        return any(gap.name in (GapName.RECORDS_LEFT, GapName.NOT_TESTED) for gap in self.open_gaps)

    def to_dict(self) -> dict[str, Any]:
        """JSON has no infinity, so it is written "inf"."""
        data = super().to_dict()
        rows = [{k: "inf" if v == math.inf else v for k, v in row.items()} for row in data["results"]]
        return data | {"results": rows}

    def leak_rates(self) -> dict[str, tuple[float, int]]:
        return {
            f"{row.defence} {row.epsilon}": (
                row.accuracy,
                2 * min(row.trials["present"], row.trials["absent"]),
            )
            for row in self.results
        }

    def p_of_a_rise(self, rate: float, trials: int, earlier_rate: float, earlier_trials: int) -> float:
        return higher_mean_p(rate, trials, earlier_rate, earlier_trials)

    drawn_by = "promptwitness.audits.canary.view"
