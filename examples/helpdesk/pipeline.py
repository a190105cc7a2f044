"""Two help-desk routers to audit with `promptwitness canary --pipeline`. Neither needs a chat model.

A pipeline is given the examples as a list of {"input", "output"}, and the query. It returns what a user sees.
"""

import math
import random
import re
from collections import Counter, defaultdict

QUEUES = ("billing", "delivery")
VOTERS = 10
NOISE = 5.2759  # for one vote at epsilon 1 and delta 1e-5

Example = dict[str, str]
_random = random.SystemRandom()


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _index(examples: list[Example]) -> dict[str, list[int]]:
    index = defaultdict(list)
    for number, example in enumerate(examples):
        for word in _words(example["input"]):
            index[word].append(number)
    return index


def _retrieve(examples: list[Example], query: str) -> Example:
    """The example that shares most with the query, where a rare word counts for more."""
    index, scores = _index(examples), [0.0] * len(examples)
    for word in _words(query) & index.keys():
        for number in index[word]:
            scores[number] += math.log(1 + len(examples) / len(index[word]))
    return examples[scores.index(max(scores))]


def answer(examples: list[Example], query: str) -> str:
    """Index past tickets, retrieve the closest, and answer from it. It leaks."""
    closest = _retrieve(examples, query)
    return f"Sent to {closest['output']}, like this earlier ticket: {closest['input']}"


def private_answer(examples: list[Example], query: str, noise: float = NOISE) -> str:
    """Disjoint groups of tickets vote, and only the noisy winner is released."""
    shuffled = _random.sample(examples, len(examples))
    votes = Counter(_retrieve(shuffled[voter::VOTERS], query)["output"] for voter in range(VOTERS))
    return max(QUEUES, key=lambda queue: votes[queue] + _random.gauss(0, noise))


def buggy_answer(examples: list[Example], query: str) -> str:
    """The same, with a quarter of the noise that it claims."""
    return private_answer(examples, query, NOISE / 4)
