"""One look at two arms: every test that the evidence allows, joined in one p-value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import mean, median
from typing import Any

from promptwitness.audits.verify import study
from promptwitness.audits.verify.access import FEWEST_PROBES
from promptwitness.audits.verify.difference import Difference, Pooled, find_difference, pool
from promptwitness.audits.verify.setup import GRADIENTS, GREEDY, LOGPROBS, Setup
from promptwitness.audits.verify.sides import Evened, Side, even_out
from promptwitness.audits.verify.study import Disagreement
from promptwitness.chat import Reply
from promptwitness.framework.roles import REFERENCE, TARGET
from promptwitness.stats.ranks import excess_p
from promptwitness.stats.sequential import shared_p

_OPENINGS_TOLERANCE = 0.1
"""In nats. Two servers share only a token or two of a reply, too few for their rounding to average out."""


@dataclass
class Look:
    evened: Evened
    difference: Difference
    p_value: float
    likelihood_gap: float | None = None
    """How much likelier the reference finds a token of the first arm than one of the second, in nats."""
    disagreements: list[Disagreement] = field(default_factory=list)
    logprob_gaps: dict[str, Any] | None = None


def look_at_sides(setup: Setup, reference: str, sides: Mapping[str, Side], *, is_last: bool) -> Look:
    sampling = setup.sampling(reference)
    neutral = setup.can_study and sampling.temperature == sampling.top_p == 1
    evened = even_out(sides, setup.settings.alpha, is_last=is_last)
    look = look_at_arms(setup, reference, evened, anchored=neutral)
    if setup.evidence in (LOGPROBS, GREEDY):
        _add_gaps(look, setup, reference, sides)
        p_value = look.logprob_gaps["p_value"] if look.logprob_gaps else 1.0
        # At temperature 0, rounding alone changes a reply's text for good. So the text goes untested, but
        # only where the gaps can stand in for it: two servers give none once their replies part.
        scored = setup.can_study and look.logprob_gaps and look.logprob_gaps["probes"] >= FEWEST_PROBES
        alone = sampling.temperature == 0 and scored
        look.p_value = p_value if alone else shared_p([look.p_value, p_value], [0.5, 0.5])
    return look


def look_at_arms(setup: Setup, reference: str, evened: Evened, *, anchored: bool = False) -> Look:
    pooled, settings, gradients, likelihood_gap = pool(*evened.arms.values()), setup.settings, None, None
    if setup.evidence == GRADIENTS:
        # In steps of 16, so that the next look seldom has to study the same replies again.
        length = min(study.CHARACTERS, max(16, (evened.cut_to or study.CHARACTERS) // 16 * 16))
        pairs = [(probe, study.whole_words(text, length) or text[:length]) for probe, text in pooled.pairs()]
        replies = study.studied(setup.ask, study.gradient_trials(reference, setup.prompt, pairs))
        gradients = study.as_array(replies)
        likelihood_gap = _likelihood_gap(pooled, replies)
    difference = find_difference(
        pooled,
        settings.method,
        setup.encoder,
        settings.seed,
        gradients,
        anchored=anchored,
        shuffles=setup.shuffles,
    )
    return Look(evened, difference, difference.test.p_value, likelihood_gap)


def _likelihood_gap(pooled: Pooled, replies: list[Reply]) -> float:
    first, second = list[float](), list[float]()
    for reply, is_first in zip(replies, pooled.design.first_arm, strict=True):
        (first if is_first else second).extend(value for _, value in reply.logprobs or ())
    return mean(first or [0]) - mean(second or [0])


def _add_gaps(look: Look, setup: Setup, reference: str, sides: Mapping[str, Side]) -> None:
    """How far the two sides' log-probabilities lie apart, against what rounding explains."""
    target, prompt, greedy = sides[TARGET].records, setup.prompt, setup.evidence == GREEDY
    tolerance = setup.settings.tolerance
    if setup.can_study:
        find = study.from_greedy if greedy else study.from_logprobs
        look.disagreements = find(setup.ask, reference, prompt, target)
        tolerance = tolerance or study.rounding_tolerance(look.disagreements)
    else:
        known = sides[REFERENCE].records
        # A score comes before any temperature, and a server's other log-probabilities may come after.
        if setup.settings.scoring_reference and setup.sampling(TARGET).temperature in (None, 0, 1):
            look.disagreements = study.from_logprobs(setup.ask, reference, prompt, target, is_hosted=True)
        else:
            look.disagreements = study.from_shared_openings(target, known)
        # Some servers disagree with themselves by far more than rounding.
        with_itself = study.gaps_by_probe(study.from_shared_openings(known, known), greedy=False)
        tolerance = max(tolerance or _OPENINGS_TOLERANCE, 2 * max(with_itself.values(), default=0))
    if gaps := list(study.gaps_by_probe(look.disagreements, greedy=greedy).values()):
        look.logprob_gaps = {
            "median": median(gaps),
            "tolerance": tolerance,
            "probes": len(gaps),
            "over": sum(gap > tolerance for gap in gaps),
            "p_value": excess_p(gaps, tolerance),
        }
