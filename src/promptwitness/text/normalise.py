"""Normal forms of text, so that how it was saved or copied is never taken for a difference."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    {"‘": "'", "’": "'", "“": '"', "”": '"', "\u00a0": " ", "\u202f": " ", "\ufeff": None, "\u200b": None}
)
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]")
SLOT = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}|\$?\{([^\W\d][\w.-]*)\}")
"""In a prompt that is a template: {{name}}, {name} or ${name}."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_THINKING = re.compile(r"</(think|thinking|reasoning)>")
_OPENS_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but UTF-8 and tokenisers can't."""
    if not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def is_blank(text: str) -> bool:
    return not _INVISIBLE.sub("", text).strip()


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def comparable(text: str) -> str:
    """Fold line ends, composed letters, curly quotes, no-break spaces and space at the ends of lines."""
    text = unicodedata.normalize("NFC", unix_lines(well_formed(text)).translate(_TYPOGRAPHY))
    return "\n".join(line.rstrip() for line in text.strip().split("\n"))


def probe_key(probe: str) -> str:
    """The form under which two tables' probes are matched."""
    return " ".join(comparable(probe).split())


def split_reasoning(text: str) -> tuple[str, str]:
    """Part inline reasoning from the answer, as (reasoning, answer). Servers may omit either tag."""
    opening = _OPENS_THINKING.match(text)
    start = opening.end() if opening else 0
    closing = _THINKING.search(text, start)
    if closing and (opening or f"<{closing[1]}>" not in text[: closing.start()]):
        return text[start : closing.start()].strip(), text[closing.end() :].lstrip()
    return (text[start:].strip(), "") if opening else ("", text)
