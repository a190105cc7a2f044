"""Charts as inline SVG. No text from a user or a model goes into one."""

import io

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def new_axes() -> Axes:
    axes = Figure(figsize=(4.8, 3.3), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def svg(axes: Axes, name: str, columns: int = 2) -> Markup:
    axes.legend(frameon=False, ncols=columns, columnspacing=1, loc="lower left", bbox_to_anchor=(0, 1))
    figure = axes.get_figure(root=True)
    assert figure is not None
    buffer = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    drawn = buffer.getvalue()
    return Markup(drawn[drawn.index("<svg") :].replace('<g id="', f'<g id="{name}-'))
