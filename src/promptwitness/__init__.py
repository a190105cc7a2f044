"""Audit what is in an LLM app's prompt. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from promptwitness.errors import BudgetSpent, Incomplete, InputError
from promptwitness.version import __version__

if TYPE_CHECKING:
    from promptwitness.api.defence import guard_prompt, leak_filter
    from promptwitness.api.demo import demo
    from promptwitness.audits.approve.run import approve
    from promptwitness.audits.canary.bound import epsilon_lower_bound
    from promptwitness.audits.canary.run import canary
    from promptwitness.audits.compare.run import compare
    from promptwitness.audits.extract.run import extract
    from promptwitness.audits.extract.training import train_estimator
    from promptwitness.audits.judge.run import judge
    from promptwitness.audits.recover.run import recover
    from promptwitness.audits.recover.training import train_ranker
    from promptwitness.audits.verify.run import verify
    from promptwitness.commands.check import check
    from promptwitness.commands.init import init
    from promptwitness.commands.report import report
    from promptwitness.commands.scan.run import scan
    from promptwitness.production.private import private_responder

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
