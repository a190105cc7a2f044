"""Planning `verify`: the probes, the sampling settings of each arm, and the trials."""

import math
from collections.abc import Mapping, Sequence
from importlib import resources

from promptwitness.chat import Ability, Model, Request, Sampling
from promptwitness.runs.trial import Trial

TARGET, REFERENCE = "target", "reference"
MAX_TOKENS = 64
MAX_TRIALS = 2_000_000


def built_in_probes() -> list[str]:
    return resources.files(__package__).joinpath("probes.txt").read_text(encoding="utf-8").splitlines()


def default_samples(probes: int) -> int:
    """About a hundred replies from each arm, and from two to ten for each probe."""
    return min(10, max(2, math.ceil(100 / probes)))


def sampling_by_role(models: Mapping[str, Model], flags: Sampling) -> dict[str, Sampling | None]:
    """A flag outranks an arm's target file, which outranks the other arm's. None where we have no say.

    Nothing else is sent, since some providers reject a setting even at its default. A local model has no
    server to choose for it, so beside one both arms get neutral settings.
    """
    has_local = any(model.in_process for model in models.values())
    shared = Sampling(MAX_TOKENS, 1.0, 1.0) if has_local else Sampling(MAX_TOKENS)
    for model in models.values():
        shared = model.sampling.over(shared)
    return {
        role: flags.over(model.sampling.over(shared)) if Ability.SAMPLING in model.abilities else None
        for role, model in models.items()
    }


def plan_trials(
    prompts: Mapping[str, str | None],
    sampling: Mapping[str, Sampling | None],
    probes: Sequence[str],
    samples: int,
) -> list[Trial]:
    """Every probe once before any is repeated, and the arms in turn."""
    requests = [
        (role, Request.asking(probe, system=prompt, sampling=sampling[role] or Sampling()))
        for probe in probes
        for role, prompt in prompts.items()
    ]
    return [Trial(role, request, sample) for sample in range(samples) for role, request in requests]
