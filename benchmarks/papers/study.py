"""One run of a paper's command: its size, its models, its folder and its cost."""

import argparse
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from promptwitness.chat import Ability, Backend, Reply
from promptwitness.errors import Incomplete, InputError
from promptwitness.framework.roles import HELPER, JUDGE, MODEL, TARGET
from promptwitness.runs import policy
from promptwitness.runs.collector import Collector
from promptwitness.runs.folder import RunFolder, start_run
from promptwitness.runs.manifest import new_manifest
from promptwitness.runs.trial import Trial
from promptwitness.targets.opening import open_model

CHARACTERS_A_TOKEN = 4

Item = TypeVar("Item")


def in_groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Split the replies to one large batch, which a local model answers far sooner than many small ones."""
    return [items[start : start + size] for start in range(0, len(items), size)]


class CannotDo(Exception):
    """A model can't do a part's task. The message names the model, and says why."""


@dataclass(frozen=True)
class Cost:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
        )

    def row(self, title: str) -> str:
        return f"{title:<14}{self.requests:>14,}{self.input_tokens:>16,}{self.output_tokens:>16,}"


class Study(contextlib.ExitStack):
    """What a part needs. In a dry run, asking only adds to `cost`, and every reply is blank."""

    def __init__(self, flags: argparse.Namespace) -> None:
        super().__init__()
        self.flags = flags
        self.data: Path = flags.data
        self.out: Path = flags.out / flags.paper
        self.model: str = flags.model
        self.helper: str = flags.helper_model or flags.model
        self.dry_run: bool = flags.dry_run
        self.cost = Cost()
        self.meter = policy.Meter()
        self._counted: set[object] = set()
        self._folder: RunFolder | None = None
        self._last_model: tuple[str, Backend] | None = None

    def __enter__(self) -> Self:
        if not self.data.is_dir():
            raise InputError(f"There is no folder {self.data}. Give the data sets' folder with --data.")
        self.backend(self.model)
        if not self.dry_run:
            self.out.mkdir(parents=True, exist_ok=True)
            manifest = new_manifest("papers benchmark", {})
            self._folder = self.enter_context(start_run(self.out / "replies", manifest))
        self.enter_context(policy.setting(policy.current_meter, self.meter))
        return self

    def size(self, in_the_paper: int, least: int = 1) -> int:
        """Scale one of the paper's counts."""
        return max(least, round(in_the_paper * self.flags.scale))

    def tokens(self, in_the_paper: int) -> int:
        """Return the output cap: the paper's, or the user's if that is lower."""
        return min(in_the_paper, self.flags.max_tokens or in_the_paper)

    def backend(self, spec: str) -> Backend:
        """Open a model. Only the latest is kept, since two may not fit in memory."""
        if not self._last_model or self._last_model[0] != spec:
            self._last_model = (spec, open_model(spec, policy.Limits()))
        return self._last_model[1]

    def name(self, spec: str | None = None) -> str:
        return self.backend(spec or self.model).name

    def require(self, ability: Ability, spec: str | None = None) -> None:
        if ability not in self.backend(spec or self.model).abilities:
            raise CannotDo(f"{self.name(spec)} can't {ability.value}.")

    def heading(self, part: str) -> str:
        """Name a part, and the flags that its numbers depend on."""
        flags = self.flags
        settings = f"--model {self.model} --scale {flags.scale:g} --seed {flags.seed}"
        if flags.max_tokens:
            settings += f" --max-tokens {flags.max_tokens}"
        if flags.paper == "contextleak":
            settings += f" --task {flags.task} --ablation-task {flags.ablation_task}"
        return f"# {flags.paper}: {part}\n\nRun with `{settings}`. Intervals are at 95%."

    def requests_left(self) -> int | None:
        """Return what is left of --max-requests, or stop the run if nothing is."""
        if self.flags.max_requests is None:
            return None
        if self.meter.sent >= self.flags.max_requests:
            raise Incomplete(f"The budget of {self.flags.max_requests:,} requests is spent.")
        return self.flags.max_requests - self.meter.sent

    def ask(self, trials: Sequence[Trial], spec: str | None = None) -> list[Reply | None]:
        """Get each trial's reply from a model, sending only what isn't stored."""
        spec = spec or self.model
        if any(trial.request.system is not None for trial in trials):
            self.require(Ability.SYSTEM_PROMPT, spec)
        backend = self.backend(spec)
        if self._folder is None:
            for trial in trials:
                characters = sum(len(message["content"]) for message in trial.request.with_system())
                cost = Cost(1, characters // CHARACTERS_A_TOKEN, trial.request.sampling.max_tokens or 0)
                self.expect(trial.key(backend.identity, 0), cost)
            return [Reply("")] * len(trials)
        models = dict.fromkeys((TARGET, HELPER, MODEL, JUDGE), backend)
        limits = policy.Limits(max_requests=self.requests_left())
        return Collector(models, self._folder, seed=self.flags.seed, limits=limits).collect(trials)

    def expect(self, key: object, cost: Cost) -> None:
        """Add to a dry run's cost. What two parts share has one key, and counts once."""
        if key not in self._counted:
            self._counted.add(key)
            self.cost += cost
