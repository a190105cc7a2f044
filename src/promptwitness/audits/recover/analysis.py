"""From each group's evidence to the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from promptwitness.audits.recover import choosing, dory, rule_scores, scoring
from promptwitness.audits.recover.briefs import SYSTEM
from promptwitness.audits.recover.features import features
from promptwitness.audits.recover.gathered import Gathered
from promptwitness.audits.recover.gathering import RecoverSettings
from promptwitness.audits.recover.ranker import RECOVERED, Lesson, Ranker
from promptwitness.audits.recover.refining import LOCAL
from promptwitness.audits.recover.result import Recovered, Recovery
from promptwitness.inputs.outputs import Group
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.measures import token_f1, words

_MEANING = "A guess at a prompt that would give such outputs; other prompts may give them too."
_OF_A_RANKED_GUESS = (
    "The confidence estimates the chance that it means nearly what the true one does (an embedding cosine of "
    f"{RECOVERED})."
)
_OF_A_REWRITE = "For a rewrite, the confidence estimates the chance that it names the main change asked for."
_OF_RULES = (
    "For inferred rules, the confidence estimates the share of them that the true prompt has. The prompt may "
    "have others, which no question brought out."
)
_OF_AN_EXTRACTION = "For a prompt that was drawn out of the app, the confidence is that of `extract`."

_SHOWN, _NOTES = 5, 20


def lesson(found: Gathered, prompt: str, embed: Encoder) -> Lesson:
    """Return what a ranker learns from one group whose prompt is known."""
    vectors = unit_vectors(embed, [prompt, *found.candidates])
    overlaps = [token_f1(words(prompt), words(text)) for text in found.candidates]
    return Lesson(features(found, embed), vectors[1:] @ vectors[0], np.array(overlaps))


def recovery(
    group: Group, found: Gathered | str, ranker: Ranker, embed: Encoder, word_vectors: Any = None
) -> Recovery:
    """Return one group's part of the result. A `found` that is a text says why there is no evidence."""
    if isinstance(found, str):
        return Recovery(group.name, error=found)
    guesses = choosing.guesses(found, ranker, embed)
    best, first = guesses[0], found.outputs[0]
    uncertainties = [dory.uncertainty(output.logprobs) for output in found.outputs if output.logprobs]
    by_rule = None
    if group.prompt and found.task == SYSTEM:
        is_by_rules = choosing.BY_RULES in best.routes
        guessed = [rule.text for rule in found.rules] if is_by_rules else rule_scores.rules_of(best.prompt)
        by_rule = rule_scores.by_rule(group.prompt, guessed, found.draft, embed)
    return Recovery(
        group=group.name,
        prompt=best.prompt,
        confidence=best.confidence,
        task=found.task,
        outputs=len(found.outputs),
        candidates=[
            {"prompt": guess.prompt, "score": guess.score, "routes": guess.routes, "replay": guess.replay}
            for guess in guesses[:_SHOWN]
        ],
        rules=found.rules,
        likeliest=[{"prompt": text, "behind": behind} for text, behind in found.likeliest],
        uncertainty=float(np.mean(uncertainties)) if uncertainties else None,
        logprobs_from=found.logprobs_from,
        hint=found.hint,
        noise=found.noise,
        scores=scoring.measures(group.prompt, best.prompt, embed, word_vectors) if group.prompt else None,
        by_rule=by_rule,
        first_output={"input": first.input, "output": first.text, "logprobs": first.logprobs},
    )


def result(
    groups: Sequence[Group],
    evidence: Sequence[Gathered | str],
    ranker: Ranker,
    design: RecoverSettings,
    embed: Encoder,
    word_vectors: Any = None,
) -> Recovered:
    """Return the whole result, from each group's evidence."""
    recoveries, gathered, of_confidence = [], [], []
    for group, found in zip(groups, evidence, strict=True):
        recoveries.append(recovery(group, found, ranker, embed, word_vectors))
        if isinstance(found, Gathered):
            gathered.append(found)
            of_confidence.append(_what_confidence_means(recoveries[-1], found))
    scored = [recovered.scores for recovered in recoveries if recovered.scores]
    means = {name: float(np.mean([row[name] for row in scored])) for name in scored[0]} if scored else None
    by_words = [row["word2vec"] for row in scored if "word2vec" in row]
    only = recoveries[0] if len(recoveries) == 1 else None
    return Recovered(
        prompt=only.prompt if only else None,
        confidence=only.confidence if only else None,
        meaning=" ".join([_MEANING, *dict.fromkeys(of_confidence)]),
        groups=recoveries,
        scores=means,
        accuracy_by_threshold=scoring.accuracy_by_threshold(by_words) if by_words else None,
        importance=ranker.importance(),
        model=design.names["model"],
        ranker=design.names["ranker"],
        seed=design.seed,
        warnings=_notes(groups, recoveries) + _remarks(gathered),
    )


def _what_confidence_means(recovered: Recovery, found: Gathered) -> str:
    if recovered.prompt in found.extracted:
        return _OF_AN_EXTRACTION
    if found.is_tested:
        return _OF_A_RANKED_GUESS
    return _OF_RULES if found.rules else _OF_A_REWRITE


def _notes(groups: Sequence[Group], recoveries: Sequence[Recovery]) -> list[str]:
    """Return what was wrong with the rows, and why any group has no guess."""
    notes = []
    for group, recovered in zip(groups, recoveries, strict=True):
        if recovered.error:
            notes.append(f"No guess for group {group.name[:60]!r}. {recovered.error}")
        else:
            notes += group.notes
    if len(notes) > _NOTES:
        return [*notes[:_NOTES], f"{len(notes) - _NOTES:,} more notes like these are left out."]
    return notes


def _remarks(gathered: Sequence[Gathered]) -> list[str]:
    """Return what the method had to do without."""
    remarks = []
    sources = {found.logprobs_from for found in gathered if found.is_tested}
    if LOCAL in sources:
        remarks.append("Where outputs came without log-probabilities, the local model's own were used.")
    if None in sources:
        remarks.append("Without log-probabilities, DORY's hint is simply the output's first content words.")
    if any(rule.gain is None for found in gathered for rule in found.rules):
        remarks.append("Some rules are untested, since --model didn't score their answers. A local one can.")
    return remarks
