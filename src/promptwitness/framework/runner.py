"""The steps that every audit's function takes around its own work: a folder, a collector and a report."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from promptwitness.chat import Model
from promptwitness.framework import gates, reruns
from promptwitness.framework.roles import TARGET
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.folder import REPORT, RunFolder, peek_run, start_run, started_with, stored_result
from promptwitness.runs.manifest import Inputs, same_gates
from promptwitness.runs.policy import Limits

log = logging.getLogger(__name__)

Reported = TypeVar("Reported", bound=Any)


@dataclass(frozen=True)
class Run:
    """Checked options, before anything is sent or stored. Without a `path`, starting makes a new folder."""

    audit: str
    path: Path | None
    inputs: Inputs
    models: Mapping[str, Model]
    limits: Limits

    def collector(self, evidence: Evidence) -> Collector:
        return Collector(self.models, evidence, seed=self.inputs["seed"], limits=self.limits)

    @property
    def _code(self) -> dict[str, str]:
        return {role: model.code for role, model in self.models.items() if model.code}

    @property
    def _asks_an_app(self) -> bool:
        """Only then can a result go stale."""
        return TARGET in self.models or self.audit == "canary"

    def peek(self) -> Collector:
        """For a dry run: it knows what is stored already."""
        evidence = peek_run(self.path, self.audit, self.inputs, self._code)
        if self._asks_an_app and (repeats := reruns.in_a_scan.get()) is not None:
            repeats.append(
                "same gates" if self._repeated() else "other gates" if self._stored_result() else "no result"
            )
        return self.collector(evidence)

    @contextlib.contextmanager
    def start(self) -> Iterator[tuple[RunFolder, Collector]]:
        earlier, was_finished = self._repeated(), self._stored_result() is not None
        with start_run(self.path, self.audit, self.inputs, self._code) as folder:
            created = folder.manifest["created"]
            would_pass = earlier and gates.any_set(self.inputs) and not earlier.get("failed_gates")
            if would_pass and folder.is_begun and reruns.in_a_scan.get() is None:
                raise reruns.refusal(folder.path, created)
            if was_finished and folder.is_begun:
                log.warning(
                    "%s holds a finished run of %s, whose replies are used again. For the app as it is "
                    "now, give --run a new folder.",
                    folder.path,
                    created[:10],
                )
            yield folder, self.collector(folder)

    def _stored_result(self) -> dict[str, Any] | None:
        return stored_result(self.path) if self.path and self._asks_an_app else None

    def _repeated(self) -> dict[str, Any] | None:
        """The stored result, if that run had the same gates."""
        result = self._stored_result()
        return result if result and same_gates(started_with(self.path, self.audit), self.inputs) else None


def with_report(folder: RunFolder, result: Reported, page: str) -> Reported:
    """Write the page, and give the result its paths."""
    return replace(result, run=folder.path, report=folder.write(REPORT, page))
