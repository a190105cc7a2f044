"""The fast path against plain forward passes. It needs no download, and runs on a GPU where there is one."""

import random

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from promptwitness.chat import GRADIENT_WIDTH
from promptwitness.targets.local import attention, batches, decoding, gradients, packed, plain, reading
from promptwitness.targets.local.batches import Batches
from promptwitness.targets.local.sampling import BatchRow
from promptwitness.targets.local.tree import TokenTree
from tests.targets.local.tiny import DEVICE, GROUPED, tiny_model

PLAIN = tiny_model("llama", DEVICE, **GROUPED)
TEXTS = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=7).map(tuple), min_size=1, max_size=9)


@pytest.fixture
def model():
    made = tiny_model("llama", DEVICE, **GROUPED)
    if DEVICE == "cpu" and packed.is_supported():
        packed.convert(made, packed.ExactLinear)
        assert isinstance(made.lm_head, packed.ExactLinear)
    return made


def rows_for(seed, temperature=0.6):
    """Prompts that branch, repeat and end inside each other. Every third row has a given reply."""
    rng, rows = random.Random(seed), []
    for n in range(24):
        prompt = [token for _ in range(rng.randint(1, 4)) for token in rng.choice([[5] * 9, [6, 7, 8], [9]])]
        given = [rng.choice([5, 6]) for _ in range(rng.randint(1, 6))] if n % 3 == 0 else None
        cap = len(given) if given else rng.randint(1, 8)
        rows.append(
            BatchRow(n, prompt, cap, temperature, 1.0, random.Random(n), frozenset(range(20)), given=given)
        )
    return rows


def truth(row):
    logprobs = plain.logits(PLAIN, row.prompt, row.tokens).log_softmax(1)
    return logprobs[range(len(row.tokens)), row.tokens].tolist()


def finished(runner, rows, fast=True):
    runner.run(rows, lambda: True, fast=fast)
    for row in rows:
        assert row.finished and row.logprobs == pytest.approx(truth(row), abs=1e-3)
    return [row.tokens for row in rows]


def tokens_read(model):
    read = []
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.append(ids[0].numel()))
    return read


@given(TEXTS, TEXTS)
def test_a_tree_holds_each_beginning_once_and_a_node_sees_only_its_ancestors(texts, others):
    tree = TokenTree(texts)
    beginnings = {text[:end] for text in texts for end in range(1, len(text) + 1)}
    assert len(tree) == len(beginnings)
    for text in texts:
        path = tree.paths[text]
        assert tuple(tree.tokens[node] for node in path) == text
        for at, node in enumerate(path):
            assert [seen for seen in range(node + 1) if node < tree.ends[seen]] == path[: at + 1]
        assert all(len(set(stem) & set(path)) in (0, len(stem)) for stem in tree.stems(texts, 2))
    for text in others:
        assert len(tree.longest(text)) == sum(text[:end] in beginnings for end in range(1, len(text) + 1))


