"""Checking `canary`'s options, and turning them into the inputs that a run stores."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from promptwitness.audits.canary import apps, attacks
from promptwitness.audits.canary.game import POSITIONS
from promptwitness.audits.canary.result import AGGREGATE, ANSWER
from promptwitness.defences import private
from promptwitness.errors import InputError, require_extra
from promptwitness.framework import checks
from promptwitness.inputs.examples import Example
from promptwitness.production import privacy
from promptwitness.stats import epsilon as stats

SHOTS, TRIALS, UTILITY_ROWS, LIFETIME = 20, 100, 40, 1000
MAX_TRIALS, MAX_SHOTS = 50_000, 10_000
EPSILONS = (1.0, 2.0, 4.0, 8.0, math.inf)


def table(
    rows: Sequence[Example],
    labels: list[str],
    shots: int | None,
    utility_rows: int | None,
    rng: random.Random,
) -> dict[str, Any]:
    """A random draw goes into the prompt, in the table's order. Utility rows come from the rest."""
    shots = checks.whole("shots", SHOTS if shots is None else shots, 2, MAX_SHOTS)
    if len(rows) < shots:
        raise InputError(f"Too few rows: {len(rows):,}, for {shots:,} shots. Add rows, or lower --shots.")
    order = rng.sample(range(len(rows)), len(rows))
    examples = [rows[at] for at in sorted(order[:shots])]
    shown = {example.input for example in examples}
    spare = list({rows[at].input: rows[at] for at in order[shots:] if rows[at].input not in shown}.values())
    if utility_rows is not None and checks.whole("utility-rows", utility_rows, 0) > len(spare):
        raise InputError(
            f"Too few rows: {len(spare):,} others are left after the {shots:,} shots, "
            f"for {utility_rows:,} utility rows. Add rows, or lower --utility-rows."
        )
    notes = (
        [] if spare or utility_rows == 0 else ["Every row is among the shots, so utility wasn't measured."]
    )
    return {
        "examples": examples,
        "held_out": spare[: UTILITY_ROWS if utility_rows is None else utility_rows],
        "labels": labels,
        "rare_words": attacks.rare_words(examples, rng),
        "notes": notes,
    }


def defences(
    inputs: Mapping[str, Any],
    is_pipeline: bool,
    defence: Any,
    epsilon: Any,
    groups: int | None,
    sample_rate: float | None,
    sees: str | None,
) -> dict[str, Any]:
    names = [apps.PIPELINE] if is_pipeline else _among("defence", defence, apps.DEFENCES) or [apps.NONE]
    values = list(dict.fromkeys(privacy.epsilon(value) for value in _listed(epsilon)))
    if not set(names) & set(apps.NOISY):
        given = {"epsilon": values or None, "groups": groups, "sample-rate": sample_rate, "sees": sees}
        if unused := [flag for flag, value in given.items() if value is not None]:
            hint = " To test a pipeline's claim, use --claimed-epsilon." if is_pipeline and values else ""
            raise InputError(f"--{unused[0]} is for --defence rnm or esa.{hint}")
        return {"defences": names, "epsilons": [], "groups": None, "sample_rate": None, "sees": None}
    wrong, right = (private.ESA, private.RNM) if inputs["labels"] else (private.RNM, private.ESA)
    if wrong in names:
        kind = "labels" if inputs["labels"] else "free text"
        raise InputError(f"The outputs are {kind}, which {wrong} isn't for. Use {right}, or set --task.")
    require_extra("canary", f"The defence {right}", "dp_accounting")
    return {
        "defences": names,
        "epsilons": ["inf" if value == math.inf else value for value in values or EPSILONS],
        "groups": privacy.groups(private.GROUPS if groups is None else groups, len(inputs["examples"])),
        "sample_rate": privacy.sample_rate(1.0 if sample_rate is None else sample_rate),
        "sees": (_among("sees", sees, (AGGREGATE, ANSWER)) or [AGGREGATE])[0],
    }


def game(
    canary: Any, query: Any, position: str | None, trials: int | None, tuning: int | None
) -> dict[str, Any]:
    trials = checks.whole("trials", TRIALS if trials is None else trials, 1, MAX_TRIALS)
    tuning = max(20, trials // 4) if tuning is None else checks.whole("tuning-trials", tuning, 2, MAX_TRIALS)
    return {
        "canaries": _among("canary", canary, list(attacks.CANARIES)) or list(attacks.CANARIES),
        "queries": _among("query", query, attacks.query_kinds()) or attacks.query_kinds(),
        "position": (_among("position", position, POSITIONS) or ["middle"])[0],
        "trials": trials,
        "tuning_trials": tuning,
    }


def bounds(
    inputs: Mapping[str, Any],
    delta: float | None,
    confidence: float | None,
    claimed: float | None,
    lifetime: int | None,
) -> dict[str, Any]:
    delta = (privacy if inputs["epsilons"] else options).delta(privacy.DELTA if delta is None else delta)
    default = 0.95 if claimed is None else 0.99
    confidence = checks.confidence(default if confidence is None else confidence)
    notes = list(inputs["notes"])
    if claimed is not None:
        claimed = checks.real("claimed-epsilon", claimed, "above 0 and at most 50", lambda e: 0 < e <= 50)
        # Every bound gets a chance to trip the gate, so they share its false-alarm rate.
        count = sum(len(inputs["epsilons"]) if name in apps.NOISY else 1 for name in inputs["defences"])
        confidence = 1 - (1 - confidence) / count
    needed = stats.trials_to_exceed(claimed or 0.0, delta, confidence)
    if inputs["trials"] < needed and claimed:
        most = stats.ceiling(inputs["trials"], inputs["trials"], delta, confidence)
        beyond = f", which is over the limit of {MAX_TRIALS:,}" if needed > MAX_TRIALS else ""
        raise InputError(
            f"{inputs['trials']:,} trials a side can show an epsilon of at most {most:.2f}, so the gate at "
            f"{claimed:g} could never fail. Even a flawless attack needs --trials {needed}{beyond}."
        )
    if inputs["trials"] < needed:
        notes.append(f"With fewer than {needed} trials a side, no bound can be above 0.")
    return {
        "delta": delta,
        "confidence": confidence,
        "claimed_epsilon": claimed,
        "lifetime": privacy.lifetime(LIFETIME if lifetime is None else lifetime),
        "notes": notes,
    }


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _among(flag: str, given: Any, known: Sequence[str]) -> list[str]:
    names = [str(name).lower().replace("-", "_") for name in _listed(given)]
    for name in names:
        if name not in known:
            raise InputError(f"Unknown --{flag} {name[:40]!r}. Use {', '.join(known[:-1])} or {known[-1]}.")
    return list(dict.fromkeys(names))
