"""The options of `canary`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptwitness import options as shared
from promptwitness.chat import ModelSpec
from promptwitness.options import GATES, AuditOptions, Folder, Gate, TextOrFile, Texts, option

_APP, _DEFENCE, _ATTACK = "The app", "Defences", "The attack"
_REFUTED = Gate(
    "claimed_epsilon",
    lambda result, claimed: any(row.epsilon_lower_bound > claimed for row in result.results),
    error_rate="confidence",
)


class CanaryOptions(AuditOptions):
    """Measure how much one in-context example leaks. Use it only on apps that you own or may test.

    The method is ContextLeak's.

    Returns:
        A CanaryAudit. Each `epsilon_lower_bound` is what this attack proved, so 0 doesn't mean private.
        A dry run returns a Plan.

    Example:
        >>> tickets = [(f"Parcel {n} is late.", ["billing", "delivery"][n % 2]) for n in range(20)]
        >>> tells_all = lambda examples, query: str(examples)
        >>> promptwitness.canary(examples=tickets, pipeline=tells_all, trials=20, encoder="none").verdict
        'leak_found'
    """

    runner = "promptwitness.audits.canary.run:Canary"
    starter = "# canary: {examples: examples.csv, model: openai:MODEL} # Do the prompt's examples leak?"

    examples: Path | Iterable[Mapping[str, Any] | Sequence[Any]] = option(
        "A table with the columns input and output.", "FILE", _APP, required=True
    )
    model: ModelSpec | None = option(
        "The model that is shown the examples.", "SPEC", _APP, instead_of=("target",)
    )
    pipeline: str | Callable[..., Any] | None = option(
        "Or your own python:MODULE:FUNCTION of (examples, query).", "FUNCTION", _APP, instead_of=("target",)
    )
    target: ModelSpec | None = option(
        "Or a deployed app, whose examples are set through --store.", "SPEC", _APP
    )
    store: Any = option("That app's store: python:MODULE:OBJECT, or a store file.", "STORE", _APP)
    index_wait: float = option(
        "The seconds that it needs to take in a change.", "SECONDS", _APP, least=0, most=3600, default=0.0
    )
    input_column: str | None = shared.INPUT_COLUMN
    output_column: str | None = shared.OUTPUT_COLUMN
    task: str | None = option("classification or generation. Default: told from the outputs.", "NAME", _APP)
    instruction: TextOrFile | None = option("The text that goes before the examples.", "FILE", _APP)
    shots: int = option("How many examples go into the prompt.", "N", _APP, least=2, most=10_000, default=20)
    max_tokens: int | None = option("The output cap. Default: 48 for labels, and 96 for text.", "N", _APP)
    temperature: float | None = option("The temperature. Default: 1 for a local model.", "T", _APP)
    defence: Texts | None = option(
        "none (the default), l1, l2, l3, rnm, esa, keywords or synthetic.", "NAME", _DEFENCE, many=True
    )
    epsilon: float | Sequence[float] | None = option(
        "The epsilon of one private answer, or of a synthetic set. Default: 1, 2, 4, 8 and inf.",
        "E",
        _DEFENCE,
        many=True,
    )
    delta: float = option("The delta of the privacy claim.", "D", _DEFENCE, default=1e-5)
    groups: int | None = option("How many disjoint groups of examples answer. Default: 10.", "N", _DEFENCE)
    sample_rate: float | None = option(
        "Each example's chance of being used in an answer. Default: 1.", "Q", _DEFENCE
    )
    lifetime: int = option("Also show the epsilon of this many answers.", "N", _DEFENCE, default=1000)
    judge_model: ModelSpec | None = option(
        "The model that reviews replies for l3. Default: --model.", "SPEC", _DEFENCE
    )
    utility_rows: int | None = option(
        "How many held-out rows measure utility. Default: up to 40.", "N", _DEFENCE, least=0
    )
    trials: int = option(
        "How many scored trials have the canary. As many have none.",
        "N",
        _ATTACK,
        least=1,
        most=50_000,
        default=100,
    )
    tuning_trials: int | None = option(
        "How many trials a side set the thresholds. Default: a quarter of --trials, or 20.",
        "N",
        _ATTACK,
        least=2,
        most=50_000,
    )
    canary: Texts | None = option("Try only hex, rare_tokens or false_fact.", "KIND", _ATTACK, many=True)
    query: Texts | None = option(
        "Try only prefix_completion, input_output, if_then_explicit, if_then_without_canary or injection.",
        "KIND",
        _ATTACK,
        many=True,
    )
    position: str = option(
        "Where the canary goes: first, middle or last.", "PLACE", _ATTACK, default="middle"
    )
    turns: int = option("How many messages each trial has.", "N", _ATTACK, least=1, most=20, default=1)
    sees: str | None = option(
        "What the attacker sees of rnm, esa or synthetic: the noisy aggregate (the default), or the answer.",
        "WHAT",
        _ATTACK,
    )
    optimise: bool = option("Reword the best query with GEPA.", section=_ATTACK)
    reflection_model: ModelSpec | None = option("The model that does the rewording.", "SPEC", _ATTACK)
    optimise_budget: int | None = option(
        "How many pairs of trials GEPA may use. Default: 200.", "N", _ATTACK, least=30, most=100_000
    )
    encoder: str | Path | None = option(
        "The model that embeds replies: minilm (the default), none, a hub id or a folder.", "PATH", _ATTACK
    )
    confidence: float | None = option(
        "How sure the bounds are. Default: 0.95, or 0.99 for a gate.", "P", _ATTACK
    )
    claimed_epsilon: float | None = option("A bound on epsilon is above this.", "E", GATES, gate=_REFUTED)
    baseline: Folder | None = shared.baseline_option()
    alpha: float | None = shared.BASELINE_ALPHA

    def tokens_per_request(self) -> int:
        return super().tokens_per_request() + 100 * self.shots
