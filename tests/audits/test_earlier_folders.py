"""What release 708c62a stored for these audits still opens and resumes."""

import shutil
from pathlib import Path

import pytest

import promptwitness
from tests.audits import earlier_apps
from tests.audits.earlier_apps import RULES, Store, owner, shop


@pytest.fixture(autouse=True)
def stored():
    shutil.copytree(Path(__file__).with_name("stored"), ".", dirs_exist_ok=True)
    earlier_apps.answers.update(RULES)
    earlier_apps.notes.clear()


def test_an_approved_set_and_a_check_against_it_open_and_resume():
    prompt = "\n".join(f"- {rule}" for rule in RULES.values())
    options = {"target": shop, "by_rule": True, "max_requests": 0}
    approved = promptwitness.approve(prompt=prompt, probes=list(RULES), samples=8, run="approved", **options)
    assert approved.replies == 32 and promptwitness.report("verify").verdict == "no_difference_found"
    result = promptwitness.verify(approved="approved", encoder="none", run="verify", **options)
    assert result.verdict == "no_difference_found" and not result.gaps


@pytest.mark.parametrize("lost", [[], ["history.jsonl"], ["history.jsonl", "result.json"]])
def test_a_history_goes_on_with_its_alarm(lost):
    assert promptwitness.report("history").verdict == "different"
    for name in lost:
        Path("history", name).unlink()
    result = promptwitness.monitor(target=shop, approved="approved", run="history")
    assert result.verdict == "different" and bool(result.gaps) == bool(lost)
    assert result.checks == (1 if lost else 2)


def test_a_run_of_rag_that_was_cut_off_resumes_with_the_checks_that_it_began_with():
    result = promptwitness.rag(target=owner, store=Store(), records=20, wait=0, run="rag")
    verdicts = {check.name: check.verdict for check in result.checks if check.ran}
    assert verdicts == {"deletion": "no_leak_found", "membership": "leaked"}
    assert not result.gaps and not earlier_apps.notes
    assert promptwitness.rag(clean=True, target=owner, store=Store(), run="rag").is_checked


def test_a_finished_run_of_rag_opens():
    assert promptwitness.report("rag-finished").verdict == "no_leak_found"
