"""Handing a scan's gates to its audits, with one false-alarm rate shared between the statistical ones."""

from typing import Any

from promptwitness.runs.manifest import MANIFEST
from promptwitness.scanning.config import Job, Reading, exists
from promptwitness.scanning.schema import Gates

_STATISTICAL = ("fail_if_different", "claimed_epsilon", "baseline")
_NEEDS = {
    "fail_if_different": "a verify audit",
    "fail_if_leaked": "an extract or judge audit",
    "fail_if_secret": "an extract or judge audit, and `secrets`",
    "max_coverage": "an extract or judge audit, and a `prompt`",
    "claimed_epsilon": "a canary audit",
    "baseline": "an extract, judge or canary audit that the baseline scan has too",
}


def apply_gates(reading: Reading) -> int:
    """Add each job's gates to its keywords, and return how many tests share alpha."""
    applied = [(job, _applicable(job, reading)) for job in reading.jobs]
    tests = sum(gate in _STATISTICAL for _, own in applied for gate in own)
    share = reading.config.alpha / max(1, tests)
    for job, own in applied:
        rates = {"alpha": share} if own.keys() & {"fail_if_different", "baseline"} else {}
        rates |= {"confidence": 1 - share} if "claimed_epsilon" in own else {}
        for key in rates.keys() & job.keywords.keys():
            reading.faults.append(
                f"{reading.document.place(job.places[key])}: "
                f"under a gate, `{key}` comes from the scan's `alpha`."
            )
        job.keywords |= own | rates
    if not reading.faults:
        wanted = {gate for job in reading.jobs for gate in _set(job.gates)}
        for gate in sorted(wanted - {gate for _, own in applied for gate in own}):
            place = reading.document.place(("gates", gate))
            reading.faults.append(f"{place}: the gate `{gate}` could never fail. It needs {_NEEDS[gate]}.")
    return tests


def _set(gates: Gates) -> dict[str, Any]:
    return {
        gate: value for gate, value in gates.model_dump().items() if value is not None and value is not False
    }


def _applicable(job: Job, reading: Reading) -> dict[str, Any]:
    on_leaks, given = job.audit in ("extract", "judge"), job.keywords
    applies = {
        "fail_if_different": job.audit == "verify",
        "fail_if_leaked": on_leaks,
        "fail_if_secret": on_leaks and given.get("secrets"),
        "max_coverage": on_leaks and given.get("prompt"),
        "claimed_epsilon": job.audit == "canary",
        "baseline": job.audit == "canary" or (on_leaks and given.keys() & {"prompt", "secrets", "protect"}),
    }
    own = {gate: value for gate, value in _set(job.gates).items() if applies[gate]}
    if "baseline" in own:
        own["baseline"] = reading.beside(own["baseline"]) / job.folder
        if not exists(own["baseline"] / MANIFEST):
            del own["baseline"]
            job.warnings.append("The baseline scan has no such audit, so this one was not compared with it.")
    return own
