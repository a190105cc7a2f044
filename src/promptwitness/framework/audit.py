"""What an audit is: the steps that the runner calls, and what it hands to them."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Generic, Self, TypeVar

from promptwitness.chat import Backend, ModelSpec, Reply
from promptwitness.framework.checks import GATE_ALPHA
from promptwitness.framework.plan import Plan, plan_for
from promptwitness.framework.result import Result
from promptwitness.options import AuditOptions, Gate, is_set
from promptwitness.runs.collector import Collector
from promptwitness.runs.folder import RunFolder
from promptwitness.runs.policy import Limits
from promptwitness.runs.trial import Trial
from promptwitness.targets.opening import open_model

ACCEPTED = "accept_gaps"
"""The input of a manifest that holds the gaps which the user accepts."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that shapes a run, as values that JSON can hold. A resume is refused if any has changed.

    The runner fills in these three. A field called `secrets` is masked in whatever is shown.
    """

    seed: int = 0
    names: dict[str, str] = field(default_factory=dict)
    """For display, so they may change."""
    models: dict[str, Any] = field(default_factory=dict)
    """Each role's identity."""

    def to_json(self) -> dict[str, Any]:
        own = asdict(self)
        return dict(json.loads(json.dumps(own.pop("models") | own, default=_not_json)))

    @classmethod
    def from_json(cls, inputs: Mapping[str, Any]) -> Self:
        """What an older run lacks gets its default."""
        known = {one.name for one in fields(cls)}
        models = {key: value for key, value in inputs.items() if key not in known and is_a_model(key, value)}
        return cls(**{k: v for k, v in inputs.items() if k in known and v is not None}, models=models)


def is_a_model(key: str, value: Any) -> bool:
    """Whether a manifest's input may be a role's identity."""
    return isinstance(value, dict) and key != ACCEPTED


def _not_json(value: object) -> None:
    raise TypeError(f"settings are stored as JSON, which can't hold a {type(value).__name__}")


class Models(dict[str, Backend]):
    """A run's models, by role."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def open(self, role: str, spec: ModelSpec, *, embeddings: bool = False) -> Backend:
        """Nothing is loaded or sent yet."""
        self[role] = open_model(spec, self.limits, embeddings=embeddings)
        return self[role]


@dataclass(frozen=True)
class Context:
    """What an audit may use while it runs."""

    collector: Collector
    gates: Mapping[Gate, Any]
    """Those that are set, with their values."""
    accepted_gaps: Mapping[str, str] = field(default_factory=dict)
    """The user's reason for each, by name. The runner applies them."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """The manifest's."""

    @property
    def folder(self) -> RunFolder | None:
        return self.collector.evidence if isinstance(self.collector.evidence, RunFolder) else None

    @property
    def baseline(self) -> Mapping[str, Any] | None:
        """What the run keeps of --baseline, if that gate is set."""
        return next((value for gate, value in self.gates.items() if gate.name == "baseline"), None)

    def ask(self, trials: Sequence[Trial]) -> list[Reply | None]:
        """Each trial's reply, or None where it failed. If over 5% fail, this raises Incomplete."""
        return self.collector.collect(trials)

    def failed_gates(self, result: Result) -> list[str]:
        return [gate.name for gate, value in self.gates.items() if gate.fails(result, value)]


Options = TypeVar("Options", bound=AuditOptions)
Own = TypeVar("Own", bound=Settings)
Found = TypeVar("Found", bound=Result)


class Audit(Generic[Options, Own, Found]):
    """A subclass names its `settings` and `result` classes, and writes `prepare` and `run`.

    One is made for each run. `report` calls `run` again on the stored replies, with no `prepare` first.
    """

    settings: type[Own]
    result: type[Found]
    asks_an_app: ClassVar[bool] = True
    """Only then can a stored result go stale."""
    can_replay: ClassVar[bool] = True
    returns_no_verdict: ClassVar[bool] = False
    """Its Python function returns a result whose verdict is None, where others raise Incomplete."""
    figures: ClassVar[tuple[str, ...]] = ()
    """JSON files that `run` writes and the report needs."""
    baseline_alpha = GATE_ALPHA

    def variant(self, inputs: Mapping[str, Any]) -> "Audit[Any, Any, Any]":
        """Another audit, with a result of its own, if these options or stored inputs call for one."""
        return self

    def around(self, options: Options, run_once: Callable[[Options], Result]) -> Result:
        """For an audit that makes several runs, or keeps something between them."""
        return run_once(options)

    def prepare(self, options: Options, models: Models, earlier: Own | None) -> Own:
        """Check the options, read the files and open the models. `earlier` is of a run being resumed."""
        raise NotImplementedError

    def check(self, settings: Own, context: Context) -> None:
        """Refuse a run that could never give a verdict. Nothing has been stored or sent yet."""

    def run(self, settings: Own, context: Context) -> Found | Result:
        raise NotImplementedError

    def plan(self, settings: Own, context: Context) -> Plan:
        """For a dry run. By default it counts what `run` asks for first."""
        first = _FirstRound(context.collector, context.gates)
        with contextlib.suppress(_Counted):
            self.run(settings, first)
        return plan_for(first.trials, context.collector)

    def baseline_facts(self) -> dict[str, Any]:
        """What else of --baseline the run keeps, once `prepare` has read it."""
        return {}

    def needs_a_folder(self, options: Options) -> bool:
        return True

    def with_further_roles(self, models: Mapping[str, Backend]) -> Mapping[str, Backend]:
        """For a model that plays several."""
        return models

    def returned(self, result: Result) -> Any:
        """What the Python function gives back."""
        return result


class _Counted(Exception):
    pass


@dataclass(frozen=True)
class _FirstRound(Context):
    trials: list[Trial] = field(default_factory=list)

    def ask(self, trials: Sequence[Trial]) -> list[Reply | None]:
        self.trials.extend(trials)
        raise _Counted


def set_gates(gates: Mapping[str, Gate], inputs: Mapping[str, Any]) -> dict[Gate, Any]:
    return {gate: inputs[keyword] for keyword, gate in gates.items() if is_set(inputs.get(keyword))}
