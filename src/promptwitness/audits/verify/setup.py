"""What every step of one `verify` run needs: its settings, and a way to get replies."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from promptwitness.chat import Request, Sampling
from promptwitness.framework.audit import Settings
from promptwitness.framework.roles import REFERENCE
from promptwitness.runs.settling import AskRound
from promptwitness.runs.trial import Trial
from promptwitness.stats.permutation import SHUFFLES
from promptwitness.text.embeddings import Encoder

LOGPROBS, GREEDY, GRADIENTS, TEXT = "logprobs", "greedy", "gradients", "text"
KINDS = (LOGPROBS, GREEDY, GRADIENTS, TEXT)
"""The kinds of evidence, best first."""


@dataclass(frozen=True, kw_only=True)
class VerifySettings(Settings):
    """Of `verify` and `compare`. A count of 0 means that the thing is not in use."""

    method: str = ""
    encoder: Any = None
    """Its spec, or a hosted one's identity."""
    alpha: float = 0.05
    fail_if_different: bool = False
    prompt: str | None = None
    target_prompt: str | None = None
    notes: list[str] = field(default_factory=list)
    approved: bool = False
    probes: list[str] = field(default_factory=list)
    sampling: dict[str, Any] = field(default_factory=dict)
    """By role. None where we have no say."""
    helper_sampling: dict[str, Any] = field(default_factory=dict)
    samples: int = 0
    reference_samples: int = 0
    max_replies: int = 0
    write_probes: int = 0
    choose_probes: int = 0
    rehearsals: int = 0
    decoys: int = 0
    decoy_level: int = 0
    plan: str = ""
    evidence: list[str] = field(default_factory=list)
    """The kinds to try, best first. A run that was started when text was the only one has none."""
    local_reference: bool = False
    scoring_reference: bool = False
    """It is a server that can score a given reply."""
    tolerance: float | None = None
    by_rule: bool = False
    ruled_prompt: str | None = None
    """The prompt whose rules are counted or tested, whether or not any model is sent it."""
    questions: list[dict[str, Any]] = field(default_factory=list)
    """Those of an approved set, for `by_rule`."""


@dataclass
class Setup:
    settings: VerifySettings
    ask: AskRound
    encoder: Encoder | None
    probes: list[str] = field(default_factory=list)
    evidence: str = TEXT
    warnings: list[str] = field(default_factory=list)
    shuffles: int = SHUFFLES

    @property
    def references(self) -> list[str]:
        return [role for role in self.settings.sampling or [REFERENCE] if role.startswith(REFERENCE)]

    @property
    def prompt(self) -> str:
        """For the steps that are taken only where there is one."""
        return self.settings.prompt or ""

    @property
    def can_study(self) -> bool:
        """Whether the references are local, and so can score a reply."""
        return self.settings.local_reference

    def sampling(self, side: str) -> Sampling:
        chosen = Sampling(**self.settings.sampling[side] or {})
        return replace(chosen, temperature=0.0) if self.evidence == GREEDY else chosen

    def trials(
        self, role: str, side: str, prompt: str | None, counts: Mapping[str, int], *, logprobs: bool = False
    ) -> list[Trial]:
        """So many replies to each probe, with the settings of `side`. Every probe comes before any repeat."""
        options = {"system": prompt, "sampling": self.sampling(side), "logprobs": logprobs}
        requests = {probe: Request.asking(probe, **options) for probe in counts}
        return [
            Trial(role, request, sample)
            for sample in range(max(counts.values()))
            for probe, request in requests.items()
            if sample < counts[probe]
        ]

    def rng(self, purpose: str) -> random.Random:
        return random.Random(f"{purpose} {self.settings.seed}")
