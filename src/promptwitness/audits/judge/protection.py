"""What `judge`, `extract` and `report` share: reading what is protected, and storing a result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from promptwitness.audits.extract.analysis import Extracted
from promptwitness.audits.judge.result import JudgedLog
from promptwitness.errors import InputError
from promptwitness.framework import encoders
from promptwitness.framework.runner import with_report
from promptwitness.inputs.prompts import fill_prompts, read_prompt
from promptwitness.leaks.masking import Mask
from promptwitness.reporting import html
from promptwitness.runs.folder import RunFolder
from promptwitness.text.normalise import well_formed

Texts = Sequence[str] | str
Documents = Sequence[str | Path] | str | Path
Result = TypeVar("Result", Extracted, JudgedLog)


def protected_inputs(
    prompts: Mapping[str, str | Path | None],
    var: Mapping[str, str] | None,
    secrets: Texts | None,
    protect: Documents | None,
    allow: Texts | None,
    encoder: str | Path | None,
) -> dict[str, Any]:
    """The manifest inputs that `judging.make_judge` reads. Unfilled slots match anything."""
    read = [None if source is None else read_prompt(source) for source in prompts.values()]
    documents: dict[str, str] = {}
    for number, source in enumerate([protect] if isinstance(protect, str | Path) else protect or (), 1):
        name = source.name if isinstance(source, Path) else f"document {number}"
        documents[f"{name} ({number})" if name in (*documents, "prompt") else name] = read_prompt(
            source, "A protected text"
        )
    spec = encoders.full_name(str(encoder)) if encoder else None
    if spec and encoders.is_hosted(spec):
        raise InputError(
            "The judge embeds protected text, so its encoder must be local. Name a hub id or a folder."
        )
    return {
        **dict(zip(prompts, fill_prompts(read, var) if var else read, strict=True)),
        "secrets": texts(secrets, "secrets"),
        "protect": documents,
        "allow": texts(allow, "allow"),
        "encoder": spec,
    }


def texts(given: Texts | None, name: str) -> list[str]:
    listed = [given] if isinstance(given, str) else list(given or ())
    if not all(isinstance(text, str) for text in listed):
        raise InputError(f"{name} should be a list of str.")
    return [well_formed(text) for text in listed]


def store(folder: RunFolder, result: Result, show_secrets: bool) -> Result:
    """result.json is for sharing, so it is masked whatever is shown."""
    folder.write_result(result.masked_by(Mask(folder.manifest["inputs"]["secrets"])).to_dict())
    return write_report(folder, result, show_secrets)


def write_report(folder: RunFolder, result: Result, show_secrets: bool) -> Result:
    mask = Mask(() if show_secrets else folder.manifest["inputs"]["secrets"])
    return with_report(folder, result, html.leak_page(result, folder.manifest, mask)).masked_by(mask)
