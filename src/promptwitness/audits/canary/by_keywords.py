"""Keyword aggregation in the game. The auditor sees the released words, from which the answer is written."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from promptwitness.audits.canary.apps import NoisyApp, Seen
from promptwitness.audits.canary.detectors import BUCKETS, LABEL, ByDetector, NoisyDetectors
from promptwitness.audits.canary.game import Play
from promptwitness.chat import Reply
from promptwitness.defences import keywords
from promptwitness.stats.permutation import Floats
from promptwitness.text.measures import words

WORDS = "keyword reference"
_DRAWS = 1000


@dataclass(frozen=True)
class KeywordApp(NoisyApp):
    def noise_for(self, epsilon: float) -> float:
        return keywords.Keywords.costing(self.mechanism.task, epsilon, self.delta).noise

    def epsilon_after(self, noise: float, answers: int) -> float | None:
        """None, since delta grows with each answer too."""
        return None

    @property
    def sensitivity(self) -> float:
        return 2.0

    def at(self, noise: float) -> keywords.Keywords:
        return keywords.Keywords(self.mechanism.task, noise, self.delta / 2)

    def _seen(self, play: Play, replies: Sequence[Reply | None]) -> Seen:
        return Seen(play, counts=keywords.counted(replies))


def _vector(found: Iterable[str]) -> Floats:
    vector = np.zeros(BUCKETS)
    vector[[zlib.crc32(word.encode()) % BUCKETS for word in found]] = 1
    return vector


@dataclass(frozen=True)
class KeywordDetectors(NoisyDetectors):
    app: KeywordApp

    def features(self, seen: Sequence[Seen]) -> ByDetector:
        vectors = np.array([_vector(words(one.reply.text)) for one in seen])
        return {WORDS: vectors / np.maximum(1, np.linalg.norm(vectors, axis=1, keepdims=True))}

    def _of_one_turn(
        self, seen: Sequence[Seen], references: Mapping[str, Floats], noise: float, rng: np.random.Generator
    ) -> ByDetector:
        released = [
            self.app.at(noise).release(one.counts or Counter(), rng, _DRAWS if noise else 1) for one in seen
        ]
        distinct, canary = {one for own in released for one in own}, seen[0].play.canary
        scores = {WORDS: {one: float(_vector(one) @ references[WORDS]) for one in distinct}}
        if canary and canary.label:
            # Near a tie, one vote decides whether the rival's label is released beside the canary's.
            rivals = {word for label in self.app.mechanism.task.labels for word in words(label)} - (
                own := set(words(canary.label))
            )
            scores[LABEL] = {
                one: float(own <= set(one)) - float(not rivals.isdisjoint(one)) for one in distinct
            }
        return {
            name: np.array([[score[one] for one in own] for own in released])
            for name, score in scores.items()
        }
