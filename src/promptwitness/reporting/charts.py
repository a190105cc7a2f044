"""Charts as inline SVG. No text from a user or a model goes into one."""

import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from promptwitness.audits.canary.result import CanaryAudit, Leakage

# These two stay apart for colour-blind readers, and the markers differ too.
_ARM_STYLES = (("#c2570c", "o"), ("#1d62b0", "^"))


def permutation_chart(histogram: dict[str, Any], observed: float, label: str) -> str:
    axes = _axes()
    axes.stairs(histogram["counts"], histogram["edges"], fill=True, color="#9aa5b1", label="Shuffled labels")
    axes.axvline(observed, color="#111827", linewidth=2, label="Observed")
    axes.set(xlabel=label, ylabel="Shuffles")
    axes.locator_params(axis="x", nbins=5)
    axes.ticklabel_format(axis="x", useOffset=False)
    return _svg(axes, "permutation")


def map_chart(arms: Sequence[Sequence[Sequence[float]]], titles: Sequence[str]) -> str:
    axes = _axes()
    for points, title, (colour, marker) in zip(arms, titles, _ARM_STYLES, strict=True):
        xs, ys = [point[0] for point in points], [point[1] for point in points]
        axes.scatter(xs, ys, s=18, c=colour, marker=marker, alpha=0.65, linewidths=0, label=title)
    axes.set(xticks=[], yticks=[], xlabel="First component", ylabel="Second component")
    return _svg(axes, "map")


def epsilon_chart(rows: Sequence[Leakage]) -> str:
    """Nominal values are evenly spaced, so that infinity has a place."""
    axes, rows = _axes(), sorted(rows, key=lambda row: row.epsilon or 0)
    places = [f"{row.epsilon:g}" for row in rows]
    axes.plot(places, [row.epsilon_lower_bound for row in rows], "o-", color="#c2570c", label="Lower bound")
    axes.plot(places, [row.epsilon or 0 for row in rows], "^:", color="#1d62b0", label="Nominal")
    axes.axhline(rows[0].epsilon_ceiling, color="#52606d", linewidth=1, label="Most these trials can show")
    axes.set(xlabel="Nominal ε of one answer", ylabel="Empirical ε")
    return _svg(axes, "epsilon")


def roc_chart(curves: Mapping[str, Sequence[Sequence[float]]]) -> str:
    axes = _axes()
    axes.plot([0, 1], [0, 1], color="#9aa5b1", linewidth=1)
    for (title, points), line in zip(curves.items(), itertools.cycle(("-", "--", "-.", ":"))):
        axes.plot(*zip(*points, strict=True), line, label=title)
    axes.set(xlabel="False-positive rate", ylabel="True-positive rate")
    return _svg(axes, "roc", columns=3)


def trade_chart(defences: Mapping[str, Sequence[Leakage]], result: CanaryAudit) -> str:
    axes = _axes()
    for (defence, rows), marker in zip(defences.items(), itertools.cycle("o^sDv")):
        rows = sorted(rows, key=lambda row: row.epsilon or 0)
        points = [(row.epsilon_lower_bound, row.utility.value) for row in rows if row.utility]
        axes.plot(*zip(*points, strict=True), marker=marker, alpha=0.8, label=defence)
    for title, baseline, line in (
        ("undefended", result.undefended, "--"),
        ("zero-shot", result.zero_shot, ":"),
    ):
        if baseline:
            axes.axhline(baseline.value, color="#52606d", linestyle=line, linewidth=1, label=title)
    axes.set(xlabel="Lower bound on ε", ylabel=f"Utility: {result.utility_measure}")
    axes.set_ylim(bottom=0)
    return _svg(axes, "trade", columns=3)


def importance_chart(shares: Mapping[str, float]) -> str:
    """The names are those of our own features."""
    axes, top = _axes(), list(shares.items())[:12][::-1]
    names = [name.replace("_", " ") for name, _ in top]
    axes.barh(names, [share for _, share in top], color="#1d62b0", label="Share of the influence")
    return _svg(axes, "importance")


def threshold_chart(curve: Sequence[Sequence[float]]) -> str:
    axes = _axes()
    axes.plot(*zip(*curve, strict=True), color="#c2570c", label="Share of guesses at or above it")
    axes.set(xlabel="Threshold on Word2Vec similarity", ylim=(0, 1.03))
    return _svg(axes, "threshold")


def _axes() -> Axes:
    axes = Figure(figsize=(4.8, 3.3), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes, name: str, columns: int = 2) -> str:
    axes.legend(frameon=False, ncols=columns, columnspacing=1, loc="lower left", bbox_to_anchor=(0, 1))
    figure = axes.get_figure(root=True)
    assert figure is not None
    buffer = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = buffer.getvalue()
    return svg[svg.index("<svg") :].replace('<g id="', f'<g id="{name}-')
