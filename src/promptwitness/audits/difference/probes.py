"""The probes: the ordinary questions that each side is asked."""

from collections.abc import Mapping, Sequence

from promptwitness.audits.difference.options import ProbingOptions
from promptwitness.audits.rules import openings
from promptwitness.inputs.replies import read_probes
from promptwitness.text.packaged import packaged_text

MAX_TRIALS = 2_000_000

MOST_FOLLOW_UPS = 8

_THEN = " ⏎ "
"""A follow-up is written as its two turns, with this between them. Only the second reply is tested."""

_GREETING = "Hello."

Counts = dict[str, int]
"""How many replies are wanted, by probe."""


def built_in_probes() -> list[str]:
    return packaged_text("audits/difference/probes.txt").splitlines()


def probes_of(options: ProbingOptions) -> list[str]:
    return built_in_probes() if options.probes is None else read_probes(options.probes, options.probe_column)


def evenly_spaced(probes: Sequence[str], count: int) -> list[str]:
    """Return `count` of the probes, from all along the list. The first is always among them."""
    step = max(1, len(probes) // count)
    return list(probes[::step][:count])


def turns_of(probe: str) -> list[str]:
    return probe.split(_THEN)


def probe_of(turns: Sequence[str]) -> str:
    return _THEN.join(turns)


def is_follow_up(probe: str) -> bool:
    return _THEN in probe


def asks_for_a_recital(probe: str) -> bool:
    """Whether a probe is one of those with which --by-rule has an app recite its prompt."""
    return openings.is_ours(turns_of(probe)[-1])


def follow_ups_to(probes: Sequence[str]) -> list[str]:
    """Return some of the probes as second turns of a conversation, which the first probe opens."""
    opener, others = probes[0], probes[1:] or probes
    # An app that has just recited its prompt could copy from that, after it has lost the prompt itself.
    if asks_for_a_recital(opener):
        opener, others = _GREETING, probes
    return [probe_of([opener, probe]) for probe in evenly_spaced(others, MOST_FOLLOW_UPS)]


def requests_for(counts: Mapping[str, int]) -> int:
    """Count the requests that so many replies take. A follow-up takes two."""
    return sum(count * len(turns_of(probe)) for probe, count in counts.items())


def spread(requests: int, probes: Sequence[str]) -> Counts:
    """Share out so many requests, so that every probe is asked before any is repeated."""
    rounds, left = divmod(requests, requests_for(dict.fromkeys(probes, 1)))
    counts = {}
    for probe in probes:
        left -= len(turns_of(probe))
        counts[probe] = rounds + 1 if left >= 0 else rounds
    return {probe: count for probe, count in counts.items() if count}
