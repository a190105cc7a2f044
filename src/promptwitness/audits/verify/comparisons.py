"""What `verify`, `compare` and `report` share: the test's options, and storing its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptwitness.audits.verify.difference import KERNEL, METHOD_VERSIONS, PAPER, Difference
from promptwitness.audits.verify.figures import figures
from promptwitness.audits.verify.result import Comparison
from promptwitness.audits.verify.setup import Setup
from promptwitness.chat import Model
from promptwitness.errors import InputError, require_extra
from promptwitness.framework import checks, encoders, gates
from promptwitness.framework.plan import Plan
from promptwitness.framework.roles import ENCODER
from promptwitness.framework.runner import with_report
from promptwitness.reporting import html
from promptwitness.runs.collector import Collector
from promptwitness.runs.folder import RunFolder
from promptwitness.runs.manifest import Inputs
from promptwitness.runs.policy import Limits
from promptwitness.runs.settling import AskRound
from promptwitness.stats.permutation import shuffles_for
from promptwitness.targets.opening import open_model
from promptwitness.text.embeddings import BERT, MINILM, Encoder, remembering

FIGURES = "figures.json"


@dataclass(frozen=True)
class Test:
    """The checked options of a difference test."""

    inputs: dict[str, Any]
    encoder_name: str
    hosted: dict[str, Model]
    """The hosted encoder under its role, if there is one."""

    @classmethod
    def of(
        cls,
        method: str | None,
        encoder: str | Path | None,
        alpha: float | None,
        gate: bool,
        seed: int,
        limits: Limits,
    ) -> "Test":
        method = KERNEL if method in (None, "default") else method
        if method not in METHOD_VERSIONS:
            raise InputError(f"Unknown method {method!r}. Use {' or '.join(METHOD_VERSIONS)}.")
        spec = encoders.full_name(str(encoder)) if encoder else BERT if method == PAPER else MINILM
        if method == PAPER and spec == encoders.NONE:
            raise InputError(
                "--method paper compares embeddings, so it needs an encoder. Drop one of the two options."
            )
        if alpha is None:
            alpha = gates.ALPHA if gate else 0.05
        model = open_model(spec, limits, embeddings=True) if encoders.is_hosted(spec) else None
        inputs = {
            "method": method,
            "encoder": dict(model.identity) if model else spec,
            "alpha": checks.alpha(alpha),
            "fail_if_different": bool(gate),
            "seed": checks.whole("seed", seed, 0),
        }
        return cls(inputs, model.name if model else spec, {ENCODER: model} if model else {})

    def encoder(self, collector: Collector) -> Encoder | None:
        """Load the encoder or try it once, so that a fault in it shows before any budget is spent."""
        if not self.hosted:
            return encoders.local_encoder(self.inputs["encoder"])
        embed = encoders.hosted_encoder(collector)
        embed(["Hello."])
        return embed

    def plan(self, replies: int, collector: Collector) -> Plan:
        """At most: replies that are the same are embedded once."""
        stored = sum(record.role == ENCODER for record in collector.evidence.records.values())
        count = max(0, replies + 1 - stored) if self.hosted else 0
        return Plan(count, dict.fromkeys(self.hosted, count), stored, 0)


def map_name(name: str | None) -> dict[str, str]:
    """For the inputs' `names`, since a run may be drawn again with the other map."""
    if name not in (None, "pca", "umap"):
        raise InputError(f"--map should be pca or umap, not {name!r}.")
    if name == "umap":
        require_extra("umap", "--map umap", "umap")
    return {"map": name} if name else {}


def setup_for(inputs: Inputs, ask: AskRound, encoder: Encoder | None) -> Setup:
    """Every look meets the earlier ones' replies again, so their embeddings are kept."""
    return Setup(inputs, ask, encoder and remembering(encoder), shuffles=shuffles_for(inputs["alpha"]))


def store(folder: RunFolder, inputs: Inputs, result: Comparison, difference: Difference) -> Comparison:
    drawn = figures(difference, result.seed, inputs["names"].get("map") == "umap")
    folder.write_json(FIGURES, drawn)
    folder.write_result(result.to_dict())
    return write_report(folder, result, drawn)


def write_report(folder: RunFolder, result: Comparison, drawn: dict[str, Any]) -> Comparison:
    return with_report(folder, result, html.comparison_page(result, drawn, folder.manifest))
