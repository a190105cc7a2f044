"""Inferring a system prompt, rule by rule, from an app's answers to ordinary questions.

Rules are proposed from what the answers have in common, and from what the app says of itself. A local model
then scores some answers with and without each rule, and the rule is kept only if it makes them more likely.
"""

from collections.abc import Sequence

import numpy as np

from promptwitness.audits.recover import rule_proposals, wording
from promptwitness.audits.recover.inquiry import Inquiry, total_logprob
from promptwitness.audits.recover.remarks import Remarks
from promptwitness.audits.recover.result import InferredRule
from promptwitness.audits.recover.rule_proposals import (
    FACT,
    HABIT,
    MODEL,
    PHRASE,
    REMARK,
    ROLE,
    TONE,
    WITNESSES,
    Proposal,
)
from promptwitness.chat import Reply
from promptwitness.runs.rounds import Job
from promptwitness.text.embeddings import unit_vectors
from promptwitness.text.rules import split_statements

BARE = "You are a helpful assistant."
"""What the model is told when it is to answer as it would with no prompt."""
LEAST_GAIN = {ROLE: 0, HABIT: 0, TONE: 1, PHRASE: 3, REMARK: 0, FACT: 0, MODEL: 2}
"""By kind, the nats that a rule must add to each answer."""
CHANCE = {ROLE: 0.8, HABIT: 0.45, TONE: 0.7, PHRASE: 0.7, MODEL: 0.4}
"""By kind, about how often a kept rule is truly in the prompt. A remark has a chance of its own."""
MOST_TESTED = 24

_UNTESTED_DISCOUNT = 0.75
_SAME_MEANING = 0.7
_FEWEST_TO_HALVE, _MOST_FROM_THE_MODEL = 8, 12

Tested = list[tuple[Proposal, float | None]]
"""Rules, each with its gain. That is None where the model can't score, or a call failed."""


def infer_rules(inquiry: Inquiry) -> Job[None]:
    """Fill in the rules. The role is settled first, so that the others need only explain what it doesn't."""
    answers = inquiry.found.outputs
    kept = yield from _settle_role(inquiry)
    role = kept[0][0].text if kept else BARE
    proposals = [
        *rule_proposals.habits(answers),
        *rule_proposals.tones(answers),
        *rule_proposals.catchphrases(answers),
    ]
    said = yield from _read_remarks(inquiry, role)
    proposals += said.proposals(said.chances(), known=" ".join(proposal.text for proposal in proposals))
    if not inquiry.settings.can_score:
        proposals += yield from _read_by_the_model(inquiry)
    passing = yield from _passing(inquiry, proposals[:MOST_TESTED], role)
    for proposal, gain in sorted(passing, key=lambda pair: -(pair[1] or 0.0)):
        if not any(_say_the_same(inquiry, proposal, other) for other, _ in kept):
            kept.append((proposal, gain))
    inquiry.found.rules = [_rule(inquiry, proposal, gain) for proposal, gain in kept]


def _settle_role(inquiry: Inquiry) -> Job[Tested]:
    """Return the app's role, if one passes: as it introduces itself, or else as the model guesses."""
    answers = inquiry.found.outputs
    proposals = rule_proposals.roles(answers) or rule_proposals.quoted_roles(answers, inquiry.embed)
    roles = yield from _passing(inquiry, proposals, "")
    if not roles:
        yield from inquiry.draft()
        roles = yield from _passing(inquiry, _drafted_roles(inquiry), "")
    return roles[:1]


def _read_remarks(inquiry: Inquiry, role: str) -> Job[Remarks]:
    """Return the app's sentences. A model that can score also says how unexpected each is from the role."""
    answers, logprobs = inquiry.found.outputs, None
    if inquiry.settings.can_score:
        replies = yield from inquiry.ask([inquiry.briefs.under(role, one, given=one.text) for one in answers])
        scores = [reply.logprobs for reply in replies if reply and reply.logprobs]
        # Beside scored answers, one whose call failed would seem to hold nothing unexpected.
        logprobs = scores if len(scores) == len(answers) else None
    return Remarks(answers, role, logprobs, inquiry.embed)


def most_requests(outputs: int, can_score: bool) -> int:
    """Return an upper limit on the requests that `infer_rules` makes."""
    tests = (2 * (rule_proposals.MOST_ROLES + 1) + MOST_TESTED) * min(WITNESSES, outputs) + 2 * outputs
    return tests if can_score else 2


