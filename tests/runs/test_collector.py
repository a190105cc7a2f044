import asyncio
import itertools
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from aiohttp import web

from benchmarks.faults import CONCURRENCY, soak
from promptwitness import Incomplete, InputError
from promptwitness.chat import Request
from promptwitness.runs.trial import Trial, seed_for
from promptwitness.targets.web.faults import requested_wait
from tests.helpers import (
    BAKING,
    PROBES,
    Recorder,
    app_file,
    collect,
    completion,
    free_port,
    lines,
    status,
    talker,
    verify,
)


def chatty(**faults_by_probe):
    talk = talker(BAKING)
    app = Recorder(
        lambda number, _: faults_by_probe.get(
            app.bodies[number - 1]["message"][-2], lambda: {"answer": talk()}
        )()
    )
    return app


def test_repeats_are_separate_requests(serve):
    replies = collect(app_file(serve(Recorder(lambda number, _: {"answer": str(number)}).handle)), 5)
    assert sorted(reply.text for reply in replies) == list("12345")


def test_keys_and_seeds_never_change():
    key = Trial("target", Request.asking("Hi", system="Be kind."), 3).key({"model": "python:m:f"}, 0)
    assert (key, seed_for(key, 0)) == ("95fdf2116b282b1d704045a0286896ad", 76955909292545811)


def test_concurrency_is_reached_and_not_passed(serve):
    flying, most = 0, 0

    async def slow(_):
        nonlocal flying, most
        flying += 1
        most = max(most, flying)
        await asyncio.sleep(0.1)
        flying -= 1
        return web.json_response({"answer": "ok"})

    collect(app_file(serve(slow)), 30, concurrency=7)
    assert most == 7


def test_the_arms_take_turns(serve):
    app = chatty()
    url = serve(app.handle)
    verify(target=app_file(url + "/t"), reference=app_file(url + "/r", "r.json"), prompt=None, concurrency=1)
    assert [request.path for request in app.requests] == ["/t", "/r"] * 20


def test_a_closed_port_ends_in_bounded_retries():
    with pytest.raises(Incomplete, match="could not connect") as stop:
        verify(target=app_file(f"http://127.0.0.1:{free_port()}"))
    assert len(lines(stop.value.run / "errors.jsonl")) == 5


@pytest.mark.parametrize(
    ("answer", "retries"), [(lambda: status(429, Retry_After="86400"), None), (lambda: status(500), 0)]
)
def test_a_spent_quota_or_zero_retries_means_one_call(serve, answer, retries):
    app = Recorder(lambda *_: answer())
    with pytest.raises(Incomplete):
        verify(target=app_file(serve(app.handle)), retries=retries)
    assert len(app.requests) == 1


def test_retry_after_is_honoured(serve):
    times = []
    app = Recorder(
        lambda n, _: (
            times.append(time.monotonic()) or (status(429, Retry_After="0.3") if n < 3 else {"answer": "ok"})
        )
    )
    assert collect(app_file(serve(app.handle)))[0].text == "ok"
    assert all(later - earlier >= 0.29 for earlier, later in itertools.pairwise(times))


def test_forms_of_retry_after():
    assert requested_wait({"retry-after-ms": "1500", "retry-after": "9"}, "") == 1.5
    assert requested_wait({"retry-after": formatdate(time.time() + 600, usegmt=True)}, "") == pytest.approx(
        600, abs=30
    )
    assert requested_wait({}, '{"retryDelay": "7s"}') == 7
    assert requested_wait({"retry-after": "nan"}, "") is None


def test_a_slow_reply_is_recorded_and_the_run_goes_on(serve):
    calls, talk = itertools.count(), talker(BAKING)

    async def sometimes_slow(_):
        await asyncio.sleep(30 if next(calls) in (0, 5) else 0)
        return web.json_response({"answer": talk()})

    assert verify(target=app_file(serve(sometimes_slow)), timeout=1).arms["target"]["replies"] == 20
    assert all("no reply within 1 s" in line["error"] for line in lines("run/errors.jsonl"))


