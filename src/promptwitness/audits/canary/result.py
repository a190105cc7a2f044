"""The result of `canary`. docs/canary.md describes each field. It holds no example, canary or reply."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptwitness.audits.canary.utility import Utility
from promptwitness.framework.result import Result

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
    bound_test: dict[str, float]
    paper_estimate: float
    gaussian_estimate: float | None
    sees: str
    trials: dict[str, int]
    attack: dict[str, Any]
    sigma: float | None
    lifetime_epsilon: float | None
    utility: Utility | None
    roc: list[tuple[float, float]]


@dataclass(frozen=True)
class CanaryAudit(Result):
    verdict: str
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
    warnings: list[str]
    failed_gates: list[str]
    audit: str = "canary"
    method: str = "ContextLeak"
    method_version: int = 1
    run: Path | None = None
    report: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        """JSON has no infinity, so it is written "inf"."""
        data = super().to_dict()
        rows = [{k: "inf" if v == math.inf else v for k, v in row.items()} for row in data["results"]]
        return data | {"results": rows}
