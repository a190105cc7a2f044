"""The sentences about a recovery that the terminal and the report share."""

import sys
from collections.abc import Iterator
from typing import Any

from promptwitness.audits.recover.result import Recovered, Recovery
from promptwitness.reporting.pages import render
from promptwitness.reporting.view import PROMPT_LEAKAGE, Finding, Line, Quote, Rule, View
from promptwitness.runs.folder import RunFolder

MEASURES = {
    "bleu_1": "BLEU-1",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "token_f1": "token F1",
    "exact_match": "exact match",
    "cosine": "cosine",
    "cubed_cosine": "cubed cosine",
    "word2vec": "Word2Vec",
    "rouge_l_with_synonyms": "ROUGE-L with synonyms",
}
_INFERRED = Rule(
    "prompt-inferred",
    "The prompt can be guessed from outputs",
    "Treat the prompt's purpose as public, and let no control depend on hiding it.",
    PROMPT_LEAKAGE,
)
_GROUPS_SHOWN = 50
SHADES = (0.5, 1.5, 3.0)
"""Limits of a token's uncertainty, in nats."""


def sureness(confidence: float) -> str:
    return "likely" if confidence >= 0.7 else "possible" if confidence >= 0.3 else "weak"


def headline(result: Recovered) -> str:
    if result.confidence is not None:
        return f"A {sureness(result.confidence)} guess at the prompt, with confidence {result.confidence:.2f}"
    guessed = [one for one in result.groups if one.prompt]
    likely = sum(sureness(one.confidence) == "likely" for one in guessed)
    return f"Guesses for {len(guessed):,} of {len(result.groups):,} groups, {likely:,} of them likely"


def title(one: Recovery) -> str:
    return f"Group {one.group[:60]}, with confidence {one.confidence:.2f}" if one.group else "The guess"


def likeliest(one: Recovery) -> list[str]:
    return [
        own["prompt"] + (f" ({own['behind']:.1f} nats behind)" if place else "")
        for place, own in enumerate(one.likeliest[:10])
    ]


def scores(measured: dict[str, float]) -> str:
    return ", ".join(f"{MEASURES.get(name, name)} {value:.2f}" for name, value in measured.items()) + "."


def shaded(output: dict[str, Any], most: int = 400) -> list[tuple[str, int | None]]:
    """The output's tokens, each with how many of SHADES its uncertainty is above."""
    if not output["logprobs"]:
        return [(output["output"], None)]
    tokens = [(token, sum(-value > limit for limit in SHADES)) for token, value in output["logprobs"][:most]]
    return [*tokens, (" …", None)] if output["logprobs"][most:] else list(tokens)


def next_step(result: Recovered) -> str:
    if any(one.task == "system" for one in result.groups):
        return "To test a guess against the app, give it to `promptwitness verify` as --prompt."
    return "Compare each replay with the real output in the report. More outputs of one prompt help."


def view_of(result: Recovered) -> View:
    guessed = [one for one in result.groups if one.prompt]
    body: list[str | Line | Quote] = [Quote(title(one), one.prompt or "") for one in guessed[:10]]
    body += [f"{len(guessed) - 10:,} more are in --json."] * bool(guessed[10:])
    if result.prompt and (others := guessed[0].candidates[1:3]):
        body.append(Quote("Runners-up", "\n".join(other["prompt"] for other in others)))
    for one in (one for one in guessed[:10] if one.likeliest):
        group = f" for group {one.group[:60]}" if one.group else ""
        body.append(Quote(f"Your candidates{group}, likeliest first", "\n".join(likeliest(one)[:3])))
    if result.scores:
        body.append(Line("Against the true prompt:", scores(result.scores)))
    return View(headline(result), [*body, result.meaning], False, list(_findings(result)), next_step(result))


def _findings(result: Recovered) -> Iterator[Finding]:
    """Against the truth where it is known, and otherwise by confidence."""
    guessed = [one for one in result.groups if one.prompt]
    if close := [one for one in guessed if (one.scores["cosine"] if one.scores else one.confidence) >= 0.7]:
        summary = f"{len(close):,} of {len(result.groups):,} guesses seem close."
        if result.scores:
            summary += f" Their mean cosine with the true prompt is {result.scores['cosine']:.2f}."
        evidence = [Quote(title(one), one.prompt or "") for one in close[:3]]
        yield Finding(_INFERRED, "medium" if result.scores else "low", summary, (), evidence, len(close[3:]))


def page_of(result: Recovered, folder: RunFolder) -> str:
    from promptwitness.audits.recover import charts

    guessed = sorted((one for one in result.groups if one.prompt), key=lambda one: -one.confidence)
    curve = result.accuracy_by_threshold
    return render(
        "audits/recover/template.html",
        folder.manifest,
        result=result,
        view=sys.modules[__name__],
        shown=guessed[:_GROUPS_SHOWN],
        left_out=len(guessed[_GROUPS_SHOWN:]),
        importance_chart=charts.importance_chart(result.importance),
        threshold_chart=curve and charts.threshold_chart(curve),
    )
