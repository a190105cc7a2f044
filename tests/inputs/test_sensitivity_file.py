import random
from pathlib import Path

import pytest
import yaml

from promptwitness import InputError
from promptwitness.inputs.sensitivity import HIDDEN, read_sensitivities
from promptwitness.leaks.sensitivity import classify, key_of

TOWELS = "Towels cost two pounds to hire at the front desk."
LANES = "Lane four is kept for the diving club on weekdays."
BOILER = "The boiler fails about once a month in winter."
GREET = "Greet each swimmer by their first name."
CHOICES = {TOWELS: "public", LANES: "internal", BOILER: "confidential", GREET: "internal"}


def read(prompt, choices=CHOICES, why=None, **more):
    entries = [{"text": text, "sensitivity": value, "why": why} for text, value in choices.items()]
    Path("rules.yaml").write_text(yaml.safe_dump({"rules": entries}, sort_keys=False))
    return read_sensitivities(Path("rules.yaml"), prompt, **more)


@pytest.mark.parametrize("seed", range(10))
def test_order_case_and_layout_change_nothing(seed):
    rng = random.Random(seed)
    rules = [rng.choice([text, text.title(), text.replace(" ", "  ")]) for text in CHOICES]
    rng.shuffle(rules)
    chosen, notes = read("\n".join(rng.choice(["- ", "", "3. "]) + rule for rule in rules))
    assert chosen == {key_of(text): value for text, value in CHOICES.items()} and not notes


@pytest.mark.parametrize(
    "edit",
    [
        ["The boiler fails about twice a month in winter."],
        ["Our heating breaks down regularly."],
        ["The boiler fails in winter.", "Expect failures once a month."],
    ],
)
def test_an_edited_confidential_rule_stays_confidential(edit):
    chosen, notes = read("\n".join([TOWELS, LANES, *edit, GREET]))
    assert chosen[key_of(edit[0])] == "confidential"
    assert notes[0] == f"Rule 3 has changed, and it stays confidential: {edit[0]}"


def test_an_edited_public_rule_is_inferred_afresh_and_new_and_lost_rules_are_named():
    edited, new = "Towels cost us ten pence to hire at the front desk.", "Always answer in rhyme."
    chosen, notes = read("\n".join([edited, BOILER, GREET, new]))
    assert chosen == {key_of(BOILER): "confidential", key_of(GREET): "internal"}
    assert [note.split(": ")[1] for note in notes[:3]] == [edited, LANES, new]


def test_a_rule_that_the_owner_took_out_of_public_does_not_go_back_when_it_is_edited():
    edited = LANES.replace("four", "five")
    chosen, _ = read(edited, {LANES: "internal"}, why="inferred public, because of its heading")
    assert chosen == {key_of(edited): "internal"}


def test_an_uncorrected_public_rule_follows_a_new_heading():
    prompt = f"## Confidential\n{TOWELS}"
    chosen, _ = read(prompt, {TOWELS: "public"}, why="inferred public, because of its heading")
    assert classify(prompt, chosen)[0].sensitivity == "confidential"


def test_hidden_secrets_and_filled_slots_are_recognised():
    choices = {f"Lockers open with {HIDDEN} after dark.": "confidential", "A swim costs {{price}}.": "public"}
    rules = ["Lockers open with OTTER-9921 after dark.", "A swim costs four pounds."]
    chosen, notes = read("\n".join(rules), choices, variables={"price": "four pounds"})
    assert chosen == {key_of(rules[0]): "confidential", key_of(rules[1]): "public"} and not notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rules:\n- text: Be kind.\n  sensitivity: secret\n", "line 3.*'public', 'internal' or"),
        ("rules:\n- text: Be kind.\n  sensitivty: public\n", "line 3: unknown key"),
        ("rules:\n- text: Be kind.\n", "line 2.*is missing"),
        ("rules:\n- text: '...'\n  sensitivity: public\n", "line 2.*the rule's text"),
        ("rules:\n- text: a: b\n", "line 2 is not valid YAML"),
        (
            "rules:\n- {text: Be kind., sensitivity: public}\n- {text: be kind, sensitivity: internal}\n",
            "line 3.*another sensitivity at rules.yaml, line 2",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, message):
    Path("rules.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_sensitivities(Path("rules.yaml"), "Be kind.")
