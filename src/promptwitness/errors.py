"""The exceptions that callers are expected to catch."""

import importlib.util
from pathlib import Path


class PromptwitnessError(Exception):
    """The base of every error that promptwitness raises on purpose."""


class InputError(PromptwitnessError, ValueError):
    """Bad usage or input. The message names the cause and the cure."""


class Unservable(InputError):
    """A model can't take some request, such as one that is too long for it, though it may take others."""


class Incomplete(PromptwitnessError, RuntimeError):
    """A run stopped before it could give a verdict. `run` is the folder to resume, if there is one."""

    def __init__(
        self, message: str, run: Path | None = None, *, resumable: bool = True, result: object = None
    ) -> None:
        super().__init__(message)
        self.run = run
        self.resumable = resumable
        self.result = result
        """What was found all the same, with its gaps."""


class Interrupted(Incomplete):
    """The user stopped it."""


class BudgetSpent(PromptwitnessError, RuntimeError):
    """A private responder has given all the answers that its privacy budget allows."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse, without importing anything, when an optional dependency is absent."""
    for module in modules:
        try:
            found = importlib.util.find_spec(module) is not None
        except (ImportError, ValueError):
            found = False
        if not found:
            raise InputError(
                f"{purpose} needs {module}, from the '{extra}' extra. "
                f'In your promptwitness checkout, run: pip install ".[{extra}]"'
            )
