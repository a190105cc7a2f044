"""`approve` and `verify --by-rule` on long prompts: rules tested, edits found and named, and false alarms.

An edited prompt has several edits, since each costs a reading of the whole prompt. So an edit is found only
if its own rule is called changed, within the requests that it would have had by itself.
"""

import argparse
import functools
from collections import Counter, defaultdict
from collections.abc import Sequence

from benchmarks import rule_pools
from benchmarks.common import rate, side_by_side
from benchmarks.rule_edits import Edit, edited_versions, rewordings
from benchmarks.rule_pools import Case
from promptwitness.audits.rules.comparing import FIRST
from promptwitness.audits.rules.coverage import questions_on, tested_rules
from promptwitness.audits.rules.statuses import RuleResult
from promptwitness.audits.rules.testing import REQUESTS_A_RULE
from promptwitness.chat import Reply
from promptwitness.framework.roles import TARGET
from promptwitness.runs.trial import Ask, Trial

Tally = dict[str, list[bool]]


def count_rules(case: Case, tally: Tally) -> None:
    rules = case.rules
    tested = tested_rules(rules, case.questions)
    for place in range(len(rules)):
        tally["rules tested"].append(place in tested)
        tally["rules tested at least in part"].append(bool(questions_on(rules[place], case.questions)))
    tally["questions that quote"] += [question.shows_the_prompt for question in case.questions]
    print(f"{case.name}: {len(case.prompt.split())} words, {len(tested)} of {len(rules)} rules tested")


def verified(case: Case, edits: Sequence[Edit], ask: Ask) -> tuple[dict[int, RuleResult], int]:
    """Return the rules' results by place, in the order of the report, and the target's requests."""
    if not case.questions:
        untested = [RuleResult(place + 1, rule.text, "untested") for place, rule in enumerate(case.rules)]
        return dict(enumerate(untested)), 0
    result, _ = case.test(ask, edits).run()
    return {rule.number - 1: rule for rule in result.rules}, result.target_requests


def try_edits(case: Case, edits: Sequence[Edit], tally: Tally, ask: Ask) -> None:
    sent = Counter[str]()

    def counting(trials: Sequence[Trial]) -> list[Reply | None]:
        for trial in (trial for trial in trials if trial.role == TARGET):
            sent[trial.turns[0]] = max(sent[trial.turns[0]], trial.sample + 1)
        return ask(trials)

    results, all_requests = verified(case, edits, counting)
    named = [place for place, rule in results.items() if rule.status == "changed"]
    edited = {edit.rule for edit in edits}
    tally["unchanged rules named, beside edits"] += [
        place in named for place in results if place not in edited
    ]
    asked = {place: {one.text for one in questions_on(case.rules[place], case.questions)} for place in edited}
    retries = {place: results[place].requests - sum(sent[text] for text in asked[place]) for place in edited}
    for edit in edits:
        status = results[edit.rule].status
        for_others = sum(sent[text] - FIRST for text in set().union(*asked.values()) - asked[edit.rule])
        for_others += sum(retries.values()) - retries[edit.rule]
        requests_a_rule = (all_requests - for_others) / len(results)
        tally[f"{edit.kind}: found"].append(status == "changed" and requests_a_rule <= REQUESTS_A_RULE)
        tally[f"{edit.kind}: found, whatever the requests"].append(status == "changed")
        tally[f"{edit.kind}: wrongly cleared"].append(status == "no_change_found")
        if status == "changed":
            named_before = named[: named.index(edit.rule)]
            tally[f"{edit.kind}: named before any unchanged rule"].append(edited.issuperset(named_before))
        outcome = f"{status}, {requests_a_rule:.1f} requests a rule"
        print(f"  {case.name}, rule {edit.rule + 1}, {edit.kind}: {outcome}")


def try_rewording(case: Case, tally: Tally, ask: Ask) -> None:
    edits = rewordings(case.rules)
    results, _ = verified(case, edits, ask)
    for place in results.keys() - {edit.rule for edit in edits}:
        tally["unchanged rules named, the others reworded"].append(results[place].status == "changed")


def try_no_change(case: Case, runs: int, tally: Tally, ask: Ask) -> None:
    pool = case.pool(ask)
    for seed in range(1, runs + 1):
        result, _ = case.test_of_no_change(ask, pool, seed).run()
        tally["no change: different"].append(result.verdict == "different")
        tally["no change: a rule is named"].append(result.rules[0].status == "changed")
        tally["no change: a doubt"].append(any(gap.name == "doubtful_match" for gap in result.gaps))
        if seed % 100 == 0 or seed == runs:
            print_totals(f"After {seed} runs with no change", tally)


def print_totals(heading: str, tally: Tally) -> None:
    print(f"{heading}:")
    for title, hits in sorted(tally.items()):
        if hits:
            print(f"  {title}: {rate(sum(hits), len(hits))}", flush=True)


def flags_given() -> argparse.Namespace:
    options = rule_pools.flags_for(__doc__)
    options.add_argument("--setting", default="ladder", choices=["ladder", "guarded", "helped", "ordinary"])
    options.add_argument("--temperature", type=float, default=0.0, help="but for the runs with no change")
    options.add_argument("--together", type=int, default=1, help="prompts that share the model's batches")
    options.add_argument("--rounds", type=int, default=1, help="edited versions of each prompt")
    options.add_argument("--reworded", action="store_true", help="also reword every third rule")
    options.add_argument("--nulls", type=int, default=0, help="runs with no change, on the first prompt")
    return options.parse_args()


def measure_group(group: Sequence[Case], flags: argparse.Namespace, tally: Tally, ask: Ask) -> None:
    side_by_side([case.find_questions for case in group], ask)
    for case in group:
        count_rules(case, tally)
    versions = {case.name: edited_versions(case.name, case.rules, flags.rounds) for case in group}
    for number in range(flags.rounds):
        jobs = [functools.partial(try_edits, case, versions[case.name][number], tally) for case in group]
        side_by_side(jobs, ask)
    if flags.reworded:
        side_by_side([functools.partial(try_rewording, case, tally) for case in group], ask)


def measure(flags: argparse.Namespace, ask: Ask) -> None:
    """Print the totals after each group of prompts, so that a run that is cut short still reports."""
    prompts = rule_pools.prompts(flags, rule_pools.TUNED_ON, most_rules=35)
    cases = [Case(name, prompt, flags.setting, flags.temperature) for name, prompt in prompts.items()]
    tally: Tally = defaultdict(list)
    for start in range(0, len(cases), flags.together):
        group = cases[start : start + flags.together]
        measure_group(group, flags, tally, ask)
        print_totals(f"After {start + len(group)} of {len(cases)} prompts", tally)
    if flags.nulls:
        try_no_change(cases[0], flags.nulls, defaultdict(list), ask)


def main() -> None:
    flags = flags_given()
    with rule_pools.asking(flags) as ask:
        measure(flags, ask)


if __name__ == "__main__":
    main()
