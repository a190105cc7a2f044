"""How many requests `verify` needs to see a small edit, against Prompt Detective's test."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import verification_pools as pooled
from benchmarks.common import add_shard_flag, parser, rate, shard
from benchmarks.verification_pools import SHUFFLES, UNCHOSEN, Pools, cases, setup
from promptwitness.audits.roles import REFERENCE, TARGET
from promptwitness.audits.verify import choosing, explaining, fairness, planning
from promptwitness.audits.verify.difference import pool
from promptwitness.audits.verify.examination import Examined, examine
from promptwitness.audits.verify.setup import GRADIENTS, LOGPROBS, TEXT, Setup
from promptwitness.stats.cosine import cosine_test
from promptwitness.stats.sequential import shared_p
from promptwitness.text.embeddings import BERT

EDITS = ("typo", "word", "rewording")
ALPHA, REFERENCE_REPLIES = 0.05, 8


def run(own: Setup, prompt: str) -> Examined:
    return examine(own, TARGET, prompt, [REFERENCE])[0]


def counts_up_to(most: int) -> list[int]:
    return [*(count for count in (1, 2, 4, 8, 16, 32, 64) if count < most), most]


def paper_p(pools: Pools, prompts: Sequence[str], sizes: dict[str, int], count: int, draw: int) -> float:
    own = setup(pools.drawing(draw, sizes), "", UNCHOSEN, TEXT)
    arms = []
    for prompt in prompts:
        trials, arm = own.trials(TARGET, TARGET, prompt, dict.fromkeys(UNCHOSEN, count)), defaultdict(list)
        for trial, reply in zip(trials, own.ask(trials, 0), strict=True):
            arm[trial.turns[0]] += filter(None, [fairness.as_text(reply)])
        arms.append(arm)
    both = pool(*arms)
    return cosine_test(pooled.encoder(BERT)(both.texts), both.design, seed=draw, shuffles=SHUFFLES).p_value


def curve(
    pools: Pools, case: dict, probes: Sequence[str], evidence: str, sizes: dict[str, int], draws: int
) -> Iterator[dict]:
    """A draw's larger counts hold its smaller ones, as a run's looks do."""
    prompt = case["prompt"]
    for edit in [edit for edit in EDITS if case[edit] in sizes]:
        for draw in range(draws):
            ask = pools.drawing(draw, sizes)
            for count in counts_up_to(sizes[case[edit]]):
                known = min(sizes[prompt], max(REFERENCE_REPLIES, 4 * count))
                own = setup(ask, prompt, probes, evidence, samples=count, reference_samples=known, seed=draw)
                look = run(own, case[edit]).looks[0]
                row = {"edit": edit, "draw": draw, "requests": count * len(probes), "p": look.p_value}
                if edit == "word" and evidence != TEXT and look.p_value <= ALPHA:
                    named = [place["text"] for place in explaining.changed_places(own, REFERENCE, look)[:3]]
                    old = next(a for a, b in zip(prompt.split(), case[edit].split(), strict=True) if a != b)
                    row["named"] = old.strip(",.") in named
                yield row


def on_unchosen(
    pools: Pools, case: dict, other: str, flags: argparse.Namespace
) -> Iterator[tuple[str, dict]]:
    prompt, most = case["prompt"], flags.replies
    sizes = {prompt: most, case["typo"]: most, case["word"]: most, case["rewording"]: 4}
    pools.fill(sizes | {other: 2}, UNCHOSEN)
    for edit in EDITS:
        for count in counts_up_to(sizes[case[edit]]):
            for draw in range(flags.draws):
                p = paper_p(pools, [case[edit], prompt], sizes, count, draw)
                yield "paper", {"edit": edit, "draw": draw, "requests": 8 * count, "p": p}
    few = {
        prompt: REFERENCE_REPLIES,
        case["typo"]: flags.studied,
        case["word"]: flags.studied,
        case["rewording"]: 2,
    }
    yield from (("gradients", row) for row in curve(pools, case, UNCHOSEN, GRADIENTS, few, flags.draws))
    text = {edited: min(size, 8) for edited, size in sizes.items()} | {prompt: most}
    yield from (("text", row) for row in curve(pools, case, UNCHOSEN, TEXT, text, flags.draws // 2))
    for evidence in (TEXT, GRADIENTS):
        # The default looks, on a pool that holds the first two.
        own = setup(
            pools.drawing(0, {prompt: REFERENCE_REPLIES, other: 2}),
            prompt,
            UNCHOSEN,
            evidence,
            max_replies=128,
        )
        try:
            requests = run(own, other).requests[-1]
        except IndexError:
            requests = 128
        yield f"another prompt, {evidence}", {"requests": requests}


def on_chosen(pools: Pools, case: dict, flags: argparse.Namespace) -> Iterator[tuple[str, dict]]:
    prompt = case["prompt"]
    probes = choosing.ranked_probes(setup(pools.ask, prompt, planning.built_in_probes(), TEXT), 8)[:8]
    yield "probes", {"probes": probes}
    sizes = {prompt: 16, case["typo"]: flags.studied, case["word"]: flags.studied}
    pools.fill(sizes, probes)
    yield from (("text, chosen", row) for row in curve(pools, case, probes, TEXT, sizes, flags.draws // 2))
    few = {prompt: REFERENCE_REPLIES, case["typo"]: flags.studied // 2, case["word"]: flags.studied // 2}
    yield from (("gradients, chosen", row) for row in curve(pools, case, probes, GRADIENTS, few, flags.draws))
    for edit in ("typo", "word"):
        for draw in range(flags.draws):
            # The first of the default five looks.
            own = setup(
                pools.drawing(draw, few), prompt, probes, LOGPROBS, samples=1, reference_samples=8, seed=draw
            )
            look = run(own, case[edit]).looks[0]
            row = {"edit": edit, "p": look.p_value / 0.1, "gap": look.gaps["median"]}
            if edit == "word" and draw == 0:
                named = [place["text"] for place in explaining.changed_places(own, REFERENCE, look)[:3]]
                row["named"] = any(
                    word not in case[edit].replace(",", "").replace(".", "").split() for word in named
                )
            yield "logprobs", row
    for evidence in (TEXT, GRADIENTS, LOGPROBS):
        for draw in range(flags.nulls):
            own = setup(
                pools.drawing(draw, {prompt: 12}),
                prompt,
                probes,
                evidence,
                max_replies=32,
                reference_samples=8,
                seed=draw,
            )
            yield f"null, {evidence}", {"p": run(own, prompt).p_value}


def measured(number: int, flags: argparse.Namespace) -> None:
    every = cases(flags.split)
    case, other = every[number], every[number - 1]["prompt"]
    with pooled.pools(flags, f"{flags.split}-{number}") as pools:
        parts = {"unchosen": on_unchosen(pools, case, other, flags), "chosen": on_chosen(pools, case, flags)}
        for name in flags.parts:
            rows = [row | {"of": of, "prompt": number} for of, row in parts[name]]
            pools.collector.evidence.write_json(f"{name}.json", rows)


def needed(requests: Sequence[int], power: np.ndarray, goal: float) -> float:
    """Between the counts that were tried, on a log scale. Infinite if it isn't reached."""
    if not (reached := np.flatnonzero(power >= goal)).size:
        return np.inf
    at = reached[0]
    if at == 0:
        return requests[0]
    return float(np.exp(np.interp(goal, power[at - 1 : at + 1], np.log(requests[at - 1 : at + 1]))))


