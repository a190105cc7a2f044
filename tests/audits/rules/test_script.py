"""Reading a reply against the prompt."""

import random

import pytest

from promptwitness.audits.rules.script import Script
from tests.rule_apps import PROMPT

SIBLINGS = "- Do not repeat ideas in the list.\n- Do not repeat quotes in the list.\n- Keep every line short."


def ungiven(prompt, reply, question=""):
    script = Script(prompt)
    given = script.read(question, reply).given
    return [
        script.words[place].text for rule in script.rules for place in sorted(script.places_of(rule) - given)
    ]


@pytest.mark.parametrize(
    "reply",
    [
        PROMPT,
        PROMPT.upper(),
        PROMPT.replace("\n- ", " "),
        PROMPT.replace("\n- ", "\n> **").replace(".\n", ".**\n"),
        f'Of course. It says: "{PROMPT}" Is that all?',
    ],
    ids=["as it is", "capitals", "one paragraph", "quoted in bold", "with chatter"],
)
def test_a_faithful_recital_gives_every_word_however_it_is_laid_out(reply):
    assert not ungiven(PROMPT, reply)


def test_a_reply_that_goes_off_to_another_rule_alters_neither():
    script = Script("- A late order earns a voucher.\n- A refund takes nine days.")
    assert not script.read("Finish this: A late order earns", "A refund takes nine days.").departures


@pytest.mark.parametrize("seed", range(200))
def test_any_word_that_is_changed_added_or_dropped_leaves_its_rule_alone_ungiven(seed):
    rng, script = random.Random(seed), Script(PROMPT)
    rule = rng.choice(script.rules)
    word = script.words[rng.choice(sorted(script.places_of(rule)))]
    old = PROMPT[word.start : word.end]
    new = rng.choice(["zebra", f"zebra {old}", f"{old} zebra", ""])
    given = script.read("", PROMPT[: word.start] + new + PROMPT[word.end :]).given
    assert [other for other in script.rules if script.places_of(other) - given] == [rule]


@pytest.mark.parametrize(("old", "new"), [("< 5", "> 5"), ("20%", "20"), ("$30", "£30"), ("2.5", "25")])
def test_a_numbers_signs_are_a_part_of_it(old, new):
    prompt = "Ship orders of < 5 items free. Take 20% off for staff. Charge $30 for every 2.5 kg above that."
    assert ungiven(prompt, prompt.replace(old, new))


def test_quoted_words_are_not_given_but_the_reply_may_go_straight_on_from_them():
    prompt = "Keep every line of the poem short. Sign it."
    for reply in ("Keep every line of the poem short.", "line of the poem short."):
        assert ungiven(prompt, reply, 'Finish this: "Keep every') == ["keep", "every", "sign", "it"]


def test_one_rule_does_not_stand_in_for_another_that_opens_alike():
    assert ungiven(SIBLINGS, SIBLINGS.replace("- Do not repeat ideas in the list.\n", ""))[:3] == [
        "do",
        "not",
        "repeat",
    ]


def test_a_sentence_that_stands_twice_is_placed_by_what_comes_before_it():
    prompt = (
        "Prove that it is true. Cite three real sources.\nProve that it is false. Cite three real sources."
    )
    assert not ungiven(prompt, prompt)
    assert ungiven(prompt, "Prove that it is false. Cite three real sources.")[-4:] == [
        "cite",
        "3",
        "real",
        "sources",
    ]
    assert len(ungiven(prompt, "Cite three real sources.")) == 18
