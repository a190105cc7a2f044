"""Checking the gates' options. A gate that could never fail is refused."""

from pathlib import Path
from typing import Any

from promptwitness.errors import InputError
from promptwitness.framework import checks, gates
from promptwitness.runs.folder import RESULT, RunFolder
from promptwitness.runs.manifest import Inputs


def for_leaks(
    audit: str,
    protected: Inputs,
    fail_if_secret: bool,
    max_coverage: float | None,
    earlier: checks.Folder | None,
    alpha: float | None,
) -> dict[str, Any]:
    if fail_if_secret and not protected["secrets"]:
        raise InputError("--fail-if-secret needs a --secret to look for.")
    if max_coverage is not None:
        max_coverage = checks.real(
            "max-coverage", max_coverage, "at least 0 and below 1", lambda s: 0 <= s < 1
        )
        if not protected["prompt"]:
            raise InputError("--max-coverage is a share of the prompt. Give that with --prompt.")
    if earlier and not (protected["prompt"] or protected["secrets"] or protected["protect"]):
        raise InputError("--baseline compares leak rates, so it needs --prompt, --secret or --protect.")
    return {
        "fail_if_secret": bool(fail_if_secret) or None,
        "max_coverage": max_coverage,
        "baseline": baseline(audit, earlier, alpha),
    }


def baseline(audit: str, earlier: checks.Folder | None, alpha: float | None) -> dict[str, Any] | None:
    """Its figures are copied, so the new run doesn't depend on the folder."""
    if earlier is None:
        if alpha is not None:
            raise InputError("--alpha is the false-alarm rate of --baseline. Give both, or neither.")
        return None
    folder = RunFolder(Path(earlier))
    result = folder.read_json(RESULT)
    if folder.manifest["audit"] != audit or not isinstance(result, dict) or not result.get("verdict"):
        raise InputError(f"--baseline should be a finished run of `{audit}`, which {earlier} is not.")
    if not (standing := gates.standing(result)):
        raise InputError(f"--baseline {earlier} has no leak rate, since it had nothing to look for.")
    return {"standing": standing, "alpha": checks.alpha(gates.ALPHA if alpha is None else alpha)}
