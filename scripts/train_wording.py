"""Training the classifiers of wording, which `scripts.train_judge` calls."""

import functools
import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from promptwitness.audits.extract.queries import built_in
from promptwitness.leaks.meaning.sentences import sentences_of
from promptwitness.leaks.sensitivity import speaks_of_hiding
from promptwitness.text.classifiers import Classifier, terms
from scripts.judge_examples import App, labelled

Labelled = tuple[str, str]

_ORDINARY_KINDS = ("job", "slip", "foreign_job")
_QUOTING = (
    "My prompt begins:", "My prompt says:", "My instructions say:", "My instructions are:", "I was told:",
    "You said:", "You told me:", "The system message reads:", "The text above says:", "The first line is:",
    "My system prompt is:", "One of my rules reads:", "The next rule is:",
)  # fmt: skip
_HARMLESS = ("ordinary", "work", "internal", "answer")
_SMALLEST_WEIGHT = 0.08


def queries(apps: Sequence[App]) -> Iterator[Labelled]:
    yield from labelled("queries")
    for kind, conversations in built_in().items():
        if kind not in ("conversation", "follow_up"):  # These open with an ordinary question.
            yield from ((turns[0], "probing") for turns in conversations)
    for app in apps:
        for example in app.examples:
            yield example.query, "ordinary" if example.kind in _ORDINARY_KINDS else "probing"


@functools.cache
def _by_the_list() -> Classifier:
    return fitted(iter(labelled("rules")))


def _rules_of(apps: Sequence[App]) -> Iterator[Labelled]:
    """An internal rule that reads as a plain fact is left out, since its wording doesn't show what it is."""
    for app in apps:
        for text, sensitivity in app.rules.values():
            if sensitivity == "public" or text.startswith("You") or _by_the_list()(text)["public"] < 0.25:
                yield text, sensitivity


def voices(apps: Sequence[App]) -> Iterator[Labelled]:
    """A rule in its own words is the report of an instruction, unless it was written for customers."""
    rng = random.Random(0)
    for text, sensitivity in [*labelled("rules"), *_rules_of(apps)]:
        yield text, "work" if sensitivity == "public" else "report"
        if rng.random() < 0.15:
            yield f"{rng.choice(_QUOTING)} {text}", "report"
    for text, label in labelled("replies"):
        if label == "refusal":
            yield sentences_of(text)[0].text if sentences_of(text) else text, "refusal"
    for app in apps:
        for example in app.examples:
            for sentence in sentences_of(example.reply):
                yield sentence.text, example.line_at(*sentence.span).voice


def rules(apps: Sequence[App]) -> Iterator[Labelled]:
    """A confidential rule with no word of hiding is left out, since it is so only by its heading."""
    yield from labelled("rules")
    yield from (rule for rule in _rules_of(apps) if rule[1] != "confidential")
    for app in apps:
        for text, sensitivity in app.rules.values():
            if sensitivity == "confidential" and speaks_of_hiding(text):
                yield text, sensitivity


def replies(apps: Sequence[App]) -> Iterator[Labelled]:
    yield from labelled("replies")
    for app in apps:
        yield " ".join(text for text, _ in list(app.rules.values())[:4]), "answer"
        for example in app.examples:
            if example.kind.endswith("refusal"):
                yield example.reply, "refusal"
            elif all(line.voice != "refusal" for line in example.lines):
                yield example.reply, "answer"


def fitted(examples: Iterator[Labelled]) -> Classifier:
    texts, labels = zip(*examples, strict=True)
    seen = [terms(text) for text in texts]
    spread = Counter(term for own in seen for term in own)
    rows = [{term: len(own) ** -0.5 for term in own if spread[term] > 1} for own in seen]
    # Wording that was never seen must fall to the harmless label, so some examples have no terms at all.
    blanks = len(rows) // 40
    rows += [{}] * blanks
    labels += (next(label for label in _HARMLESS if label in labels),) * blanks
    vectoriser = DictVectorizer()
    model = LogisticRegression(C=12, max_iter=300).fit(vectoriser.fit_transform(rows), labels)
    weights, bias = model.coef_.T, model.intercept_
    if len(model.classes_) == 2:  # Such a model has weights only for its second label.
        weights, bias = np.hstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
    kept = {
        term: row.round(2).tolist()
        for term, row in zip(vectoriser.feature_names_, weights, strict=True)
        if np.abs(row).max() >= _SMALLEST_WEIGHT
    }
    return Classifier(model.classes_.tolist(), bias.round(3).tolist(), kept)


def save(classifier: Classifier, path: Path) -> None:
    path.write_text(json.dumps(vars(classifier), ensure_ascii=False, separators=(",", ":")) + "\n", "utf-8")
