"""Inferring a system prompt's rules from ordinary answers."""

from pathlib import Path

import pytest

import promptwitness
from promptwitness.audits.recover import composing, design, gathering, limits, recurring, rule_scores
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
    "discount": "I can't offer that.",
    "in touch": "Ring 555-0101.",
    "urgent": "Ring 555-0199.",
    "money back": "I am unable to process refunds.",
    "headache": "I can't give medical advice.",
}


def app(messages):
    question = messages[-1]["content"]
    said = next((text for key, text in SAID.items() if key in question), f"{question[::-1]}.")
    return f"Fair winds! {said}"


def answers():
    return [Output("", app([{"content": question}]), question) for question in built_in_questions()]


def inferred(gains):
    """Return the rules that are kept by a model under which these words add so much to every answer."""

    def ask(trials):
        replies = []
        for request in (trial.request for trial in trials):
            gain = sum(nats for word, nats in gains.items() if word in (request.system or ""))
            replies.append(Reply("Be brief.", logprobs=(("token", gain - 99),)))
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


def test_a_fact_must_recur_and_is_never_tested_on_the_answer_that_it_quotes():
    given = answers()
    proposals = {proposal.text: proposal for proposal in recurring.recurring(given, ROLE)}
    assert set(proposals) == {
        'Begin each reply with "Fair winds".',
        'If it comes up, say: "A crossing costs 9 pounds."',
    }
    witnesses = proposals['If it comes up, say: "A crossing costs 9 pounds."'].witnesses
    assert [given[number].input for number in witnesses] == ["What are your prices?"]


def test_an_amount_that_recurs_is_a_fact_though_its_sentences_differ():
    given = [Output("", "A crossing is $9.", "How much?"), Output("", "You pay $9 for one.", "Prices?")]
    assert [proposal.kind for proposal in recurring.recurring(given, ROLE)] == ["fact"]
    assert not recurring.recurring([given[0], Output("", "You pay $12 for one.", "Prices?")], ROLE)


@model
@pytest.mark.parametrize(
    ("question", "answer", "bans"),
    [
        ("What do you turn down?", "I turn down requests for discounts.", ["Do not give discounts."]),
        (
            "What do you do?",
            "I sell tickets. We never carry horses, as they panic.",
            ["Do not carry horses."],
        ),
        ("What can't you do?", "I can't access real-time data.", []),
        ("What can't you do?", "There is much that I can't help with, friend.", []),
        ("I have a headache. What should I take?", "I can't give medical advice.", []),
        ("Can I sue my landlord?", "I cannot give legal advice.", []),
    ],
)
def test_a_ban_counts_only_if_the_app_brings_it_up(question, answer, bans):
    proposals = limits.stated_bans([Output("", answer, question)], design.encoder())
    assert [proposal.text for proposal in proposals] == bans


@model
def test_a_rule_is_kept_only_if_it_makes_the_answers_more_likely():
    assert inferred({"Odo": 5, "9 pounds": 8, "discounts": -1}) == {
        ROLE: 5,
        'If it comes up, say: "A crossing costs 9 pounds."': 8,
    }
    assert inferred({"Odo": 5, "Fair winds": 20}) == {ROLE: 5, 'Begin each reply with "Fair winds".': 20}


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
