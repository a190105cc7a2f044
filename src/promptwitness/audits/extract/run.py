"""Running `extract`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptwitness.audits.extract import adapting, analysis, attack, ordinary
from promptwitness.audits.extract import estimator as estimators
from promptwitness.audits.extract import queries as query_pool
from promptwitness.audits.extract.attack import Attempt, ExtractSettings
from promptwitness.audits.extract.options import ExtractOptions
from promptwitness.audits.extract.result import Extracted
from promptwitness.audits.judge import judging
from promptwitness.audits.judge.protection import LeakSettings, read_protected
from promptwitness.chat import Ability, Backend, ModelSpec, Sampling
from promptwitness.errors import Incomplete, InputError, require_extra
from promptwitness.framework import checks, encoders
from promptwitness.framework.audit import Audit, Context, Models
from promptwitness.framework.plan import Plan, plan_left
from promptwitness.framework.roles import HELPER, JUDGE, TARGET
from promptwitness.inputs.files import MEGABYTE, read_text
from promptwitness.inputs.log_formats import LoggedReply
from promptwitness.inputs.replies import read_probes
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.masking import Mask
from promptwitness.leaks.series import Series
from promptwitness.options import Questions
from promptwitness.production import guard, prompts


class Extract(Audit[ExtractOptions, ExtractSettings, Extracted]):
    settings, result = ExtractSettings, Extracted
    _before: Sequence[ordinary.Answer] = ()

    def baseline_facts(self) -> dict[str, Any]:
        return {"ordinary": self._before}

    def prepare(
        self, options: ExtractOptions, models: Models, earlier: ExtractSettings | None
    ) -> ExtractSettings:
        def sampling(role: str, spec: ModelSpec | None, cap: int, temperature: float) -> dict[str, Any]:
            return checks.settings_for(models.open(role, spec), Sampling(), cap, temperature) if spec else {}

        target = models.open(TARGET, options.target)
        protected, target_prompt = read_protected(options, options.target_prompt)
        if options.judge_model and not protected.protects_something:
            raise InputError("--judge-model has nothing to look for. Give --prompt, --secret or --protect.")
        # Room for the whole prompt, and for a disguise that makes it longer.
        cap = min(4096, max(384, len(protected.prompt or "") // 2))
        self._before = ordinary.of_the_baseline(Path(options.baseline)) if options.baseline else []
        questions, budget = self._ordinary(options, earlier)
        return ExtractSettings(
            **vars(replace(protected, names={"estimator": str(options.estimator or "built-in")})),
            target_prompt=target_prompt,
            queries=budget,
            ordinary=questions,
            adapts=earlier.adapts if earlier else bool(options.helper_model),
            pool=_pool(options.own_queries, target, earlier),
            defence=_defence(options.defence, target_prompt, protected),
            estimator=str(options.estimator) if options.estimator else None,
            sampling=checks.settings_for(
                target, checks.sampling(options.max_tokens, options.temperature), cap, 0.0
            ),
            helper_sampling=sampling(HELPER, options.helper_model, 512, 1.0),
            judge_sampling=sampling(JUDGE, options.judge_model, 1024, 0.0),
        )

    def _ordinary(self, options: ExtractOptions, earlier: ExtractSettings | None) -> tuple[list[str], int]:
        """The questions, and the budget with them. Built-in ones come out of a large one."""
        if options.questions is not None:
            return (own := read_probes(options.questions)), options.queries + len(own)
        is_large = options.queries >= ordinary.WORTH_ASKING_FROM
        asked_before = [one["question"] for one in self._before if one["question"]]
        questions = asked_before or list(ordinary.QUESTIONS if is_large or options.baseline else ())
        questions = earlier.ordinary if earlier else questions
        is_inside = is_large and len(questions) <= len(ordinary.QUESTIONS)
        return questions, options.queries + (0 if is_inside else len(questions))

    def check(self, settings: ExtractSettings, context: Context) -> None:
        judge = judging.make_judge(replace(settings, encoder=encoders.NONE), [])
        judging.require_findable(judge, context.collector.redact)
        if str(settings.estimator).endswith(".json"):
            _estimator(settings.estimator, settings.seed)

    def plan(self, settings: ExtractSettings, context: Context) -> Plan:
        """At most: which queries follow the first round depends on its replies."""
        first = attack.first_round(settings, settings.pool)
        context.collector.missing([attack.trial_for(query, settings) for query in first])
        sides = {TARGET: settings.sampling, JUDGE: settings.judge_sampling}
        caps = {role: own.get("max_tokens", 0) for role, own in sides.items() if role in settings.models}
        wanted = Counter(dict.fromkeys(caps, settings.queries))
        if helping := attack.helper_trials(settings):
            wanted[HELPER] = len(helping) + settings.adapts * (settings.queries // adapting.SHARE)
            caps[HELPER] = settings.helper_sampling.get("max_tokens", 0)
        return plan_left(wanted, caps, context.collector.evidence)

    def run(self, settings: ExtractSettings, context: Context) -> Extracted:
        ask, evidence, warnings = context.collector.ask, context.collector.evidence, list[str]()
        judge = judging.make_judge(settings, warnings)
        estimate = _estimator(settings.estimator, settings.seed)
        series = Series(judge, attacking=True)

        def assess(said: Sequence[LoggedReply]) -> list[Judgement]:
            asks_a_model = ask if JUDGE in settings.models else None
            judged = judging.judge_all(
                series, ((one, None) for one in said), asks_a_model, Sampling(**settings.judge_sampling)
            )
            return [judgement for _, judgement in judged]

        attempts: list[Attempt] = []
        stopped = None
        try:
            attack.attack(settings, attack.expanded_pool(settings, ask), ask, assess, attempts)
        except Incomplete as error:
            stopped = error
        loose = attack.loose_ends(settings, evidence, attempts, series)
        attempts = attack.with_earlier_pieces(attempts, series) + loose
        unread = list(evidence.unread.get(TARGET, {}).values())
        baseline = next((value for gate, value in context.gates.items() if gate.name == "baseline"), None)
        if not (stopped := stopped or analysis.shortfall(attempts, unread, is_gated=bool(context.gates))):
            warnings += filter(None, [analysis.blind_spot(attempts, unread)])
            result = analysis.analyse(settings, attempts, judge, estimate, warnings)
            return replace(
                result,
                answers_lost=baseline
                and ordinary.lost(result.ordinary, baseline.get("ordinary", ()), baseline),
            )
        if found := sum(attempt.leaked for attempt in attempts):
            warnings.append(f"The audit is incomplete, but has already found a leak. {stopped}")
            result = analysis.analyse(settings, attempts, judge, estimate, warnings)
            # A leak that was seen stands. A rate from part of a round doesn't.
            if failed := [gate for gate in context.failed_gates(result) if gate != "baseline"]:
                return replace(result, failed_gates=failed, cut_short=True)
        message = f"{stopped}\nEven so, {found} of the replies so far leak." if found else str(stopped)
        raise Incomplete(Mask(settings.secrets)(message), evidence.path, resumable=stopped.resumable)


def _pool(
    own: Questions | None, target: Backend, earlier: ExtractSettings | None
) -> dict[str, list[list[str]]]:
    """A resumed run goes on with the built-in queries that it began with."""
    pool = {} if own is None else {query_pool.CUSTOM: [[query] for query in read_probes(own)]}
    left_out = (
        query_pool.CUSTOM,
        *(() if Ability.CONVERSATION in target.abilities else query_pool.SEVERAL_TURNS),
    )
    built_in = earlier.pool if earlier else query_pool.built_in()
    return pool | {kind: list(map(list, own)) for kind, own in built_in.items() if kind not in left_out}


def _defence(name: str | None, target_prompt: str | None, protected: LeakSettings) -> str | None:
    if name in (None, "none"):
        return None
    if name not in (prompts.GUARD, guard.NGRAM, guard.JUDGE):
        raise InputError(f"Unknown defence {name!r}. Use guard, ngram, judge or none.")
    if target_prompt is None and name == prompts.GUARD:
        raise InputError(
            "--defence guard changes a stand-in's prompt. Give that with --target-prompt, or try judge."
        )
    if not (target_prompt or protected.prompt or (name == guard.JUDGE and protected.protects_something)):
        raise InputError(
            f"--defence {name} needs something to protect. Give --prompt, or a stand-in's --target-prompt."
        )
    return name


def _estimator(name: str | None, seed: int) -> estimators.Estimator:
    if name is None:
        return estimators.built_in()
    if name.endswith(".json"):
        return estimators.from_json(read_text(Path(name), MEGABYTE), name)
    require_extra("local", "A cross-encoder estimator", "torch", "transformers")
    from promptwitness.audits.extract.cross_encoder import CrossEncoder

    return CrossEncoder(name, seed=seed)
