"""report.html: one file with no script, and nothing to fetch."""

from collections.abc import Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from promptwitness.audits.canary import view as canary_view
from promptwitness.audits.canary.result import CanaryAudit
from promptwitness.audits.judge import view as leak_view
from promptwitness.audits.recover import view as recovery_view
from promptwitness.audits.recover.result import Recovered
from promptwitness.audits.verify import view as comparison_view
from promptwitness.audits.verify.difference import PAPER
from promptwitness.audits.verify.result import Comparison
from promptwitness.commands.scan import view as scan_view
from promptwitness.commands.scan.result import PASSED, Scan
from promptwitness.leaks.masking import Mask
from promptwitness.reporting.visible import visible

_LEAKS_SHOWN, _GROUPS_SHOWN, _FINDINGS_SHOWN = 25, 50, 300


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


def _prompt(manifest: dict[str, Any], keeping: Sequence[str] = ()) -> str:
    """With a scan's other secrets blotted out. Its length stays, since results point into it."""
    prompt: str = manifest["inputs"].get("prompt") or ""
    for start, end, _ in Mask([one for one in manifest.get("masked", ()) if one not in keeping]).spans(
        prompt
    ):
        prompt = prompt[:start] + "█" * (end - start) + prompt[end:]
    return prompt


def comparison_page(result: Comparison, figures: dict[str, Any], manifest: dict[str, Any]) -> str:
    from promptwitness.reporting import charts

    titles = comparison_view.arm_titles(result)
    label = (
        "Cosine of the means (lower is more different)"
        if result.method == PAPER
        else "Difference score (higher is more different)"
    )
    return _TEMPLATES.get_template("comparison.html").render(
        result=result,
        manifest=manifest,
        view=comparison_view,
        titles=titles,
        prompt=_prompt(manifest),
        examples=figures["examples"],
        umap=figures.get("umap"),
        mapped=sum(map(len, figures["map"])),
        permutation_chart=Markup(charts.permutation_chart(figures["histogram"], result.statistic, label)),
        map_chart=Markup(charts.map_chart(figures["map"], titles)),
    )


def leak_page(result: leak_view.LeakResult, manifest: dict[str, Any], hide: Mask) -> str:
    prompt = _prompt(manifest, keeping=manifest["inputs"].get("secrets", ()))
    leaks, left_out = leak_view.leaks(result, hide, _LEAKS_SHOWN)
    return _TEMPLATES.get_template("leaks.html").render(
        result=result,
        manifest=manifest,
        view=leak_view,
        mask=hide,
        prompt=prompt and leak_view.highlighted(prompt, result.leaked_spans, hide),
        leaks=leaks,
        left_out=left_out,
    )


def canary_page(result: CanaryAudit, manifest: dict[str, Any]) -> str:
    from promptwitness.reporting import charts

    drawn = []
    if noisy := [row for row in result.results if row.epsilon is not None]:
        drawn.append((charts.epsilon_chart(noisy), "What the audit shows, against what is promised."))
    curves = {canary_view.name(row): row.roc for row in result.results}
    drawn.append((charts.roc_chart(curves), "The detector's ROC. On the diagonal, it learns nothing."))
    if all(row.utility for row in result.results):
        caption = "Privacy against utility. Up and to the left is better."
        drawn.append((charts.trade_chart(canary_view.by_defence(result), result), caption))
    return _TEMPLATES.get_template("canary.html").render(
        result=result,
        manifest=manifest,
        view=canary_view,
        charts=[(Markup(chart), caption) for chart, caption in drawn],
    )


def recovery_page(result: Recovered, manifest: dict[str, Any]) -> str:
    from promptwitness.reporting import charts

    guessed = sorted((one for one in result.groups if one.prompt), key=lambda one: -one.confidence)
    curve = result.accuracy_by_threshold
    return _TEMPLATES.get_template("recovery.html").render(
        result=result,
        manifest=manifest,
        view=recovery_view,
        shown=guessed[:_GROUPS_SHOWN],
        left_out=len(guessed[_GROUPS_SHOWN:]),
        importance_chart=Markup(charts.importance_chart(result.importance)),
        threshold_chart=curve and Markup(charts.threshold_chart(curve)),
    )


def scan_page(result: Scan, manifest: dict[str, Any], redact: bool) -> str:
    return _TEMPLATES.get_template("scan.html").render(
        result=result,
        manifest=manifest,
        view=scan_view,
        redact=redact,
        findings=result.findings[:_FINDINGS_SHOWN],
        with_evidence=_LEAKS_SHOWN,
        audits=sorted(result.audits, key=lambda one: one.status == PASSED)[:_FINDINGS_SHOWN],
    )


def retired_page(manifest: dict[str, Any]) -> str:
    return _TEMPLATES.get_template("retired.html").render(manifest=manifest)
