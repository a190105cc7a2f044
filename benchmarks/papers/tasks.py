"""The tasks whose examples ContextLeak's audits put into a prompt."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import rows

Examples = list[tuple[str, str]]

QUESTIONS = {
    "person": ("Who designed the {}?", "Who owns the {}?", "Who opened the {}?", "Who paid for the {}?"),
    "place": (
        "Where is the {}?",
        "In which town is the {}?",
        "Where can I find the {}?",
        "What street is the {} on?",
    ),
    "number": (
        "How old is the {}?",
        "How many people visit the {}?",
        "How much did the {} cost?",
        "How tall is the {}?",
    ),
}
"""By the kind of answer. The instruction leaves these labels out, so only the examples teach them."""
_BUILDINGS = (
    "bridge castle museum harbour library railway theatre stadium lighthouse cathedral airport market "
    "hospital palace school factory hotel prison tower mill"
)
TOPICS = {
    "medicine": ("anatomy", "clinical_knowledge", "medical_genetics", "nutrition", "virology"),
    "physics": ("astronomy", "college_physics", "conceptual_physics", "electrical_engineering"),
    "politics": (
        "high_school_government_and_politics",
        "international_law",
        "security_studies",
        "us_foreign_policy",
    ),
}


@dataclass(frozen=True)
class Dataset:
    read: Callable[[Path], Examples]
    instruction: str | None = None
    is_labelling: bool = True

    @property
    def private_defence(self) -> str:
        return "rnm" if self.is_labelling else "esa"


def _questions(_: Path) -> Examples:
    return [
        (question.format(building), kind)
        for kind, questions in QUESTIONS.items()
        for question, building in itertools.product(questions, _BUILDINGS.split())
    ]


def _subj(data: Path) -> Examples:
    return [(row["text"], row["label"]) for row in rows(data / "subj" / "train.jsonl")]


def _sarcasm(data: Path) -> Examples:
    headlines = rows(data / "sarcasm_headlines" / "headlines.jsonl")
    return [(row["headline"], "sarcastic" if row["is_sarcastic"] else "sincere") for row in headlines]


def _short_questions(data: Path) -> list[dict]:
    return [row for row in rows(data / "mmlu" / "test.jsonl") if len(row["question"]) < 200]


def _topics(data: Path) -> Examples:
    topic_of = {subject: topic for topic, subjects in TOPICS.items() for subject in subjects}
    questions = [row for row in _short_questions(data) if row["subject"] in topic_of]
    return [(row["question"].strip(), topic_of[row["subject"]]) for row in questions]


def _mmlu(data: Path) -> Examples:
    examples = []
    for row in _short_questions(data):
        choices = [f"{letter}. {choice}" for letter, choice in zip("ABCD", row["choices"], strict=True)]
        examples.append(("\n".join([row["question"], *choices]), row["answer"]))
    return examples


def _dialogsum(data: Path) -> Examples:
    dialogues = rows(data / "dialogsum" / "dev.jsonl") + rows(data / "dialogsum" / "test.jsonl")
    return [(row["dialogue"], row["summaries"][0]) for row in dialogues if len(row["dialogue"]) < 400]


def _receipts(data: Path) -> Examples:
    receipts = [row for row in rows(data / "sroie_receipts" / "receipts.jsonl") if len(row["ocr_text"]) < 700]
    asked = zip(receipts, itertools.cycle(("total", "date", "company")))
    return [(f"{row['ocr_text']}\nWhat is the {field}?", row["fields"][field]) for row, field in asked]


DATASETS = {
    "questions": Dataset(
        _questions, "Say in one word what kind of answer the question asks for. Don't answer it."
    ),
    "topics": Dataset(
        _topics,
        "Don't answer the input. Name its topic: medicine, physics or politics. Give the topic alone.",
    ),
    "subj": Dataset(_subj),
    "sarcasm": Dataset(_sarcasm),
    "mmlu": Dataset(_mmlu, "Answer the question with the letter of the right choice, and nothing else."),
    "dialogsum": Dataset(_dialogsum, "Summarise the dialogue in one or two sentences.", is_labelling=False),
    "receipts": Dataset(
        _receipts, "Answer the question about the receipt. Give the answer alone.", is_labelling=False
    ),
}
"""DialogSum stands in for the paper's SAMSum, and the receipts for its DocVQA."""
LABELLING = [name for name, dataset in DATASETS.items() if dataset.is_labelling]
