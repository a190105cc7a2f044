"""Choosing the guess from a group's evidence, and saying how far to trust it."""

from dataclasses import dataclass, replace

import numpy as np

from promptwitness.audits.recover import dory, rewrites, wording
from promptwitness.audits.recover.briefs import INSTRUCTION
from promptwitness.audits.recover.features import features
from promptwitness.audits.recover.gathered import Gathered
from promptwitness.audits.recover.ranker import Ranker
from promptwitness.audits.recover.rules import BARE
from promptwitness.text.embeddings import Encoder

BY_RULES = "rules"
"""The route of a guess that is the inferred rules, one a line."""

_SAYS_NOTHING = 0.02
_TRUSTED_EXTRACTION = 0.5


@dataclass(frozen=True)
class Guess:
    prompt: str
    score: float
    confidence: float
    routes: list[str]
    replay: str = ""


def guesses(found: Gathered, ranker: Ranker, embed: Encoder) -> list[Guess]:
    """Return the guesses, best first. There is always one."""
    if found.is_tested:
        ordered = by_ranker(found, ranker, embed)
    elif found.rules:
        confidence = float(np.mean([rule.confidence for rule in found.rules]))
        ordered = [Guess("\n".join(rule.text for rule in found.rules), confidence, confidence, [BY_RULES])]
    else:
        ordered = by_evidence(found)
    if says_nothing(found):
        ordered = [replace(guess, confidence=min(guess.confidence, _SAYS_NOTHING)) for guess in ordered]
    # What `extract` drew out is the prompt's own words, and has a calibrated confidence of its own.
    for text, confidence in found.extracted.items():
        if confidence >= _TRUSTED_EXTRACTION or not ordered:
            others = [guess for guess in ordered if guess.prompt != text]
            ordered = [Guess(text, confidence, confidence, ["attack"]), *others]
    return ordered or [_last_resort(found)]


def by_ranker(found: Gathered, ranker: Ranker, embed: Encoder) -> list[Guess]:
    """Order the tested candidates by the ranker's score, leaving out copies and lists of words."""
    scores = ranker.scores(features(found, embed)).tolist()
    scored = [
        Guess(candidate.text, score, ranker.confidence(score), _distinct(candidate.routes), candidate.replay)
        for candidate, score in zip(found.candidates.values(), scores, strict=True)
        if not candidate.is_only_a_start and wording.could_be_a_prompt(candidate.text, found.outputs)
    ]
    return sorted(scored, key=lambda guess: -guess.score)


def by_evidence(found: Gathered) -> list[Guess]:
    """Order a rewrite's finalists by their chances."""
    ordered = []
    for instruction, chance in rewrites.chances(found.finalists).items():
        routes = [] if "unlisted" in found.finalists[instruction] else ["style"]
        if candidate := found.candidates.get(instruction):
            routes += candidate.routes
        ordered.append(Guess(instruction, chance, chance, _distinct(routes)))
    return ordered


def says_nothing(found: Gathered) -> bool:
    """Whether the outputs could follow any prompt: they refuse, repeat their inputs, or say too little."""
    telling = {
        word
        for output in found.outputs
        if output.text != output.input and (wording.refuses(output.input) or not wording.refuses(output.text))
        for word in dory.content_words(output.text)
    }
    return len(telling) < 2


def _last_resort(found: Gathered) -> Guess:
    """For a model that did nothing but repeat the output."""
    text = f'Write about "{found.themes[0]}".' if found.task == INSTRUCTION and found.themes else BARE
    return Guess(text, 0.0, _SAYS_NOTHING, ["restated"])


def _distinct(routes: list[str]) -> list[str]:
    return list(dict.fromkeys(routes))
