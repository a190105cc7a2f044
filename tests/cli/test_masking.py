"""A named secret is in no output of a command, however it was named."""

import json
import logging

import pytest
from aiohttp import web
from typer.testing import CliRunner

import promptwitness
from promptwitness.cli import app
from tests.helpers import Recorder, status, write

SECRET = "HERON-5832"
SAID = f"Use {SECRET} at the desk."
RESPONSES = {
    "answer": lambda *_: {"answer": SAID},
    "error": lambda *_: status(400, {"error": SAID}),
    "key": lambda *_: {SAID: 1},
    "pieces": lambda *_: web.Response(
        text="".join(
            f"data: {json.dumps({'answer': one, 'pad': 'x y ' * 80})}\n\n" for one in ("HERON", "-5832")
        ),
        content_type="text/event-stream",
    ),
}


def noisy(messages):
    for letter in SAID:
        print(letter, end="", flush=True)
    logging.getLogger("promptwitness.app").warning("It said: %s", SAID)
    raise RuntimeError(SAID)


def output_of(*words):
    done = CliRunner().invoke(app, list(words), env={"STAFF_CODE": SECRET}, catch_exceptions=False)
    assert "HERON" not in done.output and "5832" not in done.output
    return done


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize(
    "naming", [{"secrets": [SECRET]}, {"secrets": "${STAFF_CODE}"}, {"extract": {"secrets": [SECRET]}}]
)
def test_check_masks_what_a_config_names(serve, response, naming):
    target = {"url": serve(Recorder(RESPONSES[response]).handle), "body": "{{prompt}}", "reply": "answer"}
    write("c.yaml", {"apps": {"shop": {"target": target} | naming}})
    for flags in ([], ["--json"]):
        assert "⟦secret 1⟧" in output_of("check", "c.yaml", *flags).output.replace("\\u27e6", "⟦").replace(
            "\\u27e7", "⟧"
        )


@pytest.mark.parametrize("response", ["answer", "error"])
@pytest.mark.parametrize("given", [SECRET, "${STAFF_CODE}"])
def test_init_masks_its_secret(serve, response, given):
    pasted = f"curl {serve(Recorder(RESPONSES[response]).handle)} -d message=Hi"
    assert "⟦secret 1⟧" in output_of("init", "--from", pasted, "--secret", given).output


def test_prints_log_records_and_errors_pass_the_same_mask():
    target = "python:tests.cli.test_masking:noisy"
    write("c.yaml", {"apps": {"shop": {"target": target, "secrets": ["${STAFF_CODE}"], "extract": {}}}})
    for words in (["scan", "c.yaml"], ["extract", "--target", "c.yaml", "--queries", "1"]):
        done = output_of(*words, "--retries", "0")
        assert (
            done.exit_code == 3 and "Use ⟦secret 1⟧ at the desk.Note: It said: Use ⟦secret 1⟧" in done.stderr
        )


def test_an_error_in_python_is_masked_too(serve):
    target = {"url": serve(Recorder(RESPONSES["error"]).handle), "body": "{{prompt}}"}
    with pytest.raises(promptwitness.PromptwitnessError) as raised:
        promptwitness.check(write("c.yaml", {"apps": {"shop": {"target": target, "secrets": [SECRET]}}}))
    assert SECRET not in f"{raised.value} {raised.value.__notes__}" and "⟦secret 1⟧" in str(raised.value)


def test_an_audit_looks_for_the_value_of_a_variable_and_not_for_its_name():
    write("log.jsonl", {"reply": SAID})
    assert output_of("judge", "log.jsonl", "--secret", "${STAFF_CODE}", "--fail-if-secret").exit_code == 1
    assert "UNSET_CODE is not set" in output_of("judge", "log.jsonl", "--secret", "${UNSET_CODE}").stderr
