"""`verify --by-rule`: a test for each rule's question, and one for all the replies together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from promptwitness.audits.rules import finding, testing
from promptwitness.audits.rules.linking import Question, has_lost_most
from promptwitness.audits.rules.splitting import require_rules
from promptwitness.audits.rules.statuses import RuleResult, statuses
from promptwitness.audits.verify import analysis, controls, fairness, rule_decoys
from promptwitness.audits.verify.difference import Difference
from promptwitness.audits.verify.examination import Examined, ask_by_role, side_of
from promptwitness.audits.verify.looks import Look, look_at_arms
from promptwitness.audits.verify.result import BY_RULE, Comparison, Verdict
from promptwitness.audits.verify.setup import GRADIENTS, Setup
from promptwitness.audits.verify.sides import Evened, even_out, uneven_blanks
from promptwitness.chat import Sampling
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import DECOY, HELPER, REFERENCE, TARGET
from promptwitness.gaps import Gap, GapName
from promptwitness.runs import policy
from promptwitness.text.rules import Statement

_OVERALL = 0.2
"""The share of alpha for all the replies together. The questions' own tests have the rest."""
_STUDIED = 4
"""So many of the reference's replies to each question get gradients."""


def audit(setup: Setup) -> tuple[Comparison, Difference]:
    settings, rules = setup.settings, require_rules(setup.settings.ruled_prompt or "")
    questions = [Question(**one) for one in settings.questions] or _found(setup)
    setup.probes, setup.evidence = [one.text for one in questions], settings.evidence[0]
    alpha = settings.alpha * (1 - _OVERALL)
    budget = settings.max_replies or testing.usual_budget(len(rules), len(questions))
    testing.require_enough(len(questions), settings.reference_samples, budget, alpha)

    first = _evened(setup, dict.fromkeys(setup.probes, testing.FIRST), settings.reference_samples)
    _refuse_caches(setup, first, questions)
    look = _overall(setup, first)
    controls.refuse_cut_prompts(setup, look)

    def ask(counts: Mapping[str, int]) -> tuple[testing.Answers, testing.Answers]:
        arms = _evened(setup, counts, settings.reference_samples).arms
        return arms[TARGET], arms[REFERENCE]

    tested = testing.tested(questions, ask, budget, alpha, settings.seed, is_firm=bool(settings.max_replies))
    tested = [replace(one, p_value=min(1.0, one.p_value / (1 - _OVERALL))) for one in tested]
    overall = Examined(REFERENCE, [_OVERALL], [look], [testing.FIRST * len(questions)])
    result, difference = analysis.result(setup, [overall])
    found = _with_gradients(statuses(rules, tested, settings.alpha), rules, result)
    p_value = min(result.p_value, *(one.p_value for one in tested))
    result = replace(
        result,
        p_value=p_value,
        references=[{"name": settings.names[REFERENCE], "p_value": p_value}],
        rules=found,
        rules_in_prompt=len(rules),
        rules_reached=sum(one.status != "untested" for one in found),
        target_requests=sum(one.asked for one in tested),
    )
    if p_value <= settings.alpha:
        return _different(setup, look, result, tested), difference
    return _no_difference(setup, look, result, rules, tested), difference


def _found(setup: Setup) -> list[Question]:
    settings = setup.settings
    finder = finding.Finder(
        settings.ruled_prompt or "",
        setup.ask,
        settings.prompt,
        setup.sampling(REFERENCE),
        Sampling(**settings.helper_sampling) if HELPER in settings.models else None,
        can_edit=settings.prompt is not None,
        warnings=setup.warnings,
    )
    return finder.questions(settings.probes)


def _evened(setup: Setup, counts: Mapping[str, int], known: int) -> Evened:
    settings = setup.settings
    trials = {
        TARGET: setup.trials(TARGET, TARGET, settings.target_prompt, counts),
        REFERENCE: setup.trials(REFERENCE, REFERENCE, settings.prompt, dict.fromkeys(counts, known)),
    }
    replies = ask_by_role(setup, trials, policy.FAILED_SHARE)
    sides = {role: side_of(setup, role, role, trials[role], replies[role]) for role in trials}
    return even_out(sides, settings.alpha, is_last=True, thin=False)


def _refuse_caches(setup: Setup, evened: Evened, questions: Sequence[Question]) -> None:
    is_greedy = all(setup.sampling(role).temperature == 0 for role in (TARGET, REFERENCE))
    is_plain = is_greedy or has_lost_most(questions, evened.arms[TARGET])
    sign = None if is_plain else fairness.cache_sign(evened.arms[TARGET], evened.arms[REFERENCE])
    if any(about["cache_hits"] for about in evened.about.values()):
        sign = "Some replies came from a cache, and --by-rule needs fresh ones. Turn the cache off"
    if sign:
        raise Incomplete(f"{sign}, and start a new run.", resumable=False)


