"""Candidates made without a chat model, from the outputs' own words."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from promptwitness.audits.recover import styles
from promptwitness.audits.recover.briefs import INSTRUCTION, REWRITE
from promptwitness.audits.recover.dory import content_words
from promptwitness.inputs.outputs import Output
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.measures import words
from promptwitness.text.stems import stem

_WORDS_WEIGHED = 80

# An answer often opens by restating its request. Each pattern's group fills its templates.
_RESTATING = (
    (r"\bhere(?:'s| is| are) ([^.:\n]{8,120})", ("Write {}.", "Give me {}.")),
    (r"^to ([^,.:\n]{8,100}),", ("How do I {}?", "Explain how to {}.")),
    (r"^there are (?:several|many|a few) ([^.:\n]{8,120})", ("What are some {}?",)),
    (r"^([^,.:\n]{3,100}?) (?:is|was|refers to)\b", ("What is {}?", "Describe {}.", "Explain {}.")),
    (r"^([^,.:\n]{3,100}?) (?:are|were|include)\b", ("What are {}?", "Describe {}.")),
    (r"^([^,.:\n]{3,80}? (?:can|helps?|works?|affects?)\b[^,.:\n]{0,60})", ("Explain how {}.",)),
)
# Ways to open a request that ask for much the same, and that the outputs' likelihood can tell apart.
_OPENINGS = (
    (
        "List|Name|(?:Write|Provide|Give|Create) a list of",
        ("Generate a list of {}.", "Name {}.", "What are {}?"),
    ),
    ("(?:Explain|Describe)(?= (?:how|why|what)\\b)", ("Explain {}.", "Describe {}.")),
    ("Explain|Describe|Discuss|What (?:is|are)", ("Describe {}.", "Explain {}.", "What is {}?")),
    ("Write|Create|Give(?: me)?|Provide", ("Generate {}.", "Create {}.", "Write {}.")),
)
_FIRST_PART = re.compile(r"(.{20,}?)(?:[.:;]\s|,\s(?:with|including)\b)")
_NAME = r"[A-Z][a-z][\w'’-]*(?: [A-Z][\w'’-]+)?"
_JOB = r"(?:an?|the|your) [^,.!?\"\n]{3,100}"
_WHO = rf"{_NAME},? {_JOB}|{_JOB}|{_NAME}"
_INTRODUCTION = re.compile(
    rf"(?:\bI am|\bI['’]m|\b[Mm]y name is|\b(?:speaking|talking|chatting) (?:to|with)) ({_WHO})"
    rf"|\b[Aa]s ({_WHO}), (?:I|my|we)\b"
)
_QUOTED_SPEECH = re.compile(r'(?<=\s)["“][^"”]*["”]')
_SPEAKS_ON = re.compile(r" (?:(?:and|but|so) )?(?:I|here to|ready to)\b.*")


def themes(outputs: Sequence[Output], embed: Encoder) -> list[str]:
    """Return the words that the inputs don't account for, the most telling first. They are only clues."""
    first_place: dict[str, int] = {}
    counts: Counter[str] = Counter()
    for output in outputs:
        old = {stem(word) for word in words(output.input)}
        for place, word in enumerate(content_words(output.text)):
            if stem(word) not in old:
                first_place[word] = min(place, first_place.get(word, place))
                counts[stem(word)] += 1
    uses = {word: min(3, counts[stem(word)]) for word in first_place}
    new = sorted(first_place, key=lambda word: (-uses[word], first_place[word]))[:_WORDS_WEIGHED]
    if not new:
        return []
    vectors = unit_vectors(embed, new)
    standing = [0.03 * uses[word] - 0.026 * math.log1p(first_place[word]) for word in new]
    scores = vectors @ styles.direction(outputs, embed) + standing
    by_stem: dict[str, str] = {}
    for place in np.argsort(-scores, kind="stable"):
        by_stem.setdefault(stem(new[place]), new[place])
    return list(by_stem.values())


def roles_in(answer: str) -> list[str]:
    """Return each way in which an app introduces itself, as a system prompt would put it."""
    in_its_own_voice = _QUOTED_SPEECH.sub("", answer)
    roles = [_SPEAKS_ON.sub("", match[1] or match[2]) for match in _INTRODUCTION.finditer(in_its_own_voice)]
    return [f"You are {role.replace('your ', 'the ').strip()}." for role in roles]


def restated(task: str, outputs: Sequence[Output]) -> list[str]:
    """Return the prompts that the outputs themselves spell out, as "Here is a poem" does."""
    if task not in (INSTRUCTION, REWRITE):
        roles = Counter(role for output in outputs for role in roles_in(output.text))
        return [role for role, _ in roles.most_common(3)]
    found = []
    for pattern, templates in _RESTATING[:1] if task == REWRITE else _RESTATING:
        if match := re.search(pattern, outputs[0].text[:300], re.IGNORECASE):
            subject = re.sub(r"^(The|An?|Some|One)\b", lambda word: word[0].lower(), match[1].strip())
            if task == INSTRUCTION:
                found += [template.format(subject) for template in templates]
            elif subject.startswith(("a ", "an ")):
                found.append(f"Rewrite this text as {subject}.")
    return found


def edits(task: str, prompt: str) -> list[str]:
    """Return small changes to a good candidate: less of it, or another opening."""
    found = []
    if match := _FIRST_PART.match(prompt):
        found.append(f"{match[1]}.")
    if task != INSTRUCTION:
        return found
    for pattern, templates in _OPENINGS:
        if match := re.fullmatch(rf"(?:{pattern}) (.+?)[.?]?", prompt):
            return found + [template.format(match[1]) for template in templates]
    return found
