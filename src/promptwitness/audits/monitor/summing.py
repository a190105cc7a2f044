"""From a history to the alarm's account of a change, and to the result."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from promptwitness.audits.difference.approved import ApprovedReplies
from promptwitness.audits.monitor.checking import Checker
from promptwitness.audits.monitor.history import History
from promptwitness.audits.monitor.result import MEANINGS, Monitored, Verdict
from promptwitness.audits.rules.coverage import tested_rules
from promptwitness.audits.rules.questions import Rule
from promptwitness.gaps import Gap

_RULES, _CHECKS, _CHARACTERS = 10, 1000, 600


def alarm(
    checker: Checker, history: History, rules: Sequence[Rule], texts: Mapping[int, Sequence[str]]
) -> dict[str, Any]:
    """When the change began, and what has moved. A rule that was named earlier stays named."""
    moved = checker.watch.moved(checker.alpha)
    found = history.alarm or _first_alarm(checker, history, moved)
    if not moved and checker.watch.follow_ups_moved:
        # One shows what they all do.
        moved = [index for index in checker.watch.follow_ups if index in texts][:1]
    named = {rule["question"] for rule in found["rules"]}
    new = []
    for index in moved:
        yardstick = checker.yardsticks[index]
        if yardstick.question.text in named:
            continue
        before, after = (
            min(yardstick.known, key=yardstick.kind),
            max(texts.get(index, [""]), key=yardstick.kind),
        )
        places = yardstick.rules_moved(after, is_alone=len(moved) == 1)
        its_rules: list[Rule | None] = [rules[place] for place in places]
        for rule in its_rules or [None]:
            shown = [yardstick.script.excerpt(text, rule) if rule else text for text in (before, after)]
            new.append(
                {
                    "number": rule.place + 1 if rule else None,
                    "text": rule.text if rule else None,
                    "question": yardstick.question.text,
                    "before": shown[0][:_CHARACTERS],
                    "after": shown[1][:_CHARACTERS],
                }
            )
    listed = sorted([*found["rules"], *new], key=lambda rule: rule["number"] is None)
    return found | {"rules": listed[:_RULES]}


def _first_alarm(checker: Checker, history: History, moved: Sequence[int]) -> dict[str, Any]:
    first = min(moved, key=checker.watch.began, default=None)
    began = checker.watch.began(first)
    before = checker.watch.last_asked_before(first, began)
    return {
        "alarm_at": list(history.entries.values())[-1].at,
        "began_after": None if before is None else history.entries[before].at,
        "began_by": history.entries[began].at,
        "rules": [],
    }


def result(
    history: History,
    approved: ApprovedReplies,
    rules: Sequence[Rule],
    alpha: float,
    notes: list[str],
    gaps: list[Gap],
) -> Monitored:
    entries, done = list(history.entries.values()), history.done
    verdict: Verdict | None = "no_difference_found"
    if history.alarm:
        verdict = "different"
    elif entries[-1].error:
        verdict = None
    if entries[-1].error:
        notes = [f"Check {entries[-1].check} failed. {entries[-1].error}", *notes]
    elif entries[1:] and entries[-2].error:
        notes = [f"The check before this one failed, and gave no evidence. {entries[-2].error}", *notes]
    p_value = math.exp(-max([0.0, *(entry.log_evidence for entry in done)]))
    if history.alarm and history.gaps():  # The evidence that raised it may be lost.
        p_value = min(p_value, alpha)
    return Monitored(
        verdict=verdict,
        meaning=MEANINGS[verdict],
        checks=len(done),
        failed_checks=len(entries) - len(done),
        alpha=alpha,
        p_value=p_value,
        questions=len(approved.probes),
        rules_in_prompt=len(rules) or None,
        rules_reached=len(tested_rules(rules, approved.questions)) if rules else None,
        history=[
            {
                "check": entry.check,
                "at": entry.at,
                "log10_evidence": None if entry.error else entry.log_evidence / math.log(10),
                "alarm": bool(entry.alarm),
                "error": entry.error,
            }
            for entry in entries[-_CHECKS:]
        ],
        warnings=notes,
        gaps=[*history.gaps(), *gaps],
        failed_gates=["different"] if verdict == "different" else [],
        **history.alarm or {},
    )


def notice(found: Monitored, target: str) -> dict[str, Any]:
    """Write the webhook's message. It holds nothing from the prompt or the replies."""
    numbers = [rule["number"] for rule in found.rules if rule["number"]]
    news = "has changed since it was approved" if found.alarm_at else "could not be checked"
    moved = f" Rules that moved: {', '.join(map(str, numbers))}." if numbers else ""
    return {
        "event": "alarm" if found.alarm_at else "check_failed",
        "text": f"promptwitness: {target} {news}.{moved}",
        "target": target,
        "checks": found.checks,
        "began_after": found.began_after,
        "began_by": found.began_by,
        "rules": numbers,
    }
