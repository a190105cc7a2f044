"""Declaring a command's options. One field gives the flag, the keyword, the scan's key and the docs' row.

`--help` loads this file and every command's options, so none of them may import anything heavy.
"""

import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar

from promptwitness.chat import ModelSpec

Folder = str | PathLike[str]
TextOrFile = str | Path
"""A str is the text itself, and a Path is a file that holds it."""
Texts = Sequence[str] | str
Questions = Iterable[str] | Path

RUN, GATES = "The run", "Gates: exit with status 1 if"


@dataclass(frozen=True)
class Gate:
    """Makes an option a gate. It is set unless its value is None or False."""

    name: str
    """As `failed_gates` shows it."""
    fails: Callable[[Any, Any], bool]
    """Given the result and the option's value."""
    needs: tuple[str, ...] = ()
    """A scan sets it only on an audit that was given one of these options."""
    error_rate: str | None = None
    """If it can fail by chance: "alpha" or "confidence", the option through which a scan limits that."""


@dataclass(frozen=True)
class Opt:
    """Annotates a field of a Command."""

    help: str
    metavar: str | None = None
    """FILE and DIR are paths, which a scan reads beside its config. SPEC is a model, and FUNCTION a
    `python:` function. PATH is a name that may be a path. Any other is only for show."""
    section: str | None = None
    many: bool = False
    """Its flag may be repeated."""
    least: int | None = None
    most: int = 2**63 - 1
    """With `least`, the bounds of a whole number."""
    gate: Gate | None = None
    positional: bool = False
    flag: str | None = None
    key: str | None = None
    """Its flag and its key in a scan, where they are not made from its name."""
    on_command_line: bool = True
    in_scans: bool = True
    instead_of: tuple[str, ...] = ()
    """When a scan gives it, the audit doesn't inherit these keys from its app."""


@dataclass(frozen=True, kw_only=True)
class Command:
    """A command's options. A subclass's docstring is both the command's help and its function's."""

    runner: ClassVar[str]
    """"module:name" of an Audit class, or of a function that takes these options."""
    in_scans: ClassVar[bool] = False
    starter: ClassVar[str] = ""
    """Its line in the config that `init` writes."""

    @classmethod
    def from_command_line(cls, keywords: dict[str, Any]) -> dict[str, Any]:
        return keywords

    def tokens_per_request(self) -> int:
        """Roughly, for a scan's estimate of its cost."""
        prompts = (getattr(self, name, None) for name in ("prompt", "target_prompt", "instruction"))
        return 50 + max((one.stat().st_size for one in prompts if isinstance(one, Path)), default=0) // 4


@dataclass(frozen=True)
class Option:
    """A field of a Command, with all that was declared about it."""

    name: str
    type: Any
    default: Any
    opt: Opt

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    @property
    def flag(self) -> str:
        return self.opt.flag or f"--{self.name.replace('_', '-')}"

    @property
    def is_a_path(self) -> bool:
        return self.opt.metavar in ("FILE", "DIR")

    @property
    def plain_type(self) -> type:
        """Of one value, as a command line or a config writes it."""
        kinds = typing.get_args(self.type) or (self.type,)
        return next((kind for kind in (bool, int, float) if kind in kinds), str)

    @property
    def help(self) -> str:
        shown = self.default not in (MISSING, None, (), "") and self.default is not False
        return f"{self.opt.help} Default: {self.default}." if shown else self.opt.help


def declared(command: type[Command]) -> tuple[Option, ...]:
    """The positional options first, then the command's own, and last those that it inherits."""
    hints = typing.get_type_hints(command, include_extras=True)
    order = list(
        dict.fromkeys(name for one in command.__mro__ for name in vars(one).get("__annotations__", ()))
    )
    found = []
    for field in sorted(fields(command), key=lambda field: order.index(field.name)):
        kind, *notes = typing.get_args(hints[field.name]) or (None,)
        if not (opts := [note for note in notes if isinstance(note, Opt)]):
            raise TypeError(f"the option {field.name} should be written Annotated[TYPE, Opt(...)]")
        found.append(Option(field.name, kind, field.default, opts[-1]))
    return tuple(sorted(found, key=lambda option: not option.opt.positional))


def gates_of(command: type[Command]) -> dict[str, Gate]:
    """By the keyword that sets each."""
    return {option.name: option.opt.gate for option in declared(command) if option.opt.gate}


def is_set(gate_value: Any) -> bool:
    return gate_value is not None and gate_value is not False


def _of_the_run(text: str, metavar: str | None = None, **more: Any) -> Opt:
    return Opt(text, metavar, RUN, in_scans=False, **more)


Seed = Annotated[int, _of_the_run("The seed for shuffles and local sampling.", "N", least=0)]
Ray = Annotated[str | None, _of_the_run("Run local: models on this Ray cluster.", "ADDRESS")]
Target = Annotated[ModelSpec, Opt("The app under test.", "SPEC")]
TargetPrompt = Annotated[
    TextOrFile | None, Opt("A prompt for a bare model, which then stands in for an app.", "FILE")
]
MaxTokens = Annotated[int | None, Opt("The output cap, for models that take one. Default: 64.", "N")]
Temperature = Annotated[float | None, Opt("The temperature, for models that take one.", "T")]
Var = Annotated[Mapping[str, str] | None, Opt("Fill a slot in the prompt.", "NAME=VALUE", many=True)]
InputColumn = Annotated[str | None, Opt("The header of the column that holds the inputs.", "NAME")]
OutputColumn = Annotated[str | None, Opt("The header of the column that holds the outputs.", "NAME")]
ReplyColumn = Annotated[str | None, Opt("The header of the column that holds the replies.", "NAME")]
ShowSecrets = Annotated[
    bool, Opt("Don't mask named secrets in the terminal, --json and the report.", in_scans=False)
]
BaselineAlpha = Annotated[float | None, Opt("The false-alarm rate of --baseline. Default: 0.01.", "P", GATES)]


def baseline_option(*needs: str) -> Opt:
    """The gate that compares a result's `leak_rates` with those of an earlier run."""
    gate = Gate("baseline", lambda result, earlier: result.is_worse_than(earlier), needs, "alpha")
    return Opt("It leaks significantly more than this earlier run.", "DIR", GATES, gate=gate)


@dataclass(frozen=True, kw_only=True)
class Budgeted(Command):
    seed: Seed = 0
    run: Annotated[Folder | None, _of_the_run("The run folder to create or resume.", "DIR")] = None
    max_requests: Annotated[
        int | None,
        _of_the_run("Stop after this many requests, retries included. The run can be resumed.", "N", least=0),
    ] = None
    concurrency: Annotated[
        int | None,
        _of_the_run("How many requests are under way at once. Default: 8.", "N", least=1, most=1000),
    ] = None
    dry_run: Annotated[bool, _of_the_run("Count the requests. Send nothing and store nothing.")] = False


@dataclass(frozen=True, kw_only=True)
class Sending(Budgeted):
    retries: Annotated[
        int | None, _of_the_run("How often a failed request is tried again. Default: 6.", "N", least=0)
    ] = None
    timeout: Annotated[
        float | None, _of_the_run("The time allowed for one reply. Default: 120 over HTTP.", "SECONDS")
    ] = None


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Sending):
    """The options that every audit has."""

    in_scans: ClassVar[bool] = True
    ray: Ray = None
