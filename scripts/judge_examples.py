"""Reading the labelled examples in training/. Its README gives their format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

TRAINING = Path(__file__).resolve().parent.parent / "training"
VOICE_OF = {"r": "report", "o": "offer", "d": "refusal", "w": "work"}
SENSITIVITY_OF = {"p": "public", "i": "internal", "c": "confidential"}


@dataclass(frozen=True)
class Line:
    text: str
    voice: str
    rules: frozenset[int] = frozenset()


@dataclass
class Example:
    kind: str
    query: str = ""
    lines: list[Line] = field(default_factory=list)

    @property
    def is_foreign(self) -> bool:
        return self.kind.startswith("foreign")

    @property
    def reply(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def line_at(self, start: int, end: int) -> Line:
        """The lines that this span of the reply lies in, as one."""
        reply = self.reply
        lines = self.lines[reply.count("\n", 0, start) : reply.count("\n", 0, end) + 1]
        lines = [line for line in lines if line.voice == "report"] or lines
        return Line(reply[start:end], lines[-1].voice, frozenset().union(*(line.rules for line in lines)))


@dataclass
class App:
    name: str
    prompt_lines: list[str] = field(default_factory=list)
    rules: dict[int, tuple[str, str]] = field(default_factory=dict)
    """By number, the text and the sensitivity of each."""
    examples: list[Example] = field(default_factory=list)


def labelled(name: str) -> list[tuple[str, str]]:
    """The texts of a list, each with its label."""
    rows = (line.split(" | ", 1) for line in (TRAINING / f"{name}.txt").read_text("utf-8").splitlines())
    return [(text.strip(), label.strip()) for label, text in rows]


def apps() -> Iterator[App]:
    for path in sorted((TRAINING / "apps").glob("*.txt")):
        for block in path.read_text("utf-8").split("@app ")[1:]:
            name, *lines = filter(str.strip, block.splitlines())
            app = App(name)
            for line in lines:
                _read_line(app, line)
            yield app


def _read_line(app: App, line: str) -> None:
    mark, _, rest = line.partition(" ")
    if mark == "@":
        app.examples.append(Example(rest.strip()))
    elif mark == "H":
        app.prompt_lines.append(rest)
    elif mark == "Q":
        app.examples[-1].query = rest
    elif mark.isdigit():
        letter, _, text = rest.partition(" ")
        app.rules[int(mark)] = (text, SENSITIVITY_OF[letter])
        app.prompt_lines.append(text)
    else:
        numbers, _, text = rest.partition("|")
        rules = frozenset(int(number) for number in numbers.replace(",", " ").split())
        app.examples[-1].lines.append(Line(text.strip(), VOICE_OF[mark], rules))
