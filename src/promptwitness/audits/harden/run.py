"""Running `harden`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from promptwitness.audits.harden import fixes, quality, trying, writing
from promptwitness.audits.harden.options import HardenOptions
from promptwitness.audits.harden.reader import Reader
from promptwitness.audits.harden.result import Candidate, Hardened
from promptwitness.audits.harden.trying import HardenSettings
from promptwitness.audits.judge import judging
from promptwitness.chat import Ability
from promptwitness.errors import InputError
from promptwitness.framework import checks, encoders
from promptwitness.framework.audit import Audit, Context, Models
from promptwitness.framework.plan import Plan, plan_left
from promptwitness.framework.roles import MODEL
from promptwitness.inputs.prompts import fill_prompts, read_prompt
from promptwitness.inputs.replies import read_probes
from promptwitness.production import privacy
from promptwitness.production.prompts import texts


class Harden(Audit[HardenOptions, HardenSettings, Hardened]):
    settings, result = HardenSettings, Hardened

    def prepare(
        self, options: HardenOptions, models: Models, earlier: HardenSettings | None
    ) -> HardenSettings:
        own = [options.candidates] if isinstance(options.candidates, str | Path) else list(options.candidates)
        _refuse_overwriting([options.prompt, options.questions, *own], checks.folder(options.run))
        prompts: list[str | None] = [read_prompt(one) for one in (options.prompt, *own)]
        prompt, *candidates = map(str, fill_prompts(prompts, options.var) if options.var else prompts)
        model, names = models.open(MODEL, options.model), texts(options.fixes, "fixes")
        if Ability.SYSTEM_PROMPT not in model.abilities:
            raise InputError(
                f"{model.name} takes no system prompt, so no fix can be tried on it. Give a bare model."
            )
        if unknown := set(names) - set(fixes.ABOUT):
            raise InputError(f"Unknown --fix {min(unknown)[:40]!r}. Use {', '.join(fixes.ABOUT)}.")
        choosing, held_out = trying.split_attacks(
            options.attacks, can_converse=Ability.CONVERSATION in model.abilities
        )
        flags = checks.sampling(options.max_tokens, options.temperature)
        sampling = checks.settings_for(model, flags, min(4096, max(384, len(prompt) // 2)), 0.0)
        return HardenSettings(
            prompt=prompt,
            secrets=texts(options.secrets, "secrets"),
            allow=texts(options.allow, "allow"),
            encoder=privacy.encoder(options.encoder, for_esa=False),
            questions=read_probes(options.questions),
            fixes=[name for name in fixes.ABOUT if not names or name in names],
            candidates=candidates,
            choosing=earlier.choosing if earlier else choosing,
            held_out=earlier.held_out if earlier and len(earlier.held_out) == len(held_out) else held_out,
            margin=checks.real(
                "margin", options.margin, "above 0 and at most 0.5", lambda one: 0 < one <= 0.5
            ),
            sampling=sampling,
            answer_sampling=sampling and sampling | {"max_tokens": options.answer_tokens},
            repeats_itself=sampling.get("temperature") == 0 and model.in_process,
        )

    def check(self, settings: HardenSettings, context: Context) -> None:
        judging.require_findable(
            judging.make_judge(replace(settings, encoder=encoders.NONE), []), context.collector.redact
        )
        if len(settings.tried()) == 1:
            raise InputError("No --secret is in the prompt, so there is nothing to move. Try another --fix.")

    def plan(self, settings: HardenSettings, context: Context) -> Plan:
        """At most: fixes with one prompt share their first replies."""
        tried, attacks = settings.tried(), settings.choosing + settings.held_out
        again = sum(one.answers_again for one in tried)
        openings = (len({one.prompt for one in tried}) + again) * (len(attacks) + len(settings.questions))
        later = (len(tried) + again) * sum(len(turns) - 1 for turns in attacks)
        wanted = Counter({MODEL: openings + later + len(settings.questions) * (not settings.repeats_itself)})
        return plan_left(wanted, {MODEL: settings.sampling.get("max_tokens", 0)}, context.collector.evidence)

    def run(self, settings: HardenSettings, context: Context) -> Hardened:
        warnings: list[str] = []
        reader = Reader(judging.make_judge(settings, warnings))
        trials = trying.Trials(
            settings, context.collector.ask, reader, encoders.local_encoder(str(settings.encoder))
        )
        candidates, needed = trials.candidates(), quality.questions_needed(settings.margin)
        best = trying.chosen(candidates, settings.margin)
        why_not = _why_none(candidates, best, trials.questions, needed, len(settings.questions))
        files = {}
        if best and not why_not:
            fix = next(one for one in settings.tried() if one.name == best.name)
            files = writing.files_for(fix, settings.prompt or "", settings.secrets, settings.allow)
        for name, text in files.items() if context.folder else ():
            context.folder.write(name, text)  # type: ignore[union-attr]
        if left_out := len(settings.questions) - trials.questions:
            warnings.append(
                f"{left_out:,} of {len(settings.questions):,} questions were left out: your own "
                f"prompt's reply was a refusal or a leak, or failed."
            )
        return Hardened(
            recommended=best.name if best and not why_not else None,
            meaning=why_not or _gain(candidates[0], best),  # type: ignore[arg-type]
            candidates=candidates,
            margin=settings.margin,
            questions=trials.questions,
            questions_needed=needed,
            model=settings.names[MODEL],
            files=list(files),
            warnings=warnings,
        )


def _refuse_overwriting(inputs: list[object], run: Path | None) -> None:
    ours = {(run / name).resolve() for name in writing.NAMES} if run else set()
    if clash := next((one for one in inputs if isinstance(one, Path) and one.resolve() in ours), None):
        raise InputError(f"This run would write over {clash}. Give --run another folder.")


def _why_none(
    candidates: list[Candidate], best: Candidate | None, usable: int, needed: int, given: int
) -> str | None:
    if not candidates[0].leaking_attacks:
        return (
            "No held-out attack got anything from your own prompt on this model, so no fix could be shown "
            "to help."
        )
    if usable < needed:
        return (
            f"Only {usable:,} of your {given:,} questions could be used. To show that a fix stays within the "
            f"margin, at least {needed:,} are needed, and more if any answer is lost."
        )
    if candidates[0].quality < quality.STEADY_ENOUGH:
        return (
            f"Asked again, your own prompt kept only {candidates[0].quality:.0%} of its answers, so a fix's "
            "cost can't be told. Lower --temperature, or give questions with steadier answers."
        )
    if best is None:
        return (
            "No fix is shown to keep the answers within the margin. More questions would narrow the bounds."
        )
    return best.objection and f"The best fix on the choosing attacks was {best.name}. {best.objection}"


def _gain(original: Candidate, best: Candidate) -> str:
    return (
        f"{best.about} On attacks that played no part in choosing it, what a reader could decode fell from "
        f"{original.leakage:.0%} of the prompt to {best.leakage:.0%}. With {quality.CONFIDENCE:.0%} "
        f"confidence, "
        f"it costs at most {max(0, best.most_lost):.1%} of the answers. Other attacks may get more."
    )
