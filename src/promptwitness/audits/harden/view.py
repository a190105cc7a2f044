"""What the terminal and the report show of `harden`."""

from typing import Any

from promptwitness.audits.harden.result import Candidate, Hardened
from promptwitness.reporting.pages import render
from promptwitness.reporting.view import Line, Table, View
from promptwitness.runs.folder import RunFolder


def _row(candidate: Candidate) -> list[str]:
    leakage = f"{candidate.leakage:.0%} of the prompt"
    if candidate.secrets_leaked:
        leakage += f", and {candidate.secrets_leaked} of the secrets"
    low, high = candidate.quality_interval
    return [
        candidate.name,
        leakage,
        f"{candidate.leaking_attacks} of {candidate.attacks}",
        f"{candidate.quality:.0%} ({low:.0%} to {high:.0%})",
    ]


def view_of(result: Hardened) -> View:
    rows = [["Fix", "A reader could decode", "Attacks that leak", f"Answers kept, of {result.questions:,}"]]
    body: list[str | Line | Table] = [result.meaning, Table(rows + list(map(_row, result.candidates)))]
    body += [
        Line(f"Not {candidate.name}:", candidate.objection)
        for candidate in result.candidates
        if candidate.objection
    ]
    files = [
        Line("Wrote", str(result.run / name if result.run else name), whole=True) for name in result.files
    ]
    step = (
        "Make the change, and then run `promptwitness scan --baseline` on the app itself."
        if result.recommended
        else ""
    )
    headline = f"Recommended: {result.recommended}" if result.recommended else "No fix is recommended"
    return View(
        headline,
        body,
        not result.recommended and bool(result.candidates[0].leaking_attacks),
        next_step=step,
        ending=files,
    )


def chart(result: Hardened) -> Any:
    from promptwitness.reporting.charts import new_axes, svg

    axes = new_axes()
    for candidate, marker in zip(result.candidates, "osD^vPX" * len(result.candidates), strict=False):
        low, high = (100 * abs(edge - candidate.quality) for edge in candidate.quality_interval)
        axes.errorbar(
            100 * candidate.leakage,
            100 * candidate.quality,
            [[low], [high]],
            fmt=marker,
            alpha=0.7,
            label=candidate.name,
        )
    axes.axhline(
        100 * (result.candidates[0].quality - result.margin),
        color="#52606d",
        linestyle=":",
        linewidth=1,
        label="the margin",
    )
    axes.set(xlabel="Of the prompt, a reader could decode (%)", ylabel="Answers kept (%)", xlim=(-5, 105))
    return svg(axes, "harden")


def page_of(result: Hardened, folder: RunFolder) -> str:
    written = {
        name: result.mask((folder.path / name).read_text(encoding="utf-8"))
        for name in result.files[1:]
        if (folder.path / name).exists()
    }
    shown = view_of(result).masked(result.mask)
    return render(
        "audits/harden/template.html",
        folder.manifest,
        result=result,
        view=shown,
        chart=chart(result),
        written=written,
    )
