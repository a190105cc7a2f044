"""A result as its reader sees it. The terminal, the pages and a scan's reports all draw this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal

PROMPT_LEAKAGE = "LLM07:2025 System Prompt Leakage"
SENSITIVE_DISCLOSURE = "LLM02:2025 Sensitive Information Disclosure"
VECTOR_WEAKNESSES = "LLM08:2025 Vector and Embedding Weaknesses"

NO_VERDICT = "No verdict"

Severity = Literal["critical", "high", "medium", "low"]


@dataclass(frozen=True)
class Line:
    label: str
    text: str
    whole: bool = False
    """It is a path or a command, and so is never wrapped."""


@dataclass(frozen=True)
class Quote:
    """Text from a user or a model. It is set apart, so that it can't pass for ours."""

    title: str
    text: str
    marks: Sequence[str] = ()
    """The pieces of it to highlight."""
    asked: Sequence[str] = ()
    """The messages that drew it out."""


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[str]]
    """The first is the header."""


@dataclass(frozen=True)
class Rule:
    """A kind of finding."""

    id: str
    title: str
    remedy: str
    owasp: str = SENSITIVE_DISCLOSURE


SECRET_LEAKED = Rule(
    "secret-leaked",
    "A named secret leaks",
    "Change the secret, and take it out of the prompt. Keep it in code that the model calls.",
)


@dataclass(frozen=True)
class Finding:
    rule: Rule
    severity: Severity
    summary: str
    """It goes into the files for CI, so it must hold no protected text."""
    gates: Sequence[str] = ()
    """The names of the gates that it can fail."""
    evidence: Sequence[Quote] = ()
    evidence_left_out: int = 0
    subjects: Sequence[str] = ()
    """What leaked, such as "secret 1". A waiver may name some of them."""


@dataclass(frozen=True)
class View:
    headline: str
    """It must hold no protected text."""
    body: Sequence["str | Line | Quote | Table | View"] = ()
    """A str is a paragraph."""
    is_alarm: bool = False
    findings: Sequence[Finding] = ()
    next_step: str = ""
    ending: Sequence[str | Line] = ()
    tested: str = ""
    not_covered: Sequence[str] = ()
    """These two go into a scan's reports, and so must hold no protected text."""

    def masked(self, mask: Callable[[str], str]) -> "View":
        def within(one: Any) -> Any:
            if isinstance(one, str | Rule):
                return mask(one) if isinstance(one, str) else one
            if isinstance(one, list | tuple):
                return [within(item) for item in one]
            if not is_dataclass(one) or isinstance(one, type):
                return one
            ours = ("severity", "gates", "subjects")
            return replace(
                one, **{f.name: within(getattr(one, f.name)) for f in fields(one) if f.name not in ours}
            )

        return within(self) if mask else self  # type: ignore[no-any-return, truthy-function]
