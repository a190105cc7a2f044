"""Handing a scan's gates to its audits, with one false-alarm rate shared between the statistical ones."""

from typing import Any

from promptwitness.commands.scan.config import Job, Reading, exists
from promptwitness.commands.scan.schema import Gates
from promptwitness.errors import InputError
from promptwitness.runs.manifest import read_manifest
from promptwitness.targets.environment import Environment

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
        _refuse_idle_gates(reading, applied)
    return tests


def _refuse_idle_gates(reading: Reading, applied: list[tuple[Job, dict[str, Any]]]) -> None:
    """An app's own gate must apply to that app, and one of the scan's to some app."""
    wanted, used = set(), set()
    for job, own in applied:
        for gate in _set(job.gates):
            place = _place(reading, job, gate)
            wanted.add(place)
            used.update([place] if gate in own else [])
    for place in sorted(wanted - used):
        reading.faults.append(
            f"{reading.document.place(place)}: the gate `{place[-1]}` could never fail. "
            f"It needs {_NEEDS[place[-1]]}."
        )


def _place(reading: Reading, job: Job, gate: str) -> tuple[str, ...]:
    """Where the gate was written: under the app, or else at the top."""
    keys = ("apps", job.app, "gates", gate)
    return keys if keys in reading.document.lines else keys[2:]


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
    if earlier := own.pop("baseline", None):
        place = _place(reading, job, "baseline")
        with reading.noting(place):
            folder = reading.beside(Environment(reading.document).text(earlier, place))
            if read_manifest(folder)["audit"] != "scan":
                raise InputError(f"the baseline {folder} should be a scan's folder.")
            if exists(folder / job.folder):
                own["baseline"] = folder / job.folder
            else:
                job.note = "; not compared with the baseline, which lacks this audit"
    return own
