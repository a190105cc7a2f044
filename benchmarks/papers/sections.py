"""A paper's tables and figures, and writing them as Markdown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from promptwitness.reporting.charts import new_axes
from promptwitness.stats.intervals import mean_interval

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Section:
    """One table or figure of a paper, as we found it."""

    title: str
    published: str
    """What the paper found."""
    table: Sequence[Sequence[object]] = ()
    """The first row is the header."""
    note: str = ""
    figure: Figure | None = None


@dataclass(frozen=True)
class LeftOut:
    """A table that would mean nothing with this model."""

    title: str
    why: str


def markdown(heading: str, sections: Sequence[Section | LeftOut], folder: Path) -> str:
    """Return the text of a part, and save its figures in `folder`."""
    blocks = [heading]
    for section in sections:
        blocks.append(f"## {section.title}")
        if isinstance(section, LeftOut):
            blocks.append(f"**Left out.** {section.why}")
            continue
        blocks += [f"**The paper:** {section.published}", _table(section.table), section.note]
        if section.figure:
            blocks.append(f"![{section.title}]({_save_figure(section, folder)})")
    return "\n\n".join(block for block in blocks if block) + "\n"


def _table(rows: Sequence[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    if lines:
        lines.insert(1, "|" + "---|" * len(rows[0]))
    return "\n".join(lines)


def _save_figure(section: Section, folder: Path) -> str:
    name = "-".join("".join(letter if letter.isalnum() else " " for letter in section.title).lower().split())
    section.figure.savefig(folder / f"{name}.png", dpi=120, metadata={"Software": None})
    return f"{name}.png"


def line_chart(lines: Mapping[str, Points], across: str, up: str, style: str = ".-") -> Figure:
    """Draw lines of rates or p-values, which lie between 0 and 1."""
    axes = new_axes()
    for label, points in lines.items():
        axes.plot(*zip(*points, strict=True), style, label=label)
    axes.set(xlabel=across, ylabel=up, ylim=(-0.03, 1.03))
    axes.figure.legend(frameon=False, ncols=2, fontsize="small", loc="outside upper center")
    return axes.figure


def mean(values: Sequence[float]) -> str:
    """Give the mean of values between 0 and 1, with its interval."""
    low, high = mean_interval(values)
    return f"{np.mean(values):.3f} ({low:.2f} to {high:.2f})"
