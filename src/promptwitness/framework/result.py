"""What every audit's result can do."""

import html
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from promptwitness.leaks.masking import Mask


class Result:
    """A base for frozen dataclasses."""

    @property
    def mask(self) -> "Mask":
        """What is printed or shared goes through this. The fields themselves are as they were found."""
        from promptwitness.leaks.masking import Mask  # Here, so that --help stays quick.

        return vars(self).get("_mask") or Mask()

    def masked_by(self, mask: "Mask") -> Self:
        vars(self)["_mask"] = mask
        return self

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        masked: dict[str, Any] = self.mask.within(with_text_paths(self._as_json()))
        return masked

    def _as_json(self) -> dict[str, Any]:
        return asdict(self)  # type: ignore[call-overload, no-any-return]

    def _repr_html_(self) -> str:
        """In a notebook: the report, shut in a frame of its own, or else the plain fields."""
        report = getattr(self, "report", None)
        if isinstance(report, Path) and report.is_file():
            page = html.escape(report.read_text(encoding="utf-8"))
            return f'<iframe sandbox title="Report" srcdoc="{page}" width="100%" height="600"></iframe>'
        rows = [
            f"<tr><th>{name}</th><td>{html.escape(str(value)[:1000])}</td></tr>"
            for name, value in self.to_dict().items()
            if isinstance(value, str | int | float | Path) or (value and name in _LISTS_SHOWN)
        ]
        return f"<table>{''.join(rows)}</table>"


_LISTS_SHOWN = ("warnings", "failed_gates", "changed_words", "counts", "requests_by_role")


def failed_gates(result: object) -> list[str]:
    """Some results can have none, such as a dry run's."""
    return list(getattr(result, "failed_gates", ()))


def is_unfinished(result: object) -> bool:
    """It was due a verdict, and has none."""
    return getattr(result, "verdict", "") is None


def with_text_paths(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: str(value) if isinstance(value, Path) else value for name, value in fields.items()}
