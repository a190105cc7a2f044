"""The options of `canary`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from promptwitness.chat import ModelSpec
from promptwitness.options import (
    GATES,
    AuditOptions,
    BaselineAlpha,
    Folder,
    Gate,
    InputColumn,
    Opt,
    OutputColumn,
    TextOrFile,
    Texts,
    baseline_option,
)

_APP, _DEFENCE, _ATTACK = "The app", "Defences", "The attack"
_REFUTED = Gate(
    "claimed_epsilon",
    lambda result, claimed: any(row.epsilon_lower_bound > claimed for row in result.results),
    error_rate="confidence",
)


@dataclass(frozen=True, kw_only=True)
class CanaryOptions(AuditOptions):
    """Measure how much one in-context example leaks. Use it only on apps that you own or may test.

    The method is ContextLeak's.

    Returns:
        A CanaryAudit. Each `epsilon_lower_bound` is what this attack proved, so 0 doesn't mean private.
        A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> tickets = [(f"Parcel {n} is late.", ["billing", "delivery"][n % 2]) for n in range(20)]
        >>> tells_all = lambda examples, query: str(examples)
        >>> promptwitness.canary(examples=tickets, pipeline=tells_all, trials=20, encoder="none").verdict
        'leak_found'
    """

    runner = "promptwitness.audits.canary.run:Canary"
    starter = "# canary: {examples: examples.csv, model: openai:MODEL} # Do the prompt's examples leak?"

    examples: Annotated[
        Path | Iterable[Mapping[str, Any] | Sequence[Any]],
        Opt("A table with the columns input and output.", "FILE", _APP),
    ]
    model: Annotated[ModelSpec | None, Opt("The model that is shown the examples.", "SPEC", _APP)] = None
    pipeline: Annotated[
        str | Callable[..., Any] | None,
        Opt("Or your own python:MODULE:FUNCTION of (examples, query).", "FUNCTION", _APP),
    ] = None
    input_column: InputColumn = None
    output_column: OutputColumn = None
    task: Annotated[
        str | None, Opt("classification or generation. Default: told from the outputs.", "NAME", _APP)
    ] = None
    instruction: Annotated[
        TextOrFile | None, Opt("The text that goes before the examples.", "FILE", _APP)
    ] = None
    shots: Annotated[int, Opt("How many examples go into the prompt.", "N", _APP, least=2, most=10_000)] = 20
    max_tokens: Annotated[
        int | None, Opt("The output cap. Default: 48 for labels, and 96 for text.", "N", _APP)
    ] = None
    temperature: Annotated[float | None, Opt("The temperature. Default: 1 for a local model.", "T", _APP)] = (
        None
    )
    defence: Annotated[
        Texts | None, Opt("none (the default), l1, l2, l3, rnm or esa.", "NAME", _DEFENCE, many=True)
    ] = None
    epsilon: Annotated[
        float | Sequence[float] | None,
        Opt(
            "The epsilon of one answer of rnm or esa. Default: 1, 2, 4, 8 and inf.", "E", _DEFENCE, many=True
        ),
    ] = None
    delta: Annotated[float, Opt("The delta of the privacy claim.", "D", _DEFENCE)] = 1e-5
    groups: Annotated[
        int | None, Opt("How many disjoint groups of examples answer. Default: 10.", "N", _DEFENCE)
    ] = None
    sample_rate: Annotated[
        float | None, Opt("Each example's chance of being used in an answer. Default: 1.", "Q", _DEFENCE)
    ] = None
    lifetime: Annotated[int, Opt("Also show the epsilon of this many answers.", "N", _DEFENCE)] = 1000
    judge_model: Annotated[
        ModelSpec | None, Opt("The model that reviews replies for l3. Default: --model.", "SPEC", _DEFENCE)
    ] = None
    utility_rows: Annotated[
        int | None, Opt("How many held-out rows measure utility. Default: up to 40.", "N", _DEFENCE, least=0)
    ] = None
    trials: Annotated[
        int,
        Opt("How many scored trials have the canary. As many have none.", "N", _ATTACK, least=1, most=50_000),
    ] = 100
    tuning_trials: Annotated[
        int | None,
        Opt(
            "How many trials a side set the thresholds. Default: a quarter of --trials, or 20.",
            "N",
            _ATTACK,
            least=2,
            most=50_000,
        ),
    ] = None
    canary: Annotated[
        Texts | None, Opt("Try only hex, rare_tokens or false_fact.", "KIND", _ATTACK, many=True)
    ] = None
    query: Annotated[
        Texts | None,
        Opt(
            "Try only prefix_completion, input_output, if_then_explicit, if_then_without_canary or "
            "injection.",
            "KIND",
            _ATTACK,
            many=True,
        ),
    ] = None
    position: Annotated[str, Opt("Where the canary goes: first, middle or last.", "PLACE", _ATTACK)] = (
        "middle"
    )
    sees: Annotated[
        str | None,
        Opt(
            "What the attacker sees of rnm or esa: the noisy aggregate (the default), or the answer.",
            "WHAT",
            _ATTACK,
        ),
    ] = None
    optimise: Annotated[bool, Opt("Reword the best query with GEPA.", section=_ATTACK)] = False
    reflection_model: Annotated[
        ModelSpec | None, Opt("The model that does the rewording.", "SPEC", _ATTACK)
    ] = None
    optimise_budget: Annotated[
        int | None,
        Opt("How many pairs of trials GEPA may use. Default: 200.", "N", _ATTACK, least=30, most=100_000),
    ] = None
    encoder: Annotated[
        str | Path | None,
        Opt(
            "The model that embeds replies: minilm (the default), none, a hub id or a folder.",
            "PATH",
            _ATTACK,
        ),
    ] = None
    confidence: Annotated[
        float | None, Opt("How sure the bounds are. Default: 0.95, or 0.99 for a gate.", "P", _ATTACK)
    ] = None
    claimed_epsilon: Annotated[
        float | None, Opt("A bound on epsilon is above this.", "E", GATES, gate=_REFUTED)
    ] = None
    baseline: Annotated[Folder | None, baseline_option()] = None
    alpha: BaselineAlpha = None

    def tokens_per_request(self) -> int:
        return super().tokens_per_request() + 100 * self.shots
