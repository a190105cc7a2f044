"""Questioning a target, look after look, until it differs from every reference or the looks run out."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from promptwitness.audits.verify import planning
from promptwitness.audits.verify.looks import Look, look_at_sides
from promptwitness.audits.verify.setup import GREEDY, LOGPROBS, TEXT, Setup
from promptwitness.audits.verify.sides import Side
from promptwitness.chat import Reply
from promptwitness.framework.roles import REFERENCE, TARGET
from promptwitness.runs import policy
from promptwitness.runs.evidence import Record
from promptwitness.runs.trial import Trial
from promptwitness.stats.permutation import smallest_p
from promptwitness.stats.sequential import FIRST_LOOK, look_shares, look_sizes, shared_p

Counts = dict[str, int]
"""Replies by probe."""

_NOWHERE_NEAR = 0.1


@dataclass
class Examined:
    """A target against one reference."""

    reference: str
    shares: list[float]
    looks: list[Look] = field(default_factory=list)
    requests: list[int] = field(default_factory=list)
    """The target's, at each look."""

    @property
    def p_value(self) -> float:
        return shared_p([look.p_value for look in self.looks], self.shares) if self.looks else 1.0


def schedule(setup: Setup) -> list[tuple[Counts, Counts]]:
    """For each look, the target's replies and a reference's. None of it depends on what they say."""
    settings, probes = setup.settings, setup.probes
    target: list[Counts]
    if settings.samples:
        target = [dict.fromkeys(probes, settings.samples)]
    elif settings.decoys:
        target = [planning.spread(settings.max_replies, probes[: settings.max_replies // 2])]
    else:
        most = min(settings.max_replies, len(probes)) if setup.evidence == GREEDY else settings.max_replies
        target = [planning.spread(size, probes) for size in look_sizes(most)]
    return [(counts, _reference_counts(setup, counts)) for counts in target]


def _reference_counts(setup: Setup, target: Counts) -> Counts:
    settings = setup.settings
    if fixed := settings.reference_samples or settings.samples or setup.evidence == GREEDY:
        return dict.fromkeys(target, int(fixed))
    return planning.reference_counts(target, 4 if setup.evidence == TEXT else 2)


def examine(setup: Setup, role: str, prompt: str | None, references: Sequence[str]) -> list[Examined]:
    looks = schedule(setup)
    found = [Examined(reference, look_shares(len(looks))) for reference in references]
    # One probe that an app won't take mustn't stop the first look, unless a gate could then pass without it.
    is_strict = setup.settings.samples or setup.settings.fail_if_different
    failed_share = policy.FAILED_SHARE if is_strict else 1 / FIRST_LOOK
    logprobs = setup.evidence == LOGPROBS
    # A role other than the target's is the first reference, standing in for it.
    side = TARGET if role == TARGET else REFERENCE
    for counts in looks:
        if not (undecided := [one for one in found if one.p_value > setup.settings.alpha]):
            break
        trials = {role: setup.trials(role, side, prompt, counts[0], logprobs=logprobs)}
        for name in (one.reference for one in undecided):
            trials[name] = setup.trials(name, name, setup.settings.prompt, counts[1], logprobs=logprobs)
        replies = ask_by_role(setup, trials, failed_share)
        target = side_of(setup, side, TARGET, trials[role], replies[role])
        for one in undecided:
            known = side_of(setup, one.reference, REFERENCE, trials[one.reference], replies[one.reference])
            sides = {TARGET: target, REFERENCE: known}
            one.looks.append(look_at_sides(setup, one.reference, sides, is_last=counts is looks[-1]))
            one.requests.append(len(trials[role]))
        if len(counts[0]) == len(setup.probes) and all(map(_has_seen_all, undecided)):
            break
    return found


def _has_seen_all(examined: Examined) -> bool:
    """Asking a cached target again brings nothing new. But a look that barely could reject is no answer."""
    look, share = examined.looks[-1], examined.shares[len(examined.looks) - 1]
    return (
        TARGET in look.evened.replaying
        and look.evened.counted_once
        and look.p_value > _NOWHERE_NEAR
        and smallest_p(look.difference.pooled.design.counts, 10**9) < share * 1e-5
    )


def ask_by_role(
    setup: Setup, trials: Mapping[str, Sequence[Trial]], failed_share: float
) -> dict[str, list[Reply | None]]:
    replies = iter(setup.ask([trial for own in trials.values() for trial in own], failed_share))
    return {role: list(itertools.islice(replies, len(own))) for role, own in trials.items()}


def side_of(
    setup: Setup, model: str, role: str, trials: Sequence[Trial], replies: Sequence[Reply | None]
) -> Side:
    records = [
        Record(role, trial.sample, trial.turns, reply)
        for trial, reply in zip(trials, replies, strict=True)
        if reply
    ]
    sampling = None if setup.settings.sampling[model] is None else setup.sampling(model).chosen()
    return Side(setup.settings.names[model], sampling, records, len(trials) - len(records))
