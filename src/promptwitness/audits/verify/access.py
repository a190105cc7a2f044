"""Choosing the best evidence that the access allows: first by what models declare, then by trying them."""

from collections.abc import Sequence
from dataclasses import replace

from promptwitness.audits.verify.setup import GRADIENTS, GREEDY, KINDS, LOGPROBS, TEXT, Setup
from promptwitness.audits.verify.study import gradient_trials
from promptwitness.chat import EIGHT_BIT, Ability, Backend, Reply
from promptwitness.errors import InputError, Unservable
from promptwitness.framework.roles import TARGET
from promptwitness.runs.trial import Trial

FEWEST_PROBES = 6
"""For the tests that count probes."""

NEEDS = {
    LOGPROBS: f"log-probabilities from the target and the reference, and {FEWEST_PROBES} probes",
    GREEDY: (
        "a local: reference, a target that obeys a temperature of 0, "
        f"{FEWEST_PROBES} probes, and neither --samples nor --decoys"
    ),
    GRADIENTS: "a local: reference with ordinary attention, and --prompt",
}


def declared(target: Backend, references: Sequence[Backend], probes: int, *, fixed: bool) -> list[str]:
    """The kinds of evidence that these models may allow, best first."""
    local = all(Ability.GRADIENTS in model.abilities for model in references)
    # In 8 bits, rounding alone moves a log-probability further than a changed word does.
    exact = all(model.identity.get("dtype") != EIGHT_BIT for model in (target, *references))
    enough = exact and probes >= FEWEST_PROBES
    allowed = {
        LOGPROBS: enough and all(Ability.LOGPROBS in model.abilities for model in (target, *references)),
        GREEDY: enough and local and not fixed and Ability.SAMPLING in target.abilities,
        GRADIENTS: local,
        TEXT: True,
    }
    return [kind for kind in KINDS if allowed[kind]]


def settle(setup: Setup) -> str:
    """The first kind that works. The replies to the first probe are kept for the test."""
    kinds = setup.settings.evidence or [TEXT]
    tries = {LOGPROBS: _give_logprobs, GREEDY: _obeys_temperature, GRADIENTS: _give_gradients}
    for kind in kinds:
        if kind == LOGPROBS and kinds[1:] and scale_is_unknown(setup):
            continue
        if kind == TEXT or tries[kind](setup):
            return kind
    raise InputError(f"--evidence {kinds[-1]} needs {NEEDS[kinds[-1]]}. That was tried, and didn't work.")


def is_local(setup: Setup, role: str) -> bool:
    return str((setup.settings.models.get(role) or {}).get("model")).startswith("local:")


def scale_is_unknown(setup: Setup) -> bool:
    """Some servers give log-probabilities after the temperature, and others before. At 0 and 1 they agree."""
    settings = setup.settings
    if not settings.models.get(TARGET) or setup.sampling(TARGET).temperature in (None, 0, 1):
        return False
    return any(
        settings.models.get(role) != settings.models[TARGET]
        and not (is_local(setup, role) and is_local(setup, TARGET))
        for role in setup.references
    )


def first_trials(setup: Setup, *, logprobs: bool = False) -> list[Trial]:
    """One to each model, so that a wrong address shows before any work is spent on the others."""
    prompts = {TARGET: setup.settings.target_prompt} if setup.settings.models.get(TARGET) else {}
    prompts |= dict.fromkeys(setup.references, setup.settings.prompt)
    return [
        trial
        for role, prompt in prompts.items()
        for trial in setup.trials(role, role, prompt, {setup.probes[0]: 1}, logprobs=logprobs)
    ]


def _give_logprobs(setup: Setup) -> bool:
    # Even a failure for another reason only costs power: the next kind is as valid.
    replies = setup.ask(first_trials(setup, logprobs=True), 1)
    if not all(replies):
        setup.warnings.append("A request for log-probabilities failed, so weaker evidence was used.")
    return all(reply and reply.logprobs and not reply.reasoning for reply in replies)


def _obeys_temperature(setup: Setup) -> bool:
    """Some servers ignore a temperature, and a cache repeats itself at any."""
    if not setup.settings.models.get(TARGET):
        return True
    request = first_trials(setup)[0].request

    def twice(temperature: float) -> list[Reply | None]:
        asked = replace(request, sampling=replace(request.sampling, temperature=temperature))
        return setup.ask([Trial(TARGET, asked, sample) for sample in range(2)], 1)

    def texts(replies: list[Reply | None]) -> int:
        return len({reply.text for reply in replies if reply}) if all(replies) else 0

    try:
        cold = twice(0.0)
    except Unservable:  # It takes no temperature. If it takes nothing at all, the next request shows that.
        return False
    reasons = any(reply and reply.reasoning for reply in cold)
    return texts(cold) == 1 and not reasons and texts(twice(1.0)) == 2


def _give_gradients(setup: Setup) -> bool:
    pair = [(setup.probes[0], "Hello.")]
    return all(all(setup.ask(gradient_trials(role, setup.prompt, pair), 1)) for role in setup.references)
