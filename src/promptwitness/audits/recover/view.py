"""The sentences about a recovery that the terminal and the report share."""

from typing import Any

from promptwitness.audits.recover.result import Recovered, Recovery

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
