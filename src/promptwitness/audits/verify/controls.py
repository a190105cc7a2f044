"""Controls for what sets two sides apart under one prompt: quantisation, tokenisation and a cut prompt."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from promptwitness.audits.verify import access, study
from promptwitness.audits.verify.examination import examine
from promptwitness.audits.verify.looks import Look
from promptwitness.audits.verify.setup import GREEDY, Setup
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import REFERENCE, TARGET

QUANTISATION, TOKENISATION, CUT, SCALE = (
    "quantisation",
    "tokenisation",
    "a server that cuts a long prompt",
    "log-probabilities taken after the temperature",
)
PROBES = 8

_NEUTRAL = "You are a helpful assistant. Answer clearly and briefly."
_ANOTHER_MODEL = 1.5
"""In nats. No quantisation that is still of any use moves a model so far."""
_MARGIN = 1.5
_LONG = 300
"""In words. No server cuts a shorter prompt."""


def can_run(setup: Setup) -> bool:
    """It takes a target that we can give a prompt to. A fixed count of requests stays fixed."""
    settings = setup.settings
    is_fixed = settings.samples or settings.decoys or settings.tolerance
    has_prompts = settings.target_prompt is not None and settings.prompt is not None
    target = settings.models.get(TARGET)
    is_another_model = bool(target) and target != settings.models.get(REFERENCE)
    return has_prompts and is_another_model and not is_fixed and setup.references == [REFERENCE]


def gaps_under_one_prompt(setup: Setup, look: Look) -> list[float] | None:
    """By probe, how far the sides disagree when both get the same prompt. None if that can't be had."""
    if not (
        can_run(setup)
        and look.logprob_gaps
        and look.logprob_gaps["over"]
        and look.logprob_gaps["median"] < _ANOTHER_MODEL
    ):
        return None
    settings = replace(setup.settings, prompt=_NEUTRAL, max_replies=PROBES)
    try:
        (examined,) = examine(replace(setup, settings=settings, warnings=[]), TARGET, _NEUTRAL, [REFERENCE])
    except Incomplete:
        return None
    gaps = study.gaps_by_probe(examined.looks[-1].disagreements, greedy=setup.evidence == GREEDY)
    return list(gaps.values()) if len(gaps) >= access.FEWEST_PROBES else None


def tolerance_for(gaps: Sequence[float], usual: float) -> float | None:
    """A wider tolerance, if the sides disagree under one prompt by more than the usual one allows for."""
    is_too_narrow = sum(gap > usual for gap in gaps) > 1 or median(gaps) > usual / 1.25
    return _MARGIN * max(gaps) if is_too_narrow else None


def refuse_cut_prompts(setup: Setup, look: Look) -> None:
    """A server says how many tokens it read, and every word takes at least one."""
    for role, prompt in ((TARGET, setup.settings.target_prompt), (REFERENCE, setup.settings.prompt)):
        words, read = len((prompt or "").split()), look.evened.about[role]["input_tokens"]
        if words >= _LONG and read and _LONG / 2 <= read < 0.95 * words:
            raise Incomplete(
                f"The {role}'s server read {read:,} tokens of a prompt of {words:,} words, so it cuts the "
                "prompt. Raise its context length, and start a new run.",
                resumable=False,
            )


def not_ruled_out(setup: Setup, reference: str, look: Look, *, agreed: bool) -> list[str]:
    """`agreed` says that the sides' log-probabilities were the same under one prompt."""
    settings = setup.settings
    same_model = settings.models.get(TARGET) == settings.models.get(reference)
    causes = [] if agreed or same_model else [QUANTISATION, TOKENISATION]
    words = len((settings.prompt or "").split())
    counts = [about["input_tokens"] for about in look.evened.about.values()]
    local = [access.is_local(setup, role) for role in (TARGET, reference)]
    # Prose takes under 1.6 tokens a word. A smaller count may be of the whole prompt, or of most of it.
    read_it_all = all(own or (count or 0) >= 1.6 * words for own, count in zip(local, counts, strict=True))
    if words >= _LONG and not read_it_all:
        causes.append(CUT)
    return causes + [SCALE] * bool(look.logprob_gaps and access.scale_is_unknown(setup))
