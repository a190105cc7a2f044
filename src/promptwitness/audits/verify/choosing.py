"""Choosing the probes on which edits of the prompt change the reference's replies most.

It uses replies of its own, which the test never sees, and sends the target nothing.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import mean

from promptwitness.audits.verify import fairness, study
from promptwitness.audits.verify.difference import content_kernel, pool, text_kernels
from promptwitness.audits.verify.setup import Setup
from promptwitness.framework.roles import REFERENCE, REHEARSAL
from promptwitness.stats.describe import likeness
from promptwitness.text.edits import roughened

CHOSEN = 8

_SCORED, _SAMPLED = (1, 3), (2, 6)
"""Replies to every probe, and then to those in the running."""


def ranked_probes(setup: Setup, count: int) -> list[str]:
    """Best first. The first probe keeps its place, since the target has already been tried with it."""
    first, *others = setup.probes
    measure = _divergence if setup.can_study else _distance
    ranked, running = others, len(others)
    for replies in _SCORED if setup.can_study else _SAMPLED:
        scores = measure(setup, dict.fromkeys(ranked[:running], replies))
        ranked = sorted(ranked[:running], key=lambda probe: -scores.get(probe, -math.inf)) + ranked[running:]
        running = 2 * count
    return [first, *ranked]


def most_requests(probes: int, count: int, *, local: bool) -> int:
    first, second = _SCORED if local else _SAMPLED
    return ((probes - 1) * first + min(probes - 1, 2 * count) * (second - first)) * (1 if local else 2)


def _edits(setup: Setup, share: float, count: int) -> list[str]:
    rng = setup.rng("choosing")
    return [roughened(setup.prompt, share, rng) for _ in range(count)]


def _divergence(setup: Setup, counts: Mapping[str, int]) -> dict[str, float]:
    """How far edits move a reply's log-probabilities. Half the sum of their squares is about the KL."""
    trials = setup.trials(REHEARSAL, REFERENCE, setup.prompt, counts, logprobs=True)
    said = [
        (t, reply) for t, reply in zip(trials, setup.ask(trials, 1), strict=True) if reply and reply.logprobs
    ]
    edits = _edits(setup, 0.15, _SCORED[-1])
    work = [(edits[trial.sample], (trial.turns[0], study.spelt(reply))) for trial, reply in said]
    by_probe = defaultdict(list)
    for (trial, reply), edited in zip(said, study.scored(setup.ask, REFERENCE, work), strict=True):
        # The root keeps one lucky reply from deciding.
        by_probe[trial.turns[0]].append(math.hypot(*study.differences(reply, edited)))
    return {probe: mean(values) for probe, values in by_probe.items()}


def _distance(setup: Setup, counts: Mapping[str, int]) -> dict[str, float]:
    """With text alone, a few replies show only larger edits."""
    once, replies = dict.fromkeys(counts, 1), max(counts.values())
    arms = [_replies(setup, [setup.prompt], counts), _replies(setup, _edits(setup, 0.5, replies), once)]
    if not arms[0].keys() & arms[1].keys():
        return {}
    pooled = pool(*arms)
    content = content_kernel(text_kernels(pooled.texts, setup.encoder, setup.settings.seed))
    found = zip(pooled.probes, likeness(content, pooled.design), strict=True)
    return {probe: own.gap / (own.spread + 0.1) for probe, own in found if sum(own.counts) > 2}


def _replies(setup: Setup, prompts: Sequence[str], counts: Mapping[str, int]) -> dict[str, list[str]]:
    trials = [trial for prompt in prompts for trial in setup.trials(REHEARSAL, REFERENCE, prompt, counts)]
    return fairness.arm_of(trials, setup.ask(trials, 1))
