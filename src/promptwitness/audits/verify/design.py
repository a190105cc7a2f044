"""From `verify`'s options to its settings: the design of the test, fixed before any request is sent."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from promptwitness.audits.rules.finding import SAMPLES
from promptwitness.audits.rules.splitting import require_rules
from promptwitness.audits.verify import access, choosing, matching, planning, rehearsal
from promptwitness.audits.verify.difference import PAPER, require_enough
from promptwitness.audits.verify.examination import schedule
from promptwitness.audits.verify.options import VerifyOptions
from promptwitness.audits.verify.setup import GRADIENTS, GREEDY, KINDS, LOGPROBS, TEXT, Setup, VerifySettings
from promptwitness.chat import Ability, Backend, Sampling
from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.framework.roles import REFERENCE, TARGET
from promptwitness.inputs.prompts import fill_prompts, read_prompt
from promptwitness.stats.sequential import FIRST_LOOK, look_shares

_MOST_REPLIES = 100_000
_UNSENT = "The reference has no {{system}} slot, so --prompt was not sent: it ran its own."
_NEED_THE_PROMPT = ("write_probes", "choose_probes", "decoys", "rehearsals", "plan")
_NOT_BY_RULE = ("write_probes", "choose_probes", "samples", "tolerance", "decoy_level", "rehearsals", "plan")


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def prompts(options: VerifyOptions, references: Sequence[Backend]) -> dict[str, Any]:
    """The system prompt to send to each side."""
    sources = {"The target's prompt": options.target_prompt, "The prompt": options.prompt}
    texts = [None if source is None else read_prompt(source, name) for name, source in sources.items()]
    target_prompt, prompt = fill_prompts(texts, options.var or {})
    takers = [model for model in references if Ability.SYSTEM_PROMPT in model.abilities]
    if takers and prompt is None:
        raise InputError(f"The reference, {takers[0].name}, needs a prompt to run. Give it with --prompt.")
    unsent = prompt is not None and not takers
    if not takers and (asked := [name for name in _NEED_THE_PROMPT if getattr(options, name)]):
        raise InputError(f"{flag(asked[0])} needs a --reference that can be given your prompt.")
    return {
        "prompt": None if unsent else prompt,
        "ruled_prompt": prompt if unsent or options.by_rule else None,
        "target_prompt": target_prompt,
        "notes": [_UNSENT] if unsent and not options.approved else [],
    }


def by_rule(
    options: VerifyOptions, settings: VerifySettings, models: Mapping[str, Backend]
) -> dict[str, Any]:
    """In place of `design` and `evidence`."""
    if given := [name for name in _NOT_BY_RULE if getattr(options, name) is not None]:
        raise InputError(f"{flag(given[0])} doesn't go with --by-rule. --dry-run counts its requests.")
    if settings.method == PAPER or len(models) > 2:
        raise InputError("--by-rule takes one --reference, and has a --method of its own.")
    if settings.ruled_prompt is None:
        raise InputError("--by-rule needs the --prompt whose rules it is to test.")
    require_rules(settings.ruled_prompt)
    kinds = access.declared(models[TARGET], [models[REFERENCE]], 1, fixed=True)
    kinds = [kind for kind in kinds if kind in (GRADIENTS, TEXT)]
    if options.evidence not in (None, *kinds):
        raise InputError(f"With --by-rule and this reference, --evidence can be {' or '.join(kinds)}.")
    known = options.reference_samples
    _refuse_few_decoys(options.decoys or 0, 1, settings.alpha)
    return {
        "by_rule": True,
        "probes": settings.probes if options.probes is not None else [],
        "reference_samples": SAMPLES if known is None else checks.whole("reference-samples", known, 2, 1000),
        "max_replies": checks.whole("max-replies", options.max_replies or 0, 0, _MOST_REPLIES),
        "decoys": options.decoys or 0,
        "evidence": [options.evidence or kinds[0]],
        "local_reference": GRADIENTS in kinds,
    }


def design(
    options: VerifyOptions, settings: VerifySettings, earlier: VerifySettings | None
) -> dict[str, Any]:
    """How many replies, to which probes."""

    def whole(name: str, default: int | None, least: int, most: int = planning.MAX_TRIALS) -> Any:
        value = default if getattr(options, name) is None else getattr(options, name)
        return 0 if value is None else checks.whole(flag(name)[2:], value, least, most)

    probes = len(settings.probes)
    # Before `evidence` was stored, every run had a fixed count.
    always_fixed = settings.method == PAPER or (earlier and not earlier.evidence)
    default = planning.default_samples(probes) if always_fixed else None
    samples = whole("samples", default, 1, planning.MAX_TRIALS // (2 * probes))
    if samples and (options.max_replies is not None or options.plan):
        raise InputError(
            "--samples and --method paper fix the count, so --max-replies and --plan don't go with them."
        )
    if options.plan not in (None, *rehearsal.EDITS):
        raise InputError(f"--plan should be one of {', '.join(rehearsal.EDITS)}, not {options.plan!r}.")
    adapts = not samples and settings.prompt is not None
    decoys = options.decoys or 0
    # Enough to ask every probe once. A run that was started with fewer keeps its own limit.
    enough = min(max(planning.MAX_REPLIES, probes), _MOST_REPLIES)
    keeps_own = options.choose_probes or (earlier and earlier.max_replies == planning.MAX_REPLIES)
    most = matching.REPLIES if decoys else planning.MAX_REPLIES if keeps_own else enough
    return {
        "samples": samples,
        "reference_samples": whole("reference_samples", None, 1, planning.MAX_TRIALS // (2 * probes)),
        "max_replies": whole("max_replies", None if samples else most, FIRST_LOOK, _MOST_REPLIES),
        "write_probes": options.write_probes or 0,
        "choose_probes": whole(
            "choose_probes", choosing.CHOSEN if adapts and options.probes is None else None, 0
        ),
        "rehearsals": whole(
            "rehearsals", 5 if options.plan else 3 * (adapts and not decoys), bool(options.plan), 100
        ),
        "decoys": decoys,
        "decoy_level": whole("decoy_level", matching.LEVEL if decoys else None, 1, 3),
        "plan": options.plan or "",
    }


def evidence(
    options: VerifyOptions, settings: VerifySettings, models: Mapping[str, Backend]
) -> dict[str, Any]:
    """The kinds to try, best first."""
    asked = options.evidence
    references = [model for role, model in models.items() if role.startswith(REFERENCE)]
    if asked not in (None, *KINDS):
        raise InputError(f"--evidence should be one of {', '.join(KINDS)}, not {asked!r}.")
    probes = min(len(settings.probes), settings.choose_probes or planning.MAX_TRIALS)
    fixed = bool(settings.samples or settings.decoys)
    kinds = access.declared(models.get(TARGET, references[0]), references, probes, fixed=fixed)
    local = GRADIENTS in kinds
    if settings.method == PAPER:
        if asked not in (None, TEXT):
            raise InputError("--method paper uses text alone. Drop it, or --evidence.")
        kinds = [TEXT]
    elif asked:
        if asked not in kinds:
            raise InputError(f"--evidence {asked} needs {access.NEEDS[asked]}.")
        kinds = [asked]
    else:
        temperatures = [options.temperature, *(model.sampling.temperature for model in models.values())]
        unasked = {
            # A temperature that the user chose stands, and a fixed count asks no extras of two servers.
            GREEDY: any(temperatures) or TARGET not in models,
            LOGPROBS: (settings.samples and not local) or TARGET not in models,
        }
        kinds = [kind for kind in kinds if not unasked.get(kind)]
    if (tolerance := options.tolerance) is not None:
        tolerance = checks.real("tolerance", tolerance, "above 0", lambda value: value > 0)
    scores = (
        LOGPROBS in kinds
        and not local
        and all(Ability.SCORING in one.abilities and not one.in_process for one in references)
    )
    return {"evidence": kinds, "local_reference": local, "scoring_reference": scores, "tolerance": tolerance}


def helper_sampling(settings: VerifySettings, model: Backend) -> dict[str, Any]:
    # A token is seldom under two characters, and a hosted model may reason before it answers.
    rules = require_rules(settings.ruled_prompt or "") if settings.by_rule else ()
    longest = max((len(rule.text) for rule in rules), default=len(settings.prompt or ""))
    return checks.settings_for(model, Sampling(), longest // 2 + (32 if model.in_process else 1024), 0.9)


def refuse_hopeless(setup: Setup) -> None:
    """A design that could never say `different`, or never `match`, is refused before it costs anything."""
    settings, references = setup.settings, len(setup.references)
    setup.probes = list(settings.probes)[: settings.choose_probes or None]
    looks = schedule(setup)
    alpha = settings.alpha * look_shares(len(looks))[-1] / (references if settings.method == PAPER else 1)
    target, reference = looks[-1]
    require_enough([(target[probe], reference[probe]) for probe in target], alpha)
    if not settings.decoys:
        return
    _refuse_few_decoys(settings.decoys, references, settings.alpha)
    if min(*target.values(), *reference.values()) < 2:
        raise InputError("--decoys needs at least two replies to each probe. Raise --samples.")


def _refuse_few_decoys(decoys: int, references: int, alpha: float) -> None:
    if 0 < decoys < (fewest := math.ceil(references / alpha - 1e-9) - 1):
        raise InputError(f"`match` at alpha = {alpha:g} needs --decoys {fewest} or more.")
