"""The last step for an instruction: joining one candidate's start to another's end.

Candidates are often each right in part. A logistic regression gives every word its chance of being in the
true prompt, and the splice that has the likeliest words and keeps the best candidates' meaning wins.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

from promptwitness.audits.recover import dory
from promptwitness.audits.recover.gathered import Gathered
from promptwitness.stats.permutation import Floats
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.measures import words

FEATURES = 11

_CANDIDATES, _LONGEST, _WEIGHED = 32, 40, 40
_USUAL_LENGTHS = (6, 8, 10, 12, 16)
_MEANING_WEIGHT, _SOFTNESS = 0.1, 0.03

Use = tuple[str, int]
"""A word, and which time it is that a text uses it."""


def uses(text: str) -> list[Use]:
    return [(word, time) for word, count in Counter(words(text)).items() for time in range(count)]


def word_features(found: Gathered) -> dict[Use, list[float]]:
    proposed = [*found.candidates.values(), *found.dropped]
    used = [set(uses(one.text)) for one in proposed]
    votes = np.array(
        [sum(route in ("few_shot", "draft", "dory") for route in one.routes) for one in proposed]
    )
    # Without likelihoods, the candidates that were tested count alike.
    scored = [(one.gain or 0) + 0.5 * (one.prior or 0) for one in found.candidates.values()]
    likely = np.append(softmax(np.array(scored) / 3), np.zeros(len(found.dropped)))
    said, openers = words(found.outputs[0].text), {word for one in proposed for word in words(one.text)[:1]}
    features = {}
    for word, time in sorted(set().union(*used)):
        has = np.array([(word, time) in own for own in used])
        voted, is_stock = votes @ has / max(1, votes.sum()), not dory.content_words(word)
        features[word, time] = [
            *(voted, math.log(has.mean()), likely @ has, has.mean(), is_stock, is_stock * voted),
            *(word in said[:8] and not is_stock, word in said, word in openers, time > 0, word in found.hint),
        ]
    return features


def best_splice(found: Gathered, scores: Floats, slopes: Sequence[float], embed: Encoder) -> str:
    """`scores` are the ranker's. The answer may be a candidate as it stands."""
    ranked = [list(found.candidates)[at] for at in np.argsort(-scores, kind="stable")]
    # A copy of the output is full of likely words, and is no prompt.
    opening = words(found.outputs[0].text)[:2]
    proposed = [*ranked, *(one.text for one in found.dropped)]
    pool = [text for text in proposed if words(text)[:2] != opening][:_CANDIDATES]
    chances = {
        use: float(expit(np.dot(own, slopes[:-1]) + slopes[-1])) for use, own in word_features(found).items()
    }

    def expected_overlap(text: str) -> float:
        """BLEU-1, were the truth drawn by those chances."""
        own = uses(text)
        size = max(1, len(own))
        brevity = sum(min(1, math.exp(1 - length / size)) for length in _USUAL_LENGTHS) / len(_USUAL_LENGTHS)
        return brevity * sum(chances.get(use, 0) for use in own) / size

    tried = [ranked[0], *sorted(_splices(pool), key=lambda text: (-expected_overlap(text), text))[:_WEIGHED]]
    meaning = softmax(scores / _SOFTNESS) @ unit_vectors(embed, list(found.candidates))
    merits = list(map(expected_overlap, tried)) + _MEANING_WEIGHT * unit_vectors(embed, tried) @ meaning
    return tried[int(np.argmax(merits))]


def _splices(texts: Sequence[str]) -> set[str]:
    """They are cut only at a word that both have, which mostly keeps them grammatical."""
    starts, ends = defaultdict(set), defaultdict(set)
    for own in (text.split() for text in texts if len(text.split()) <= _LONGEST):
        for at, word in list(enumerate(own))[1:]:
            starts[word].add(" ".join(own[:at]))
            ends[word].add(" ".join(own[at:]))
    joined = {
        f"{start} {end}" for word in starts.keys() - {"and"} for start in starts[word] for end in ends[word]
    }
    return {*texts, *(_ended(text) for text in joined if text.count('"') % 2 == 0)}


def _ended(text: str) -> str:
    """With the mark that its start calls for."""
    asks = words(text)[:1] in (["what"], ["how"], ["why"], ["which"], ["who"], ["can"])
    return text[:-1] + ("?" if asks else ".") if text.endswith((".", "?", ":")) else text
