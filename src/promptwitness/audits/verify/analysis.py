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
    replies: dict[str, list[Reply]] = {role: [] for role in planned}
    arms: Arms = {role: {} for role in planned}
    for record in sorted(evidence.records.values(), key=lambda record: record.sample):
        if record.role in planned:
            replies[record.role].append(record.reply)
            arms[record.role].setdefault(record.turns[0], []).append(fairness.as_text(record.reply))
    stored, failed = (
        Counter({role: len(own) for role, own in replies.items()}),
        Counter(evidence.given_up.values()),
    )
    if reason := policy.shortfall(planned, stored, failed, policy.FAILED_SHARE) or _mostly_blank(replies):
        raise Incomplete(reason, evidence.path)

    sampling = inputs["sampling"]
    about = {
        role: _describe(inputs["names"][role], own, failed[role], sampling[role])
        for role, own in replies.items()
    }
    warnings = [warning for role in planned for warning in _arm_warnings(role, about[role], replies[role])]
    warnings += fairness.canned_warnings({f"the {role}": arm for role, arm in arms.items()})
    if all(sampling.values()) and sampling[TARGET] != sampling[REFERENCE]:
        warnings.append(
            "The two target files set different sampling settings, which alone can cause a difference."
        )

    # At temperature 0 repeats are expected, and each is a fair draw.
    sampled = [role for role in planned if (sampling[role] or {}).get("temperature") != 0]
    if replaying := [role for role in sampled if fairness.replays(arms[role]) or about[role]["cache_hits"]]:
        thinned = fairness.first_replies_only(arms, replaying, inputs["alpha"])
        warnings += [fairness.repeat_warning(f"The {role}", thinned is not None) for role in replaying]
        arms = thinned or arms

    caps = {(settings or {}).get("max_tokens") for settings in sampling.values()}
    length = fairness.common_length(replies[TARGET] + replies[REFERENCE])
    if length and (len(caps) > 1 or None in caps):
        arms = fairness.clipped(arms, length)
        warnings.append(
            f"The arms don't share one output cap, so every reply was cut to its first {length:,} characters "
            "for the test. A higher cap (--max-tokens) keeps more."
        )
    return _test("verify", inputs, arms, about, warnings, encoder)


def _mostly_blank(replies: Mapping[str, list[Reply]]) -> str | None:
    for role, own in replies.items():
        blanks = sum(not fairness.as_text(reply) for reply in own)
        if blanks > len(own) / 2:
            return (
                f"{blanks:,} of the {role}'s {len(own):,} replies are blank, which is no evidence either "
                "way. "
                "See why with `promptwitness check`; a reasoning model needs a higher --max-tokens. "
                "Then start a new run."
            )
    return None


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
