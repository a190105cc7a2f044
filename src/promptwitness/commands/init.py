"""Running `init`."""

from dataclasses import dataclass
from pathlib import Path

from promptwitness import registry
from promptwitness.commands.options import InitOptions
from promptwitness.errors import InputError
from promptwitness.framework.result import Result
from promptwitness.reporting.view import Line, View
from promptwitness.reporting.visible import command_line
from promptwitness.text.packaged import packaged_text


@dataclass(frozen=True)
class Written(Result):
    """What `init` wrote."""

    config: Path

    def view(self) -> View:
        check, scan = (command_line("promptwitness", name, self.config) for name in ("check", "scan"))
        steps = {
            "Wrote": str(self.config),
            "Next:": f"describe your app in it, and run: {check}",
            "Then:": scan,
        }
        return View("", [Line(label, text, whole=True) for label, text in steps.items()])


def init(options: InitOptions) -> Written:
    lines = [f"    {command.starter}" for command in registry.audits_for_scans().values() if command.starter]
    config, text = options.config, packaged_text("commands/starter.yaml")
    text = text.replace("AUDITS", "\n".join(sorted(lines, key=lambda line: line.lstrip().startswith("#"))))
    text += f"seed: {options.seed}\n" if options.seed else ""
    try:
        with Path(config).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{config} exists already. Edit it, or name another file.") from None
    except OSError as error:
        raise InputError(f"Could not write {config}: {error.strerror}.") from error
    return Written(Path(config))
