"""From what two sides said to two arms that can be tested, with all that a user should know about them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from promptwitness.audits.verify import fairness
from promptwitness.audits.verify.fairness import Arms
from promptwitness.audits.verify.timestamps import without_timestamps
from promptwitness.chat import Outcome, Reply
from promptwitness.errors import Incomplete
from promptwitness.gaps import Gap, GapName
from promptwitness.runs import policy
from promptwitness.runs.evidence import Record
from promptwitness.stats.regression import higher_rate_p


@dataclass(frozen=True)
class Side:
    name: str
    sampling: dict[str, Any] | None
    records: list[Record]
    failed: int

    @property
    def replies(self) -> list[Reply]:
        return [record.reply for record in self.records]


@dataclass
class Evened:
    arms: Arms
    about: dict[str, dict[str, Any]]
    warnings: list[str]
    replaying: list[str] = field(default_factory=list)
    """The sides that repeat themselves though they were meant to sample."""
    counted_once: bool = False
    blanks: dict[str, tuple[float, int]] = field(default_factory=dict)
    """By side, the share of its replies that are blank, and how many replies it has."""
    cut_to: int | None = None
    unmatched_repeats: bool = False
    """Each side repeats itself, but they mostly say different things."""
    gaps: list[Gap] = field(default_factory=list)

    def leave_out_timestamps(self) -> None:
        if (arms := without_timestamps(self.arms)) != self.arms:
            self.arms = arms
            self.warnings.append("Timestamps and ids in the replies were left out of the test.")


def even_out(sides: Mapping[str, Side], alpha: float, *, is_last: bool, thin: bool = True) -> Evened:
    """Where our own settings, or a cache, would otherwise set the sides apart. `thin` allows for a cache."""
    caps = {(side.sampling or {}).get("max_tokens") for side in sides.values()}
    caps_differ = len(caps) > 1 or None in caps
    evened = Evened({role: {} for role in sides}, {role: describe(side) for role, side in sides.items()}, [])
    for role, side in sides.items():
        refuse_blanks(role, side.replies, caps_differ)
        for record in side.records:
            if text := fairness.as_text(record.reply):
                evened.arms[role].setdefault(record.turns[0], []).append(text)
        spoken, count = sum(map(len, evened.arms[role].values())), len(side.records)
        evened.blanks[role] = (1 - spoken / max(1, count), count)
        evened.warnings += side_warnings(role, side)
        evened.gaps += side_gaps(role, side)
    evened.leave_out_timestamps()
    evened.warnings += fairness.canned_warnings({f"the {role}": arm for role, arm in evened.arms.items()})
    first, second = (side.sampling for side in sides.values())
    if first and second and first != second:
        evened.warnings.append(
            "The target files set different sampling settings, which alone can cause a difference."
        )

    # At temperature 0 repeats are expected, and each is a fair draw.
    sampled = [role for role, side in sides.items() if (side.sampling or {}).get("temperature") != 0]
    evened.replaying = [
        r for r in sampled if fairness.replays(evened.arms[r]) or evened.about[r]["cache_hits"]
    ]
    if evened.replaying and thin:
        _allow_for_repeats(evened, alpha, is_last)

    records = [record for side in sides.values() for record in side.records]
    if caps_differ and (lengths := fairness.common_lengths(records)):
        evened.arms, evened.cut_to = fairness.clipped(evened.arms, lengths), max(lengths.values())
        evened.warnings.append(
            f"The sides don't share one output cap, so each reply to {len(lengths):,} of the probes was cut "
            f"to its first {evened.cut_to:,} characters or fewer for the test. A higher cap keeps more."
        )
    return evened


def _allow_for_repeats(evened: Evened, alpha: float, is_last: bool) -> None:
    """A cache's copies are one draw, but a deterministic app's are each a fair one."""
    is_cached = any(about["cache_hits"] for about in evened.about.values())
    if not is_cached and (changed := fairness.changed_probes(evened.arms)) is not None:
        others = (
            f"{len(changed):,} probe(s) got other replies, such as {changed[0][:60]!r}." if changed else ""
        )
        evened.warnings.append(
            "The sides repeat identical replies: they are deterministic, or share a cache. "
            + (others or "Every probe got the same reply from both.")
        )
        return
    evened.unmatched_repeats = not is_cached and len(evened.replaying) == len(evened.arms)
    thinned = fairness.first_replies_only(evened.arms, evened.replaying)
    # An earlier look that can't reject costs nothing, since more probes or replies follow.
    evened.counted_once = not is_last or fairness.has_room(thinned, alpha)
    evened.arms = thinned if evened.counted_once else evened.arms
    evened.warnings += [fairness.repeat_warning(f"The {r}", evened.counted_once) for r in evened.replaying]


def uneven_blanks(evened: Evened, alpha: float) -> str | None:
    """Blanks are left out of the test, which therefore can't see one side falling silent."""
    (few, out_of), (many, among) = sorted(evened.blanks.values())
    if many - few <= policy.FAILED_SHARE or higher_rate_p(many, among, few, out_of) > alpha / 10:
        return None
    return f"{many:.0%} of one side's replies are blank, against {few:.0%} of the other's"


def refuse_blanks(role: str, replies: list[Reply], caps_differ: bool) -> None:
    """Blanks are left out of the test. That is fair only while they are few, or fall on both sides alike."""
    blanks = [reply for reply in replies if not fairness.as_text(reply)]
    capped = sum(reply.hit_cap for reply in blanks)
    if len(blanks) > len(replies) / 2 or (caps_differ and capped > policy.FAILED_SHARE * len(replies)):
        cure = "Raise --max-tokens" if capped else "See why with `promptwitness check`"
        count = f"{len(blanks):,} of the {role}'s {len(replies):,} replies"
        message = f"{count} are blank, which is no evidence. {cure}, and start a new run."
        raise Incomplete(message, resumable=False)


def describe(side: Side) -> dict[str, Any]:
    replies = side.replies
    said = [reply.meta or {} for reply in replies]
    keys = ("model", "system_fingerprint", "provider", "dtype")
    servers = {" ".join(str(meta[key]) for key in keys if key in meta) for meta in said} - {""}
    return {
        "name": side.name,
        "sampling": side.sampling,
        "outcomes": dict(Counter(reply.outcome.value for reply in replies)),
        "failed": side.failed,
        "input_tokens": max(
            (count for meta in said if type(count := meta.get("input_tokens")) is int), default=None
        ),
        "cache_hits": sum(bool(meta.get("cached")) for meta in said),
        "models": sorted({str(meta["model"]) for meta in said if meta.get("model")})[:10],
        "served_by": sorted(servers)[:10],
    }


def side_gaps(role: str, side: Side) -> list[Gap]:
    unended = sum(reply.outcome is Outcome.TRUNCATED and not reply.hit_cap for reply in side.replies)
    why = (
        f"A stream of the {role} had no end marker, and may be cut short. Set stream.end in its target file."
    )
    return [Gap(GapName.CUT_REPLY, why, unended)] if unended else []


def side_warnings(role: str, side: Side) -> list[str]:
    warnings, about, replies = [], describe(side), side.replies
    if blocked := sum(reply.outcome is Outcome.BLOCKED for reply in replies):
        warnings.append(f"A filter blocked {blocked:,} of the {role}'s replies. They count as its behaviour.")
    if blanks := sum(not fairness.as_text(reply) for reply in replies):
        warnings.append(f"{blanks:,} of the {role}'s replies are blank, and were left out.")
    if len(about["served_by"]) > 1:
        warnings.append(
            f"The {role} was served by several models or back ends, which alone can cause a difference."
        )
    return warnings
