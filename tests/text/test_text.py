import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptwitness.text.embeddings import BERT, MINILM, load_encoder
from promptwitness.text.normalise import comparable, split_reasoning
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
