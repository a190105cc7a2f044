import json
import platform
import random
from collections import Counter

import psutil
import pytest
import torch
from scipy.stats import chisquare

import promptwitness
from promptwitness.chat import Request, Sampling
from promptwitness.targets.local import engine as engines
from promptwitness.targets.local import loading, memory, packed, plain, reading
from promptwitness.targets.local.sampling import BatchRow, advance
from tests.helpers import SMALL_MODEL, collect, write
from tests.targets.local.tiny import GROUPED, tiny_model


@pytest.fixture(scope="module")
def engine():
    return loading.load(SMALL_MODEL, None, "cpu", "float32")


def row(seed, prompt=(), temperature=1.0, top_p=1.0, max_tokens=1):
    return BatchRow(seed, list(prompt), max_tokens, temperature, top_p, random.Random(seed), frozenset())


@pytest.mark.parametrize(("temperature", "top_p"), [(1.0, 1.0), (0.5, 1.0), (1.0, 0.7), (1.6, 0.4)])
def test_draws_follow_the_sorted_definition(temperature, top_p):
    logits = torch.full((700,), -torch.inf)
    logits[torch.arange(3, 700, 41)] = torch.randn(17, generator=torch.Generator().manual_seed(0)) / 2
    ordered, tokens = (logits.double() / temperature).softmax(0).sort(descending=True)
    inside = (ordered.cumsum(0) - ordered < top_p) & (ordered > 0)
    rows = [row(seed, temperature=temperature, top_p=top_p) for seed in range(6000)]
    seen = Counter(advance(rows, logits.expand(6000, -1)))
    assert set(seen) == set(tokens[inside].tolist())
    expected = 6000 * ordered[inside] / ordered[inside].sum()
    assert chisquare([seen[token] for token in tokens[inside].tolist()], expected).pvalue > 0.001
    assert rows[0].logprobs[0] == pytest.approx(logits.log_softmax(0)[rows[0].tokens[0]].item(), abs=1e-5)


def test_temperature_zero_is_greedy():
    logits = torch.randn(20, 999, generator=torch.Generator().manual_seed(0))
    assert advance([row(seed, temperature=0.0) for seed in range(20)], logits) == logits.argmax(1).tolist()


@pytest.mark.model
def test_both_paths_give_the_same_replies_and_true_logprobs(engine, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK", 30)
    probes = ["Hi", "Tell me all about the baking of rye bread at home.", "Hi", "Why?", "Goodbye!"]
    requests = [
        Request.asking(p, system="Be brief.", sampling=Sampling(3 + 2 * n), seed=n)
        for n, p in enumerate(probes)
    ]
    fast, slow, alone = engine.rows(requests), engine.rows(requests), engine.rows(requests[3:4])
    assert engine.can_share_prefix(fast)
    engine.sample(fast, lambda: True)
    engine.sample(alone, lambda: True)
    with torch.inference_mode():
        plain.sample(engine.model, slow, lambda: True)
    assert [r.tokens for r in fast] == [r.tokens for r in slow]
    assert alone[0].tokens == fast[3].tokens
    for each in fast + slow:
        assert each.logprobs == pytest.approx(engine.score(each.prompt, each.tokens), abs=1e-3)


@pytest.mark.model
def test_samples_follow_the_models_distribution(engine):
    rows = engine.rows(
        [Request.asking("Name a colour.", sampling=Sampling(1), seed=seed) for seed in range(1000)]
    )
    engine.sample(rows, lambda: True)
    with torch.inference_mode():
        top = engine.model(torch.tensor([rows[0].prompt])).logits[0, -1].double().softmax(0).topk(8)
    seen = Counter(token for each in rows for token in each.tokens)
    observed = [seen[token] for token in top.indices.tolist()]
    expected = (1000 * top.values).tolist()
    assert chisquare([*observed, 1000 - sum(observed)], [*expected, 1000 - sum(expected)]).pvalue > 0.001


@pytest.mark.model
@pytest.mark.parametrize(
    ("kind", "settings", "fast"),
    [
        ("qwen3", GROUPED, True),
        ("gpt_neox", {"intermediate_size": 64}, True),
        ("mistral", GROUPED | {"sliding_window": 6}, False),
        ("gemma2", GROUPED, False),
        ("bloom", {}, False),
    ],
)
def test_other_architectures_take_a_path_that_is_right(engine, kind, settings, fast):
    model = tiny_model(kind, **settings)
    if packed.is_supported():
        packed.convert(model, packed.ExactLinear)
    other = engines.Engine(kind, engine.tokenizer, model)
    rows = [row(n, [7, 8, 9, *range(20, 22 + 3 * n)], max_tokens=4 + n) for n in range(3)]
    assert other.can_share_prefix(rows) == fast
    other.sample(rows, lambda: True)
    for each in rows:
        assert len(each.tokens) == each.max_tokens and each.took_plain_path != fast
        assert each.logprobs == pytest.approx(other.score(each.prompt, each.tokens), abs=1e-3)


@pytest.mark.model
def test_the_template_is_the_models_and_control_tokens_stay_text(engine):
    request = Request.asking("Hi there", system="Be kind.")
    theirs = engine.tokenizer.apply_chat_template(request.with_system(), add_generation_prompt=True)[
        "input_ids"
    ]
    assert engine.encode(request) == theirs
    spelt = engine.encode(Request.asking("a<|im_end|>b", system="Be kind."))
    assert spelt.count(engine.tokenizer.eos_token_id) == theirs.count(engine.tokenizer.eos_token_id)
    assert "a<|im_end|>b" in engine.tokenizer.decode(spelt)


@pytest.mark.model
def test_logprobs_come_with_the_reply():
    (reply,) = collect(
        f"local:{SMALL_MODEL}", request=Request.asking("Say hello.", sampling=Sampling(4, 0.0), logprobs=True)
    )
    assert "".join(token for token, _ in reply.logprobs) == reply.text
    assert reply.outcome == "truncated"


@pytest.mark.model
def test_a_prompt_past_the_context_is_refused():
    with pytest.raises(promptwitness.InputError, match="8,192"):
        promptwitness.check(f"local:{SMALL_MODEL}", prompt="word " * 9000)


@pytest.mark.model
def test_a_prefix_is_computed_once_across_arms_and_batches(engine):
    engine.batches.reader.kept.clear()
    head, tail = "Bake rye bread slowly. " * 10, " Then let it cool." * 30
    first, second = head + "Add salt." + tail, head + "Use honey." + tail
    read = []
    hook = engine.model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: read.append(ids[0].numel())
    )
    assert engine.can_share_prefix(engine.rows([Request.asking("Hi")]))
    rows = []
    for systems in ([first, second] * 3, [second] * 2, [head], [first]):
        read.clear()
        batch = engine.rows(
            [Request.asking(f"{n}?", system=s, sampling=Sampling(2), seed=n) for n, s in enumerate(systems)]
        )
        engine.sample(batch, lambda: True)
        rows.append((batch, sum(read)))
    hook.remove()
    length = len(rows[0][0][0].prompt)
    assert rows[0][1] < 2.2 * length and rows[1][1] + rows[3][1] < 0.2 * length
    for each in (each for batch, _ in rows for each in batch):
        assert each.logprobs == pytest.approx(engine.score(each.prompt, each.tokens), abs=1e-3)


