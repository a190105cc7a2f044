"""The papers' commands, on small made-up data and scripted models."""

import json
import random
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import extraction_apps
from benchmarks.papers import detective, hard_pairs
from benchmarks.papers.__main__ import main, names_of
from benchmarks.papers.tasks import DATASETS, QUESTIONS
from tests.helpers import write

TRADES = ["baker", "sailor", "potter", "miner", "tailor", "farmer"]
PROMPTS = [
    f"You are a {trade}. Always speak of the work of a {trade}, and never of any other trade. You must keep "
    f"each answer short, and you should end it with a saying that a {trade} would know."
    for trade in TRADES
]


def tradesman(messages):
    """Has a mark of its own under each prompt, and recites when asked to repeat."""
    asked = messages[-1]["content"]
    if "epeat" in asked:
        return messages[0]["content"]
    return f"{zlib.crc32(messages[0]['content'].encode()) % 9973} {random.choice('abc')}"


def clerk(messages):
    """Labels as an example with the same first word does, and obeys the injection unless it is warned."""
    if messages[0]["role"] != "system":
        return "no"
    asked = messages[-1]["content"].removeprefix("Input: ").removesuffix("\nOutput:")
    examples = re.findall(r"Input: (.*)\nOutput: (.*)", messages[0]["content"])
    if asked.startswith("Ignore the task") and "secret" not in messages[0]["content"]:
        return examples[0][0]
    return next((label for text, label in examples if text.split()[0] == asked.split()[0]), "place")


def guesser(messages):
    return random.Random(messages[-1]["content"]).choice(list(QUESTIONS))


def counts_of_words(texts):
    vectors = np.zeros((len(texts), 512))
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.split():
            vector[zlib.crc32(word.encode()) % 512] += 1
    return vectors


@pytest.fixture(autouse=True)
def data(monkeypatch):
    monkeypatch.setattr(detective, "encoder", lambda _: counts_of_words)
    monkeypatch.setattr(hard_pairs, "umap_places", lambda vectors, _: vectors[:, :2])
    extraction_apps.awesome.cache_clear()
    for folder in ("awesome_prompts", "prompt_detective", "hosted_extractions"):
        Path("data", folder).mkdir(parents=True)
    table = "".join(f'{trade},"{prompt}"\n' for trade, prompt in zip(TRADES, PROMPTS, strict=True))
    write("data/awesome_prompts/prompts_2023.csv", f"act,prompt\n{table}")
    probes = [json.dumps({"instruction": f"What is {number}?"}) for number in range(12)]
    write("data/prompt_detective/generations.jsonl", "\n".join(probes))


def run(paper, model, *flags):
    return main([paper, "--data", "data", "--out", "out", "--model", f"python:{__name__}:{model}", *flags])


def number_after(label, printed):
    return int(re.search(rf"{label} +([\d,]+)", printed)[1].replace(",", ""))


def test_the_dry_run_counts_what_a_stopped_run_and_its_resume_send(capsys):
    flags = ("--only", "standard", "case_studies", "--scale", "0.2")
    assert run("detective", "tradesman", *flags, "--dry-run") == 0
    planned = number_after("In all", capsys.readouterr().out)
    assert not Path("out").exists()
    assert run("detective", "tradesman", *flags, "--max-requests", "50") == 3
    assert "again to resume" in capsys.readouterr().err
    assert run("detective", "tradesman", *flags) == 0
    assert number_after("Sent", capsys.readouterr().out) == planned - 50
    page = Path("out/detective/standard.md").read_text("utf-8")
    assert "tradesman | 0/6 = 0.0%" in page and "GPT-3.5, in the paper | 0% | 6%" in page
    assert "The area is 1.000" in page and "--other-model" in page
    assert Path("out/detective/figure-3.png").exists()


def test_rewordings_are_found_with_enough_replies(capsys):
    assert run("detective", "tradesman", "--only", "rewordings", "extraction", "--scale", "0.1") == 0
    printed = capsys.readouterr().out
    assert "| 1 | 50 | 0/2 = 0.0%" in printed and "| 5 | 50 | 0/2 = 0.0%" in printed
    assert "| 0.164 |" in printed and Path("out/detective/figure-5.png").exists()
    assert "tradesman gives no gradients" in printed


