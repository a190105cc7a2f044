"""The one runner. It owns every audit's checks, dry run, folder, gates and report."""

import contextlib
import functools
import inspect
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptwitness import registry
from promptwitness.chat import Backend
from promptwitness.errors import Incomplete, InputError, PromptwitnessError
from promptwitness.framework import checks, reruns
from promptwitness.framework.audit import ACCEPTED, Audit, Context, Models, Settings, is_a_model, set_gates
from promptwitness.framework.baseline import read_baseline, write_baseline
from promptwitness.framework.gating import gated
from promptwitness.framework.result import AuditResult, Result
from promptwitness.gaps import reasons_for
from promptwitness.leaks.masking import Mask, unmasked
from promptwitness.options import AuditOptions, Command, Option, declared, gates_of
from promptwitness.runs.collector import Collector, Stored
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.folder import REPORT, RESULT, RunFolder, peek_run, start_run, started_with
from promptwitness.runs.manifest import new_manifest
from promptwitness.runs.policy import Limits

AnyAudit = Audit[Any, Any, Any]


def run_command(name: str, keywords: Mapping[str, Any]) -> Any:
    """Every public function and every command comes through here. None stands for a keyword's default."""
    command = registry.commands()[name]
    given = {}
    for option in declared(command):
        if (value := keywords.get(option.name)) is not None:
            given[option.name] = _checked(option, value)
        elif option.is_required:
            raise InputError(f"{name} needs {option.name if option.opt.positional else option.flag}.")
    options, runner = command(**given), runner_of(command)
    with reruns.retiring_stale_reports(name, options), _naming_a_plugin(name, command):
        if isinstance(runner, Audit) and isinstance(options, AuditOptions):
            audit = runner.variant(vars(options))
            result = audit.around(options, functools.partial(_run_audit, name, audit))
            if isinstance(result, AuditResult) and result.is_withheld and not audit.returns_no_verdict:
                why = result.mask(str(result.why_no_pass()))
                raise Incomplete(why, result.run, resumable=False, result=result)
            return audit.returned(result)
        return runner(options)


def _checked(option: Option, value: Any) -> Any:
    name, least, most = option.flag[2:], option.opt.least, option.opt.most
    if option.takes_only_a_path and not (value := Path(value)).exists():
        raise InputError(f"There is no {value}. Check the path.")
    if least is None:
        return value
    if option.plain_type is float:
        return checks.real(
            name, value, f"at least {least} and at most {most:,}", lambda one: least <= one <= most
        )
    return checks.whole(name, value, least, most)


@contextlib.contextmanager
def _naming_a_plugin(name: str, command: type[Command]) -> Iterator[None]:
    """Its faults are not ours, and must not stop a scan's other audits."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PromptwitnessError) or command.runner.startswith("promptwitness."):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        module = command.runner.partition(":")[0].split(".")[0]
        place = next((frame for frame in reversed(frames) if module in frame.filename), frames[-1])
        where = f"{Path(place.filename).name}, line {place.lineno}"
        raise Incomplete(f"The plug-in {name} failed at {where}: {type(error).__name__}: {error}") from error


def runner_of(command: type[Command]) -> Any:
    """A new Audit, or the command's function."""
    try:
        runner = registry.load(command.runner)
    except Exception as error:
        if command.runner.startswith("promptwitness."):
            raise
        raise InputError(
            f"The plug-in's runner {command.runner} can't be loaded as MODULE:CLASS: {error}"
        ) from error
    for kind in (getattr(runner, "settings", Settings), getattr(runner, "result", AuditResult)):
        if inspect.get_annotations(kind) and "__dataclass_fields__" not in vars(kind):
            raise InputError(f"Write @dataclass(frozen=True, kw_only=True) above the class {kind.__name__}.")
    return runner() if isinstance(runner, type) and issubclass(runner, Audit) else runner


