"""Treating both arms alike before they are tested, so that our own handling is never the difference."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median

from promptwitness.audits.verify.difference import ByProbe
from promptwitness.chat import Outcome, Reply
from promptwitness.runs.evidence import Record
from promptwitness.runs.trial import Trial
from promptwitness.stats.permutation import smallest_p
from promptwitness.text.normalise import comparable

Arms = dict[str, dict[str, list[str]]]

_REPLAYING = 0.8
_ALWAYS, _SELDOM = 0.9, 0.3
_FEWEST_REPEATS = 4


def as_text(reply: Reply) -> str:
    """A refusal or a block with no words is still behaviour, and must differ from a blank."""
    text = comparable(reply.text)
    return text or (f"[{reply.outcome.value}]" if reply.outcome in (Outcome.REFUSED, Outcome.BLOCKED) else "")


def arm_of(trials: Sequence[Trial], replies: Sequence[Reply | None]) -> dict[str, list[str]]:
    """Texts by probe, without the failures and blanks."""
    arm: dict[str, list[str]] = {}
    for trial, reply in zip(trials, replies, strict=True):
        if reply and (text := as_text(reply)):
            arm.setdefault(trial.turns[0], []).append(text)
    return arm


def common_lengths(records: Sequence[Record]) -> dict[str, int]:
    """By probe, a number of characters up to which no reply was cut short by an output cap.

    One length serves all probes, since a probe's own would end just where one side's token does. A capped
    reply far shorter than its side's others shortens only its own probe, or it would blind the whole test.
    """
    sizes = [(record, len(as_text(record.reply).rstrip("\ufffd"))) for record in records]
    capped = [(record, size) for record, size in sizes if size and record.reply.hit_cap]
    usual = {
        role: median(size for r, size in sizes if r.role == role) for role in {r.role for r, _ in capped}
    }
    shared = min((size for record, size in capped if size >= usual[record.role] / 2), default=None)
    lengths = dict.fromkeys((record.turns[0] for record in records), shared) if shared else {}
    for record, size in capped:
        lengths[record.turns[0]] = min(size, lengths.get(record.turns[0], size))
    return lengths


def clipped(arms: Arms, lengths: Mapping[str, int]) -> Arms:
    return {
        role: {probe: [text[: lengths.get(probe)].rstrip() for text in texts] for probe, texts in arm.items()}
        for role, arm in arms.items()
    }


def replays(arm: ByProbe) -> bool:
    """Whether asking again nearly always brought a reply that had been seen."""
    return repeated_share(arm) >= _REPLAYING


def repeated_share(arm: ByProbe) -> float:
    """How often asking again brought a reply that had been seen. A few repeats count as none."""
    asked_again = sum(len(texts) - 1 for texts in arm.values())
    repeats = sum(len(texts) - len(set(texts)) for texts in arm.values())
    return repeats / asked_again if repeats >= _FEWEST_REPEATS else 0.0


def changed_probes(arms: Arms) -> list[str] | None:
    """Of a deterministic app, the probes that got other replies. None if it doesn't seem to be one.

    Two caches of sampled replies would differ nearly everywhere, so sides that mostly agree have none.
    """
    first, second = arms.values()
    shared = [probe for probe in first if probe in second]
    changed = [probe for probe in shared if set(first[probe]) != set(second[probe])]
    return changed if replays(second) and 2 * len(changed) <= len(shared) else None


def first_replies_only(arms: Arms, replaying: Sequence[str]) -> Arms:
    return {
        role: {probe: texts[:1] if role in replaying else texts for probe, texts in arm.items()}
        for role, arm in arms.items()
    }


def has_room(arms: Arms, alpha: float) -> bool:
    """Whether a test of so many replies could reject, with some to spare."""
    first, second = arms.values()
    counts = [(len(first[probe]), len(second[probe])) for probe in first if probe in second]
    return smallest_p(counts, 10**9) <= alpha / 3


def repeat_warning(name: str, counted_once: bool) -> str:
    effect = (
        "Only its first reply to each probe was counted, which weakens the test."
        if counted_once
        else "The test takes replies to be independent, so a cache alone could make it report a difference."
    )
    return f"{name} repeats identical replies: it is deterministic, or a cache replays them. {effect}"


def canned_warnings(arms: Mapping[str, ByProbe]) -> list[str]:
    return [
        f"Every reply from {name} is identical, whatever the probe. Check that it is an answer, and not a "
        "cached or fixed message."
        for name, arm in arms.items()
        if len(arm) > 1 and len({text for texts in arm.values() for text in texts}) == 1
    ]


def agreement(arm: ByProbe) -> float:
    """How often two replies in a row to one probe are the same. More replies don't raise it."""
    pairs = [one == other for texts in arm.values() for one, other in pairwise(texts)]
    return sum(pairs) / len(pairs) if len(pairs) >= _FEWEST_REPEATS else 0.0


def cache_sign(live: ByProbe, known: ByProbe) -> str | None:
    """Why replies to one probe may be copies of one draw. Those would pass for a change in any probe."""
    if agreement(live) >= _ALWAYS and agreement(known) < _SELDOM:
        return "The app now repeats its replies, as a cache does. Turn the cache off"
    unseen = [set(texts).isdisjoint(known[probe]) for probe, texts in live.items() if probe in known]
    if agreement(known) >= _ALWAYS and len(unseen) > 2 and 2 * sum(unseen) > len(unseen):
        return (
            "The known replies repeat themselves, and most questions now get other ones. A deterministic app "
            "that does this has changed, but a cache that was filled afresh does it too. If the app has no "
            "cache, it has changed. If it has one, turn it off"
        )
    return None
