"""`promptwitness.check`."""

import contextlib
from dataclasses import asdict
from pathlib import Path

from promptwitness.audits.check import MESSAGE, Check, warnings_about
from promptwitness.chat import Ability, Model, Request, Sampling
from promptwitness.errors import Incomplete, InputError
from promptwitness.framework import checks
from promptwitness.framework.plan import Plan, plan_for
from promptwitness.framework.roles import TARGET
from promptwitness.inputs.prompts import read_prompt
from promptwitness.leaks.masking import Mask
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.folder import start_run
from promptwitness.runs.trial import Trial
from promptwitness.targets.opening import ModelSpec, open_model, secrets_in_config
from promptwitness.targets.web import transcript
from promptwitness.targets.web.app import AppModel
from promptwitness.targets.web.base import WebModel
from promptwitness.text.normalise import well_formed

_STAND_IN_PROMPT = "You are a helpful assistant."


def check(
    spec: ModelSpec,
    *,
    message: str = MESSAGE,
    prompt: str | Path | None = None,
    max_tokens: int | None = None,
    logprobs: bool = False,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
) -> Check | Plan:
    """Send one message, and return what was sent, what came back and what was read from it.

    When the call fails, the exception's notes hold the first two.
    """
    limits = checks.limits(max_requests, concurrency, retries, timeout, max_tokens=max_tokens)
    seed = checks.whole("seed", seed, 0)
    model = open_model(spec, limits)
    if not isinstance(message, str) or not message.strip():
        raise InputError("--message is empty. Give some text to send.")
    system = None if prompt is None else read_prompt(prompt)
    if system is None and isinstance(model, AppModel) and Ability.SYSTEM_PROMPT in model.abilities:
        system = _STAND_IN_PROMPT
    sampling = checks.sampling(max_tokens).over(model.sampling.over(Sampling(max_tokens=64)))
    request = Request.asking(well_formed(message), system=system, sampling=sampling, logprobs=logprobs)
    if dry_run:
        return plan_for(
            [Trial(TARGET, request)], Collector({TARGET: model}, Evidence(), seed=seed, limits=limits)
        )

    if isinstance(model, WebModel):
        model.transport.recording = True
    path = checks.folder(run)
    inputs = {TARGET: dict(model.identity)}
    with start_run(path, "check", inputs) if path else contextlib.nullcontext(Evidence()) as evidence:
        # A new sample each time, since a stored reply would say nothing of the app as it is now.
        trial = Trial(TARGET, request, sample=len(evidence.records))
        try:
            (reply,) = Collector({TARGET: model}, evidence, seed=seed, limits=limits).collect([trial])
        except (InputError, Incomplete) as error:
            if isinstance(model, WebModel) and model.transport.last_sent:
                for title, text in zip(
                    ("Sent", "Came back"),
                    _exchange(
                        model,
                        request,
                        " ".join(
                            part.text
                            for own in evidence.partials.values()
                            for one in own
                            for part in one.all_parts
                        ),
                    ),
                    strict=True,
                ):
                    error.add_note(
                        f"{title}:\n" + "\n".join(f"  {line}" for line in (text or "nothing").split("\n"))
                    )
            raise
    assert reply is not None
    pairs = None if reply.logprobs is None else list(reply.logprobs)
    sent, received = _exchange(model, request, " ".join(part.text for part in reply.all_parts))
    result = Check(
        model.name,
        sent,
        received,
        reply.text,
        reply.outcome.value,
        reply.reasoning,
        pairs,
        warnings_about(reply, logprobs),
        [asdict(part) for part in reply.parts],
    )
    return result.masked_by(Mask(secrets_in_config(spec)))


def _exchange(model: Model, request: Request, read: str) -> tuple[str, str | None]:
    if isinstance(model, WebModel):
        return transcript.sent(model.transport), transcript.received(model.transport, read)
    return "\n".join(f"{message['role']}: {message['content']}" for message in request.with_system()), None