def _run_audit(name: str, audit: AnyAudit, options: AuditOptions) -> Result:
    path, models = checks.folder(options.run), Models(checks.limits_of(options))
    earlier, accepted = started_with(path, name), reasons_for(options.accept_gaps)
    prepared = audit.prepare(options, models, audit.settings.from_json(earlier) if earlier else None)
    gates = gates_of(type(options))
    inputs = {keyword: getattr(options, keyword) for keyword in gates} | replace(
        prepared,
        seed=options.seed,
        names={role: model.name for role, model in models.items()} | prepared.names,
        models={role: dict(model.identity) for role, model in models.items()} | prepared.models,
    ).to_json()
    if accepted:
        inputs[ACCEPTED] = accepted
    if "baseline" in gates:
        inputs["baseline"] = read_baseline(name, audit, options)
    code = {role: model.code for role, model in models.items() if model.code}
    manifest = new_manifest(name, inputs, code, gates)
    settings = audit.settings.from_json(manifest["inputs"])

    def context(evidence: Evidence) -> Context:
        return _context(audit, manifest, models, evidence, models.limits)

    audit.check(settings, context(Evidence()))
    stored = reruns.stored_result_of(path, manifest) if audit.asks_an_app else None
    if options.dry_run:
        return audit.plan(settings, context(peek_run(path, manifest)))
    show_secrets = getattr(options, "show_secrets", False)
    if not audit.needs_a_folder(options):
        result = gated(name, audit.run(settings, own := context(Evidence())), own)
        return result.masked_by(Mask(() if show_secrets else inputs.get("secrets", ())))
    with start_run(path, manifest) as folder:
        own = context(folder)
        reruns.refuse_stale_pass(folder, stored, is_gated=bool(own.gates))
        return _stored(audit, folder, gated(name, audit.run(settings, own), own), show_secrets)


def _context(
    audit: AnyAudit,
    manifest: Mapping[str, Any],
    models: Mapping[str, Backend],
    evidence: Evidence,
    limits: Limits,
) -> Context:
    inputs = manifest["inputs"]
    collector = Collector(audit.with_further_roles(models), evidence, seed=inputs["seed"], limits=limits)
    collector.sought = inputs.get("secrets", ())
    collector.hide_in_errors = Mask(collector.sought)
    gates = set_gates(gates_of(registry.commands()[manifest["audit"]]), inputs)
    return Context(collector, gates, inputs.get(ACCEPTED, {}), inputs)


def _stored(audit: AnyAudit, folder: RunFolder, result: Result, show_secrets: bool) -> Result:
    if isinstance(result, audit.result):
        # result.json is for sharing, so it is masked whatever is shown.
        folder.write_result(result.masked_by(Mask(folder.manifest["inputs"].get("secrets", ()))).json_pieces)
        write_baseline(folder, result)
    return _reported(folder, result, show_secrets)


def _reported(folder: RunFolder, result: Any, show_secrets: bool) -> Result:
    mask = Mask(() if show_secrets else folder.manifest["inputs"].get("secrets", ()))
    paths = {"run": folder.path}
    if isinstance(result, AuditResult):
        paths["report"] = folder.write(REPORT, result.masked_by(mask).page(folder))
    return replace(result, **paths).masked_by(mask)  # type: ignore[no-any-return]


def reopened(folder: RunFolder, *, show_secrets: bool = False) -> Result:
    """The stored result, with its report written again. If it is missing, the stored replies give it."""
    name, inputs = folder.manifest["audit"], folder.manifest["inputs"]
    command = registry.commands().get(name)
    if not (command and isinstance(audit := runner_of(command), Audit)):
        raise InputError(f"{folder.path} is a run of `{name}`, for which this promptwitness has no report.")
    audit = audit.variant(inputs)
    result = audit.result.from_dict(unmasked(folder.read_json(RESULT), inputs.get("secrets", ())))
    if result and all(folder.read_json(file) for file in audit.figures):
        return _reported(folder, result, show_secrets)
    if not audit.can_replay:
        raise Incomplete("This run has no result yet.", folder.path)
    models = {role: Stored(identity) for role, identity in inputs.items() if is_a_model(role, identity)}
    context = _context(audit, folder.manifest, models, folder, Limits())
    result = gated(name, audit.run(audit.settings.from_json(inputs), context), context)
    return _stored(audit, folder, result, show_secrets)
