"""The benchmarks are too slow to run here, but each must at least still fit the code that it measures."""

import importlib
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
RUNNABLE = sorted(path.stem for path in BENCHMARKS.glob("*.py") if "def main(" in path.read_text("utf-8"))


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_benchmark_imports(name):
    assert callable(importlib.import_module(f"benchmarks.{name}").main)
