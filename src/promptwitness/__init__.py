"""Audit what is in an LLM app's prompt. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from promptwitness.errors import BudgetSpent, Incomplete, InputError
from promptwitness.version import __version__

if TYPE_CHECKING:
    from promptwitness.api.approve import approve
    from promptwitness.api.canary import canary
    from promptwitness.api.check import check
    from promptwitness.api.compare import compare
    from promptwitness.api.defence import guard_prompt, leak_filter
    from promptwitness.api.demo import demo
    from promptwitness.api.epsilon_lower_bound import epsilon_lower_bound
    from promptwitness.api.extract import extract
    from promptwitness.api.init import init
    from promptwitness.api.judge import judge
    from promptwitness.api.private_responder import private_responder
    from promptwitness.api.recover import recover
    from promptwitness.api.report import report
    from promptwitness.api.scan import scan
    from promptwitness.api.train_estimator import train_estimator
    from promptwitness.api.train_ranker import train_ranker
    from promptwitness.api.verify import verify

__all__ = [
    "BudgetSpent",
    "Incomplete",
    "InputError",
    "__version__",
    "approve",
    "canary",
    "check",
    "compare",
    "demo",
    "epsilon_lower_bound",
    "extract",
    "guard_prompt",
    "init",
    "judge",
    "leak_filter",
    "private_responder",
    "recover",
    "report",
    "scan",
    "train_estimator",
    "train_ranker",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Import a function on first use, which keeps `import promptwitness` and `--help` quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "defence" if name in ("guard_prompt", "leak_filter") else name
    return getattr(importlib.import_module(f"promptwitness.api.{module}"), name)


def __dir__() -> list[str]:
    return __all__
