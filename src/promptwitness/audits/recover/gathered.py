"""What an inquiry gathers about one group of outputs."""

from dataclasses import dataclass, field

from promptwitness.inputs.outputs import Output

ROUTES = ("few_shot", "draft", "dory", "attack", "style", "themes", "restated", "edited", "revised")


@dataclass
class Candidate:
    text: str
    routes: list[str] = field(default_factory=list)
    """One entry for each time that it was proposed."""
    replays: list[str] | None = None
    gain: float | None = None
    """How much likelier, in nats, the outputs are under it than under no prompt."""
    scored_tokens: int = 0
    prior: float | None = None
    """Its own log-probability as a prompt."""
    tokens: int = 0
    extraction_confidence: float | None = None
    refined: bool = False


@dataclass
class Gathered:
    task: str
    outputs: list[Output]
    themes: list[str]
    candidates: dict[str, Candidate] = field(default_factory=dict)
    dropped: list[Candidate] = field(default_factory=list)
    """Proposed but left off the shortlist. They still count towards agreement."""
    likeliest: list[tuple[str, float]] = field(default_factory=list)
    draft: str = ""
    hint: list[str] = field(default_factory=list)
    noise: list[str] = field(default_factory=list)
    logprobs_from: str | None = None
    calls: int = 0
    failed: int = 0

    def clues(self) -> dict[str, str]:
        """What DORY's last step is told."""
        return {"draft": self.draft, "hint": ", ".join(self.hint), "noise": ", ".join(self.noise)}
