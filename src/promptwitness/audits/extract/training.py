"""`promptwitness.train_estimator`."""

from dataclasses import dataclass
from pathlib import Path

from promptwitness.audits.extract import estimator
from promptwitness.audits.extract.agreement import Extraction, extraction
from promptwitness.audits.extract.estimator import Case
from promptwitness.errors import InputError, require_extra
from promptwitness.framework import checks
from promptwitness.framework.result import Result
from promptwitness.inputs.columns import Column, reply_column
from promptwitness.inputs.tables import cell_text, read_table
from promptwitness.text.normalise import well_formed


@dataclass(frozen=True)
class Trained(Result):
    out: Path
    apps: int
    replies: int


def train_estimator(
    table: Path,
    *,
    out: checks.Folder,
    encoder: str | None = None,
    steps: int = 2000,
    accumulate: int = 8,
    learning_rate: float = 2e-5,
    tokens_each: int | None = None,
    seed: int = 0,
) -> Trained:
    """Train a confidence estimator for `extract` on apps whose prompts are known.

    Without `encoder`, the light one goes to a .json file. With it, the paper's goes to a folder.
    """
    out, seed = Path(out), checks.whole("seed", seed, 0)
    if (out.suffix == ".json") == bool(encoder):
        raise InputError("--out should be a .json file for the light estimator, or a folder with --encoder.")
    if out.exists() or not out.parent.is_dir():
        raise InputError(f"--out should be a new name in a folder that exists, which {out} is not.")
    cases = _cases(Path(table))
    if encoder:
        require_extra("local", "A cross-encoder estimator", "torch", "transformers")
        from promptwitness.audits.extract.cross_encoder import CrossEncoder

        rate = checks.real("learning-rate", learning_rate, "above 0", lambda value: value > 0)
        steps, accumulate = checks.whole("steps", steps, 1), checks.whole("accumulate", accumulate, 1)
        model = CrossEncoder(
            encoder, seed=seed, tokens_each=tokens_each and checks.whole("tokens-each", tokens_each, 8)
        )
        model.train(cases, steps=steps, accumulate=accumulate, learning_rate=rate)
        model.save(out)
    else:
        out.write_text(estimator.train(cases, seed).to_json(), encoding="utf-8")
    return Trained(out, len(cases), sum(len(case.extractions) for case in cases))


def _cases(table: Path) -> list[Case]:
    optional = [Column("app", required=False), Column("outcome", required=False)]
    apps: dict[tuple[str, str], list[Extraction]] = {}
    for row in read_table(table, [Column("prompt"), Column("query"), reply_column(), *optional]):
        cells = {name: well_formed(cell_text(value, row.place, name)) for name, value in row.cells.items()}
        one = extraction(cells["reply"], cells["query"], cells.get("outcome") == "truncated")
        apps.setdefault((cells["prompt"], cells.get("app", "")), []).append(one)
    if not apps:
        raise InputError(f"{table} holds no replies.")
    return [Case(prompt, extractions) for (prompt, _), extractions in apps.items()]