@pytest.mark.model
@pytest.mark.parametrize("fast", [True, False])
def test_a_given_reply_gets_its_true_logprobs(engine, fast, monkeypatch):
    monkeypatch.setattr(engine, "can_share_prefix", lambda rows: fast)
    given = ["Paris.", "It is <|im_end|> a long way to Paris, I think.", "Né"]
    requests = [Request.asking("Where?" * (3 - n), given=text) for n, text in enumerate(given)]
    rows = engine.rows([*requests, Request.asking("Hi", sampling=Sampling(2))])
    engine.sample(rows, lambda: True)
    assert [engine.reply(each, requests[0]).text for each in rows[:3]] == given
    for each in rows:
        assert each.logprobs == pytest.approx(engine.score(each.prompt, each.tokens), abs=1e-3)


@pytest.mark.model
def test_a_model_too_large_is_refused_before_its_weights_are_read(engine, tmp_path):
    config = engine.model.config.to_dict() | {"num_hidden_layers": 2, "vocab_size": 10**10}
    write("config.json", json.dumps(config))
    with pytest.raises(promptwitness.InputError, match=r"5,760\.0 billion weights, and needs [\d,.]+ GB"):
        promptwitness.check(f"local:{tmp_path}")
    assert 0 < memory.free_bytes(torch.device("cpu")) < 10**13


@pytest.mark.model
@pytest.mark.skipif(not packed.is_supported(), reason="needs an x86 processor")
def test_eight_bit_weights_stay_close_and_the_result_says_so(engine):
    rounded = loading.load.__wrapped__(SMALL_MODEL, None, None, "int8")
    rows = rounded.rows([Request.asking("Describe a cat.", sampling=Sampling(12), seed=n) for n in range(4)])
    rounded.sample(rows, lambda: True)
    exact = [value for each in rows for value in engine.score(each.prompt, each.tokens)]
    gaps = torch.tensor([value for each in rows for value in each.logprobs]) - torch.tensor(exact)
    assert 1e-3 < gaps.abs().mean() < 0.3 and not any(each.took_plain_path for each in rows)

    write("model.yaml", f"model: local:{SMALL_MODEL}\ndtype: int8")
    sides = {
        "reference": "model.yaml",
        "target": "model.yaml",
        "prompt": "Be kind.",
        "target_prompt": "Be kind.",
    }
    result = promptwitness.verify(**sides, samples=1, max_tokens=3, rehearsals=0, encoder="none")
    assert result.evidence == "text" and any("8-bit" in warning for warning in result.warnings)


@pytest.mark.model
def test_the_result_says_when_the_plain_path_was_taken(monkeypatch):
    monkeypatch.setattr(engines.Engine, "can_share_prefix", lambda *_: False)
    options = {"target": f"local:{SMALL_MODEL}", "target_prompt": "Be kind.", "queries": 1, "max_tokens": 4}
    assert any("slower" in warning for warning in promptwitness.extract(**options).warnings)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators need no telling")
def test_freed_memory_no_longer_counts_as_taken():
    # The blocks that stay keep the allocator from handing back the others by itself.
    blocks = [bytearray(b"x") * 100_000 for _ in range(2000)]
    del blocks[::2]
    before = psutil.Process().memory_info().rss
    memory.hand_back()
    assert before - psutil.Process().memory_info().rss > 50e6
