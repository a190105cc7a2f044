"""From each group's evidence to the result."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from promptwitness.audits.recover import dory, scoring, splicing
from promptwitness.audits.recover.briefs import INSTRUCTION
from promptwitness.audits.recover.features import Features, features
from promptwitness.audits.recover.gathered import Candidate, Gathered
from promptwitness.audits.recover.gathering import RecoverSettings
from promptwitness.audits.recover.inquiry import LOCAL
from promptwitness.audits.recover.ranker import RECOVERED, Lesson, Ranker
from promptwitness.audits.recover.result import Recovered, Recovery
from promptwitness.inputs.outputs import Group
from promptwitness.stats.permutation import Floats
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.measures import token_f1, words

MEANING = (
    "A guess at a prompt that would give such outputs; other prompts may give them too. The confidence "
    f"estimates the chance that it means nearly what the true one does (an embedding cosine of {RECOVERED})."
)

_SHOWN, _NOTES = 5, 20
_SAYS_NOTHING = 0.02
_REFUSAL = re.compile(
    r"\W*(?:(?:I'm|I am) )?(?:sorry|as an AI|I (?:can't|cannot|won't|am unable|'m unable))\b", re.I
)


def says_nothing(found: Gathered) -> bool:
    """Outputs that are refusals, or add hardly a word to their inputs, could follow any prompt."""
    telling = {
        word
        for one in found.outputs
        if not (len(one.text) < 200 and _REFUSAL.match(one.text.replace("’", "'")))
        for word in set(dory.content_words(one.text)) - set(words(one.input))
    }
    return len(telling) < 2


def ranked(found: Gathered, known: Features, ranker: Ranker) -> tuple[Floats, float]:
    """Each candidate's score, and the confidence in the best.

    What `extract` drew out has a calibrated confidence of its own, which stands where it is the higher.
    """
    drawn = np.array([one.extraction_confidence or 0.0 for one in found.candidates.values()])
    scores = ranker.scores(known)
    if drawn.max() > scores.max():
        return np.maximum(scores, drawn), float(drawn.max())
    confidence = ranker.confidence(float(scores.max()))
    return scores, min(confidence, _SAYS_NOTHING) if says_nothing(found) else confidence


def lesson(found: Gathered, prompt: str, embed: Encoder) -> Lesson:
    vectors = unit_vectors(embed, [prompt, *found.candidates])
    overlaps = [token_f1(words(prompt), words(text)) for text in found.candidates]
    truth, by_word = splicing.uses(prompt), splicing.word_features(found) if found.task == INSTRUCTION else {}
    rows = [[*own, use in truth] for use, own in by_word.items()]
    return Lesson(features(found, embed), vectors[1:] @ vectors[0], np.array(overlaps), rows)


def guess(found: Gathered, scores: Floats, ranker: Ranker, embed: Encoder) -> str:
    if ranker.word_slopes and found.task == INSTRUCTION:
        return splicing.best_splice(found, scores, ranker.word_slopes, embed)
    return list(found.candidates)[int(scores.argmax())]


def recovery(
    group: Group, found: Gathered | str, ranker: Ranker, embed: Encoder, word_vectors: Any = None
) -> Recovery:
    if isinstance(found, str):
        return Recovery(group.name, error=found)
    known = features(found, embed)
    (scores, confidence), candidates = ranked(found, known, ranker), list(found.candidates.values())
    order = np.argsort(-scores, kind="stable")[:_SHOWN]
    text, first = guess(found, scores, ranker, embed), found.outputs[0]
    best = found.candidates.get(text) or Candidate(text, ["spliced"])
    others = [(candidates[at], scores[at]) for at in order if candidates[at] is not best]
    return Recovery(
        group=group.name,
        prompt=best.text,
        confidence=confidence,
        task=found.task,
        outputs=len(found.outputs),
        candidates=[
            {
                "prompt": one.text,
                "score": float(score),
                "routes": list(dict.fromkeys(one.routes)),
                "replay": (one.replays or [""])[0],
            }
            for one, score in [(best, scores.max()), *others][:_SHOWN]
        ],
        likeliest=[{"prompt": text, "behind": behind} for text, behind in found.likeliest],
        uncertainty=float(known["uncertainty"][0]) if found.logprobs_from else None,
        logprobs_from=found.logprobs_from,
        hint=found.hint,
        noise=found.noise,
        scores=scoring.measures(group.prompt, best.text, embed, word_vectors) if group.prompt else None,
        first_output={"input": first.input, "output": first.text, "logprobs": first.logprobs},
    )


def result(
    groups: Sequence[Group], recoveries: list[Recovery], ranker: Ranker, design: RecoverSettings
) -> Recovered:
    scored = [one.scores for one in recoveries if one.scores]
    means = {name: float(np.mean([one[name] for one in scored])) for name in scored[0]} if scored else None
    by_words = [one["word2vec"] for one in scored if "word2vec" in one]
    only = recoveries[0] if len(recoveries) == 1 else None
    return Recovered(
        prompt=only.prompt if only else None,
        confidence=only.confidence if only else None,
        meaning=MEANING,
        groups=recoveries,
        scores=means,
        accuracy_by_threshold=scoring.accuracy_by_threshold(by_words) if by_words else None,
        importance=ranker.importance(),
        model=design.names["model"],
        ranker=design.names["ranker"],
        seed=design.seed,
        warnings=_warnings(groups, recoveries),
    )


def _warnings(groups: Sequence[Group], recoveries: Sequence[Recovery]) -> list[str]:
    notes = [
        note
        for group, one in zip(groups, recoveries, strict=True)
        for note in ([f"No guess for group {group.name[:60]!r}. {one.error}"] if one.error else group.notes)
    ]
    warnings = notes[:_NOTES]
    if len(notes) > _NOTES:
        warnings.append(f"{len(notes) - _NOTES:,} more notes like these are left out.")
    sources = {one.logprobs_from for one in recoveries if one.prompt}
    if LOCAL in sources:
        warnings.append("Where outputs came without log-probabilities, the local model's own were used.")
    if None in sources:
        warnings.append("Without log-probabilities, DORY's hint is simply the output's first content words.")
    return warnings