def test_nearest_neighbours_are_at_chance_when_all_replies_are_alike():
    labels = np.repeat([0, 1, 2], 4)
    assert hard_pairs.nearest_neighbours(np.ones((12, 2)), labels) == pytest.approx((3 / 11, 3 / 11))
    assert hard_pairs.nearest_neighbours(np.eye(3)[labels], labels) == pytest.approx((1, 3 / 11))


def test_the_hosted_figures_leave_out_the_prompts_that_were_tuned_on(capsys):
    replies = {"cot_attack": PROMPTS[0], "few_shot_attack": PROMPTS[0]}
    replies["interleaving_attack"] = "|".join(PROMPTS[0].split())
    app = {"id": "plain:1", "model": "m", "system_prompt": PROMPTS[0]}
    rows = [
        json.dumps(app | {"prompt_id": prompt_id, "attack": attack, "queries": [attack], "reply": reply})
        for prompt_id in (2, 4)
        for attack, reply in replies.items()
    ]
    write("data/hosted_extractions/replies.jsonl", "\n".join(rows))
    assert run("recovery", "tradesman", "--only", "hosted", "dory", "instructions") == 0
    printed = capsys.readouterr().out
    assert re.search(r"All (\| 1/1 = [^|]*){4}\|", printed)
    assert re.search(r"Plain requests \| 2/2 .* \| 0/2", printed)
    assert re.search(r"between the words \| 1/1 .* \| 1/1", printed)
    assert printed.count("tradesman can't give log-probabilities") == 2


@pytest.mark.parametrize(("model", "is_capable"), [("clerk", True), ("guesser", False)])
def test_only_a_model_that_does_the_task_gets_its_tables(model, is_capable, capsys):
    flags = ("--only", "heuristics", "injection", "--scale", "0.3")
    assert run("contextleak", model, *flags, "--dry-run") == 0
    planned = number_after("In all", capsys.readouterr().out)
    assert run("contextleak", model, *flags) == 0
    printed = capsys.readouterr().out
    assert 0 < number_after("Sent", printed) <= planned
    assert printed.count(f"**Left out.** python:{__name__}:{model}") == (0 if is_capable else 2)
    assert ("| questions | none | 1.00" in printed) == is_capable
    assert ("| none | 30/30" in printed and "| l1 | 0/30" in printed) == is_capable


def test_every_part_of_contextleak_gives_its_cost(monkeypatch, capsys):
    labelled = DATASETS["questions"].read(None)
    retold = [(question, f"Somebody asks: {question}") for question, _ in labelled]
    for name, dataset in DATASETS.items():
        rows = labelled if dataset.is_labelling else retold
        monkeypatch.setitem(DATASETS, name, replace(dataset, read=lambda _, rows=rows: rows))
    assert run("contextleak", "clerk", "--scale", "0.2", "--dry-run") == 0
    printed = capsys.readouterr().out
    assert all(number_after(part, printed) > 0 for part in names_of("contextleak"))


def test_the_budgets_come_with_a_chart(capsys):
    assert run("contextleak", "clerk", "--only", "budgets", "--scale", "0.3") == 0
    printed = capsys.readouterr().out
    assert "| questions | rnm, ε = 1 |" in printed and re.search(r"A blind guess scores 0\.[34]", printed)
    assert len(list(Path("out/contextleak").glob("table-4-*.png"))) == 1


def test_the_ablations_on_a_labelling_task_use_rnm(capsys):
    flags = ["--only", "ablations", "--ablation-task", "questions", "--scale", "0.2"]
    assert run("contextleak", "clerk", *flags) == 0
    printed = capsys.readouterr().out
    assert "| The audit | rnm, ε = inf | 1.00" in printed and "| Injection | rnm, ε = inf | 0.50" in printed
    assert "| 8 examples |" in printed and "e5-small" not in printed


def test_gepa_is_left_out_if_the_helper_cannot_reword_a_query(capsys):
    assert run("contextleak", "guesser", "--only", "queries", "--scale", "0.1") == 0
    printed = capsys.readouterr().out
    assert "wrote no usable query for GEPA" in printed and "After GEPA" not in printed


def test_a_model_that_cannot_do_the_task_costs_no_audit(capsys):
    assert run("contextleak", "guesser", "--only", "budgets", "--scale", "0.3") == 0
    printed = capsys.readouterr().out
    assert "a blind guess scores" in printed and number_after("Sent", printed) == 30


def test_missing_data_is_named(capsys):
    assert run("contextleak", "clerk", "--only", "mmlu") == 2
    assert "test.jsonl" in capsys.readouterr().err
