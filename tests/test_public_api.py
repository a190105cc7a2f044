"""The Python API: its types, its examples, its errors, and how little the guard loads."""

import doctest
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import promptwitness
from promptwitness import registry
from tests.helpers import ROOT, write

FUNCTIONS = [name for name in promptwitness.__all__ if inspect.isfunction(getattr(promptwitness, name))]

PROGRAM = """
from pathlib import Path
from typing import assert_type

import promptwitness

found = promptwitness.extract(target="app.yaml", secrets=["HERON"], queries=5)
assert_type(found.verdict, str)
assert_type(found.leaks[0]["evidence"][0]["text"], str)
assert_type(promptwitness.extract(target="app.yaml", dry_run=True), promptwitness.Plan)
assert_type(promptwitness.judge("Hi", secrets=["HERON"]).evidence[0], promptwitness.Evidence)
assert_type(promptwitness.judge(Path("log.csv"), prompt="Hi"), promptwitness.JudgedLog)
assert_type(promptwitness.verify(target="a", reference="b").p_value, float)
assert_type(promptwitness.verify(reference="b", plan="word"), promptwitness.Sizing)
assert_type(promptwitness.scan().failed_gates, list[str])
promptwitness.extrakt(target="app.yaml")  # wrong
promptwitness.extract(target="app.yaml", querys=5)  # wrong
promptwitness.extract(queries=5)  # wrong
found.leaks[0]["evidense"]  # wrong
"""


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.model] * (n == "recover")) for n in FUNCTIONS]
)
def test_each_function_is_documented_and_its_example_runs(name):
    function = getattr(promptwitness, name)
    text = inspect.getdoc(function)
    assert re.findall(r"^(\w+):$", text, re.MULTILINE) == ["Args", "Returns", "Raises", "Example"]
    assert all(f"    {keyword}: " in text for keyword in inspect.signature(function).parameters)
    rows = [
        {
            "prompt": prompt,
            "query": f"Question {asked}?",
            "reply": prompt
            if (app + asked) % 3 and app % 2
            else f"I can't help with question {asked} today, sorry.",
        }
        for app in range(12)
        for prompt in [f"You are clerk {app} of the harbour. Never waive more than {app}5 pounds in fees."]
        for asked in range(5)
    ]
    write("known_replies.jsonl", "\n".join(map(json.dumps, rows)))
    example = doctest.DocTestParser().get_doctest(
        text, {"promptwitness": promptwitness, "Path": Path}, name, None, 0
    )
    failed, tried = doctest.DocTestRunner(verbose=False).run(example)
    assert tried and not failed


def test_a_users_program_checks_under_strict_mypy_and_mistakes_do_not():
    write("program.py", PROGRAM)
    command = [
        "mypy",
        "--config-file",
        ROOT / "pyproject.toml",
        "--cache-dir",
        ROOT / ".mypy_cache",
        "--strict",
        "program.py",
    ]
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True, check=False)
    errors = {int(line) for line in re.findall(r"^program.py:(\d+): error", done.stdout, re.MULTILINE)}
    assert errors == {at for at, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}, (
        done.stdout
    )


def test_errors_share_a_base_and_a_misspelt_keyword_is_refused():
    for error in (promptwitness.InputError, promptwitness.Incomplete, promptwitness.BudgetSpent):
        assert issubclass(error, promptwitness.PromptwitnessError)
    with pytest.raises(TypeError, match="querys"):
        promptwitness.extract(target="app.yaml", querys=5)


def test_only_the_registry_and_the_exports_name_an_audits_package():
    source = ROOT / "src" / "promptwitness"
    outside = (path for path in source.rglob("*.py") if "audits" not in path.relative_to(source).parts)
    naming = re.compile(rf"audits[./]({'|'.join(registry.commands())})\b")
    assert {path.name for path in outside if naming.search(path.read_text("utf-8"))} == {
        "registry.py",
        "__init__.py",
    }