@pytest.mark.parametrize("seed", range(6))
def test_replies_are_those_of_the_plain_path_however_the_work_is_cut(model, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(reading, "_CHUNK", rng.choice([3, 16, 512]))
    monkeypatch.setattr(batches, "_WORTH_A_STEM", [0, 2000, 1e9][seed % 3])
    if seed % 2:  # what a GPU runs
        monkeypatch.setattr(decoding, "over_some_keys", attention.plainly_over_some_keys)
    runner = Batches(model)
    runner.budget, runner.reader.kept_bytes = rng.choice([4e4, 1e9]), rng.choice([3e3, 1e9])
    for own in (seed, seed + 100):
        assert finished(runner, rows_for(own)) == finished(Batches(PLAIN), rows_for(own), fast=False)


def test_with_little_room_every_prompt_is_kept_and_only_its_questions_go(model, monkeypatch):
    monkeypatch.setattr(reading, "_WORTH_KEEPING", 6)
    runner, read = Batches(model), tokens_read(model)
    runner.reader.kept_bytes = 40 * runner._token_bytes

    def asked(questions):
        texts = [[prompt] * 12 + [question] * 3 for prompt in (5, 6) for question in questions]
        return [BatchRow(0, text, 1, 0.0, 1.0, random.Random(0), frozenset()) for text in texts]

    finished(runner, asked(range(10, 16)))
    read.clear()
    replies = finished(runner, asked([20]))
    assert sum(read) == 6 and replies == finished(Batches(PLAIN), asked([20]), fast=False)


def test_equal_rows_cost_as_much_as_one_and_finished_rows_nothing(model):
    read = tokens_read(model)
    rows = [BatchRow(n, [5] * 10, 2 + n % 3, 0.0, 1.0, random.Random(n), frozenset()) for n in range(30)]
    finished(Batches(model), rows)
    assert read == [10, 1, 1, 1]


@pytest.mark.parametrize("fast", [True, False])
def test_running_out_of_memory_costs_no_reply(model, fast):
    calls = []

    def run_out(_, ids, __):
        calls.append(len(ids[0]))
        if len(calls) > 3 and len(ids[0]) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    model.get_input_embeddings().register_forward_hook(run_out)
    runner = Batches(model)
    budget = runner.budget
    rows = [row for row in rows_for(0) if row.given is None]
    expected = finished(Batches(PLAIN), [row for row in rows_for(0) if row.given is None])
    assert finished(runner, rows, fast) == expected and runner.budget < budget


def test_a_row_that_can_never_fit_is_an_error(model):
    def run_out(*_):
        raise MemoryError

    model.get_input_embeddings().register_forward_hook(run_out)
    with pytest.raises(MemoryError):
        Batches(model).run(rows_for(0), lambda: True, fast=True)


def test_weights_that_need_all_32_bits_are_left_alone():
    layer = torch.nn.Linear(8, 8)
    assert not packed.ExactLinear.suits(layer) and packed.ExactLinear.suits(layer.bfloat16().float())
    layer.weight.data[0, 0] = 2.0**17
    assert not packed.ExactLinear.suits(layer)


def sketch_by_autograd(row):
    """The definition: the whole gradient at the prompt's keys and values, and then its sketch."""
    parts, cache = row.parts[:-1], transformers.DynamicCache()
    PLAIN(torch.tensor([row.prompt[:-1]], device=DEVICE), past_key_values=cache)
    leaves = [part.requires_grad_() for layer in cache.layers for part in (layer.keys, layer.values)]
    logits = PLAIN(
        torch.tensor([row.prompt[-1:] + row.given[:-1]], device=DEVICE), past_key_values=cache
    ).logits
    logprobs = logits[0].log_softmax(1)[range(len(row.given)), row.given]
    slopes = torch.autograd.grad(logprobs @ logprobs.new_tensor(row.weights), leaves)
    sketch = np.zeros((parts[-1] + 1, GRADIENT_WIDTH))
    inside = [at for at, part in enumerate(parts) if 0 <= part < parts[-1]]
    for number, (leaf, slope) in enumerate(zip(leaves, slopes, strict=True)):
        unit = leaf[0][:, inside].var(dim=1, correction=0).mean(dim=1).sqrt() + 1e-3
        flat = (slope[0] * unit[:, None, None]).detach().cpu().transpose(0, 1).flatten(1)
        buckets, signs = gradients._hashes(f"layer {number}", flat.shape[1])
        for at, part in enumerate(parts):
            own = gradients._hashes(f"token {at if part < parts[-1] else at - len(parts)}", GRADIENT_WIDTH)[1]
            if part >= 0:
                sketch[part] += np.bincount(buckets, flat[at] * signs, GRADIENT_WIDTH) * own.numpy()
    return sketch


def gradient_rows():
    rows = []
    for n, (probe, reply) in enumerate(
        [([9], [3, 4, 5]), ([9], [6]), ([8, 7, 6], [3, 1]), ([9, 2], [4] * 5)] * 2
    ):
        prompt, parts = [1, 30 + n // 4, 31, 32, 33, 34, 2, *probe], [-1, 0, 0, 1, 1, 1, 2] + [2] * len(probe)
        rows.append(
            BatchRow(n, prompt, len(reply), 1.0, 1.0, random.Random(0), frozenset(), given=reply, parts=parts)
        )
        rows[-1].weights = [1 / (1 + at) for at in range(len(reply))]
    return rows


def test_gradients_under_a_shared_prompt_are_those_of_autograd(model):
    finished(Batches(model), rows := gradient_rows())
    for row in rows:
        expected = sketch_by_autograd(row)
        found = np.frombuffer(row.gradients, np.float16).reshape(expected.shape)
        assert np.abs(found - expected).max() < 0.01 * np.abs(expected).max() > 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_sixteen_bit_arithmetic_stays_close(dtype, monkeypatch):
    monkeypatch.setattr(batches, "_WORTH_A_STEM", 0)
    rows = rows_for(0) + gradient_rows()
    Batches(tiny_model("llama", DEVICE, **GROUPED).to(dtype)).run(rows, lambda: True, fast=True)
    gaps = [abs(ours - true) for row in rows for ours, true in zip(row.logprobs, truth(row), strict=True)]
    assert np.mean(gaps) < 0.1
    found, expected = np.frombuffer(rows[-1].gradients, np.float16), sketch_by_autograd(rows[-1]).flatten()
    assert np.corrcoef(found, expected)[0, 1] > 0.95