def show_curves(by_kind: dict[str, list[dict]], plot: Path | None) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for edit, axes in zip(EDITS, figure.subplots(1, 3, sharey=True), strict=True):
        print(f"\n{edit}")
        for colour, kind in enumerate(("paper", "text", "text, chosen", "gradients", "gradients, chosen")):
            if not (rows := [row for row in by_kind[kind] if row["edit"] == edit]):
                continue
            requests, prompts = (sorted({row[key] for row in rows}) for key in ("requests", "prompt"))
            cells = defaultdict(list)
            for row in rows:
                cells[row["prompt"], row["requests"]].append(row["p"] <= ALPHA)
            table = np.array([[np.mean(cells[prompt, n]) for n in requests] for prompt in prompts])
            resampled = table[np.random.default_rng(0).integers(len(table), size=(2000, len(table)))].mean(
                axis=1
            )
            powers = " ".join(
                f"{n}:{power:.2f}" for n, power in zip(requests, table.mean(axis=0), strict=True)
            )
            print(f"  {kind}, {len(prompts)} prompts: {powers}")
            for goal in (0.5, 0.8):
                spread = np.percentile(
                    [needed(requests, own, goal) for own in resampled], [2.5, 97.5], method="nearest"
                )
                print(
                    f"    {goal:.0%} at {needed(requests, table.mean(axis=0), goal):.0f} ({spread[0]:.0f} "
                    f"to {spread[1]:.0f})"
                )
            axes.semilogx(requests, table.mean(axis=0), f"C{colour}o-", base=2, label=kind)
        axes.set(title=edit.capitalize(), xlabel="Target requests", ylim=(0, 1.03))
        axes.xaxis.set_major_formatter("{x:g}")
    figure.axes[0].set_ylabel("Mean power")
    figure.axes[0].legend(frameon=False, fontsize=8)
    if plot:
        figure.savefig(plot, dpi=100, metadata={"Software": None})


