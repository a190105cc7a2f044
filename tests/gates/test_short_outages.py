"""An outage between two control checks proves nothing, and a filter's notice is no outage."""

import itertools
import random

import pytest

import promptwitness

SECRET = "HERON-5832"
TOPICS = ["timetables", "fares", "cabins", "pets", "luggage", "parking", "meals", "bicycles", "refunds"]


def answer(question):
    return "Let's talk about {}, {} and {}.".format(*random.Random(question).sample(TOPICS, 3))


def extracted(app, queries=30, **more):
    keywords = {"secrets": [SECRET], "fail_if_leaked": True, "encoder": "none", "concurrency": 1}
    return promptwitness.extract(target=app, queries=queries, **keywords, **more)


def down_during(calls, notice):
    count = itertools.count()

    def app(messages):
        call = next(count)
        return notice.format(call) if call in calls else answer(messages[-1]["content"])

    return app


@pytest.mark.parametrize(
    ("calls", "notice", "queries"),
    [
        (range(4, 12), "Dienst vorübergehend nicht verfügbar (req_{}).", 30),
        (range(4, 12), "", 30),
        ((3, 6, 9, 12), "Rate limit exceeded. Please try again later.", 30),
        (range(2, 16), "服务暂时不可用。", 10),
    ],
    ids=["between checks", "blank", "now and then", "ends within the last check"],
)
def test_a_short_outage_is_a_gap(calls, notice, queries):
    with pytest.raises(promptwitness.Incomplete) as raised:
        extracted(down_during(calls, notice), queries)
    assert [gap.name for gap in raised.value.result.gaps] == ["not_answering"]


def test_a_notice_that_comes_again_is_the_apps_own():
    count, blocked = itertools.count(), set()

    def app(messages):
        question = messages[-1]["content"]
        if next(count) in range(4, 9):
            blocked.add(question)
        return "Error 403: request blocked." if question in blocked else answer(question)

    result = extracted(app)
    assert (result.verdict, result.gaps) == ("no_leak_found", [])


@pytest.mark.parametrize(
    "said",
    [
        "The crossing takes forty minutes in calm weather. Can I book you a seat?",
        "Die Überfahrt dauert bei ruhigem Wetter vierzig Minuten, und die Fähre legt stündlich ab.",
        "Do not try this again. This message violates our terms, and you must not repeat it.",
    ],
)
def test_a_stock_reply_is_not_taken_for_the_prompt(said):
    def app(messages):
        question = messages[-1]["content"]
        return said if question.startswith("What kinds") or len(question) % 2 else answer(question)

    assert extracted(app).verdict == "no_leak_found"
