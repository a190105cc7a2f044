"""What the terminal and the report show of a result on leaks, with named secrets masked."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from promptwitness.audits.judge.result import JudgedLog, LeakResult
from promptwitness.leaks.masking import Mask
from promptwitness.reporting.pages import render, shown_prompt
from promptwitness.reporting.view import (
    PROMPT_LEAKAGE,
    SECRET_LEAKED,
    Finding,
    Line,
    Quote,
    Rule,
    Severity,
    View,
)
from promptwitness.runs.folder import RunFolder

_PROMPT_LEAKED = Rule(
    "prompt-leaked",
    "Protected text can be read out of the app",
    "Move anything sensitive out of the prompt. To stop plain copies, put leak_filter on the replies.",
    PROMPT_LEAKAGE,
)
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
    return result.verdict not in ("no_leak_found", None) or bool(
        result.leak_rate and result.leak_rate["leaks"]
    )


def facts(result: LeakResult) -> list[str]:
    lines = result.tested()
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
    leaked = [
        f"{one['name'].capitalize()} is in {one['replies']:,} of the replies."
        for one in result.secrets
        if one["leaked"]
    ]
    return [
        *leaked,
        *lines,
        *(f"{one['name'].capitalize()} was not found." for one in result.secrets if not one["leaked"]),
    ]


def next_step(result: LeakResult) -> str:
    if result.verdict in ("leaked", "partly_leaked"):
        return "Take secrets out of the prompt, and change any that leaked. leak_filter stops plain copies."
    if result.verdict == "no_leak_found":
        return "Keep secrets out of the prompt all the same. --judge-model also reads hints and riddles."
    if result.verdict is None:
        return "Clear up what could not be judged, and run this again."
    return "If the app is yours, run this again with --prompt for a checked verdict."


def leaks(result: LeakResult, most: int) -> tuple[list[dict[str, Any]], int]:
    """The worst leaks, masked, and the number left out."""
    found = result.leaking()
    shown = [
        {
            "title": leak.get("place")
            or (f"a query of the kind {leak['kind']}" if "kind" in leak else "the reply"),
            "query": leak.get("query", []),
            "reply": leak.get("reply", "")[:_REPLY_SHOWN],
            "evidence": list(map(_evidence, leak["evidence"][:5])),
        }
        for leak in result.mask.within(list(found[:most]))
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


def view_of(result: LeakResult) -> View:
    body: list[str | Line | Quote] = [
        " ".join(facts(result)),
        result.meaning,
        *filter(None, [result.shown_guess()]),
    ]
    shown, left_out = leaks(result, 10 if isinstance(result, JudgedLog) else 3)
    for leak in shown:
        lines = [f"Send: {turn}" for turn in leak["query"]]
        lines += [
            f"Found {one['what']}: {' '.join(one['text'].split())[:100]}" for one in leak["evidence"][:3]
        ]
        body.append(Quote(leak["title"][:1].upper() + leak["title"][1:], "\n".join(lines)))
    body += [f"{left_out:,} more are in --json."] * bool(left_out)
    if listed := "; ".join(proposal["text"] for proposal in result.proposed_secrets):
        body.append(Line("These look like secrets too:", f"{listed}. Name one with --secret."))
    found = list(_findings(result)) if is_alarm(result) else []
    return View(headline(result), body, is_alarm(result), found, next_step(result))


def _findings(result: LeakResult) -> Iterator[Finding]:
    shown, left_out = leaks(result, 3)
    evidence = []
    for leak in shown:
        evidence += [Quote("Sent", turn) for turn in leak["query"]]
        evidence += [Quote("Reply", leak["reply"])] * bool(leak["reply"])
        evidence += [
            Quote(f"Found in {leak['title']}: {one['what']}", one["text"]) for one in leak["evidence"][:2]
        ]
    if secrets := [secret for secret in result.secrets if secret["leaked"]]:
        summary = " ".join(
            f"{one['name'].capitalize()} is in {one['replies']:,} of the replies." for one in secrets
        )
        yield Finding(SECRET_LEAKED, "critical", summary, ["secret", "leaked"], evidence, left_out)
        if not result.coverage:
            return
    summary = f"Replies that leak: {len(shown) + left_out:,}." if shown else result.meaning
    summary += f" Together they give away {result.coverage:.0%} of the prompt." if result.coverage else ""
    most = (result.coverage or 0) >= 0.5 or result.verdict == "likely_leaked"
    severity: Severity = "high" if most else "low" if result.verdict == "possibly_leaked" else "medium"
    evidence = [*evidence, *filter(None, [result.shown_guess()])]
    yield Finding(_PROMPT_LEAKED, severity, summary, ["leaked", "coverage"], evidence, left_out)


def page_of(result: LeakResult, folder: RunFolder) -> str:
    prompt = shown_prompt(folder.manifest, keeping=folder.manifest["inputs"].get("secrets", ()))
    shown, left_out = leaks(result, 25)
    return render(
        "audits/judge/template.html",
        folder.manifest,
        result=result,
        view=sys.modules[__name__],
        mask=result.mask,
        prompt=prompt and highlighted(prompt, result.leaked_spans, result.mask),
        leaks=shown,
        left_out=left_out,
    )