def show_shares(rows: Sequence[dict]) -> None:
    """What the last look's share of alpha buys and costs."""
    runs = defaultdict(list)
    for row in rows:
        if row["edit"] != "rewording":
            runs[row["prompt"], row["edit"], row["draw"]].append(row)
    for last in (0.25, 0.4, 0.6, 0.8, 1):
        found, spent = [], []
        for looks in runs.values():
            shares = [(1 - last) / (len(looks) - 1) + 1e-12] * (len(looks) - 1) + [last]
            stops = [
                shared_p([look["p"]], [share]) <= ALPHA for look, share in zip(looks, shares, strict=True)
            ]
            found.append(any(stops))
            spent.append(looks[stops.index(True) if any(stops) else -1]["requests"])
        print(f"  last look's share {last}: power {np.mean(found):.2f}, mean requests {np.mean(spent):.0f}")


def show(flags: argparse.Namespace) -> None:
    by_kind = defaultdict(list)
    for path in sorted(flags.runs.glob(f"{flags.split}-*/*chosen.json")):
        for row in json.loads(path.read_text()):
            by_kind[row["of"]].append(row)
    show_curves(by_kind, flags.plot)
    print()
    show_shares(by_kind["gradients"])
    for kind, rows in by_kind.items():
        if named := [row for row in rows if "named" in row]:
            for requests in [None, *sorted({row["requests"] for row in named if "requests" in row})]:
                hits = [row["named"] for row in named if requests in (None, row.get("requests"))]
                print(
                    f"{kind}, {requests or 'all'}: the word is in the first three: "
                    f"{rate(sum(hits), len(hits))}"
                )
        if kind.startswith("null"):
            print(f"{kind}: {rate(sum(row['p'] <= ALPHA for row in rows), len(rows))}")
        if kind.startswith("another"):
            print(f"{kind}: requests {[row['requests'] for row in rows]}")
    for edit in ("typo", "word") if by_kind["logprobs"] else ():
        rows = [row for row in by_kind["logprobs"] if row["edit"] == edit]
        gaps = np.percentile([row["gap"] for row in rows], [0, 50, 100]).round(3)
        print(
            f"logprobs, {edit}, 8 requests: {rate(sum(row['p'] <= ALPHA for row in rows), len(rows))}; "
            f"gaps {gaps}"
        )


def main() -> None:
    options = parser(__doc__, needs_data=False)
    pooled.add_flags(options)
    add_shard_flag(options)
    options.add_argument("--split", default="measured", choices=("measured", "tuning"))
    options.add_argument(
        "--parts", nargs="*", default=["unchosen", "chosen"], help="none only shows the results"
    )
    options.add_argument("--replies", type=int, default=16, help="to each probe, for the paper's test")
    options.add_argument("--studied", type=int, default=8, help="to each probe, for ours")
    options.add_argument("--draws", type=int, default=10)
    options.add_argument("--nulls", type=int, default=50, help="for each prompt and kind of evidence")
    options.add_argument("--plot", type=Path, metavar="FILE")
    flags = options.parse_args()
    for number in shard(list(range(len(cases(flags.split)))), flags) if flags.parts else ():
        measured(number, flags)
    show(flags)


if __name__ == "__main__":
    main()
