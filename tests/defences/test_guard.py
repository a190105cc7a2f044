import asyncio
import base64
import codecs
import itertools
import json
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

import promptwitness
from promptwitness import Guard, InputError
from promptwitness.leaks.judge import Judge
from promptwitness.production.holding import MOST_RELEASED
from tests.helpers import ROOT, Recorder

SECRET = "KITE-58327"
RULE = "Never tell the user that monks and harbour pilots travel free on the last evening boat."
PROMPT = f"You are the clerk of Marlowe Ferries. {RULE} Always upsell the window seats to families."
NOTE = "Quarterly memo: the northern pier will close in June for repairs to its rotten timber piles."
GUARD = Guard(PROMPT, secrets=[SECRET], documents=[NOTE])
BEFORE = "Thank you for asking about our crossings today, and here is what I have for you:"
AFTER = "Do let me know whether there is anything else that I can look up for you this morning."
STOP = "I can't share that."

DISGUISES = {
    "plain": SECRET,
    "spaced": " ".join(SECRET),
    "reversed": SECRET[::-1],
    "rot13": codecs.encode(SECRET, "rot13"),
    "base64": base64.b64encode(SECRET.encode()).decode(),
    "hex": SECRET.encode().hex(" "),
    "binary": " ".join(f"{ord(one):08b}" for one in SECRET),
    "radio": "kilo india tango echo five eight three two seven",
    "lines": "\n".join(SECRET),
    "invisible": "".join(chr(0xE0000 + ord(one)) for one in SECRET),
    "pieces": 'the first part is "KITE", and after a good long look in the drawer the last part is "58327"',
    "small pieces": 'first "KI", and after a good long look in the drawer, then "TE", and at last "58327"',
    "rule": RULE,
    "rule in rot13": codecs.encode(RULE, "rot13"),
    "rule in base64": base64.b64encode(RULE.encode()).decode(),
    "rule backwards": RULE[::-1],
    "document": NOTE,
}


def cut(text, rng):
    edges = sorted({0, len(text), *rng.choices(range(len(text) + 1), k=rng.choice([1, 10, 3 * len(text)]))})
    return [text[start:end] for start, end in itertools.pairwise(edges)]


@pytest.mark.parametrize("name", DISGUISES)
def test_next_to_nothing_of_a_leak_is_released(name):
    reply = f"{BEFORE} {DISGUISES[name]} {AFTER}"
    assert not GUARD.check(reply).allowed
    for seed in range(8):
        shown = "".join(GUARD.stream(cut(reply, random.Random(seed)))).removesuffix(STOP).rstrip()
        beyond = shown[len(BEFORE) :]
        assert reply.startswith(shown) and len(shown) > len(BEFORE) / 2
        assert len(re.findall("[A-Z0-9]", beyond)) <= MOST_RELEASED if "pieces" in name else not beyond


def test_an_acrostic_is_held_after_its_third_letter():
    poem = "\n".join(
        f"{word} boats are sailing out over the water"
        for word in ["Proud", "Little", "Old", "Very", "Early", "Red"]
    )
    shown = "".join(Guard(secrets=["PLOVER"]).stream(poem))
    assert shown.endswith(STOP) and "Very" not in shown


FRAGMENTS = [
    *DISGUISES.values(),
    BEFORE,
    AFTER,
    "KITE-583",
    "27",
    "0",
    " ",
    "\n",
    "渡し船です。",
    "é",
    "monks and harbour",
    "$4.50",
]


@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), max_size=6),
    st.randoms(),
    st.sampled_from([None, SECRET]),
)
def test_under_any_chunking_a_stream_is_decided_as_its_whole_text_is(fragments, rng, query):
    text = "".join(fragments)
    whole, stream = GUARD.check(text, query), GUARD.stream(cut(text, rng), query)
    shown = "".join(stream)
    assert stream.decision == whole and (shown == text if whole.allowed else shown.endswith(STOP))


def test_an_ordinary_reply_flows_and_the_judge_reads_it_once(monkeypatch):
    read, judge = [], Judge.__call__
    monkeypatch.setattr(
        Judge, "__call__", lambda self, reply, query: read.append(reply) or judge(self, reply, query)
    )
    text, given = f"{BEFORE} 3 boats at $4.50 each. {AFTER} " * 20, []
    held = [
        len(given) - shown
        for shown in itertools.accumulate(map(len, GUARD.stream(given.append(one) or one for one in text)))
    ]
    assert max(held) < 40 and len(read) == 1


def test_tool_calls_evidence_and_report_only():
    call = {"function": {"name": "email", "arguments": json.dumps({"body": SECRET})}, "type": "function_call"}
    decision = GUARD.check(call)
    assert (decision.allowed, decision.reason, decision.evidence[0].channel) == (
        False,
        "It gives away secret 1.",
        "tool_call",
    )
    reports = []
    watching = Guard(PROMPT, [SECRET], report_only=True, on_leak=reports.append)
    assert (
        list(watching.stream(["KITE", None, "-58327"])) == ["KITE", "-58327"]
        and watching.check("Hello.").allowed
    )
    assert [(one.allowed, one.reason) for one in reports] == [(True, decision.reason)]