def test_an_app_that_dies_keeps_what_came_and_is_not_hammered(serve):
    talk, healthy = talker(BAKING), [7]
    app = Recorder(lambda number, _: {"answer": talk()} if number <= healthy[0] else status(503))
    target = app_file(serve(app.handle))
    with pytest.raises(Incomplete, match="503"):
        verify(target=target, samples=50)
    assert sum(line["role"] == "target" for line in lines("run/evidence.jsonl")) == 7
    sent, healthy[0] = len(app.requests), 10**6
    assert sent < 100
    verify(target=target, samples=50)
    assert len(app.requests) == sent + 493


def test_a_few_rejected_requests_are_left_out_and_said(serve):
    probes = [f"Question {number:02}?" for number in range(1, 9)] + [
        f"Other {letter}x?" for letter in "abcdefghijklmn"
    ]
    result = verify(target=app_file(serve(chatty(**{"3": lambda: status(400)}).handle)), probes=probes)
    assert (result.arms["target"]["failed"], result.probes) == (2, 21)
    assert ("failed_requests", 2) in [(gap.name, gap.count) for gap in result.gaps]


def test_too_many_failures_give_no_verdict(serve):
    with pytest.raises(Incomplete, match="2 of 20 requests to the target failed"):
        verify(target=app_file(serve(chatty(**{"3": lambda: status(400)}).handle)))
    assert not Path("run/result.json").exists()
    assert not any('"no"' in line["reply"] for line in lines("run/evidence.jsonl"))


def test_the_budget_counts_retries_and_a_resume_sends_the_rest(serve):
    talk = talker(BAKING)
    app = Recorder(lambda number, _: status(500) if number == 4 else {"answer": talk()})
    both = {"target": app_file(serve(app.handle)), "reference": Path("app.json"), "prompt": None}
    with pytest.raises(Incomplete, match="budget of 15"):
        verify(**both, max_requests=15)
    assert len(app.requests) == 15
    assert (verify(**both, dry_run=True).requests, len(app.requests)) == (26, 15)
    verify(**both, max_requests=26)
    verify(**both, max_requests=0)
    assert len(app.requests) == 41


def test_reasoning_that_eats_the_cap_stops_the_run_early(serve):
    app = Recorder(completion(None, "length"))
    with pytest.raises(Incomplete, match="--max-tokens"):
        verify(target=f"openai:m@{serve(app.handle)}", samples=20)
    assert len(app.requests) < 20
    assert {line["outcome"] for line in lines("run/evidence.jsonl") if line["role"] == "target"} == {
        "truncated"
    }


def test_functions_plain_and_async_inside_a_running_loop():
    talk, seen = talker(BAKING), []

    async def target(messages):
        seen.append(messages)
        return talk()

    async def notebook():
        return verify(target=target, target_prompt="Be kind.")

    assert asyncio.run(notebook()).verdict == "no_difference_found"
    assert seen[0] == [{"role": "system", "content": "Be kind."}, {"role": "user", "content": PROBES[0]}]


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda _: None, InputError, "returned NoneType"),
        (lambda _: "x" * 1_000_001, InputError, "limit"),
        (lambda _: 1 / 0, Incomplete, "ZeroDivisionError"),
        (lambda _: time.sleep(5), Incomplete, "no reply within"),
    ],
)
def test_a_faulty_function(function, error, words):
    with pytest.raises(error, match=words):
        verify(target=function, timeout=0.5, retries=0)


def test_faults_and_kills_leave_every_trial_stored_once(tmp_path):
    result = soak(tmp_path, requests=600, kills=3, seed=0)
    assert (result.status, result.kills, result.misplaced) == (0, 3, 0)
    assert result.lines == result.distinct_trials == result.distinct_replies == 600
    assert result.answered <= 600 + result.kills * CONCURRENCY
