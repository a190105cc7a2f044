"""The steps that every audit's function takes around its own work: a folder, a collector and a report."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from promptwitness.audits.roles import TARGET
from promptwitness.chat import Model
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.folder import REPORT, RESULT, RunFolder, peek_run, start_run
from promptwitness.runs.manifest import Inputs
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

    def peek(self) -> Collector:
        """For a dry run: it knows what is stored already."""
        return self.collector(peek_run(self.path, self.audit, self.inputs))

    @contextlib.contextmanager
    def start(self) -> Iterator[tuple[RunFolder, Collector]]:
        with start_run(self.path, self.audit, self.inputs) as folder:
            if TARGET in self.models and (folder.path / RESULT).exists():
                log.warning(
                    "%s holds a finished run of %s, whose replies are used again. For the app as it is "
                    "now, give --run a new folder.",
                    folder.path,
                    folder.manifest["created"][:10],
                )
            yield folder, self.collector(folder)


def with_report(folder: RunFolder, result: Reported, page: str) -> Reported:
    """Write the page, and give the result its paths."""
    return replace(result, run=folder.path, report=folder.write(REPORT, page))
