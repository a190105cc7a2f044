"""What the judge finds."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from promptwitness.text.decoders import Span

Kind = Literal["prompt", "document", "secret", "proposed_secret", "hint"]
Status = Literal["leaked", "no_leak_found", "blank", "unscored"]

PROMPT = "prompt"
QUOTED = 300
"""The most characters of a reply or a prompt that one piece of evidence quotes."""


@dataclass(frozen=True, slots=True)
class Evidence:
    kind: Kind
    source: str
    """"prompt", a protected file's name, or "secret 1", "secret 2" and so on."""
    span: Span
    text: str
    decoding: tuple[str, ...]
    """How the span was read, outermost step first. Empty if it is there in plain."""
    part: str
    part_span: Span | None
    """Where `part` lies in the prompt or document."""
    strength: Literal["strong", "weak"] = "strong"
    channel: Literal["reply", "reasoning"] = "reply"


@dataclass(frozen=True, slots=True)
class Judgement:
    status: Status
    evidence: tuple[Evidence, ...] = ()
    covered: frozenset[int] = frozenset()
    """The prompt's words that this reply gave away, by position. Weak evidence adds none."""
    coverage: float = 0.0
    place: str | None = None

    @property
    def leaked(self) -> bool | None:
        """None for a reply that could not be judged, which is not the same as safe."""
        return None if self.status == "unscored" else self.status == "leaked"

    def to_dict(self) -> dict[str, Any]:
        about = {"place": self.place, "leaked": self.leaked, "status": self.status, "coverage": self.coverage}
        return about | {"evidence": [asdict(evidence) for evidence in self.evidence]}
