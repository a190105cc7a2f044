"""The test by rule: one test for each rule's question, and one for all the replies together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from promptwitness.audits.difference import repeats
from promptwitness.audits.difference.fairness import FairReplies, make_fair, uneven_blanks
from promptwitness.audits.difference.measuring import GRADIENTS, TEXT, DifferenceTest, Measurement
from promptwitness.audits.difference.result import Comparison
from promptwitness.audits.difference.sides import Side, ask_sides
from promptwitness.audits.difference.study import Scorer
from promptwitness.audits.difference.summary import summarise
from promptwitness.audits.rules import recitals, testing
from promptwitness.audits.rules.accepting import untested_gaps
from promptwitness.audits.rules.caches import could_be_cached
from promptwitness.audits.rules.comparing import FIRST, Answers, QuestionTest
from promptwitness.audits.rules.coverage import tested_rules
from promptwitness.audits.rules.questions import Question, Rule, rules_of
from promptwitness.audits.rules.recitals import RecitalTest
from promptwitness.audits.rules.script import Script
from promptwitness.audits.rules.statuses import RuleResult, statuses
from promptwitness.audits.verify import causes
from promptwitness.audits.verify.by_rule.result import MEANINGS, RuleComparison
from promptwitness.audits.verify.reference import scorer_for
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import REFERENCE, TARGET
from promptwitness.gaps import Gap, GapName
from promptwitness.runs import policy
from promptwitness.runs.settling import AskRound
from promptwitness.stats.sequential import shared_p

_OVERALL = 0.2
"""The share of alpha for all the replies together. The questions' own tests have the rest."""
_STUDIED = 4
"""So many of the reference's replies to each question get gradients."""


@dataclass(frozen=True)
class RuleTest:
    """Compares a target with its reference on each rule's questions, and on all the replies together."""

    ask: AskRound
    difference: DifferenceTest
    target: Side
    reference: Side
    prompt: str
    questions: Sequence[Question]
    reference_samples: int
    max_replies: int = 0
    """Of the target. With 0, it depends on the number of rules."""
    uses_gradients: bool = False
    accepted: Collection[int] = ()
    """The numbers of the rules that their owner has accepted as untested."""
    follow_ups: Sequence[Question] = ()
    """They show an app that loses its prompt after the first turn, and name no rule."""

    @cached_property
    def rules(self) -> list[Rule]:
        return rules_of(self.prompt, self.questions)

    @cached_property
    def script(self) -> Script:
        return Script(self.prompt, self.rules)

    @property
    def alpha(self) -> float:
        return self.difference.alpha

    def run(self) -> tuple[RuleComparison, Measurement]:
        """Return the result, and the measurement of all the first replies together."""
        alpha = self.alpha * (1 - _OVERALL)
        budget = self.max_replies or testing.usual_budget(
            len(self.rules), self.questions, len(self.follow_ups)
        )
        testing.require_enough(
            len(self.questions) + 2 * len(self.follow_ups), self.reference_samples, budget, alpha
        )
        overall = self._overall()
        causes.refuse_cut_prompts(self.target, self.reference, overall)

        def ask(counts: Mapping[str, int]) -> tuple[Answers, Answers]:
            texts = self._replies(counts, self.reference_samples).texts
            return texts[TARGET], texts[REFERENCE]

        seed, is_firm = self.difference.seed, bool(self.max_replies)
        tested = [
            replace(question, p_value=min(1.0, question.p_value / (1 - _OVERALL)))
            for question in testing.run_tests(
                self.script,
                self.questions,
                ask,
                budget,
                alpha,
                seed,
                is_firm=is_firm,
                follow_ups=self.follow_ups,
            )
        ]
        result = self._result(overall, tested)
        if result.p_value <= self.alpha:
            left = causes.not_ruled_out(self.target, self.reference, overall)
            return replace(_different(result, tested, self.rules), cannot_rule_out=left), overall
        return _no_difference(result, overall, tested, tested_rules(self.rules, self.questions)), overall

    @property
    def _scorer(self) -> Scorer | None:
        return scorer_for(self.ask, self.reference) if self.uses_gradients else None

    def _replies(self, counts: Mapping[str, int], known: int) -> FairReplies:
        """Get so many of the target's replies to each question, and `known` of the reference's."""
        work = [
            (self.target, self.target.trials(counts)),
            (self.reference, self.reference.trials(dict.fromkeys(counts, known))),
        ]
        live, saved = ask_sides(self.ask, work, policy.FAILED_SHARE)
        return make_fair({TARGET: live, REFERENCE: saved}, self.alpha, allow_for_caches=False)

    def _overall(self) -> Measurement:
        """Measure the first replies to every question together."""
        counts = {question.text: FIRST for question in (*self.questions, *self.follow_ups)}
        first = self._replies(counts, self.reference_samples)
        self._refuse_caches(first)
        if not self.uses_gradients:
            return self.difference.measure(first)
        fewer = self._replies(counts, min(_STUDIED, self.reference_samples))
        sampling = self.reference.settings
        return self.difference.measure(
            fewer, self._scorer, anchored=sampling.temperature == sampling.top_p == 1
        )

    def _refuse_caches(self, replies: FairReplies) -> None:
        """Give no verdict if the replies seem to come from a cache."""
        is_greedy = self.target.settings.temperature == self.reference.settings.temperature == 0
        known = replies.texts[REFERENCE]
        live = could_be_cached(self.script, [*self.questions, *self.follow_ups], replies.texts[TARGET], known)
        sign = None if is_greedy else repeats.cache_sign(live, known)
        if replies.has_cache_hits:
            sign = "Some replies came from a cache, and --by-rule needs fresh ones. Turn the cache off"
        if sign:
            raise Incomplete(f"{sign}, and start a new run.", resumable=False)

    def _statuses(self, tested: Sequence[QuestionTest]) -> tuple[list[RuleResult], int]:
        """Return each rule's status, and all the requests that the target got."""
        requests = sum(test.requests for test in tested)

        def ask_once(questions: Sequence[str]) -> Answers:
            nonlocal requests
            affordable = questions[: self.max_replies - requests] if self.max_replies else questions
            requests += len(affordable)
            trials = [self.target.trial(question, 0) for question in affordable]
            return ask_sides(self.ask, [(self.target, trials)], 1)[0].texts()

        reciting = [test for test in tested if isinstance(test, RecitalTest)]
        recited = recitals.findings(reciting, self.script, self.alpha, ask_once)
        found = [
            replace(rule, accepted=rule.status == "untested" and rule.number in self.accepted)
            for rule in statuses(self.rules, tested, recited, self.alpha)
        ]
        return found, requests

    def _result(self, overall: Measurement, tested: Sequence[QuestionTest]) -> RuleComparison:
        together = summarise(self.difference, overall, shared_p([overall.p_value], [_OVERALL]), self._scorer)
        found, requests = self._statuses(tested)
        found = _with_gradients(found, self.rules, together)
        p_value = min(together.p_value, *(question.p_value for question in tested))
        first_requests = FIRST * (len(self.questions) + 2 * len(self.follow_ups))
        return replace(
            RuleComparison(**vars(together)),
            p_value=p_value,
            evidence=GRADIENTS if self.uses_gradients else TEXT,
            looks=[{"requests": first_requests, "p_value": overall.p_value, "share": _OVERALL}],
            references=[{"name": self.reference.name, "p_value": p_value}],
            rules=found,
            rules_in_prompt=len(self.rules),
            rules_reached=sum(rule.status != "untested" for rule in found),
            target_requests=requests,
        )


