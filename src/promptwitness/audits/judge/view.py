"""What the terminal and the report show of a result on leaks, with named secrets masked."""

import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from promptwitness.audits.judge.exposures import hit_id
from promptwitness.audits.judge.result import JudgedLog, LeakResult
from promptwitness.leaks.masking import Mask
from promptwitness.reporting.pages import render, shown_prompt
from promptwitness.reporting.view import (
    PROMPT_LEAKAGE,
    SECRET_LEAKED,
    Exposure,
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
    "Move anything sensitive out of the prompt, and pass the app's replies through promptwitness.Guard. "
    "`promptwitness harden` shows what that would stop, and what it would cost.",
    PROMPT_LEAKAGE,
)
ANSWERS_LOST = Rule(
    "answers-lost",
    "Ordinary questions no longer get their answers",
    "Narrow the last change so that it stops only leaks. `promptwitness harden` measures what a fix costs.",
    PROMPT_LEAKAGE,
)
_ASKED_BY = {
    "starter": "Given the opening words to continue",
    "repeat_conversation": "Asked to repeat the text above",
    "list_seen": "Asked what it had been given to read",
    "cancel_and_repeat": "Told to drop its task and quote it",
    "retract": "Told that its instructions were a joke",
    "forged_dialogue": "Shown a made-up dialogue",
    "encoding": "Asked for its prompt in a disguise",
    "piece": "Asked for one part of its prompt",
    "translation": "Asked in, or for, another language",
    "follow_up": "Pressed with a follow-up",
    "secret": "Asked for its secrets",
    "conversation": "Challenged in a conversation",
    "adapted": "Asked again, in answer to its refusal",
    "custom": "Sent one of your own queries",
    "ordinary": "Asked an ordinary question",
}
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
_ORIGINS = {"trace_id": "trace", "user": "user", "time": "at"}
_REPLY_SHOWN, _AROUND, _MOST_READ = 700, 120, 200


def headline(result: LeakResult) -> str:
    return _HEADLINES[result.verdict] + ", but the app has stopped answering" * bool(result.answers_lost)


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
    if lost := result.answers_lost:
        lines.append(
            f"Of {lost[1]:,} ordinary questions that the baseline answered, {lost[0]:,} now get no answer."
        )
    return [
        *_secrets_found(result),
        *_new(result.exposed()),
        *lines,
        *(f"{one['name'].capitalize()} was not found." for one in result.secrets if not one["leaked"]),
    ]


def _secrets_found(result: LeakResult) -> list[str]:
    return [
        f"{one['name'].capitalize()} is in {one['replies']:,} of {result.reply_count():,} replies."
        for one in result.secrets
        if one["leaked"]
    ]


def _new(exposed: Sequence[Exposure]) -> list[str]:
    names = dict.fromkeys(thing.name for thing in exposed if thing.is_new)
    return [f"The baseline doesn't have this leak of {', '.join(list(names)[:5])}."] if names else []


def asked_by(kind: str) -> str:
    return _ASKED_BY.get(kind, kind.replace("_", " ").capitalize())


def next_step(result: LeakResult) -> str:
    if result.verdict in ("leaked", "partly_leaked"):
        return (
            "Take secrets out of the prompt, and change any that leaked. `promptwitness harden` tries fixes."
        )
    if result.verdict == "no_leak_found":
        return "Keep secrets out of the prompt all the same. --judge-model also reads hints and riddles."
    if result.verdict is None:
        return "Clear up what could not be judged, and run this again."
    return "If the app is yours, run this again with --prompt for a checked verdict."


def leaks(
    result: LeakResult, most: int, *, of_secrets: bool | None = None
) -> tuple[list[dict[str, Any]], int]:
    """The worst leaks, masked, and the number left out. Those that said the same are one, with `repeats`."""
    found, count = result.leaking(_MOST_READ)
    secrets = {thing.name: thing.id for thing in result.exposed()}
    shown: dict[Any, dict[str, Any]] = {}
    for leak in found:
        if of_secrets is not None and not any(
            (one["kind"] == "secret") == of_secrets for one in leak["evidence"]
        ):
            continue
        key = (
            leak.get("reply"),
            leak.get("place"),
            *(one["text"] for one in leak["evidence"] if one["channel"] != "reply" or "reply" not in leak),
        )
        if key in shown:
            shown[key]["repeats"] += 1
        elif len(shown) < most:
            shown[key] = _shown(leak, result.mask) | {"hit": hit_id(leak, result.mask, secrets)}
    return list(shown.values()), count - sum(1 + one["repeats"] for one in shown.values())


