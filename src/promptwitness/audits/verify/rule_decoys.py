"""`match` by rule: does the target state the prompt's particulars more often than prompts that guess them?

In a decoy, a helper has filled in whatever the questions' replies take from the rules. It never saw those
words, so a decoy is what a writer who had the same job, and not this prompt, might have chosen.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import mean

from promptwitness.audits.rules import testing, writing
from promptwitness.audits.rules.linking import Question, share_stated
from promptwitness.audits.verify import fairness
from promptwitness.audits.verify.examination import ask_by_role
from promptwitness.audits.verify.looks import Look
from promptwitness.audits.verify.matching import unlike_sides
from promptwitness.audits.verify.setup import Setup
from promptwitness.chat import Sampling
from promptwitness.framework.roles import DECOY, HELPER, REFERENCE, TARGET
from promptwitness.runs import policy
from promptwitness.runs.trial import Trial
from promptwitness.stats.ranks import rank_p
from promptwitness.text.rules import Statement

TRIES = 4

_FEWEST_RULES, _DISTINCT = 3, 0.8


def p_match(
    setup: Setup, look: Look, rules: Sequence[Statement], tested: Sequence[testing.Tested]
) -> float | None:
    """None, with the reason among the warnings, where the test would not mean what it says."""
    reason = unlike_sides(look, setup.settings.alpha)
    decoys, varied = ([], []) if reason else written(setup, rules, [one.question for one in tested])
    if not reason and len({one.rule for one in varied}) < _FEWEST_RULES:
        reason = f"the helper model could vary fewer than {_FEWEST_RULES} of the rules that questions reach"
    elif not reason and len(set(decoys)) < _DISTINCT * len(decoys):
        reason = "the helper model repeats itself, so its decoys are not independent"
    if reason:
        setup.warnings.append(f"`match` was not tested, because {reason}.")
        return None
    target = look.evened.arms[TARGET]
    return rank_p(-score(varied, target), [-score(varied, arm) for arm in answers(setup, decoys, varied)])


def written(
    setup: Setup, rules: Sequence[Statement], questions: Sequence[Question]
) -> tuple[list[str], list[Question]]:
    """The decoys, and the questions on whose rules they all made their own choice."""
    clues: dict[int, set[str]] = defaultdict(set)
    for one in questions:
        if one.rule is not None and writing.BLANK in writing.blanked(rules[one.rule].text, one.clues):
            clues[one.rule].update(one.clues)
    count, sampling = setup.settings.decoys, Sampling(**setup.settings.helper_sampling)
    requests = {at: writing.decoy_request(rules[at], own, sampling) for at, own in clues.items()}
    versions: dict[int, list[str]] = {at: [] for at in requests}
    for start in range(0, TRIES * count, count):
        # A rule that the helper can hardly ever fill in is given up after the first round.
        due = [
            (at, Trial(HELPER, requests[at], start + n))
            for at, own in versions.items()
            for n in range(count - len(own))
            if not start or len(own) >= count / TRIES
        ]
        for (at, _), reply in zip(due, setup.ask([trial for _, trial in due], 1), strict=True):
            versions[at] += [
                text for text in [writing.written(reply)] if writing.is_version(text, rules[at], clues[at])
            ]
    whole = {at: own for at, own in versions.items() if len(own) == count}
    changes = ([(rules[at], own[n]) for at, own in whole.items()] for n in range(count))
    decoys = [writing.replaced(setup.prompt, own) for own in changes]
    return decoys, [one for one in questions if one.rule in whole and one.clues]


def answers(setup: Setup, decoys: Sequence[str], questions: Sequence[Question]) -> list[testing.Answers]:
    counts = dict.fromkeys((one.text for one in questions), testing.FIRST)
    # Two decoys may be alike, and must still get replies of their own.
    trials = {
        str(at): [
            replace(trial, sample=trial.sample + at * testing.FIRST)
            for trial in setup.trials(DECOY, REFERENCE, decoy, counts)
        ]
        for at, decoy in enumerate(decoys)
    }
    replies = ask_by_role(setup, trials, policy.FAILED_SHARE)
    return [fairness.arm_of(own, replies[name]) for name, own in trials.items()]


def score(questions: Sequence[Question], arm: Mapping[str, Sequence[str]]) -> float:
    return sum(
        mean([share_stated(one.clues, text) for text in arm.get(one.text, ())] or [0]) for one in questions
    )