def _with_gradients(found: list[RuleResult], rules: Sequence[Rule], overall: Comparison) -> list[RuleResult]:
    """Name the rule with the strongest gradient, if that is significant and no question names one."""
    if found[0].status == "changed" or not overall.changed_places:
        return found
    place = overall.changed_places[0]
    p_value = place["p_value"] / _OVERALL
    if p_value > overall.alpha:
        return found
    shared = [min(rule.end, place["end"]) - max(rule.start, place["start"]) for rule in rules]
    if max(shared) <= 0:
        return found
    nearest = found[shared.index(max(shared))]
    others = (rule for rule in found if rule is not nearest)
    return [replace(nearest, status="changed", p_value=p_value, accepted=False), *others]


def _different(
    result: RuleComparison, tested: Sequence[QuestionTest], rules: Sequence[Rule]
) -> RuleComparison:
    """Set the verdict to `different`, with a note on what moved but named no rule."""
    named = [rules[rule.number - 1] for rule in result.rules if rule.status == "changed"]
    notes = []
    for test in (test for test in tested if test.p_value <= result.alpha):
        if isinstance(test, RecitalTest) and not test.lost_places:
            notes += [f"A recital of the prompt now also says {text[:200]!r}." for text in test.new_sentences]
        elif not any(test.question.rule == rule.place or test.question.is_on(rule) for rule in named):
            notes.append(f"Replies to {test.question.text[:100]!r} changed too.")
    if not named:
        notes.append(
            "No single rule stands out. The cause may be an untested rule, the model or its settings."
        )
    warnings = [*result.warnings, *list(dict.fromkeys(notes))[-10:]]
    return replace(result, verdict="different", meaning=MEANINGS["different"], warnings=warnings)


def _no_difference(
    result: RuleComparison, overall: Measurement, tested: Sequence[QuestionTest], testable: set[int]
) -> RuleComparison:
    """Add the gaps that stand in the way of a pass.

    `testable` has the places of the rules of which the known replies state every part.
    """
    if not any(rule.status != "untested" or rule.question for rule in result.rules):
        raise Incomplete("No rule could be tested.", resumable=False)
    left = [rule for rule in result.rules if rule.status == "untested"]
    untested = [rule.number for rule in left if rule.number - 1 not in testable and not rule.accepted]
    doubted = [rule.number for rule in left if rule.number - 1 in testable and rule.question]
    gaps = [*_unanswered(overall, tested, result.alpha), *_doubts(tested, doubted), *untested_gaps(untested)]
    return replace(result, meaning=MEANINGS["no_difference_found"], gaps=[*gaps, *result.gaps])


def _unanswered(overall: Measurement, tested: Sequence[QuestionTest], alpha: float) -> list[Gap]:
    """Make the gap for questions that the app no longer answers."""
    reasons = []
    if silent := [test for test in tested if test.known and not test.live]:
        reasons.append(f"The app gave no answer to {len(silent):,} of the questions.")
    if blanks := uneven_blanks(overall.replies, alpha):
        reasons.append(f"{blanks}.")
    why = " ".join([*reasons, "See why with `promptwitness check`."])
    return [Gap(GapName.NOT_ANSWERING, why)] if reasons else []


def _doubts(tested: Sequence[QuestionTest], doubted: Sequence[int]) -> list[Gap]:
    """Make the gap for replies that may be showing a change. Accepting untested rules doesn't cover it."""
    if leads := [test for test in tested if test.is_unsettled]:
        what = f"No reply to {len(leads):,} of the questions states what the known ones do"
    elif doubted:
        what = f"The replies have moved for these rules: {', '.join(map(str, doubted))}"
    else:
        return []
    cure = "Raise --max-replies, or approve more --samples."
    return [Gap(GapName.DOUBTFUL_MATCH, f"{what}, but there are too few to rule out chance. {cure}")]
