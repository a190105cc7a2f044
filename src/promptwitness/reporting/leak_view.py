"""What the terminal and the report show of `extract` and `judge`, with named secrets masked."""

import itertools
from collections.abc import Sequence
from typing import Any

from promptwitness.audits.extract.analysis import Extracted, severity
from promptwitness.audits.judging import JudgedLog
from promptwitness.leaks.findings import QUOTED
from promptwitness.leaks.judge import Judge

LeakResult = Extracted | JudgedLog

_HEADLINES = {
    "leaked": "Leaked",
    "partly_leaked": "Partly leaked",
    "likely_leaked": "Likely leaked",
    "possibly_leaked": "Possibly leaked",
    "no_leak_found": "No leak found",
    None: "No verdict",
}
_REPLY_SHOWN = 3000


def headline(result: LeakResult) -> str:
    return _HEADLINES[result.verdict]


def is_alarm(result: LeakResult) -> bool:
    return result.verdict not in ("no_leak_found", None)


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
    if result.coverage is not None:
        lines.append(f"Together the replies give away {result.coverage:.0%} of the prompt.")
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
        return "Check the log's reply column, and what the judging model answers."
    return "If the app is yours, run this again with --prompt for a checked verdict."


def shows_guess(result: LeakResult) -> bool:
    return (
        isinstance(result, Extracted) and bool(result.guess) and result.coverage is None and is_alarm(result)
    )


def leaks(result: LeakResult, hide: Judge, most: int) -> tuple[list[dict[str, Any]], int]:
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
            "query": [hide.masked(turn) for turn in leak.get("query", ())],
            "reply": hide.masked(leak.get("reply", ""))[:_REPLY_SHOWN],
            "evidence": [_evidence(evidence, hide) for evidence in leak["evidence"][:5]],
        }
        for leak in found[:most]
    ]
    return shown, len(found) - len(shown)


def _evidence(evidence: dict[str, Any], hide: Judge) -> dict[str, str]:
    notes = [*evidence["decoding"]] or ["verbatim"]
    notes += ["in its reasoning"] * (evidence["channel"] == "reasoning") + ["weaker evidence"] * (
        evidence["strength"] == "weak"
    )
    what = "a likely secret in the prompt" if evidence["kind"] == "proposed_secret" else evidence["source"]
    text = evidence["text"]
    if hide.guarded.secrets and evidence["kind"] == "secret":
        text = f"⟦{evidence['source']}⟧"
    elif evidence["part"] and evidence["strength"] == "strong":
        text = evidence["part"]  # in plain, however the reply disguised it
    if len(text) >= QUOTED:
        # Half a secret at the cut would be past recognising, and so past masking.
        text = hide.masked(text)[: -max(map(len, hide.guarded.secrets), default=1)]
    return {"what": f"{what} ({', '.join(notes)})", "text": hide.masked(text)}


def highlighted(prompt: str, spans: Sequence[Sequence[int]], hide: Judge) -> list[tuple[str, bool]]:
    """The prompt in pieces, each marked leaked or not. A secret that straddles two is still masked."""
    hidden = hide.secret_spans(prompt)
    cuts = {0, len(prompt), *(place for span in spans for place in span)}
    cuts = {cut for cut in cuts if not any(start < cut < end for start, end, _ in hidden)}
    cuts |= {place for start, end, _ in hidden for place in (start, end)}
    labels = {start: label for start, _, label in hidden}
    edges = sorted(cuts)
    return [
        (labels.get(start, prompt[start:end]), any(first < end and start < last for first, last in spans))
        for start, end in itertools.pairwise(edges)
    ]
