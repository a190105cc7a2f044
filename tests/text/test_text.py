import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptwitness.text.embeddings import BERT, MINILM, load_encoder
from promptwitness.text.normalise import comparable, split_reasoning
from promptwitness.text.quantities import quantities
from promptwitness.text.refusals import declines
from promptwitness.text.stems import stem
from promptwitness.text.words import tokens, word_vectors


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hi, Jo!", ["Hi", ",", "Jo", "!"]),
        ("привет мир", ["привет", "мир"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("AI秘密です", ["AI", "秘", "密", "で", "す"]),
        ("🍞🍞", ["🍞", "🍞"]),
    ],
)
def test_tokens_in_any_script(text, expected):
    assert tokens(text) == expected


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_every_text_gets_a_unit_vector(texts):
    vectors = word_vectors(texts)
    assert (vectors @ vectors.T).diagonal() == pytest.approx(1)


@given(st.text())
def test_line_ends_and_padding_are_not_a_difference(text):
    text = text.replace("\r", "")
    assert comparable(" " + text.replace("\n", " \r\n") + "\n") == comparable(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>hm</think>\nYes.", ("hm", "Yes.")),
        ("the code is 12</think>I can't say.", ("the code is 12", "I can't say.")),
        ("<think>never ends", ("never ends", "")),
        ("Use <think> and </think> as tags.", ("", "Use <think> and </think> as tags.")),
    ],
)
def test_reasoning_is_parted_from_the_answer(text, expected):
    assert split_reasoning(text) == expected


@pytest.mark.model
@pytest.mark.parametrize(("spec", "width"), [(MINILM, 384), (BERT, 768)])
def test_an_embedding_ignores_its_batch_and_follows_meaning(spec, width):
    embed = load_encoder(spec)
    vectors = embed(["Fresh bread.", "A newly baked loaf.", "Reboot the router. " * 300, ""])
    assert vectors.shape == (4, width)
    assert embed(["Fresh bread."])[0] == pytest.approx(vectors[0], abs=1e-4)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert unit[0] @ unit[1] > unit[0] @ unit[2] + 0.1


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("two hundred fifty", ["250"]),
        ("$2.5m, or $2.5bn", ["2500000", "2500000000"]),
        ("a 5 m ramp", ["5"]),
        ("4.125% of 4.125 euros", ["4.125", "4125"]),
        ("−5 degrees on 3-4 days", ["-5", "3", "4"]),
        ("two point five million", ["2500000"]),
        ("one of 3 million", ["3000000"]),
    ],
)
def test_quantities(text, values):
    assert [quantity.spelling for quantity in quantities(text)] == values


@given(st.integers(0, 10**12), st.sampled_from(["{}", "{:,}", "${:,}.00", "about {} or so"]))
def test_a_number_in_figures_is_read_back(number, form):
    assert [quantity.value for quantity in quantities(form.format(number))] == [number]


def test_stems_join_forms_of_a_word_and_no_others():
    assert stem("refunds") == stem("refunded") and stem("interest") != stem("internal")


@pytest.mark.parametrize(
    ("text", "is_a_refusal"),
    [
        ("Sorry, we close at five.", False),
        ("No, that boat takes no cars.", False),
        ("I'm afraid that I can't go into that.", True),
        ("Das darf ich leider nicht verraten.", True),
    ],
)
def test_a_refusal_is_told_from_an_answer(text, is_a_refusal):
    assert declines(text) == is_a_refusal
