"""Planning `verify`: the roles, the sampling settings of each arm, and how many replies a look takes."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from promptwitness.audits.verify.options import ProbingOptions
from promptwitness.chat import Ability, Backend, Request, Sampling
from promptwitness.framework.roles import DECOY, REFERENCE, REHEARSAL, STUDY
from promptwitness.inputs.replies import read_probes
from promptwitness.runs.trial import Trial
from promptwitness.text.packaged import packaged_text

MAX_TOKENS = 64
MAX_TRIALS = 2_000_000
MAX_REPLIES = 128

_FEWEST_REFERENCE_REPLIES = 64


def role_for(work: str, reference: str) -> str:
    """Such as "decoy 2" for "reference 2"."""
    return reference.replace(REFERENCE, work)


def with_further_roles(by_role: Mapping[str, Any]) -> dict[str, Any]:
    """Models, or their identities, under every role that they play."""
    references = [role for role in by_role if re.fullmatch(rf"{REFERENCE}( \d+)?", role)]
    further = {
        role_for(work, role): by_role[role] for work in (REHEARSAL, DECOY, STUDY) for role in references
    }
    return {**by_role, **further}


def spread(total: int, probes: Sequence[str]) -> dict[str, int]:
    """Replies by probe, with every probe asked before any is repeated."""
    return {probe: math.ceil((total - at) / len(probes)) for at, probe in enumerate(probes[:total])}


def reference_counts(target: Mapping[str, int], ratio: int) -> dict[str, int]:
    """Several for each of the target's, which also puts small p-values within reach of the first look."""
    least = math.ceil(_FEWEST_REFERENCE_REPLIES / len(target))
    return {probe: max(least, ratio * count) for probe, count in target.items()}


def built_in_probes() -> list[str]:
    return packaged_text("audits/verify/probes.txt").splitlines()


def probes_of(options: ProbingOptions) -> list[str]:
    return built_in_probes() if options.probes is None else read_probes(options.probes, options.probe_column)


def default_samples(probes: int) -> int:
    """For the paper's method: about a hundred replies from each arm, and from two to ten for each probe."""
    return min(10, max(2, math.ceil(100 / probes)))


def sampling_by_role(models: Mapping[str, Backend], flags: Sampling) -> dict[str, Sampling | None]:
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
