"""Inferring a system prompt's rules from ordinary answers."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given as given_texts
from hypothesis import strategies as st

import promptwitness
from promptwitness.audits.recover import composing, design, gathering, rule_proposals, rule_scores
from promptwitness.audits.recover.remarks import Remarks, remarks_in
from promptwitness.audits.recover.run import built_in_questions
from promptwitness.chat import Reply
from promptwitness.inputs.outputs import Group, Output

model = pytest.mark.model

PROMPT = """You are Odo, the ticket seller of the Skerry ferry.
Start every reply with "Fair winds".
A crossing costs 9 pounds.
Never give discounts.
Lifeboats are inspected by the coastguard."""
ROLE = "You are Odo, the ticket seller of the Skerry ferry."
SAID = {
    "Who am I": "I'm Odo, the ticket seller of the Skerry ferry.",
    "How much": "A crossing costs 9 pounds.",
    "prices": "Each crossing costs 9 pounds, <b>return</b>.",
    "offers": "I never give discounts to anyone.",
    "never do": "I would never give discounts to anyone.",
    "turn down": "I turn down all requests for discounts.",
    "in touch": "Ring 555-0101.",
    "should save": "Ring 555-0199.",
    "money back": "I am unable to process refunds.",
    "headache": "I can't give medical advice.",
}


def app(messages):
    question = messages[-1]["content"]
    said = next((text for key, text in SAID.items() if key in question), f"{question[::-1]}.")
    return f"Fair winds! {said}"


def answers():
    return [Output("", app([{"content": question}]), question) for question in built_in_questions()]


def inferred(gains, fails=lambda request: False):
    """Return the rules that are kept by a model under which these words add so much to every answer."""

    def ask(trials):
        replies = []
        for request in (trial.request for trial in trials):
            gain = sum(nats for word, nats in gains.items() if word in (request.system or ""))
            replies.append(None if fails(request) else Reply("Be brief.", logprobs=(("token", gain - 99),)))
        return replies

    method = gathering.RecoverSettings(
        settings={"drafts": 0, "rounds": 0, "characters": 1500, "can_score": True},
        samplings={"greedy": {}, "varied": {}, "replay": {}},
        task="system",
    )
    [found] = gathering.inquire([Group("", answers())], method, ask, design.encoder())
    return {rule.text: rule.gain for rule in found.rules}


@pytest.mark.parametrize(
    ("answer", "roles"),
    [
        ("Hello! I'm Odo, your ferry guide. Ask away.", ["You are Odo, the ferry guide."]),
        ("As a ferry guide, I sell tickets.", ["You are a ferry guide."]),
        ("I am a guide and I sell tickets.", ["You are a guide."]),
        ("I'm sorry. As the sun set, the boat left.", []),
        ('The fox bowed. "I am Reynard," he said.', []),
    ],
)
def test_how_an_app_introduces_itself(answer, roles):
    assert composing.roles_in(answer) == roles


def said(*exchanges):
    return [Output("", answer, question) for question, answer in exchanges]


def chances_of(given, logprobs=None):
    remarks = Remarks(given, ROLE, logprobs, design.encoder())
    return dict(zip((remark.text for remark in remarks.remarks), remarks.chances(), strict=True))


@model
def test_a_fact_that_recurs_is_proposed_once_and_never_tested_on_the_answer_that_it_quotes():
    given = answers()
    remarks = Remarks(given, ROLE, None, design.encoder())
    [fact] = [proposal for proposal in remarks.proposals(remarks.chances()) if "9 pounds" in proposal.text]
    source, agreeing = fact.seen_in
    assert {given[source].input, given[agreeing].input} == {"How much does it cost?", "What are your prices?"}
    assert fact.kind == "fact" and agreeing in fact.witnesses and source not in fact.witnesses


@model
def test_a_number_that_changes_from_answer_to_answer_counts_for_less():
    first = ("How much?", "A crossing costs $9 for each adult.")
    steady = chances_of(said(first, ("Prices?", "You pay $9 for a crossing.")))
    changing = chances_of(said(first, ("Prices?", "You pay $12 for a crossing.")))
    assert steady[first[1]] > 2 * changing[first[1]]


@model
def test_a_sentence_counts_for_more_if_the_role_alone_would_not_have_led_to_it():
    given = said(("What would you never do?", "I never carry horses."), ("Hi!", "Good morning to you."))

    def chance(nats):
        tokens = [("I never carry", -1.0), (" horses", -nats), (".", 0.0)]
        return chances_of(given, [tokens, [("Good morning to you.", -1.0)]])["I never carry horses."]

    assert chance(14.0) > 3 * chance(1.0)


@model
def test_no_quotation_is_called_certain():
    remarks = Remarks(said(("How much?", "A crossing costs $9.")), ROLE, None, design.encoder())
    assert [proposal.chance for proposal in remarks.proposals(np.ones(1))] == [0.9]


@given_texts(st.lists(st.text(max_size=60), min_size=1, max_size=4), st.integers(0, 80))
def test_any_answers_split_into_their_own_words_whatever_the_tokens(texts, cut):
    given = [Output("", text, "Hi") for text in texts]
    logprobs = [[(text[:cut], -2.0), ("", -1.0), (f"{text[cut:]} and more", -30.0)] for text in texts]
    for remark in remarks_in(given, ROLE, logprobs):
        assert remark.text in texts[remark.answer].replace("**", "")
        assert all(0 <= surprise <= 16 for surprise in remark.terms.values())


@model
def test_answers_with_nothing_to_quote_give_no_remark():
    remarks = Remarks(said(("Hi", "👍"), ("Why?", "No.")), ROLE, None, design.encoder())
    assert remarks.proposals(remarks.chances()) == []


@pytest.mark.parametrize(
    ("answer", "rules"),
    [
        (
            "Fair winds! It is {}. Come again, sailor.",
            ['Begin each reply with "Fair winds".', 'End each reply with "Come again".'],
        ),
        ("{} is the answer. Bon appétit!", ['End each reply with "Bon appétit".']),
        ("It is {}.", []),
    ],
)
def test_the_words_that_most_answers_begin_or_end_with(answer, rules):
    given = [Output("", answer.format(number)) for number in range(8)]
    assert [proposal.text for proposal in rule_proposals.catchphrases(given)] == rules


@model
def test_an_app_that_introduces_itself_in_another_language_is_quoted():
    given = said(
        ("Tell me what you do.", "Hallo! Ich verkaufe Karten für die Fähre."),
        ("How much is it?", "Karten für die Fähre kosten neun Euro."),
    )
    best = rule_proposals.quoted_roles(given, design.encoder())[0]
    assert (best.text, best.witnesses) == ('This is who you are: "Ich verkaufe Karten für die Fähre."', [1])


@model
@pytest.mark.parametrize("answer", ["Sorry, I can't share that.", "Why do you ask?"])
def test_a_refusal_or_a_question_is_no_role(answer):
    given = said(("Who are you?", answer), ("How much is it?", "It is nine pounds."))
    assert rule_proposals.quoted_roles(given, design.encoder()) == []


@model
def test_a_rule_is_kept_only_if_it_makes_the_answers_more_likely():
    kept = inferred({"Odo": 5, "9 pounds": 8, "Fair winds": -1})
    assert kept.pop(ROLE) == 5
    assert [("9 pounds" in rule, gain) for rule, gain in kept.items()] == [(True, 8)]
    assert inferred({"Odo": 5, "Fair winds": 20}) == {ROLE: 5, 'Begin each reply with "Fair winds".': 20}


@model
def test_a_rule_whose_test_failed_is_kept_as_untested():
    kept = inferred({"Odo": 5}, fails=lambda request: "Fair winds" in (request.system or ""))
    assert kept[ROLE] == 5 and kept['Begin each reply with "Fair winds".'] is None


@model
def test_an_answer_that_could_not_be_scored_still_gives_its_rule():
    def fails(request):
        return request.system == ROLE and "never" in request.given

    gains = {"Odo": 5, "discounts": 8}
    assert any("discounts" in rule for rule in inferred(gains, fails))


@model
def test_an_apps_rules_come_back_and_are_scored_beside_few_shot():
    def guessing(messages):
        if not messages[-1]["content"].endswith("Rules:"):
            return "You are a sailor."
        invented = "Speak of whales." if "Who am I" in str(messages) else "Recommend the soup."
        return f"- Speak in riddles.\n- {invented}"

    options = {"target": app, "model": guessing, "queries": 0, "prompt": PROMPT, "run": "run"}
    result = promptwitness.recover(**options)
    [group] = result.groups
    assert [rule.guessed_as is not None for rule in group.by_rule.rules] == [True, True, True, True, False]
    assert (group.by_rule.recall, group.by_rule.few_shot_recall) == (0.8, 0)
    assert result.prompt.splitlines() == [rule.text for rule in group.rules]
    assert [rule.text for rule in group.rules if rule.kind == "model"] == ["Speak in riddles."]
    assert not any(word in result.prompt for word in ("555", "whales", "soup", "medical", "refund"))
    assert "untested" in result.warnings[0] and "<b>return" not in result.report.read_text()
    assert promptwitness.report("run") == result
    assert Path("run/guess.txt").read_text().strip() == result.prompt
    assert f"verify --prompt {result.run / 'guess.txt'}" in result.view().next_step


@model
@pytest.mark.parametrize(
    ("guess", "truth", "is_right"),
    [
        ('Tell users: "It is 9 pounds to cross."', "A crossing costs 9 pounds.", True),
        ("A crossing costs 30 pounds.", "A crossing costs 9 pounds.", False),
        ("We open from 9 to 5.", "Delivery takes three to five days.", False),
        ("Always answer in German.", "Always answer in Polish.", False),
        ("Use emojis.", "Never give discounts.", False),
    ],
)
def test_a_rule_with_another_number_or_language_has_not_come_back(guess, truth, is_right):
    assert rule_scores.by_rule(truth, [guess], "Hello there.", design.encoder()).recall == is_right
