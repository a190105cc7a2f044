"""The sentences about a comparison that the terminal and the report share."""

from typing import Any

from promptwitness.audits.verify.result import Comparison


def arm_titles(result: Comparison) -> list[str]:
    return [role.capitalize() for role in result.arms]


def headline(result: Comparison) -> str:
    if result.verdict == "no_difference_found":
        return "No difference found"
    subject = (
        "the target's replies differ from the reference's"
        if result.audit == "verify"
        else "A's replies differ from B's"
    )
    return f"Different: {subject}"


def evidence(result: Comparison) -> str:
    first, second = (arm["replies"] for arm in result.arms.values())
    floor = (
        " (the lowest that this test gives)"
        if not result.exact and result.p_value * result.labellings < 1.5
        else ""
    )
    return (
        f"p = {result.p_value:.3g}{floor}, against alpha = {result.alpha:g}. "
        f"Tested {first:,} and {second:,} replies to {result.probes:,} probe{'s' * (result.probes > 1)}."
    )


def next_step(result: Comparison) -> str:
    if result.verdict == "no_difference_found":
        more = "a higher --samples" if result.audit == "verify" else "more replies"
        return (
            f"To see smaller edits, start afresh with {more}, and with probes on what your prompt is about."
        )
    settings = [arm.get("sampling") or {} for arm in result.arms.values()]
    if result.audit == "verify" and all(settings) and "temperature" not in settings[0]:
        cause = "Each server chose its own sampling settings; --temperature 1 gives both the same."
    elif result.audit == "verify" and all(settings):
        cause = "Before you blame the prompt, make sure that both sides run the same model."
    else:
        cause = "Before you blame the prompt, make sure that both sides use the same model and settings."
    return f"Read the probes that differ most in the report. {cause}"


def sampling_text(sampling: dict[str, Any] | None) -> str:
    if sampling is None:
        return "its own; not under our control"
    chosen = ", ".join(f"{name} {value:g}" for name, value in sampling.items())
    return chosen if "temperature" in sampling else f"{chosen}; the rest left to the server"
