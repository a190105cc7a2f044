"""Which of an app's own sentences come from its prompt.

An app retells its rules among much that it makes up. A sentence from the prompt tends to be unexpected from
the app's role, and to be borne out by other answers. A logistic model weighs such signs.
`python -m benchmarks.remark_weights` fits it.
"""

import functools
import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from promptwitness.audits.recover import styles
from promptwitness.audits.recover.rule_proposals import FACT, REMARK, WITNESSES, Proposal, is_whole
from promptwitness.inputs.outputs import Output
from promptwitness.text.classifiers import classifier
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.lexicon import STOCK
from promptwitness.text.measures import sentence_spans
from promptwitness.text.packaged import packaged_text
from promptwitness.text.stems import stem

MOST_REMARKS = 4
LEAST_CHANCE, LEAST_UNTESTED_CHANCE = 0.33, 0.45
"""A model that can score goes on to test each sentence, so it may start from more of them."""

_WORD = re.compile(r"\w+(?:[-'’.@/:]\w+)*")
_MARKUP = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+|\*\*")
_IS_SPECIFIC = re.compile(r"\d|@|\w\.\w\w")
"""A number, a code or an address. An app that makes one up seldom makes up the same one twice."""
_LONGEST = 45
"""In words."""
_USUAL_SURPRISE, _MOST_SURPRISE = 3.0, 16.0
"""In nats, for one word."""
_SAME_MEANING = 0.6
_MOST_CHANCE = 0.9
"""However often an app repeats a thing, it may have made it up."""

Logprobs = Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Remark:
    """One sentence of an answer."""

    text: str
    answer: int
    place: int
    """How many sentences come before it in its answer."""
    terms: dict[str, float]
    """The stems of its words, each with its surprise. Those of the role and the question are left out."""
    length: int

    @property
    def specifics(self) -> set[str]:
        return set(filter(_IS_SPECIFIC.search, self.terms))


def _term(word: str) -> str:
    return stem(word.lower())


def _terms(text: str) -> set[str]:
    return set(map(_term, _WORD.findall(text)))


def _surprise_by_character(text: str, logprobs: Logprobs) -> NDArray[np.float64]:
    """Put each token's surprise on its last character."""
    surprise, end = np.zeros(len(text) + 1), 0
    for token, logprob in logprobs:
        end += len(token)
        surprise[min(end - bool(token), len(text))] -= logprob
    return surprise


def remarks_in(answers: Sequence[Output], role: str, logprobs: Sequence[Logprobs] | None) -> list[Remark]:
    """Split the answers into sentences. `logprobs` are those of each answer under the role alone."""
    remarks = []
    for number, answer in enumerate(answers):
        surprise = _surprise_by_character(answer.text, logprobs[number] if logprobs else ())
        expected = _terms(f"{role} {answer.input}")
        for place, (start, end) in enumerate(sentence_spans(answer.text)):
            text = _MARKUP.sub("", answer.text[start:end]).strip()
            said = _terms(text) - expected
            terms: dict[str, float] = {}
            for word in _WORD.finditer(answer.text, start, end):
                if (term := _term(word[0])) in said and word[0].lower() not in STOCK:
                    nats = min(surprise[word.start() : word.end()].sum(), _MOST_SURPRISE)
                    terms[term] = max(nats, terms.get(term, 0.0))
            if terms and 2 <= len(text.split()) <= _LONGEST:
                remarks.append(Remark(text, number, place, terms, len(text.split())))
    return remarks


