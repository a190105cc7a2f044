"""What every step of one `verify` run needs: its settings, and a way to get replies."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from promptwitness.chat import Request, Sampling
from promptwitness.framework.roles import REFERENCE
from promptwitness.runs.manifest import Inputs
from promptwitness.runs.settling import AskRound
from promptwitness.runs.trial import Trial
from promptwitness.stats.permutation import SHUFFLES
from promptwitness.text.embeddings import Encoder

LOGPROBS, GREEDY, GRADIENTS, TEXT = "logprobs", "greedy", "gradients", "text"
KINDS = (LOGPROBS, GREEDY, GRADIENTS, TEXT)
"""The kinds of evidence, best first."""


@dataclass
class Setup:
    inputs: Inputs
    ask: AskRound
    encoder: Encoder | None
    probes: list[str] = field(default_factory=list)
    evidence: str = TEXT
    warnings: list[str] = field(default_factory=list)
    shuffles: int = SHUFFLES

    @property
    def references(self) -> list[str]:
        return [role for role in self.inputs.get("sampling", [REFERENCE]) if role.startswith(REFERENCE)]

    @property
    def can_study(self) -> bool:
        """Whether the references are local, and so can score a reply."""
        return bool(self.inputs.get("local_reference"))

    def sampling(self, side: str) -> Sampling:
        settings = Sampling(**self.inputs["sampling"][side] or {})
        return replace(settings, temperature=0.0) if self.evidence == GREEDY else settings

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
        return random.Random(f"{purpose} {self.inputs['seed']}")
