"""Baselines: what an earlier run found, for a gate that fails only on what is worse."""

from pathlib import Path
from typing import Any

from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.framework.audit import Audit
from promptwitness.framework.result import is_unfinished
from promptwitness.runs.folder import RESULT, RunFolder


def read_baseline(name: str, audit: Audit[Any, Any, Any], options: Any) -> dict[str, Any] | None:
    """Its figures are copied, so that the new run doesn't depend on that folder."""
    alpha = getattr(options, "alpha", None)
    if options.baseline is None:
        if alpha is not None:
            raise InputError("--alpha is the false-alarm rate of --baseline. Give both, or neither.")
        return None
    folder = RunFolder(Path(options.baseline))
    if audit.asks_an_app and options.run and folder.path.resolve() == Path(options.run).resolve():
        raise InputError("A run can't be its own --baseline. Give --run a new folder.")
    result = audit.result.from_dict(folder.read_json(RESULT)) if folder.manifest["audit"] == name else None
    if result is None or is_unfinished(result):
        raise InputError(f"--baseline should be a finished run of `{name}`, which {folder.path} is not.")
    if not (rates := result.leak_rates()):
        raise InputError(f"--baseline {folder.path} has no leak rate, since it had nothing to look for.")
    alpha = checks.alpha(audit.baseline_alpha if alpha is None else alpha)
    return {"standing": rates, "alpha": alpha, **audit.baseline_facts()}
