"""`match`: is the target closer to the prompt than independent rewrites of it are?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from promptwitness.audits.verify import fairness, writing
from promptwitness.audits.verify.difference import ByProbe, text_kernels
from promptwitness.audits.verify.examination import Examined, ask_by_role, schedule
from promptwitness.audits.verify.explaining import other_model, own_cap
from promptwitness.audits.verify.looks import Look
from promptwitness.audits.verify.planning import role_for
from promptwitness.audits.verify.setup import Setup
from promptwitness.audits.verify.sides import uneven_blanks
from promptwitness.framework.roles import DECOY, REFERENCE, TARGET
from promptwitness.runs import policy
from promptwitness.stats.permutation import Floats
from promptwitness.stats.ranks import match_p, mmd_both_ways
from promptwitness.text.embeddings import Encoder
from promptwitness.text.measures import words

REPLIES, LEVEL = 32, 2

_DISTINCT = 0.8


def p_match(setup: Setup, examined: Sequence[Examined]) -> float | None:
    """None, with the reason among the warnings, where the test would not mean what it says."""
    standing = [one for one in examined if one.p_value > setup.settings.alpha]
    if not standing:
        return None
    count, reasons = setup.settings.decoys, [_obstacle(setup, one) for one in standing]
    decoys = [] if all(reasons) else writing.rewordings(setup, setup.settings.decoy_level, count)
    if all(reasons):
        reason = reasons[0]
    elif len(decoys) < count:
        reason = f"the helper model wrote {len(decoys)} of {count} decoys, and otherwise copies or rubbish"
    elif len({tuple(words(decoy)) for decoy in decoys}) < _DISTINCT * count:
        reason = "the helper model repeats itself, so its decoys are not independent rewrites"
    else:
        tested = [one for one, reason in zip(standing, reasons, strict=True) if not reason]
        if ranks := list(filter(None, (_rank(setup, one, decoys) for one in tested))):
            # Each reference is one more chance of a false match.
            return min(1.0, len(examined) * min(ranks))
        reason = "no probe got two replies under every decoy"
    setup.warnings.append(f"`match` was not tested, because {reason}.")
    return None


def _obstacle(setup: Setup, examined: Examined) -> str | None:
    look = examined.looks[-1]
    arms = look.evened.arms.values()
    if look.evened.replaying or any(map(fairness.replays, arms)):
        return "a side is deterministic or cached, and the test needs sampled replies"
    return unlike_sides(look, setup.settings.alpha)


def unlike_sides(look: Look, alpha: float) -> str | None:
    """Why the reference, under a decoy, couldn't stand in for the target."""
    if look.evened.cut_to or own_cap(look):
        return "the sides' replies are cut at different lengths. Give both one cap, or one that none reaches"
    if blanks := uneven_blanks(look.evened, alpha):
        return blanks
    settings = [about["sampling"] for about in look.evened.about.values()]
    if other_model(look) or (all(settings) and settings[0] != settings[1]):
        return "the reference seems to have another model or other settings than the target"
    return None


def _rank(setup: Setup, examined: Examined, decoys: Sequence[str]) -> float | None:
    counts, role = schedule(setup)[0][0], role_for(DECOY, examined.reference)
    # Two decoys may be alike, and must still get replies of their own.
    stride = max(counts.values())
    trials = {
        str(at): [
            replace(t, sample=t.sample + at * stride)
            for t in setup.trials(role, examined.reference, decoy, counts)
        ]
        for at, decoy in enumerate(decoys)
    }
    replies = ask_by_role(setup, trials, policy.FAILED_SHARE)
    others = [fairness.arm_of(own, replies[name]) for name, own in trials.items()]
    arms = examined.looks[-1].evened.arms
    return closeness_p(arms[REFERENCE], [arms[TARGET], *others], setup.encoder, setup.settings.seed)


def closeness_p(
    known: ByProbe, others: Sequence[ByProbe], encoder: Encoder | None, seed: int
) -> float | None:
    """The rank test for the first of `others`. None if no probe has two replies in every arm."""
    found = distances(known, others, encoder, seed)
    return match_p(*found) if found.any() else None


def distances(known: ByProbe, others: Sequence[ByProbe], encoder: Encoder | None, seed: int) -> Floats:
    """`mmd_both_ways`, summed over probes and kernels, which are fitted on `known`."""
    totals = np.zeros((2, len(others)))
    for probe in [probe for probe in known if all(len(arm.get(probe, ())) > 1 for arm in (known, *others))]:
        # The ranks are fair only at equal counts, which a failed call or a blank would upset.
        count, size = min(len(arm[probe]) for arm in others), len(known[probe])
        texts = [*known[probe], *(text for arm in others for text in arm[probe][:count])]
        samples = np.arange(size, len(texts)).reshape(-1, count)
        for name, kernel in text_kernels(texts, encoder, seed, size).items():
            # Lengths vary far more by chance than content does, and would drown it.
            totals += (0.1 if name == "length" else 1) * mmd_both_ways(kernel, np.arange(size), samples)
    return totals
