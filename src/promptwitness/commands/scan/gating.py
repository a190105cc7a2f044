"""Handing a scan's gates to its audits, with one false-alarm rate shared between the statistical ones."""

from typing import Any

from promptwitness import registry
from promptwitness.commands.scan.config import ConfigReader, Job, exists
from promptwitness.commands.scan.schema import gate_options
from promptwitness.errors import InputError
from promptwitness.options import gates_of
from promptwitness.runs.manifest import read_manifest
from promptwitness.targets.environment import Environment


def apply_gates(reading: ConfigReader) -> int:
    """Add each job's gates to its keywords, and return how many tests share alpha."""
    applied = [(job, _applicable(job, reading)) for job in reading.jobs]
    tests = sum(bool(gates_of(job.command)[gate].error_rate) for job, own in applied for gate in own)
    share = reading.config.alpha / max(1, tests)
    for job, own in applied:
        shared = filter(None, (gates_of(job.command)[gate].error_rate for gate in own))
        rates = {key: share if key == "alpha" else 1 - share for key in shared}
        for key in rates.keys() & job.keywords.keys():
            reading.faults.append(
                f"{reading.document.place(job.places[key])}: "
                f"under a gate, `{key}` comes from the scan's `alpha`."
            )
        job.keywords |= own | rates
    if not reading.faults:
        _refuse_idle_gates(reading, applied)
    return tests


def _refuse_idle_gates(reading: ConfigReader, applied: list[tuple[Job, dict[str, Any]]]) -> None:
    """An app's own gate must apply to that app, and one of the scan's to some app."""
    wanted, used = set(), set()
    for job, own in applied:
        for gate in job.gates:
            place = _place(reading, job, gate)
            wanted.add(place)
            used.update([place] if gate in own else [])
    for place in sorted(wanted - used):
        reading.faults.append(
            f"{reading.document.place(place)}: the gate `{place[-1]}` could never fail. "
            f"It needs {_needs(place[-1])}."
        )


def _place(reading: ConfigReader, job: Job, gate: str) -> tuple[str, ...]:
    """Where the gate was written: under the app, or else at the top."""
    keys = ("apps", job.app, "gates", gate)
    return keys if keys in reading.document.lines else keys[2:]


def _needs(keyword: str) -> str:
    audits = [name for name, command in registry.audits_for_scans().items() if keyword in gates_of(command)]
    gate = gate_options()[keyword].opt.gate
    given = f", and {' or '.join(f'`{key}`' for key in gate.needs)}" if gate and gate.needs else ""
    return f"an audit by {' or '.join(audits)}{given}" + ", that the baseline has too" * (
        keyword == "baseline"
    )


def _applicable(job: Job, reading: ConfigReader) -> dict[str, Any]:
    gates = gates_of(job.command)
    own = {
        key: value
        for key, value in job.gates.items()
        if key in gates and (not gates[key].needs or any(map(job.keywords.get, gates[key].needs)))
    }
    is_gated = own.pop("baseline", None)
    if earlier := job.gates.get("baseline"):
        place = _place(reading, job, "baseline")
        with reading.noting(place):
            folder = reading.beside(Environment(reading.document).text(earlier, place))
            if read_manifest(folder)["audit"] != "scan":
                raise InputError(f"the baseline {folder} should be a scan's folder.")
            job.baseline = folder
            if is_gated and exists(folder / job.folder):
                own["baseline"] = folder / job.folder
            elif is_gated:
                job.note = "; not compared with the baseline, which lacks this audit"
    return own
