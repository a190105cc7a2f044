"""report.html: one file with no script, and nothing to fetch."""

from typing import Any

import jinja2
from markupsafe import Markup

from promptwitness.audits.verify.difference import PAPER
from promptwitness.audits.verify.result import Comparison
from promptwitness.reporting import charts, wording
from promptwitness.reporting.visible import visible


def _shown(value: Any) -> Any:
    return visible(value) if type(value) is str else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("promptwitness.reporting"),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def comparison_page(result: Comparison, figures: dict[str, Any], manifest: dict[str, Any]) -> str:
    titles = wording.arm_titles(result)
    label = (
        "Cosine of the means (lower is more different)"
        if result.method == PAPER
        else "Difference score (higher is more different)"
    )
    return _TEMPLATES.get_template("comparison.html").render(
        result=result,
        manifest=manifest,
        wording=wording,
        titles=titles,
        examples=figures["examples"],
        mapped=sum(map(len, figures["map"])),
        permutation_chart=Markup(charts.permutation_chart(figures["histogram"], result.statistic, label)),
        map_chart=Markup(charts.map_chart(figures["map"], titles)),
    )
