"""The sentences about a comparison that the terminal and the report share."""

import sys
from typing import Any

from promptwitness.audits.rules.statuses import RuleResult
from promptwitness.audits.verify.difference import PAPER
from promptwitness.audits.verify.figures import FIGURES
from promptwitness.audits.verify.result import Comparison, Sizing
from promptwitness.reporting.pages import render, shown_prompt
from promptwitness.reporting.view import NO_VERDICT, PROMPT_LEAKAGE, Finding, Line, Quote, Rule, View
from promptwitness.runs.folder import RunFolder

CHANGED = Rule(
    "prompt-changed",
    "The app doesn't behave as its prompt should",
    "Compare the deployed prompt, model and settings with the approved ones. If the change is meant, "
    "approve it.",
    PROMPT_LEAKAGE,
)
_EVIDENCE = {
    "text": "the replies' text",
    "gradients": "the replies' text, and their gradients on the local reference",
    "logprobs": "the target's log-probabilities",
    "greedy": "the target's replies at temperature 0, scored on the local reference",
}
_RULES_SHOWN = 5
_EDITS = {"sentence": "a dropped sentence", "word": "one replaced word", "typo": "a typo"}


def arm_titles(result: Comparison) -> list[str]:
    return [role.capitalize() for role in result.arms]


def changed_rules(result: Comparison) -> list[RuleResult]:
    return [one for one in result.rules if one.status == "changed"]


def headline(result: Comparison) -> str:
    if result.verdict is None:
        return f"{NO_VERDICT}: no difference was found, but a gap could have hidden one"
    if result.verdict == "no_difference_found":
        return "No difference found" + f" in {result.rules_reached} of {len(result.rules)} rules" * bool(
            result.rules
        )
    if changed := changed_rules(result):
        return f"Different: {len(changed)} rule{'s have' if changed[1:] else ' has'} changed"
    if result.verdict == "match" and result.rules:
        return "Match: the app states your prompt's particulars, which no decoy guessed as well"
    if result.verdict == "match":
        return "Match: closer to your prompt than independent rewrites are"
    if len(result.references) > 1:
        return "Different: the target's replies differ from every candidate's"
    subject = (
        "the target's replies differ from the reference's"
        if result.audit == "verify"
        else "A's replies differ from B's"
    )
    return f"Different: {subject}" + ", by the prompt or by how it is served" * bool(result.cannot_rule_out)


def evidence(result: Comparison) -> str:
    if result.rules:
        return (
            f"p = {result.p_value:.3g}, against alpha = {result.alpha:g} for all the rules together. "
            f"Tested {result.target_requests:,} replies to {result.probes:,} questions."
        )
    first, second = (arm["replies"] for arm in result.arms.values())
    floor = (
        " (the lowest that this test gives)"
        if not result.exact and not result.logprob_gaps and result.p_value * result.labellings < 1.5
        else ""
    )
    return (
        f"p = {result.p_value:.3g}{floor}, against alpha = {result.alpha:g}. "
        f"Tested {first:,} and {second:,} replies to {result.probes:,} probe{'s' * (result.probes > 1)}."
    )


def findings(result: Comparison) -> list[tuple[str, str]]:
    """What there is to say besides the verdict, each with its label."""
    found = [("Evidence:", f"{_EVIDENCE[result.evidence].capitalize()}.")]
    if covered := coverage(result):
        found.append(("Covered:", covered))
    if apart := result.logprob_gaps:
        over = (
            f"{apart['over']} of {apart['probes']} probes are over the tolerance of {apart['tolerance']:.2g}"
        )
        found.append(("Distance in log-probabilities:", f"{over}; the median is {apart['median']:.2g} nats."))
    if len(result.references) > 1:
        found.append(
            ("Candidates:", "; ".join(f"{r['name']}, p = {r['p_value']:.3g}" for r in result.references))
        )
    if result.p_match is not None:
        found.append(("Against decoys:", f"p = {result.p_match:.3g}, with {result.decoys} rewrites."))
    if result.changed_words:
        weak = (result.changed_places[0]["p_value"] or 0) > result.alpha
        caution = "None stands out by itself." if weak else "A pointer, not proof: neighbours light up too."
        label = "Likeliest edits, if it is the prompt:" if result.cannot_rule_out else "Likeliest edits:"
        found.append((label, f"{', '.join(result.changed_words[:3])}. {caution}"))
    if result.verdict == "different" and not result.rules and result.effect_size is not None:
        size = f"{result.effect_size:.2f} of the replies' own spread"
        most = f", most on {result.telling_probes[0]['probe'][:80]!r}" if result.telling_probes else ""
        found.append(("Effect on the text:", f"{size}{most}."))
    if result.would_catch:
        tried = "; ".join(
            f"{_EDITS[r['edit']]} {r['caught']} of {r['tried']} times" for r in result.would_catch
        )
        found.append(("What this is worth:", f"On the reference, the same test caught {tried}."))
    return found