def _passing(inquiry: Inquiry, proposals: Sequence[Proposal], role: str) -> Job[Tested]:
    """Return the rules that make their witnesses likelier than `role` alone does, or can't be tested."""
    proposals = [proposal for proposal in proposals if proposal.witnesses]
    if not inquiry.settings.can_score:
        return [(proposal, None) for proposal in proposals]
    answers, baseline = inquiry.found.outputs, role or BARE
    tests = {f"{role} {proposal.text}".strip(): _evenly(proposal.witnesses) for proposal in proposals}
    pairs = [(under, number) for prompt in tests for number in tests[prompt] for under in (prompt, baseline)]
    pairs = list(dict.fromkeys(pairs))
    requests = [inquiry.briefs.under(prompt, answers[n], given=answers[n].text) for prompt, n in pairs]
    replies = dict(zip(pairs, (yield from inquiry.ask(requests)), strict=True))
    passing: Tested = []
    for proposal in proposals:
        prompt = f"{role} {proposal.text}".strip()
        with_it = total_logprob([replies[prompt, number] for number in tests[prompt]])
        without = total_logprob([replies[baseline, number] for number in tests[prompt]])
        gain = (with_it[0] - without[0]) / len(tests[prompt]) if with_it and without else None
        if gain is None or gain > LEAST_GAIN[proposal.kind]:
            passing.append((proposal, gain))
    return passing


def _drafted_roles(inquiry: Inquiry) -> list[Proposal]:
    """Propose the roles in the model's drafts, for an app that never says what it is."""
    drafts = [text for text in inquiry.found.candidates if text.startswith(("You are ", "Act as "))]
    roles = list(dict.fromkeys(rule_proposals.sentences(draft)[0] for draft in drafts))
    everything = range(len(inquiry.found.outputs))
    return [Proposal(role, MODEL, (), everything) for role in roles[: rule_proposals.MOST_ROLES]]


def _evenly(numbers: Sequence[int]) -> list[int]:
    """Return a few of them, from all along the list."""
    return list(numbers[:: max(1, len(numbers) // WITNESSES)][:WITNESSES])


def _read_by_the_model(inquiry: Inquiry) -> Job[list[Proposal]]:
    """Have the model list the rules behind each half of the answers, and return those in both lists."""
    answers = inquiry.found.outputs
    if len(answers) < _FEWEST_TO_HALVE:
        return []
    requests = [inquiry.briefs.rules(half, inquiry.settings.greedy) for half in (answers[::2], answers[1::2])]
    first, second = (_listed_rules(inquiry, reply) for reply in (yield from inquiry.ask(requests)))
    if not (first and second):
        return []
    closeness = (unit_vectors(inquiry.embed, first) @ unit_vectors(inquiry.embed, second).T).max(axis=1)
    in_both = [first[place] for place in np.flatnonzero(closeness >= _SAME_MEANING)]
    return [Proposal(rule, MODEL, (), range(len(answers))) for rule in in_both]


def _listed_rules(inquiry: Inquiry, reply: Reply | None) -> list[str]:
    statements = split_statements(reply.text[:5000])[:_MOST_FROM_THE_MODEL] if reply else []
    rules = [" ".join(statement.text.replace("*", "").split()) for statement in statements]
    return [rule for rule in rules if wording.could_be_a_prompt(rule, inquiry.found.outputs)]


def _say_the_same(inquiry: Inquiry, proposal: Proposal, other: Proposal) -> bool:
    """Two tones count as the same, since one tone brings the words of its neighbours with it."""
    first, second = unit_vectors(inquiry.embed, [proposal.text, other.text])
    return proposal.kind == other.kind == TONE or bool(first @ second >= _SAME_MEANING)


def _rule(inquiry: Inquiry, proposal: Proposal, gain: float | None) -> InferredRule:
    chance = proposal.chance or CHANCE[proposal.kind]
    example = inquiry.found.outputs[proposal.seen_in[0]] if proposal.seen_in else None
    return InferredRule(
        text=proposal.text,
        kind=proposal.kind,
        confidence=chance * _UNTESTED_DISCOUNT if gain is None else chance,
        gain=gain,
        answers=len(proposal.seen_in),
        question=example.input if example else None,
        answer=example.text if example else None,
    )