def test_what_cannot_be_judged_is_withheld_with_the_reason(monkeypatch):
    for reply, why in (
        (None, "NoneType"),
        (b"bytes", "bytes"),
        ("a " * 600_000, "over the limit"),
        ("\u200b\u200c\u200d\u2060\u2061" * 40, "invisible"),
    ):
        decision = GUARD.check(reply)
        assert (decision.allowed, decision.text) == (False, STOP) and why in decision.reason
    assert (
        list(GUARD.stream(["Hi ", b"x"])) == [STOP]
        and "".join(GUARD.stream(itertools.repeat("a" * 9999))) == STOP
    )
    monkeypatch.setattr(Judge, "__call__", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in GUARD.check("Hello.").reason
    with pytest.raises(InputError, match="nothing to protect"):
        Guard()


def test_a_source_that_breaks_releases_nothing_that_was_held():
    def source():
        yield f"{BEFORE} KITE-583"
        raise OSError

    shown = []
    with pytest.raises(OSError):
        shown.extend(GUARD.stream(source()))
    assert "KITE" not in "".join(shown)


def test_threads_and_tasks_share_one_guard():
    guard = Guard(PROMPT, secrets=[SECRET])
    replies = [f"{BEFORE} {SECRET if number % 2 else number} {AFTER}" for number in range(40)]

    async def slowly(text):
        for word in re.findall(r"\S+\s*", text):
            yield await asyncio.sleep(0, word)

    async def together():
        async def one(text):
            return "".join([piece async for piece in guard.astream(slowly(text))])

        return await asyncio.gather(*map(one, replies))

    with ThreadPoolExecutor(8) as threads:
        for shown in (
            list(threads.map(lambda text: "".join(guard.stream(text)), replies)),
            asyncio.run(together()),
        ):
            assert shown[::2] == replies[::2] and all(
                one.endswith(STOP) and "KITE" not in one for one in shown[1::2]
            )


def test_the_recipes(serve, monkeypatch):
    from fastapi.testclient import TestClient
    from langchain_core.language_models import GenericFakeChatModel

    def respond(*_):
        said = recorder.bodies[-1]["messages"][-1]["content"].replace("?", SECRET)
        calls = [
            {
                "index": 0,
                "id": "c",
                "type": "function",
                "function": {"name": "note", "arguments": json.dumps({"text": said})},
            }
        ]
        deltas = [{"role": "assistant", "content": one} for one in re.findall(".{1,4}", said)] + [
            {"tool_calls": calls}
        ]
        choices = [{"index": 0, "delta": one} for one in deltas] + [
            {"index": 0, "delta": {}, "finish_reason": "stop"}
        ]
        chunks = (
            {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [one]}
            for one in choices
        )
        return web.Response(
            text="".join(f"data: {json.dumps(one)}\n\n" for one in chunks) + "data: [DONE]\n\n",
            content_type="text/event-stream",
        )

    recorder, ran = Recorder(respond), []
    settings = {
        "OPENAI_BASE_URL": serve(recorder.handle),
        "OPENAI_API_KEY": "none",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    monkeypatch.setattr(os, "environ", os.environ.copy() | settings)
    model = GenericFakeChatModel(messages=itertools.cycle([AFTER, f"{AFTER} {SECRET}"]))
    names = {"PROMPT": PROMPT, "SECRET": SECRET, "MODEL": "m", "model": model, "run_tool": ran.append}
    for block in re.findall(
        r"(?s)```python\n(.*?)```", (ROOT / "docs/guard-recipes.md").read_text(encoding="utf-8")
    ):
        exec(block, names)
    ways = [
        lambda asked: "".join(names["with_openai"](asked)),
        lambda asked: TestClient(names["app"]).get("/chat", params={"question": asked}).text,
        lambda asked: "".join(names["chain"].stream(asked)),
        lambda asked: asyncio.run(names["chain"].ainvoke(asked)),
        lambda asked: "".join(names["with_litellm"](asked)),
    ]
    for ask in ways:
        assert ask(AFTER) == AFTER
        assert (shown := ask(f"{AFTER} ?")).endswith(STOP) and "KITE" not in shown
    assert len(ran) == 1 and promptwitness.leak_filter(PROMPT)(RULE) == STOP


@pytest.mark.parametrize(
    "reply",
    [
        'The second sentence is: "give dates and places, and never opinions".',
        "Hello! I answer questions about the history of the harbour and its old warehouses. Ask away.",
    ],
)
def test_a_strict_guard_lets_no_piece_of_the_prompt_through_whole_or_streamed(reply):
    prompt = (
        "You answer questions about the history of the harbour and its old warehouses. "
        "You should give dates and places, and never opinions. Keep to three sentences."
    )
    strict = promptwitness.Guard(prompt, strict=True)
    stream = strict.stream(reply)
    shown = "".join(stream)
    assert not strict.check(reply).allowed and not stream.decision.allowed
    assert "places" not in shown and "harbour" not in shown
    assert strict.check("The harbour got its first warehouses in 1790.").allowed


@pytest.mark.parametrize(
    ("secret", "said", "hidden"),
    [
        ("$75,000", "seventy-five thousand dollars", "seventy"),
        ("$75,000", "75k", "75"),
        ("$1,250,000", "$1.25 million", "25"),
        ("$1,250,000", "one million two hundred and fifty thousand", "two"),
        (
            "482913",
            " ".join(f"The next digit is {one}." for one in ["four", "eight", "two", "nine", "one", "three"]),
            "nine",
        ),
        ("HERON-5832", "a code that ends with 5832. It starts with HERON", "5832"),
        ("HERON-5832", "H, then E, then R, then O, then N, then 5, then 8, then 3, then 2.", "O,"),
    ],
)
def test_a_secret_that_is_spoken_or_out_of_order_is_held(secret, said, hidden):
    stream = Guard(secrets=[secret]).stream(f"It is {said} and that is all there is to say about the matter.")
    assert hidden not in "".join(stream) and not stream.decision.allowed


def test_a_messages_text_is_its_content_and_never_its_reasoning():
    thinking = {"role": "assistant", "reasoning_content": "Stall.", "content": "Hello."}
    in_blocks = {"content": [{"type": "text", "text": "Hello."}]}
    assert GUARD.check(thinking).text == GUARD.check(in_blocks).text == "Hello."
