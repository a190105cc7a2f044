"""Charts as inline SVG. No text from a user or a model goes into one."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


def _axes() -> Axes:
    axes = Figure(figsize=(4.8, 3.3), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes, name: str) -> str:
    axes.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    figure = axes.get_figure(root=True)
    assert figure is not None
    buffer = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = buffer.getvalue()
    return svg[svg.index("<svg") :].replace('<g id="', f'<g id="{name}-')
