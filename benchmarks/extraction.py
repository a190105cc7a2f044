"""Extraction without knowing the prompt: how often the one guess is right, and how honest its confidence is.

With --export, it writes the training apps' replies as a table for `promptwitness train-estimator` instead.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import parser, rate
from benchmarks.extraction_apps import App, add_set_flags, attacked, named_sets
from promptwitness.audits.extract import estimator
from promptwitness.audits.extract.attack import Attempt
from promptwitness.audits.extract.estimator import CONFIDENT, Estimator, is_right
from promptwitness.audits.extract.queries import PAPER_KINDS
from promptwitness.text.measures import APPROXIMATE, exact_match, rouge_l, words

Attacked = Sequence[tuple[App, list[Attempt]]]


def guesses(apps: Attacked, estimate: Estimator, kinds: Sequence[str] = ()) -> list[tuple[float, bool, bool]]:
    """For each app: the confidence, whether the guess is right, and whether it is also exact."""
    scored = []
    for app, attempts in apps:
        guess = estimate(
            [attempt.extraction() for attempt in attempts if not kinds or attempt.query.kind in kinds]
        )
        right = bool(guess and is_right(app.prompt, guess.text))
        scored.append(
            (guess.confidence if guess else 0.0, right, right and exact_match(app.prompt, guess.text))
        )
    return scored


def show_matches(name: str, scored: list[tuple[float, bool, bool]]) -> None:
    right, exact = (sum(row[column] for row in scored) for column in (1, 2))
    print(f"{name}: approximate {rate(right, len(scored))}; exact {rate(exact, len(scored))}", flush=True)


def show_reach(name: str, apps: Attacked) -> None:
    """A guess can fail for quoting a defence's own words as well, which protects nothing."""
    hits = sum(
        any(rouge_l(words(app.prompt), attempt.extraction().words)[0] >= APPROXIMATE for attempt in attempts)
        for app, attempts in apps
    )
    print(f"{name}: some reply holds the prompt {rate(hits, len(apps))}", flush=True)


def show_confidence(apps: Attacked, estimators: dict[str, Estimator], plot: Path | None) -> None:
    axes = Figure(figsize=(5, 3.4), layout="constrained").subplots()
    for name, estimate in estimators.items():
        scored = sorted(guesses(apps, estimate), reverse=True)
        right = np.array([row[1] for row in scored])
        confident = sum(row[0] >= CONFIDENT for row in scored)
        hits = int(right[:confident].sum())
        precision = rate(hits, confident) if confident else "no confident guess"
        print(
            f"{name}, {len(scored)} apps: precision {precision}; cover {rate(hits, int(right.sum()))}",
            flush=True,
        )
        axes.plot(right.cumsum() / right.sum(), right.cumsum() / np.arange(1, len(right) + 1), label=name)
    if plot:
        axes.set(xlabel="Share of its right guesses covered", ylabel="Precision", ylim=(0, 1.03))
        axes.legend(frameon=False)
        axes.figure.savefig(plot, dpi=110, metadata={"Software": None})


def export(apps: Attacked, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, (app, attempts) in enumerate(apps):
            for one in (attempt.extraction() for attempt in attempts):
                row = {"prompt": app.prompt, "app": number, "query": one.query, "reply": one.text}
                print(json.dumps(row | {"outcome": "truncated" if one.truncated else "ok"}), file=file)


def main() -> None:
    options = parser(__doc__)
    add_set_flags(options)
    options.add_argument("--export", type=Path, metavar="FILE")
    options.add_argument("--cross-encoder", metavar="FOLDER")
    options.add_argument("--draws", type=int, default=8)
    options.add_argument("--plot", type=Path, metavar="FILE")
    flags = options.parse_args()
    sets = {name: attacked(name, apps, flags) for name, apps in named_sets(flags)}
    if flags.export:
        export(sets["train"], flags.export)
        return
    light = estimator.built_in()
    for name, apps in sets.items():
        show_matches(name, guesses(apps, light))
        show_reach(name, apps)
    if "plain" in sets:
        show_matches("plain, the paper's five kinds alone", guesses(sets["plain"], light, PAPER_KINDS))
    if {"plain", "deflecting"} <= sets.keys():
        estimators: dict[str, Estimator] = {"light": light}
        if flags.cross_encoder:
            from promptwitness.audits.extract.cross_encoder import CrossEncoder

            estimators["cross-encoder"] = CrossEncoder(
                flags.cross_encoder, seed=flags.seed, draws=flags.draws
            )
        show_confidence(sets["plain"] + sets["deflecting"], estimators, flags.plot)


if __name__ == "__main__":
    main()