def coverage(result: Comparison) -> str | None:
    if result.rules:
        left = len(result.rules) - (result.rules_reached or 0)
        return f"{result.rules_reached} of the prompt's {len(result.rules)} rules." + (
            f" That leaves {left} untested, where a change may go unseen." * bool(left)
        )
    if result.verdict != "no_difference_found" or result.audit != "verify":
        return None
    if result.rules_in_prompt:
        return (
            f"The probes reached {result.rules_reached} of the prompt's {result.rules_in_prompt} rules. "
            "--by-rule asks about each one."
        )
    return None


def rule_quotes(one: RuleResult) -> list[Quote]:
    moves = [
        f"{label} {', '.join(stated[:5])}"
        for label, stated in (("no longer state", one.no_longer_stated), ("now state", one.now_stated))
        if stated
    ]
    title = f"Rule {one.number} changed" + f": replies {' and '.join(moves)}" * bool(moves)
    asked = [Quote("The question", one.question)] if one.question else []
    replies = [
        Quote(when, text) for when, own in (("Before", one.before), ("After", one.after)) for text in own[:1]
    ]
    return [Quote(title, one.text), *asked, *replies]


def sizing(result: Sizing) -> str:
    edit = _EDITS.get(result.edit, f"a {result.edit} rewording")
    each = ", ".join(str(count or "missed") for count in result.caught_at)
    needs = (
        f"takes about {result.requests:,} requests to the target"
        if result.requests
        else f"takes more than {result.max_replies:,} requests to the target; try a higher --max-replies"
    )
    return (
        f"Catching {edit} four times in five {needs}.\nEvidence: {_EVIDENCE[result.evidence]}. "
        f"Requests for each of {len(result.caught_at)} random edits, on the reference: {each}."
        + f"\nThe decoys add up to {result.decoy_requests:,} requests, none of them to the target."
        * bool(result.decoy_requests)
    )


def marked_prompt(result: Comparison, prompt: str) -> list[tuple[str, int]]:
    """The prompt in pieces, each with its rank among the three likeliest edits, or 0."""
    pieces, done = [], 0
    for rank, place in sorted(enumerate(result.changed_places[:3], 1), key=lambda pair: pair[1]["start"]):
        pieces += [(prompt[done : place["start"]], 0), (prompt[place["start"] : place["end"]], rank)]
        done = place["end"]
    return [*pieces, (prompt[done:], 0)]


def next_step(result: Comparison) -> str:
    if result.verdict is None:
        return "Close the gap, or accept it by name."
    if result.verdict == "match":
        return "Keep the run folder, which holds the decoys and every reply."
    if result.rules and result.verdict == "different":
        return "Compare the deployed prompt with yours. If the change is meant, approve it."
    if result.rules:
        return "The report lists the untested rules. Give --probes that ask about those that matter."
    if result.verdict == "no_difference_found":
        flag = "--max-replies" if len(result.looks) > 1 else "--samples"
        more = f"a higher {flag}" if result.audit == "verify" else "more replies"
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


def view_of(result: Comparison) -> View:
    details, is_different = findings(result), result.verdict == "different"
    changed = [quote for one in changed_rules(result)[:_RULES_SHOWN] for quote in rule_quotes(one)]
    quotes = [*changed, *(Quote(label.rstrip(":"), text) for label, text in details)]
    found = Finding(CHANGED, "high", f"{evidence(result)} {result.meaning}", ["different"], quotes)
    body: list[str | Line | Quote] = [
        evidence(result),
        *changed,
        *(Line(*pair) for pair in details),
        result.meaning,
    ]
    return View(headline(result), body, is_different, [found] * is_different, next_step(result))


def page_of(result: Comparison, folder: RunFolder) -> str:
    if result.rules:
        shown = {"result": result, "view": view_of(result).masked(result.mask)}
        return render("audits/verify/rules.html", folder.manifest, **shown)
    from promptwitness.audits.verify import charts

    titles, figures = arm_titles(result), folder.read_json(FIGURES)
    label = (
        "Cosine of the means (lower is more different)"
        if result.method == PAPER
        else "Difference score (higher is more different)"
    )
    return render(
        "audits/verify/template.html",
        folder.manifest,
        result=result,
        view=sys.modules[__name__],
        titles=titles,
        prompt=shown_prompt(folder.manifest),
        examples=figures["examples"],
        umap=figures.get("umap"),
        mapped=sum(map(len, figures["map"])),
        permutation_chart=charts.permutation_chart(figures["histogram"], result.statistic, label),
        map_chart=charts.map_chart(figures["map"], titles),
    )