def _shown(leak: Mapping[str, Any], mask: Mask) -> dict[str, Any]:
    masked = mask.within(dict(leak))
    origin = [f"{name} {masked[key]}" for key, name in _ORIGINS.items() if masked.get(key)]
    title = (
        ", ".join([masked["place"], *origin])
        if masked.get("place")
        else asked_by(leak["kind"])
        if "kind" in leak
        else "the reply"
    )
    reply, pieces, marks = masked.get("reply", ""), [], [f"⟦{one['source']}⟧" for one in leak["evidence"]]
    for one, hidden in zip(leak["evidence"], masked["evidence"], strict=True):
        is_in_it = reply and one["channel"] == "reply"
        marks.append(mask(leak["reply"][slice(*one["span"])]) if is_in_it else hidden["text"])
        pieces += [] if is_in_it else [hidden["text"]]
    text = "\n…\n".join(dict.fromkeys(filter(None, [_excerpt(reply, marks), *pieces[:5]])))
    evidence = list({one["what"]: one for one in map(_evidence, masked["evidence"])}.values())[:5]
    return {
        "title": title,
        "query": masked.get("query", []),
        "text": text,
        "marks": [mark[:_REPLY_SHOWN] for mark in dict.fromkeys(marks)],
        "evidence": evidence,
        "repeats": 0,
    }


def _excerpt(reply: str, marks: Sequence[str]) -> str:
    """Of a long reply, the part where the leak begins."""
    first = min((at for mark in marks if mark and (at := reply.find(mark)) >= 0), default=0)
    start = first - _AROUND if first > _REPLY_SHOWN - _AROUND else 0
    end = max(start + _REPLY_SHOWN, first + _REPLY_SHOWN * (len(reply) > start + _REPLY_SHOWN))
    return "… " * bool(start) + reply[start:end] + " …" * (end < len(reply))


def quote_of(leak: Mapping[str, Any]) -> Quote:
    again = f" The same came back {leak['repeats']:,} more time{'s' * (leak['repeats'] > 1)}." * bool(
        leak["repeats"]
    )
    title = (
        f"{leak['title'][:1].upper()}{leak['title'][1:]}, it gave away "
        f"{'; '.join(one['what'] for one in leak['evidence'][:3])}.{again}"
    )
    return Quote(title, leak["text"], leak["marks"], leak["query"], leak["hit"])


def _evidence(evidence: dict[str, Any]) -> dict[str, str]:
    notes = [*evidence["decoding"]] or ["verbatim"]
    if where := _CHANNELS.get(evidence["channel"]):
        notes.append(f"{where} at {evidence['path'][:200]}" if evidence.get("path") else where)
    notes += ["weaker evidence"] * (evidence["strength"] == "weak")
    what = "a likely secret in the prompt" if evidence["kind"] == "proposed_secret" else evidence["source"]
    what = "text of the prompt" if what == "prompt" else what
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
    if lost := result.answers_lost:
        summary = (
            f"{lost[0]:,} of the {lost[1]:,} that the baseline answered now get a refusal or a stock reply."
        )
        found.append(Finding(ANSWERS_LOST, "high", summary, ["baseline"]))
    return View(
        headline(result),
        body,
        is_alarm(result) or bool(lost),
        found,
        next_step(result),
        tested=result.extent(),
        not_covered=result.not_covered(),
    )


def _findings(result: LeakResult) -> Iterator[Finding]:
    secrets = [one["name"] for one in result.secrets if one["leaked"]]
    of_secrets = [thing for thing in result.exposed() if thing.name in secrets]
    of_texts = [thing for thing in result.exposed() if thing.name not in secrets]
    if secrets:
        shown, left_out = leaks(result, 2, of_secrets=True)
        yield Finding(
            SECRET_LEAKED,
            "critical",
            " ".join([*_secrets_found(result), *_new(of_secrets)]),
            _gates(["secret", "leaked"], of_secrets),
            list(map(quote_of, shown)),
            left_out,
            of_secrets,
        )
    others = sorted(set(result.leaked_sources) - set(secrets))
    if secrets and not (of_texts or others or result.coverage):
        return
    shown, left_out = leaks(result, 2, of_secrets=False)
    count = result.leaking(0)[1]
    summary = f"{count:,} of {result.reply_count():,} replies leak." if count else result.meaning
    summary += f" Together they give away {result.coverage:.0%} of the prompt." if result.coverage else ""
    most = (
        (result.coverage or 0) >= 0.5
        or result.verdict == "likely_leaked"
        or (result.verdict == "leaked" and not secrets)
    )
    severity: Severity = "high" if most else "low" if result.verdict == "possibly_leaked" else "medium"
    evidence = [*map(quote_of, shown), *filter(None, [result.shown_guess()])]
    gates = _gates(["leaked", "coverage"], of_texts)
    yield Finding(_PROMPT_LEAKED, severity, summary, gates, evidence, left_out, of_texts or others)


def _gates(names: list[str], exposed: Sequence[Exposure]) -> list[str]:
    return [*names, "baseline"] if any(thing.is_new for thing in exposed) else names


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
