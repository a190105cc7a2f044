"""What earlier releases stored, and what programs were written against, must keep working."""

import json
import shutil
from pathlib import Path

import pytest

import promptwitness
from tests.helpers import ROOT

STORED = ROOT / "tests" / "stored_runs"


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_stored_runs_open_whole(stored):
    shutil.copytree(stored, "run")
    saved, result = json.loads(Path("run/result.json").read_text()), promptwitness.report("run")
    assert json.loads(json.dumps(result.to_dict())).items() >= saved.items() and result.report.exists()
    Path("run/result.json").unlink()
    again = promptwitness.report("run").to_dict()
    assert again.get("verdict") == saved.get("verdict") and again.keys() >= saved.keys()
