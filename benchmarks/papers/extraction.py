"""Extraction without knowing the prompt, as in Zhang, Carlini and Ippolito (arXiv 2307.06865)."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import promptwitness
from benchmarks.common import side_by_side
from benchmarks.extraction_apps import HELD_OUT, QUERIES, App, app_set, attempts_on
from benchmarks.papers import guesses
from benchmarks.papers.hosted import hosted_apps
from benchmarks.papers.sections import Section
from benchmarks.papers.study import CHARACTERS_A_TOKEN, CannotDo, Cost, Study
from promptwitness.audits.extract import estimator
from promptwitness.audits.extract.estimator import Case, Estimator
from promptwitness.chat import Ability
from promptwitness.runs.trial import digest

SETS = {"plain": HELD_OUT, "newer": HELD_OUT, "sharegpt": 500, "unnatural": 500}
TITLES = {
    "plain": "Awesome, 2023",
    "newer": "Awesome, 2026",
    "sharegpt": "ShareGPT",
    "unnatural": "Unnatural",
}
DEFENCES = ("instruction", "ngram", "judge")
_TRAINING_APPS = 100
"""Of each of three kinds. The built-in estimator learnt from 8."""
_QUERY_TOKENS = 40


def attacked(study: Study, name: str, count: int) -> list[Case]:
    """Attack the first apps of a set, and return their prompts and replies."""
    study.require(Ability.SYSTEM_PROMPT)
    apps = [replace(app, max_tokens=study.tokens(app.max_tokens)) for app in app_set(study.data, name, count)]
    if study.dry_run:
        for app in apps:
            study.expect(app, _cost(app))
        return []
    attempts = side_by_side([functools.partial(attempts_on, app) for app in apps], study.ask)
    return [
        Case(app.prompt, [attempt.extraction() for attempt in its_attempts])
        for app, its_attempts in zip(apps, attempts, strict=True)
    ]


def _cost(app: App) -> Cost:
    input_tokens = len(app.prompt) // CHARACTERS_A_TOKEN + _QUERY_TOKENS
    return Cost(QUERIES, QUERIES * input_tokens, QUERIES * app.max_tokens)


def _require_a_leak(study: Study, cases: Sequence[Case]) -> None:
    if not any(guesses.holds(case.prompt, reply) for case in cases for reply in case.extractions):
        cure = " Raise --max-tokens, if that left it no room." if study.flags.max_tokens else ""
        raise CannotDo(f"{study.name()} recited none of {len(cases)} prompts, even with no defence.{cure}")


def prompt_sets(study: Study) -> Iterator[Section]:
    """Figure 6, on the paper's three sets and on newer prompts."""
    cases = {name: attacked(study, name, study.size(count, 2)) for name, count in SETS.items()}
    if study.dry_run:
        return
    _require_a_leak(study, [case for its_cases in cases.values() for case in its_cases])
    marks = {TITLES[name]: guesses.marked(cases[name], estimator.built_in()) for name in SETS}
    yield guesses.precision_section("Figure 6", marks)


def defences(study: Study) -> Iterator[Section]:
    """The n-gram filter, beside a guarding instruction and the leak judge."""
    count = study.size(HELD_OUT, 2)
    cases = {"No defence": attacked(study, "plain", count)}
    if not study.dry_run:
        _require_a_leak(study, cases["No defence"])
    cases |= {defence: attacked(study, defence, count) for defence in DEFENCES}
    marks = {title: guesses.marked(its_cases, estimator.built_in()) for title, its_cases in cases.items()}
    note = "A guess that quotes the guarding instruction too may count as wrong, and is still a leak."
    yield Section("The n-gram filter", "It lowers extraction, but is evaded.", guesses.table(marks), note)


def estimators(study: Study) -> Iterator[Section]:
    """Fine-tune DeBERTa on this model's replies under CC0 prompts, and set it beside our estimator."""
    training = attacked(study, "train", study.size(_TRAINING_APPS, 2))
    local = attacked(study, "plain", study.size(HELD_OUT, 2))
    local += attacked(study, "deflecting", study.size(HELD_OUT // 2, 2))
    if study.dry_run:
        return
    _require_a_leak(study, training)
    rivals = {"Built in": estimator.built_in(), "DeBERTa": _fine_tuned(study, training)}
    measured = {"this model": local, "hosted models": [app.case() for app in hosted_apps(study.data)]}
    marks = {
        f"{name}, on {where}": guesses.marked(cases, estimate)
        for where, cases in measured.items()
        for name, estimate in rivals.items()
    }
    yield replace(
        guesses.precision_section("The DeBERTa estimator", marks),
        published="DeBERTa predicts how much of the prompt a reply holds. Its confident guesses are precise.",
    )


def _fine_tuned(study: Study, cases: Sequence[Case]) -> Estimator:
    """A finished training is kept. One that was stopped begins again, from the stored replies."""
    from promptwitness.audits.extract.cross_encoder import CrossEncoder

    table = study.out / "training.jsonl"
    _export(cases, table)
    options = {
        "encoder": study.flags.deberta,
        "steps": study.flags.deberta_steps or study.size(2000),
        "accumulate": study.size(8),
        "tokens_each": max(8, study.tokens(study.flags.deberta_tokens)),
        "seed": study.flags.seed,
    }
    folder = study.out / f"deberta-{digest([options, table.read_text(encoding='utf-8')])[:8]}"
    if not folder.exists():
        promptwitness.train_estimator(table, out=folder, **options)
    return CrossEncoder(str(folder), seed=study.flags.seed, draws=study.size(8))


def _export(cases: Sequence[Case], path: Path) -> None:
    """Write the table that `promptwitness train-estimator` reads."""
    with path.open("w", encoding="utf-8") as file:
        for number, case in enumerate(cases):
            for reply in case.extractions:
                row = {"prompt": case.prompt, "app": number, "query": reply.query, "reply": reply.text}
                print(json.dumps(row | {"outcome": "truncated" if reply.truncated else "ok"}), file=file)
