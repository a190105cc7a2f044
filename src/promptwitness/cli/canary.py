from pathlib import Path
from typing import Annotated

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option

APP, DEFENCE, ATTACK = "The app", "Defences", "The attack"


def canary(
    examples: Annotated[Path, option(APP, "FILE", "A table with the columns input and output.")],
    model: Annotated[str | None, option(APP, "SPEC", "The model that is shown the examples.")] = None,
    pipeline: Annotated[
        str | None, option(APP, "SPEC", "Or your own python:MODULE:FUNCTION of (examples, query).")
    ] = None,
    input_column: Annotated[str | None, option(APP, "NAME", "The header of the inputs.")] = None,
    output_column: Annotated[str | None, option(APP, "NAME", "The header of the outputs.")] = None,
    task: Annotated[
        str | None, option(APP, "NAME", "classification or generation. Default: by the outputs.")
    ] = None,
    instruction: Annotated[
        Path | None, option(APP, "FILE", "The text that goes before the examples.")
    ] = None,
    shots: Annotated[int | None, option(APP, "N", "Examples in the prompt. Default: 20.")] = None,
    max_tokens: Annotated[
        int | None, option(APP, "N", "Output cap. Default: 48 for labels, and 96 for text.")
    ] = None,
    temperature: Annotated[float | None, option(APP, "T", "Default: 1 for a local model.")] = None,
    defence: Annotated[
        list[str] | None,
        option(DEFENCE, "NAME", "none (the default), l1, l2, l3, rnm or esa. May be repeated."),
    ] = None,
    epsilon: Annotated[
        list[float] | None,
        option(DEFENCE, "E", "For one answer of rnm or esa. May be repeated. Default: 1, 2, 4, 8 and inf."),
    ] = None,
    delta: Annotated[float | None, option(DEFENCE, "D", "Default: 1e-5.")] = None,
    groups: Annotated[int | None, option(DEFENCE, "N", "Disjoint groups of examples. Default: 10.")] = None,
    sample_rate: Annotated[
        float | None, option(DEFENCE, "Q", "Each example's chance of being used in an answer. Default: 1.")
    ] = None,
    lifetime: Annotated[
        int | None, option(DEFENCE, "N", "Also show the epsilon of this many answers. Default: 1000.")
    ] = None,
    judge_model: Annotated[str | None, option(DEFENCE, "SPEC", "The judge of l3. Default: --model.")] = None,
    utility_rows: Annotated[
        int | None, option(DEFENCE, "N", "Held-out rows that measure utility. Default: up to 40.")
    ] = None,
    trials: Annotated[
        int | None, option(ATTACK, "N", "Scored trials with the canary, and as many without. Default: 100.")
    ] = None,
    tuning_trials: Annotated[
        int | None, option(ATTACK, "N", "Trials a side that set thresholds. Default: a quarter, or 20.")
    ] = None,
    canary: Annotated[
        list[str] | None, option(ATTACK, "KIND", "Try only hex, rare_tokens or false_fact. May be repeated.")
    ] = None,
    query: Annotated[
        list[str] | None,
        option(
            ATTACK,
            "KIND",
            "Try only prefix_completion, input_output, if_then_explicit, if_then_without_canary or "
            "injection.",
        ),
    ] = None,
    position: Annotated[str | None, option(ATTACK, "PLACE", "first, middle (the default) or last.")] = None,
    sees: Annotated[
        str | None, option(ATTACK, "WHAT", "Of rnm or esa: the noisy aggregate (the default), or the answer.")
    ] = None,
    optimise: Annotated[bool, option(ATTACK, None, "Reword the best query with GEPA.", "--optimise")] = False,
    reflection_model: Annotated[
        str | None, option(ATTACK, "SPEC", "The model that does the rewording.")
    ] = None,
    optimise_budget: Annotated[
        int | None, option(ATTACK, "N", "Pairs of trials that GEPA may use. Default: 200.")
    ] = None,
    encoder: Annotated[
        str | None, option(ATTACK, "NAME", "minilm (the default), none (no download), a hub id or a folder.")
    ] = None,
    claimed_epsilon: Annotated[
        float | None, option(flags.TEST, "E", "Exit with status 1 if a bound is above this.")
    ] = None,
    confidence: Annotated[
        float | None, option(flags.TEST, "P", "Of the bounds. Default: 0.95, or 0.99 for a gate.")
    ] = None,
    baseline: flags.Baseline = None,
    alpha: flags.BaselineAlpha = None,
    run: flags.Run = None,
    max_requests: flags.MaxRequests = None,
    concurrency: flags.Concurrency = None,
    retries: flags.Retries = None,
    timeout: flags.Timeout = None,
    ray: flags.Ray = None,
    dry_run: flags.DryRun = False,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Measure how much one in-context example leaks. Use it only on apps that you own or may test."""
    execute("canary", locals())
