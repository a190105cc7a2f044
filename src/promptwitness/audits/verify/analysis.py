"""From a run's inputs and evidence to its result. Nothing here calls a chat model."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from promptwitness.audits.verify import fairness
from promptwitness.audits.verify.difference import (
    METHOD_VERSIONS,
    Difference,
    find_difference,
    pool,
    require_enough,
)
from promptwitness.audits.verify.fairness import Arms
from promptwitness.audits.verify.planning import REFERENCE, TARGET
from promptwitness.audits.verify.result import MEANINGS, Comparison, Verdict
from promptwitness.chat import Outcome, Reply
from promptwitness.errors import Incomplete
from promptwitness.runs import policy
from promptwitness.runs.evidence import Evidence
from promptwitness.text.embeddings import Encoder

Inputs = Mapping[str, Any]
"""A manifest's `inputs`, as docs/runs.md lists them."""

TABLES = ("a", "b")


def analyse_tables(inputs: Inputs, arms: Arms, encoder: Encoder | None) -> tuple[Comparison, Difference]:
    """`compare`: the replies are the user's own, and are tested as they are."""
    names = {role: role.upper() for role in TABLES}
    warnings = [
        fairness.repeat_warning(names[role], False) for role in TABLES if fairness.replays(arms[role])
    ]
    warnings += fairness.canned_warnings({names[role]: arm for role, arm in arms.items()})
    about = {role: {"name": inputs["names"][role]} for role in TABLES}
    return _test("compare", inputs, arms, about, warnings, encoder)


def analyse_run(inputs: Inputs, evidence: Evidence, encoder: Encoder | None) -> tuple[Comparison, Difference]:
    """`verify`: the replies are evened out first, where our own settings would otherwise set them apart."""
    planned = dict.fromkeys((TARGET, REFERENCE), len(inputs["probes"]) * inputs["samples"])
    records = sorted((r for r in evidence.records.values() if r.role in planned), key=lambda r: r.sample)
    replies = {role: [record.reply for record in records if record.role == role] for role in planned}
    stored, failed = Counter(record.role for record in records), Counter(evidence.given_up.values())
    if reason := policy.shortfall(planned, stored, failed, policy.FAILED_SHARE):
        raise Incomplete(reason, evidence.path)
    sampling = inputs["sampling"]
    caps = {(settings or {}).get("max_tokens") for settings in sampling.values()}
    caps_differ = len(caps) > 1 or None in caps
    for role, own in replies.items():
        _refuse_blanks(role, own, caps_differ, evidence)

    arms: Arms = {role: {} for role in planned}
    for record in records:
        if text := fairness.as_text(record.reply):
            arms[record.role].setdefault(record.turns[0], []).append(text)
    about = {
        role: _describe(inputs["names"][role], replies[role], failed[role], sampling[role]) for role in arms
    }
    warnings = [
        *inputs["notes"],
        *(text for role in arms for text in _arm_warnings(role, about[role], replies[role])),
    ]
    warnings += fairness.canned_warnings({f"the {role}": arm for role, arm in arms.items()})
    if all(sampling.values()) and sampling[TARGET] != sampling[REFERENCE]:
        warnings.append(
            "The target files set different sampling settings, which alone can cause a difference."
        )

    # At temperature 0 repeats are expected, and each is a fair draw.
    sampled = [role for role in planned if (sampling[role] or {}).get("temperature") != 0]
    if replaying := [role for role in sampled if fairness.replays(arms[role]) or about[role]["cache_hits"]]:
        thinned = fairness.first_replies_only(arms, replaying, inputs["alpha"])
        warnings += [fairness.repeat_warning(f"The {role}", thinned is not None) for role in replaying]
        arms = thinned or arms

    if caps_differ and (lengths := fairness.common_lengths(records)):
        arms = fairness.clipped(arms, lengths)
        warnings.append(
            f"The sides don't share one output cap, so each reply to {len(lengths):,} of the probes was "
            "cut to its "
            f"first {max(lengths.values()):,} characters or fewer for the test. A higher cap keeps more."
        )
    return _test("verify", inputs, arms, about, warnings, encoder)


