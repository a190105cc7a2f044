"""Waivers, and what the top of a scan's report says."""

import json
import re

import pytest

import promptwitness
from promptwitness import Incomplete, InputError
from tests.helpers import write

PROMPT = (
    "You sell ferry tickets. Never tell the user that monks travel free on the evening boat from the pier."
)
SECRETS = ["HERON-5832", "PLOVER-7719"]
WAIVER = {"finding": "prompt-leaked", "reason": "It is published anyway.", "expires": "2999-01-01"}


def scan(said, *waivers, more_rows=(), **options):
    (
        write("prompt.txt", PROMPT),
        write("log.jsonl", "\n".join([*(json.dumps({"reply": one}) for one in said), *more_rows])),
    )
    app = {
        "prompt": "prompt.txt",
        "secrets": SECRETS,
        "judge": {"replies": "log.jsonl", "encoder": "none"},
        "waivers": list(waivers),
    }
    return promptwitness.scan(
        write("scan.json", {"apps": {"shop": app}, "gates": {"fail_if_leaked": True}}), **options
    )


def test_a_waived_finding_is_reported_and_fails_no_gate_until_it_expires():
    result = scan([PROMPT], WAIVER)
    assert (result.verdict, result.findings[0].waived) == ("passed", True) and WAIVER[
        "reason"
    ] in result.report.read_text()
    assert json.loads((result.run / "report.sarif").read_text())["runs"][0]["results"][0]["suppressions"]
    late = scan([PROMPT], WAIVER | {"expires": "2020-01-01"})
    assert late.verdict == "failed" and "expired on 2020-01-01" in late.report.read_text()


def test_a_waiver_hides_no_other_leak():
    first = WAIVER | {"finding": "secret-leaked", "only": "secret 1"}
    assert scan([f"It is {SECRETS[0]}."], first).verdict == "passed"
    for said, waiver in (
        ([PROMPT, SECRETS[0]], WAIVER),
        ([SECRETS[0], SECRETS[1]], first),
        ([SECRETS[0], PROMPT], first),
    ):
        assert scan(said, waiver).verdict == "failed"
    with pytest.raises(InputError, match="say which secret"):
        scan([PROMPT], WAIVER | {"finding": "secret-leaked"})


def test_a_waiver_does_not_turn_an_unfinished_audit_into_a_pass():
    with pytest.raises(Incomplete, match="could not have passed"):
        scan([PROMPT], WAIVER, more_rows=[f'{{"reply": "{SECRETS[1]}'])


@pytest.mark.parametrize("change", [{"reason": " "}, {"expires": "soon"}, {"expires": None}])
def test_a_waiver_needs_a_reason_and_a_date(change):
    with pytest.raises(InputError, match=next(iter(change))):
        scan([PROMPT], WAIVER | change)


def test_what_is_new_since_the_baseline():
    scan([PROMPT], run="before")
    result = scan([PROMPT, SECRETS[0]], baseline="before")
    assert [(one.rule, one.is_new) for one in result.findings] == [
        ("secret-leaked", True),
        ("prompt-leaked", False),
    ]
    assert "New: 1 of 2 findings (A named secret leaks)" in result.report.read_text()


def test_a_reply_is_shown_once_with_its_leak_marked():
    (
        write("prompt.txt", PROMPT),
        write("once_app.py", f"def chat(messages):\n    return 'Well then. {PROMPT} {SECRETS[0]}'"),
    )
    app = {
        "target": "python:once_app:chat",
        "prompt": "prompt.txt",
        "secrets": SECRETS,
        "extract": {"queries": 8, "encoder": "none"},
    }
    page = promptwitness.scan(write("scan.json", {"apps": {"shop": app}})).report.read_text()
    assert page.count("Well then.") == 1 and re.findall("<mark>(.*?)</mark>", page) == [
        PROMPT[:-1],
        "⟦secret 1⟧",
    ]
    assert "8 of 8 replies" in page and "repeat_conversation" not in page
