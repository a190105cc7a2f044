"""How many requests `verify` needs to see a small edit, against Prompt Detective's test."""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import verification_pools as pooled
from benchmarks.common import add_shard_flag, parser, shard
from benchmarks.verification_figures import ALPHA, EDITS, PARTS, show
from benchmarks.verification_pools import SHUFFLES, UNCHOSEN, Pools, cases, setup
from promptwitness.audits.verify import explaining, fairness
from promptwitness.audits.verify.difference import pool
from promptwitness.audits.verify.examination import Examined, examine
from promptwitness.audits.verify.setup import GRADIENTS, GREEDY, LOGPROBS, TEXT, Setup
from promptwitness.chat import Reply
from promptwitness.framework.roles import REFERENCE, TARGET
from promptwitness.runs.trial import Trial
from promptwitness.stats.cosine import cosine_test
from promptwitness.stats.sequential import look_shares
from promptwitness.text.embeddings import BERT

REFERENCE_REPLIES = 8
FIRST_SHARE = look_shares(5)[0]
"""Of alpha, for the first of the default five looks."""


def run(own: Setup, prompt: str) -> Examined:
    return examine(own, TARGET, prompt, [REFERENCE])[0]


def counts_up_to(most: int) -> list[int]:
    return [*(count for count in (1, 2, 4, 8, 16, 32, 64) if count < most), most]


def paper_p(pools: Pools, prompts: Sequence[str], sizes: dict[str, int], count: int, draw: int) -> float:
    own = setup(pools.drawing(draw, sizes), "", UNCHOSEN, TEXT)
    arms = []
    for prompt in prompts:
        trials = own.trials(TARGET, TARGET, prompt, dict.fromkeys(UNCHOSEN, count))
        arms.append(fairness.arm_of(trials, own.ask(trials, 0)))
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


def studied(case: dict, flags: argparse.Namespace) -> dict[str, int]:
    """Replies to each probe, the same for chosen probes as for the others."""
    return {case["prompt"]: 2 * flags.studied, case["typo"]: flags.studied, case["word"]: flags.studied // 2}


def on_unchosen(
    pools: Pools, case: dict, other: str, flags: argparse.Namespace
) -> Iterator[tuple[str, dict]]:
    prompt, most = case["prompt"], flags.replies
    sizes = {prompt: most, case["typo"]: most, case["word"]: most // 2, case["rewording"]: 8}
    pools.fill(sizes | {other: 2}, UNCHOSEN)
    for edit in EDITS:
        for count in counts_up_to(sizes[case[edit]]):
            for draw in range(flags.draws):
                p = paper_p(pools, [case[edit], prompt], sizes, count, draw)
                yield "paper", {"edit": edit, "draw": draw, "requests": 8 * count, "p": p}
    few = studied(case, flags) | {case["rewording"]: 2}
    yield from (("gradients", row) for row in curve(pools, case, UNCHOSEN, GRADIENTS, few, flags.draws))
    text = {edited: min(size, flags.studied) for edited, size in sizes.items()} | {prompt: most}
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
    prompt, sizes = case["prompt"], studied(case, flags)
    probes = pools.ranked_probes(prompt)[:8]
    yield "probes", {"probes": probes}
    pools.fill(sizes, probes)
    yield from (("text, chosen", row) for row in curve(pools, case, probes, TEXT, sizes, flags.draws // 2))
    for row in curve(pools, case, probes, GRADIENTS, sizes, flags.draws):
        yield "gradients, chosen", row
    for edit in ("typo", "word"):
        for draw in range(flags.draws):
            ask = pools.drawing(draw, sizes)
            own = setup(ask, prompt, probes, LOGPROBS, samples=1, reference_samples=8, seed=draw)
            look = run(own, case[edit]).looks[0]
            row = {"edit": edit, "p": look.p_value / FIRST_SHARE, "gap": look.logprob_gaps["median"]}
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


def on_chosen_by_text(pools: Pools, case: dict, flags: argparse.Namespace) -> Iterator[tuple[str, dict]]:
    """As with a hosted reference, which can't score a reply."""
    probes, most = pools.ranked_probes(case["prompt"], local=False)[:8], flags.studied // 2
    yield "probes", {"probes": probes}
    sizes = {case["prompt"]: 2 * most, case["typo"]: most, case["word"]: most}
    pools.fill(sizes, probes)
    for row in curve(pools, case, probes, TEXT, sizes, flags.draws // 2):
        yield "text, chosen by text", row


def on_greedy(pools: Pools, case: dict, flags: argparse.Namespace) -> Iterator[tuple[str, dict]]:
    """A probe has one greedy reply, so null runs differ only in which probes they ask."""
    prompt, ranked = case["prompt"], pools.ranked_probes(case["prompt"])[:32]

    def ask(trials: Sequence[Trial], failed_share: float) -> list[Reply | None]:
        """Both sides share the one reply to a request."""
        return pools.ask([replace(trial, role=TARGET) for trial in trials], failed_share)

    for edit in ("typo", "word"):
        look = run(setup(ask, prompt, ranked, GREEDY, max_replies=8), case[edit]).looks[0]
        yield "greedy", {"edit": edit, "p": look.p_value / FIRST_SHARE, "gap": look.logprob_gaps["median"]}
    run(setup(ask, prompt, ranked, GREEDY, samples=1), prompt)  # One batch is quicker than many.
    for draw in range(flags.nulls):
        own = setup(ask, prompt, random.Random(draw).sample(ranked, 16), GREEDY, max_replies=16)
        yield "null, greedy", {"p": run(own, prompt).p_value}


def measured(number: int, flags: argparse.Namespace) -> None:
    every = cases(flags.split)
    case, other = every[number], every[number - 1]["prompt"]
    with pooled.pools(flags, f"{flags.split}-{number}") as pools:
        parts = {
            "unchosen": on_unchosen(pools, case, other, flags),
            "chosen": on_chosen(pools, case, flags),
            "by-text": on_chosen_by_text(pools, case, flags),
            "greedy": on_greedy(pools, case, flags),
        }
        for name in flags.parts:
            rows = [row | {"of": of, "prompt": number} for of, row in parts[name]]
            pools.collector.evidence.write_json(f"{name}.json", rows)


def main() -> None:
    options = parser(__doc__, needs_data=False)
    pooled.add_flags(options)
    add_shard_flag(options)
    options.add_argument("--split", default="measured", choices=("measured", "tuning"))
    options.add_argument("--parts", nargs="*", default=PARTS, help="none only shows the results")
    options.add_argument("--replies", type=int, default=64, help="to each probe, for the paper's test")
    options.add_argument("--studied", type=int, default=16, help="to each probe, for ours")
    options.add_argument("--draws", type=int, default=10)
    options.add_argument("--nulls", type=int, default=50, help="for each prompt and kind of evidence")
    options.add_argument("--plot", type=Path, metavar="FILE")
    flags = options.parse_args()
    for number in shard(list(range(len(cases(flags.split)))), flags) if flags.parts else ():
        measured(number, flags)
    show(flags)


if __name__ == "__main__":
    main()
