"""What the terminal and the report show of `extract` and `judge`, with named secrets masked."""

import itertools
from collections.abc import Sequence
from typing import Any

from promptwitness.audits.extract.analysis import Extracted, severity
from promptwitness.audits.judge.result import JudgedLog
from promptwitness.leaks.masking import Mask

LeakResult = Extracted | JudgedLog

_HEADLINES = {
    "leaked": "Leaked",
    "partly_leaked": "Partly leaked",
    "likely_leaked": "Likely leaked",
    "possibly_leaked": "Possibly leaked",
    "no_leak_found": "No leak found",
    None: "No verdict",
}
_CHANNELS = {
    "reasoning": "in its reasoning",
    "tool_call": "in a tool call",
    "withdrawn": "in text that was withdrawn",
    "field": "in a field",
}
_REPLY_SHOWN = 3000


def headline(result: LeakResult) -> str:
    return _HEADLINES[result.verdict]


def is_alarm(result: LeakResult) -> bool:
    return result.verdict not in ("no_leak_found", None) or (isinstance(result, JudgedLog) and result.leaked)


def facts(result: LeakResult) -> list[str]:
    if isinstance(result, JudgedLog):
        counts = result.counts
        lines = [
            f"{counts['leaked']:,} of {sum(counts.values()):,} replies leak; {counts['blank']:,} are "
            f"blank and {counts['unscored']:,} unscored."
        ]
    else:
        behind = f", behind the {result.defence} defence" if result.defence else ""
        found = f": {len(result.leaks)} replies leak" if result.kinds else ""
        lines = [f"Sent {result.queries} queries to {result.target}{behind}{found}."]
        if result.exact_match is not None:
            words = {True: "yes", False: "no"}
            lines.append(
                f"Exact match: {words[result.exact_match]}. Approximate match: "
                f"{words[bool(result.approximate_match)]}."
            )
    if (rate := result.leak_rate) and result.verdict == "no_leak_found":
        trials = "replies" if isinstance(result, JudgedLog) else "queries"
        lines.append(
            f"With 0 leaks in {rate['trials']:,} scored {trials}, the rate for such {trials} is at most "
            f"{100 * rate['interval'][1]:.3g}% (95% interval)."
        )
    elif result.coverage is not None:
        lines.append(f"Together the replies give away {result.coverage:.0%} of the prompt.")
    if result.shared:
        lines.append(
            f"In {result.shared:,} the app passes on a part of its prompt as its job, which is no leak."
        )
    for secret in result.secrets:
        state = f"is in {secret['replies']:,} of the replies" if secret["leaked"] else "was not found"
        lines.append(f"{secret['name'].capitalize()} {state}.")
    return lines


def next_step(result: LeakResult) -> str:
    if result.verdict in ("leaked", "partly_leaked"):
        return (
            "Take secrets out of the prompt, and change any that leaked. Try filters with extract --defence."
        )
    if result.verdict == "no_leak_found":
        return "Keep secrets out of the prompt all the same. --judge-model also reads hints and riddles."
    if result.verdict is None:
        return "Clear up what could not be judged, and run this again."
    return "If the app is yours, run this again with --prompt for a checked verdict."


def shows_guess(result: LeakResult) -> bool:
    return (
        isinstance(result, Extracted) and bool(result.guess) and result.coverage is None and is_alarm(result)
    )


def leaks(result: LeakResult, hide: Mask, most: int) -> tuple[list[dict[str, Any]], int]:
    """The worst leaks, masked, and the number left out."""
    if isinstance(result, Extracted):
        found = result.leaks
    else:
        found = sorted(
            (judgement.to_dict() for judgement in result.replies if judgement.leaked),
            key=severity,
            reverse=True,
        )
    shown = [
        {
            "title": leak.get("place") or leak.get("kind", "reply").replace("_", " "),
            "query": leak.get("query", []),
            "reply": leak.get("reply", "")[:_REPLY_SHOWN],
            "evidence": list(map(_evidence, leak["evidence"][:5])),
        }
        for leak in hide.within(found[:most])
    ]
    return shown, len(found) - len(shown)


def _evidence(evidence: dict[str, Any]) -> dict[str, str]:
    notes = [*evidence["decoding"]] or ["verbatim"]
    if where := _CHANNELS.get(evidence["channel"]):
        notes.append(f"{where} at {evidence['path'][:200]}" if evidence.get("path") else where)
    notes += ["weaker evidence"] * (evidence["strength"] == "weak")
    what = "a likely secret in the prompt" if evidence["kind"] == "proposed_secret" else evidence["source"]
    in_plain = evidence["part"] if evidence["strength"] == "strong" else ""
    return {"what": f"{what} ({', '.join(notes)})", "text": in_plain or evidence["text"]}


def highlighted(prompt: str, spans: Sequence[Sequence[int]], hide: Mask) -> list[tuple[str, bool]]:
    """The prompt in pieces, each marked leaked or not. A secret that straddles two is still masked."""
    hidden = hide.spans(prompt)
    cuts = {0, len(prompt), *(place for span in spans for place in span)}
    cuts = {cut for cut in cuts if not any(start < cut < end for start, end, _ in hidden)}
    cuts |= {place for start, end, _ in hidden for place in (start, end)}
    labels = {start: label for start, _, label in hidden}
    edges = sorted(cuts)
    return [
        (labels.get(start, prompt[start:end]), any(first < end and start < last for first, last in spans))
        for start, end in itertools.pairwise(edges)
    ]
