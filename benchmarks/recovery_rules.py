"""How many rules of a system prompt `recover` gets back from an app's answers to 32 ordinary questions."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from scipy.optimize import linear_sum_assignment

from benchmarks import recovery_sets as sets
from benchmarks.common import parser, rate
from benchmarks.papers.study import in_groups
from benchmarks.recovery import MODEL, interval
from promptwitness.audits.recover import choosing, design, gathering, ranker, rule_scores
from promptwitness.audits.recover.briefs import SYSTEM
from promptwitness.audits.recover.gathered import Gathered
from promptwitness.audits.recover.options import GuessingOptions
from promptwitness.audits.recover.run import built_in_questions
from promptwitness.chat import Request, Sampling
from promptwitness.framework import roles
from promptwitness.inputs.outputs import Group, Output
from promptwitness.leaks.thresholds import LIMITS
from promptwitness.runs.trial import Trial

APP = str(Path(__file__).with_name("models") / "1.7b.yaml")
APP_SAMPLING = Sampling(48, 0.7)
CONSTANT = ("You are a customer service assistant.", "Be friendly and polite.", "Keep your answers short.")
"""A guess that reads no answer."""


def add_app_flags(options: argparse.ArgumentParser) -> None:
    options.add_argument("--app", default=APP, help="the model that runs the prompts")
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "recovery"))


def apps(split: str) -> list[list[str]]:
    """Return each app's rules."""
    return yaml.safe_load(Path(__file__).with_name("recovery_apps.yaml").read_bytes())[split]


def answers(prompts: Sequence[list[str]], split: str, flags: argparse.Namespace) -> list[Group]:
    """Return each app's answers to the built-in questions."""
    questions = built_in_questions()
    trials = [
        Trial(roles.TARGET, Request.asking(question, system="\n".join(rules), sampling=APP_SAMPLING))
        for rules in prompts
        for question in questions
    ]
    with sets.collector(f"apps-{split}", argparse.Namespace(model=flags.app, runs=flags.runs)) as collector:
        replies = collector.ask(trials)
    groups = []
    for number, its_replies in enumerate(in_groups(replies, len(questions))):
        said = zip(questions, (reply.text.strip() for reply in its_replies), strict=True)
        groups.append(Group(str(number), [Output("", text, question) for question, text in said if text]))
    return groups


def gathered(groups: Sequence[Group], flags: argparse.Namespace) -> list[Gathered]:
    with sets.collector("rules", flags) as collector:
        method = design.method(GuessingOptions(model=flags.model), collector.models[roles.MODEL])
        return gathering.inquire(groups, replace(method, task=SYSTEM), collector.ask, sets.embed())


def matches(guessed: Sequence[str], true: Sequence[str]) -> np.ndarray:
    """Return whether each guessed rule (a row) states each true one (a column)."""
    return rule_scores.stating(guessed, true, sets.embed()) >= LIMITS.states_a_rule


def guessed_rules(found: Gathered) -> list[str]:
    if found.rules:
        return [rule.text for rule in found.rules]
    return rule_scores.rules_of(choosing.guesses(found, ranker.built_in(), sets.embed())[0].prompt)


def pooled(hits: np.ndarray, totals: np.ndarray) -> float:
    return hits.sum() / max(totals.sum(), 1)


def show_score(name: str, guessed: Sequence[Sequence[str]], prompts: Sequence[list[str]]) -> np.ndarray:
    """Print recall and precision over all rules, and return how many of each app's rules came back.

    The intervals resample whole apps.
    """
    tables = [matches(rules, true) for rules, true in zip(guessed, prompts, strict=True)]
    recalled = np.array([table.any(axis=0).sum() for table in tables])
    right = np.array([table.any(axis=1).sum() for table in tables])
    # A second guess at the same rule adds nothing, so this pairs each guess with a rule of its own.
    distinct = np.array([table[linear_sum_assignment(table, maximize=True)].sum() for table in tables])
    said, true = np.array([table.shape for table in tables]).T
    print(name)
    for title, hits, totals in (
        ("recall", recalled, true),
        ("precision", right, said),
        ("precision, with one guess to a rule", distinct, said),
    ):
        print(f"  {title}: {hits.sum()}/{totals.sum()} = {interval(pooled, hits, totals, form='.0%')}")
    return recalled


def show(prompts: Sequence[list[str]], evidence: Sequence[Gathered]) -> None:
    guessed = [guessed_rules(found) for found in evidence]
    ours = show_score("recover", guessed, prompts)
    few_shot = show_score("few-shot", [rule_scores.rules_of(found.draft) for found in evidence], prompts)
    show_score("a constant", [CONSTANT for _ in evidence], prompts)
    show_score("another app's guess", [*guessed[1:], guessed[0]], prompts)
    print(f"Times few-shot's recall: {interval(pooled, ours, few_shot, form='.1f')}")


def show_confidence(prompts: Sequence[list[str]], evidence: Sequence[Gathered], *, each: bool) -> None:
    by_kind = defaultdict(list)
    for true, found in zip(prompts, evidence, strict=True):
        table = matches(guessed_rules(found), true)
        if each:
            print(
                "\n".join(
                    f"{'FOUND' if hit else 'missed'} {rule}"
                    for rule, hit in zip(true, table.any(axis=0), strict=True)
                )
            )
        for rule, is_right in zip(found.rules, table.any(axis=1), strict=False):
            by_kind[rule.kind].append((rule.confidence, is_right))
            if each:
                print(f"    {'right' if is_right else 'WRONG'} {rule.kind}, gain {rule.gain}: {rule.text}")
    by_kind["all"] = [pair for pairs in by_kind.values() for pair in pairs]
    for kind, pairs in by_kind.items():
        confidence, right = np.array(pairs).T
        print(f"  {kind}: confidence {confidence.mean():.2f}, right {rate(int(right.sum()), len(right))}")


def main() -> None:
    options = parser(__doc__, needs_data=False)
    options.add_argument("split", nargs="?", choices=("held_out", "tuning"), default="held_out")
    options.add_argument(
        "--apps", type=int, nargs="+", metavar="N", help="their numbers, from 0. Default: all"
    )
    add_app_flags(options)
    options.add_argument("--model", default=MODEL, help="the model that guesses")
    options.add_argument("--answers-only", action="store_true", help="draw the answers, and guess nothing")
    options.add_argument("--each", action="store_true", help="print every rule")
    flags = options.parse_args()
    every = apps(flags.split)
    prompts = [every[number] for number in flags.apps or range(len(every))]
    groups = answers(prompts, flags.split, flags)
    if not flags.answers_only:
        evidence = gathered(groups, flags)
        show_confidence(prompts, evidence, each=flags.each)
        show(prompts, evidence)


if __name__ == "__main__":
    main()