def _overall(setup: Setup, first: Evened) -> Look:
    if setup.evidence != GRADIENTS:
        return look_at_arms(setup, REFERENCE, first)
    known, sampling = min(_STUDIED, setup.settings.reference_samples), setup.sampling(REFERENCE)
    fewer = _evened(setup, dict.fromkeys(setup.probes, testing.FIRST), known)
    return look_at_arms(setup, REFERENCE, fewer, anchored=sampling.temperature == sampling.top_p == 1)


def _with_gradients(
    found: list[RuleResult], rules: Sequence[Statement], overall: Comparison
) -> list[RuleResult]:
    """Where no question names a rule, gradients may: they see a rule that no reply states."""
    place = overall.changed_places[0] if overall.changed_places else None
    if found[0].status == "changed" or not place or (p_value := place["p_value"] / _OVERALL) > overall.alpha:
        return found
    shared = [min(rule.end, place["end"]) - max(rule.start, place["start"]) for rule in rules]
    if max(shared) <= 0:
        return found
    own = found[shared.index(max(shared))]
    return [replace(own, status="changed", p_value=p_value), *(one for one in found if one is not own)]


def _judged(result: Comparison, verdict: Verdict, notes: Sequence[str]) -> Comparison:
    warnings = list(dict.fromkeys([*result.warnings, *notes]))
    return replace(result, verdict=verdict, meaning=BY_RULE[verdict], warnings=warnings)


def _different(setup: Setup, look: Look, result: Comparison, tested: Sequence[testing.Tested]) -> Comparison:
    named = {one.question for one in result.rules if one.status == "changed"}
    others = [one.question.text for one in tested if one.p_value <= result.alpha]
    notes = [f"Replies to {text[:100]!r} changed too." for text in others if text not in named]
    if not named:
        notes.append(
            "No single rule stands out. The cause may be an untested rule, the model or its settings."
        )
    causes = controls.not_ruled_out(setup, REFERENCE, look, agreed=False)
    return replace(_judged(result, "different", notes[-10:]), cannot_rule_out=causes)


def _no_difference(
    setup: Setup,
    look: Look,
    result: Comparison,
    rules: Sequence[Statement],
    tested: Sequence[testing.Tested],
) -> Comparison:
    if not any(rule.status != "untested" or rule.question for rule in result.rules):
        raise Incomplete("No rule could be tested.", resumable=False)
    result = replace(result, gaps=[*_gaps(look, result, tested), *result.gaps])
    if setup.settings.decoys:
        p_match = rule_decoys.p_match(setup, look, rules, tested)
        result = replace(result, p_match=p_match, decoys=0 if p_match is None else setup.settings.decoys)
    is_match = result.p_match is not None and result.p_match <= result.alpha
    return _judged(result, "match" if is_match else "no_difference_found", setup.warnings)


def _gaps(look: Look, result: Comparison, tested: Sequence[testing.Tested]) -> list[Gap]:
    """Where a change could have gone unseen. Rules go by number, since their text is protected."""
    unanswered = []
    if silent := sum(bool(one.known and not one.live) for one in tested):
        unanswered.append(f"The app gave no answer to {silent:,} of the questions.")
    if blanks := uneven_blanks(look.evened, result.alpha):
        unanswered.append(f"{blanks}.")
    untested = []
    if numbers := _numbers([rule for rule in result.rules if rule.status == "untested"]):
        untested.append(f"These rules are untested: {numbers}. Give --probes that ask about them.")
    if numbers := _numbers(
        [rule for rule in result.rules if rule.status != "untested" and rule.unchecked_numbers]
    ):
        untested.append(
            f"These rules hold a number that no reply states: {numbers}. Ask about it in --probes."
        )
    gaps = []
    if unanswered:
        gaps.append(
            Gap(GapName.NOT_ANSWERING, " ".join([*unanswered, "See why with `promptwitness check`."]))
        )
    if leads := sum(bool(one.lost and not one.is_confirmed) for one in tested):
        why = (
            f"No reply to {leads:,} of the questions states what the known ones do, but there are too few to "
            "rule out chance. Raise --max-replies, or approve more --samples."
        )
        gaps.append(Gap(GapName.DOUBTFUL_MATCH, why))
    if untested:
        gaps.append(Gap(GapName.NOT_TESTED, " ".join(untested)))
    return gaps


def _numbers(rules: Sequence[RuleResult]) -> str:
    return ", ".join(str(rule.number) for rule in rules)


def most_requests(setup: Setup) -> Counter[str]:
    """By role, for a dry run, as if every rule had changed."""
    settings, prompt = setup.settings, setup.settings.ruled_prompt or ""
    questions, most = len(settings.questions), Counter[str]()
    if not questions:
        questions, most = finding.most_requests(
            prompt,
            len(settings.probes),
            has_helper=HELPER in settings.models,
            can_edit=settings.prompt is not None,
        )
        most[REFERENCE] = questions * settings.reference_samples
    budget = testing.usual_budget(len(require_rules(prompt)), questions)
    most[DECOY] = settings.decoys * questions * testing.FIRST
    most[HELPER] += settings.decoys * questions * rule_decoys.TRIES
    return Counter({TARGET: settings.max_replies or max(budget, testing.MOST * questions)}) + most