def _refuse_blanks(role: str, replies: list[Reply], caps_differ: bool, evidence: Evidence) -> None:
    """Blanks are left out of the test. That is fair only while they are few, or fall on both sides alike."""
    blanks = [reply for reply in replies if not fairness.as_text(reply)]
    capped = sum(reply.hit_cap for reply in blanks)
    if len(blanks) > len(replies) / 2 or (caps_differ and capped > policy.FAILED_SHARE * len(replies)):
        cure = "Raise --max-tokens" if capped else "See why with `promptwitness check`"
        message = (
            f"{len(blanks):,} of the {role}'s {len(replies):,} replies are blank, which is no evidence. "
        )
        raise Incomplete(f"{message}{cure}, and start a new run.", evidence.path, resumable=False)


def _describe(
    name: str, replies: list[Reply], failed: int, sampling: dict[str, Any] | None
) -> dict[str, Any]:
    said = [reply.meta or {} for reply in replies]
    keys = ("model", "system_fingerprint", "provider", "dtype")
    servers = {" ".join(str(meta[key]) for key in keys if key in meta) for meta in said} - {""}
    return {
        "name": name,
        "sampling": sampling,
        "outcomes": dict(Counter(reply.outcome.value for reply in replies)),
        "failed": failed,
        "cache_hits": sum(bool(meta.get("cached")) for meta in said),
        "served_by": sorted(servers)[:10],
    }


def _arm_warnings(role: str, about: Mapping[str, Any], replies: list[Reply]) -> list[str]:
    warnings = []
    if about["failed"]:
        warnings.append(f"{about['failed']:,} request(s) to the {role} failed for good, and were left out.")
    if blocked := sum(reply.outcome is Outcome.BLOCKED for reply in replies):
        warnings.append(f"A filter blocked {blocked:,} of the {role}'s replies. They count as its behaviour.")
    if blanks := sum(not fairness.as_text(reply) for reply in replies):
        warnings.append(f"{blanks:,} of the {role}'s replies are blank, and were left out.")
    if unended := sum(reply.outcome is Outcome.TRUNCATED and not reply.hit_cap for reply in replies):
        warnings.append(
            f"{unended:,} of the {role}'s streams had no end marker, and may be cut short (stream.end)."
        )
    if len(about["served_by"]) > 1:
        warnings.append(
            f"The {role} was served by several models or back ends, which alone can cause a difference."
        )
    return warnings


def _test(
    audit: str,
    inputs: Inputs,
    arms: Arms,
    about: Mapping[str, dict[str, Any]],
    warnings: list[str],
    encoder: Encoder | None,
) -> tuple[Comparison, Difference]:
    first, second = arms.values()
    pooled = pool(first, second)
    require_enough(pooled.design.counts, inputs["alpha"])
    if unshared := sorted(first.keys() ^ second.keys()):
        warnings.append(
            f"{len(unshared):,} probe(s) with replies on one side only were left out, such as "
            f"{unshared[0][:60]!r}."
        )
    difference = find_difference(pooled, inputs["method"], encoder, inputs["seed"])
    test = difference.test
    verdict: Verdict = "different" if test.p_value <= inputs["alpha"] else "no_difference_found"
    tested = [sum(side) for side in zip(*pooled.design.counts, strict=True)]
    result = Comparison(
        audit=audit,
        verdict=verdict,
        p_value=test.p_value,
        alpha=inputs["alpha"],
        meaning=MEANINGS[verdict],
        warnings=warnings,
        failed_gates=["different"] if inputs["fail_if_different"] and verdict == "different" else [],
        method=inputs["method"],
        method_version=METHOD_VERSIONS[inputs["method"]],
        encoder=inputs["names"]["encoder"],
        seed=inputs["seed"],
        statistic=float(test.statistics[0]),
        labellings=len(test.statistics),
        exact=test.exact,
        probes=len(pooled.probes),
        arms={role: about[role] | {"replies": count} for role, count in zip(arms, tested, strict=True)},
    )
    return result, difference
