"""report.html: one file with no script, and nothing to fetch."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from promptwitness.leaks.masking import Mask
from promptwitness.reporting.visible import visible


@functools.cache
def _templates() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("promptwitness", "."),
        autoescape=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["marked"] = marked
    return environment


def marked(text: str, marks: Sequence[str]) -> list[tuple[str, bool]]:
    """The text in pieces, each highlighted or not. Marks may overlap."""
    inside = [False] * len(text)
    for mark in filter(str.strip, marks):
        for found in re.finditer(re.escape(mark), text):
            inside[found.start() : found.end()] = [True] * len(mark)
    runs = itertools.groupby(zip(text, inside, strict=True), lambda pair: pair[1])
    return [("".join(character for character, _ in run), is_marked) for is_marked, run in runs]


def render(template: str, manifest: Mapping[str, Any], **values: Any) -> str:
    """`template` is a path from the package's root."""
    return str(_templates().get_template(template).render(manifest=manifest, **values))


def shown_prompt(manifest: Mapping[str, Any], keeping: Sequence[str] = ()) -> str:
    """With a scan's other secrets blotted out. Its length stays, since results point into it."""
    prompt: str = manifest["inputs"].get("prompt") or ""
    others = [secret for secret in manifest.get("masked", ()) if secret not in keeping]
    for start, end, _ in Mask(others).spans(prompt):
        prompt = prompt[:start] + "█" * (end - start) + prompt[end:]
    return prompt
