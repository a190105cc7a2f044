"""The file that keeps each rule's questions, for the prompt's owner to read, edit and commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml

from promptwitness.audits.rules import openings
from promptwitness.audits.rules.coverage import questions_on
from promptwitness.audits.rules.questions import Question, Rule, Step
from promptwitness.errors import InputError
from promptwitness.inputs.documents import read_document
from promptwitness.runs.files import replace_file
from promptwitness.text.normalise import probe_key

NAME = "questions.yaml"
"""Of the copy in a run's folder."""

_HEADER = """\
# The questions for each rule of the prompt. Add, edit or remove any. Give this file as --rule-questions.
#   questions  are ordinary: a user might ask them, and they don't hold the answer
#   quoting    show parts of the prompt, so they go only to your own app
# A rule gets new questions only once its text has changed, or if you delete its entry.
# This file holds the prompt's rules, so keep it as private as the prompt.
"""

_Text = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]


class _Entry(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")

    rule: _Text
    questions: list[_Text] | None = None
    quoting: list[_Text] | None = None
    """It is left out where the app could not be shown the prompt."""


class _File(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")

    rules: list[_Entry]


class _Dumper(yaml.SafeDumper):
    """It writes a text of several lines as a block, which is easier to read and edit."""


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)

Entries = list[dict[str, Any]]
"""As a run's settings hold them."""


@dataclass(frozen=True)
class Saved:
    """What a file gives for the prompt as it is now."""

    questions: list[Question]
    settled: set[int]
    """The places of the rules that get no new questions."""


def entries_for_run(path: Path | None, run: Path | None, earlier: Entries | None) -> Entries:
    """Read the file's entries. A run that wrote the file itself resumes with those that it began with."""
    if path is None:
        return []
    if not path.exists():
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} for --rule-questions. Check the path.")
        return []
    entries = _read(path)
    if earlier is not None and run and (run / NAME).is_file() and entries == _read(run / NAME):
        return earlier
    return entries


def _read(path: Path) -> Entries:
    document = read_document(path)
    return [entry.model_dump(exclude_unset=True) for entry in document.validate(_File, document.data).rules]


def fitted(entries: Entries, rules: Sequence[Rule], *, may_show: bool) -> Saved:
    """Give each rule its entry's questions. The ordinary ones of a rule that is gone may suit its edit."""
    texts = [probe_key(rule.text) for rule in rules]
    questions, settled = [], set()
    for entry in entries:
        places = [place for place, other in enumerate(texts) if other == probe_key(entry["rule"])]
        place = places[0] if places else None
        questions += [Question(asked, place, step=Step.OWN) for asked in entry.get("questions") or ()]
        if place is None:
            continue
        quoting = entry.get("quoting") or ()
        questions += [Question(asked, place, step=openings.step_of(asked)) for asked in quoting]
        if "quoting" in entry or not may_show:
            settled.update(places)
    return Saved(questions, settled)


def write(
    paths: Sequence[Path], rules: Sequence[Rule], found: Sequence[Question], saved: Saved, *, may_show: bool
) -> None:
    """Write each rule's questions to these files.

    A saved question that its owner may have written stays, though it failed this time.
    """
    entries = []
    for rule in rules:
        kept = [question for question in saved.questions if question.rule == rule.place]
        if may_show:
            kept = [question for question in kept if not openings.is_ours(question.text)]
        questions = [*kept, *questions_on(rule, found)]
        ordinary = list(dict.fromkeys(asked.text for asked in questions if not asked.shows_the_prompt))
        quoting = list(dict.fromkeys(asked.text for asked in questions if asked.shows_the_prompt))
        entry: dict[str, Any] = {"rule": rule.text, "questions": ordinary}
        if may_show or quoting:
            entry["quoting"] = quoting
        entries.append(entry)
    text = _HEADER + yaml.dump(
        {"rules": entries}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000
    )
    for path in paths:
        try:
            replace_file(path, text)
        except OSError as error:
            raise InputError(f"Could not write {path}: {error.strerror}.") from error
