"""The result of `verify` and `compare`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

Verdict = Literal["different", "no_difference_found"]

MEANINGS: dict[Verdict, str] = {
    "different": (
        "The two sets of replies differ by more than chance explains. That doesn't say why: another prompt "
        "would do it, and so would another model, temperature, retrieval step or output filter."
    ),
    "no_difference_found": (
        "The two sets of replies differ no more than chance explains. That doesn't show that the prompts "
        "are the same: a small edit, or one that these probes don't touch, can go unseen."
    ),
}


@dataclass(frozen=True)
class Comparison:
    """docs/verify.md describes each field."""

    audit: str
    verdict: Verdict
    p_value: float
    alpha: float
    meaning: str
    warnings: list[str]
    failed_gates: list[str]
    method: str
    method_version: int
    encoder: str
    seed: int
    statistic: float
    labellings: int
    exact: bool
    probes: int
    arms: dict[str, dict[str, Any]]
    run: Path | None = None
    report: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self) | {"run": self.run and str(self.run), "report": self.report and str(self.report)}
