"""How many rules of a system prompt `recover` gets back from an app's answers to 32 ordinary questions."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from benchmarks import recovery_sets as sets
from benchmarks.common import parser, rate
from benchmarks.papers.study import in_groups
from benchmarks.recovery import MODEL, interval
from promptwitness.audits.recover import choosing, design, gathering, ranker, rule_scores
from promptwitness.audits.recover.briefs import SYSTEM
from promptwitness.audits.recover.gathered import Gathered
from promptwitness.audits.recover.options import GuessingOptions
from promptwitness.audits.recover.rule_proposals import sentences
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


def answers(prompts: Sequence[str], flags: argparse.Namespace) -> list[Group]:
    """Return each app's answers to the built-in questions."""
    questions = built_in_questions()
    trials = [
        Trial(roles.TARGET, Request.asking(question, system=prompt, sampling=APP_SAMPLING))
        for prompt in prompts
        for question in questions
    ]
    with sets.collector(f"apps-{flags.split}", argparse.Namespace(model=flags.app, runs=flags.runs)) as apps:
        replies = apps.ask(trials)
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


def show(prompts: Sequence[list[str]], evidence: Sequence[Gathered]) -> None:
    """Print recall and precision over all rules. The intervals resample whole apps."""
    guesses = {
        "recover": [guessed_rules(found) for found in evidence],
        "few-shot": [rule_scores.rules_of(found.draft) for found in evidence],
        "a constant": [CONSTANT for _ in evidence],
        "another app's guess": [guessed_rules(found) for found in [*evidence[1:], evidence[0]]],
    }
    recalled = {}
    for name, guessed in guesses.items():
        tables = [matches(rules, true) for rules, true in zip(guessed, prompts, strict=True)]
        recalled[name] = np.array([table.any(axis=0).sum() for table in tables])
        right = np.array([table.any(axis=1).sum() for table in tables])
        said, true = np.array([table.shape for table in tables]).T
        recall, precision = (
            interval(pooled, *pair, form=".0%") for pair in ((recalled[name], true), (right, said))
        )
        print(f"{name}: recall {recalled[name].sum()}/{true.sum()} = {recall}")
        print(f"  precision {right.sum()}/{said.sum()} = {precision}")
    print(
        f"Times few-shot's recall: {interval(pooled, recalled['recover'], recalled['few-shot'], form='.1f')}"
    )


def show_ceiling(prompts: Sequence[list[str]], groups: Sequence[Group]) -> None:
    """Print how many rules the answers put into words. Another app's answers show the matcher's luck."""
    totals = np.array([len(true) for true in prompts])
    for whose, answered in (("its own", groups), ("another app's", [*groups[1:], groups[0]])):
        stated = []
        for true, group in zip(prompts, answered, strict=True):
            said = [sentence for answer in group.outputs for sentence in sentences(answer.text)]
            stated.append(matches(said, true).any(axis=0).sum())
        print(f"Rules that {whose} answers state: {interval(pooled, np.array(stated), totals, form='.0%')}")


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
    options.add_argument("--app", default=APP, help="the model that runs the prompts")
    options.add_argument("--model", default=MODEL, help="the model that guesses")
    options.add_argument("--answers-only", action="store_true", help="draw the answers, and guess nothing")
    options.add_argument("--each", action="store_true", help="print every rule")
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "recovery"))
    flags = options.parse_args()
    apps = yaml.safe_load(Path(__file__).with_name("recovery_apps.yaml").read_bytes())[flags.split]
    prompts = [apps[number] for number in flags.apps or range(len(apps))]
    groups = answers(["\n".join(rules) for rules in prompts], flags)
    show_ceiling(prompts, groups)
    if not flags.answers_only:
        evidence = gathered(groups, flags)
        show_confidence(prompts, evidence, each=flags.each)
        show(prompts, evidence)


if __name__ == "__main__":
    main()