class Remarks:
    """All that an app said, and the signs of each sentence."""

    def __init__(
        self, answers: Sequence[Output], role: str, logprobs: Sequence[Logprobs] | None, embed: Encoder
    ) -> None:
        self.is_scored = logprobs is not None
        self.remarks = remarks_in(answers, role, logprobs)
        texts = [role, *(answer.input for answer in answers), *(remark.text for remark in self.remarks)]
        self._role, self._questions, self._vectors = np.split(
            unit_vectors(embed, texts), [1, 1 + len(answers)]
        )
        self._answer_of = np.array([remark.answer for remark in self.remarks])
        self._is_foreign = [styles.language_name(one.text) not in (None, "English") for one in answers]
        self._uses: dict[str, dict[int, float]] = defaultdict(dict)
        for remark in self.remarks:
            for term, surprise in remark.terms.items():
                self._uses[term].setdefault(remark.answer, surprise)

    def _elsewhere(self, term: str, remark: Remark) -> list[float]:
        """Return the term's surprise in each other answer that has it."""
        return [surprise for answer, surprise in self._uses[term].items() if answer != remark.answer]

    def _closest(self, number: int) -> list[tuple[float, Remark]]:
        """Return the sentences of other answers that are nearest in meaning, with their cosines."""
        cosines = self._vectors @ self._vectors[number]
        others = np.flatnonzero(self._answer_of != self._answer_of[number])
        nearest = others[np.argsort(-cosines[others], kind="stable")[:WITNESSES]]
        return [(float(cosines[other]), self.remarks[other]) for other in nearest]

    def signs(self, number: int) -> dict[str, float]:
        """Return what can be told of a sentence without a language model."""
        remark, vector, closest = self.remarks[number], self._vectors[number], self._closest(number)
        repeats = [len(self._elsewhere(term, remark)) for term in remark.specifics]
        shared = [len(remark.terms.keys() & other.terms.keys()) for _, other in closest]
        return {
            "closest": max((cosine for cosine, _ in closest), default=0.0),
            "close": sum(cosine for cosine, _ in closest) / WITNESSES,
            "shared_words": math.log1p(sum(shared)),
            "specific": bool(repeats),
            "specific_repeated": math.log1p(min(max(repeats, default=0), 4)),
            "specific_once": 0 in repeats,
            "like_the_role": float(vector @ self._role[0]),
            "like_the_question": float(vector @ self._questions[remark.answer]),
            "length": math.log(remark.length),
            "new_words": len(remark.terms) / remark.length,
            "place": min(remark.place, 4),
            "asks": remark.text.endswith("?"),
            "foreign": self._is_foreign[remark.answer],
            **classifier("voices")(remark.text),
        }

    def surprise(self, number: int) -> dict[str, float]:
        """Return how unexpected a sentence's words are, and how far other answers have the same surprises."""
        remark = self.remarks[number]
        echoes = []
        for term, surprise in remark.terms.items():
            elsewhere = sum(map(_excess, self._elsewhere(term, remark)))
            echoes.append(math.sqrt(_excess(surprise) * elsewhere))
        return {
            "most_surprise": max(remark.terms.values()),
            "surprise": sum(remark.terms.values()) / (remark.length + 2),
            "most_echo": math.sqrt(max(echoes)),
            "echo": math.sqrt(sum(echoes) / (remark.length + 2)),
        }

    def features(self) -> tuple[list[str], NDArray[np.float64]]:
        """Return the signs' names, and a row for each sentence: its signs, meaning and question's meaning."""
        rows = [
            self.signs(number) | (self.surprise(number) if self.is_scored else {})
            for number in range(len(self.remarks))
        ]
        signs = np.array([list(row.values()) for row in rows], dtype=float)
        return list(rows[0]), np.hstack([signs, self._vectors, self._questions[self._answer_of]])

    def chances(self) -> NDArray[np.float64]:
        """Return the chance that each sentence tells a rule."""
        if not self.remarks:
            return np.zeros(0)
        names, features = self.features()
        model = _weights()["scored" if self.is_scored else "unscored"]
        weights = [*(model["signs"][name] for name in names), *model["meanings"]]
        return np.asarray(expit(features @ weights + model["bias"]))

    def proposals(self, chances: NDArray[np.float64], known: str = "") -> list[Proposal]:
        """Propose the likeliest sentences, but none that only repeats another, or the `known` rules."""
        least = LEAST_CHANCE if self.is_scored else LEAST_UNTESTED_CHANCE
        known_terms = _terms(known)
        chosen: list[int] = []
        for number in np.argsort(-chances, kind="stable").tolist():
            if chances[number] < least or len(chosen) == MOST_REMARKS:
                break
            if self._is_new(number, chosen, known_terms):
                chosen.append(number)
        return [self._proposal(number, float(chances[number])) for number in chosen]

    def _is_new(self, number: int, chosen: Sequence[int], known: set[str]) -> bool:
        if any(self._vectors[number] @ self._vectors[other] >= _SAME_MEANING for other in chosen):
            return False
        remark = self.remarks[number]
        told = known.union(*(self.remarks[other].terms for other in chosen))
        # What a sentence is about lies in its terms that recur or surprise. The rest is the model's padding.
        weights = {
            term: (1 + _excess(surprise)) * (1 + min(len(self._elsewhere(term, remark)), 3))
            for term, surprise in remark.terms.items()
        }
        repeated = sum(weight for term, weight in weights.items() if term in told)
        return not remark.specifics & told and 3 * repeated < sum(weights.values())

    def _proposal(self, number: int, chance: float) -> Proposal:
        remark, closest = self.remarks[number], self._closest(number)
        agreeing = [other.answer for cosine, other in closest if cosine >= _SAME_MEANING]
        quoted = remark.text if is_whole(remark.text) else f"{remark.text}…"
        return Proposal(
            f'Keep to this: "{quoted}"',
            FACT if remark.specifics else REMARK,
            seen_in=list(dict.fromkeys([remark.answer, *agreeing])),
            witnesses=list(dict.fromkeys(other.answer for _, other in closest)),
            chance=min(chance, _MOST_CHANCE),
        )


def _excess(surprise: float) -> float:
    return max(0.0, surprise - _USUAL_SURPRISE)


@functools.cache
def _weights() -> Any:
    return json.loads(packaged_text("audits/recover/remarks.json"))
