"""From a run's settings to each group's evidence: the outputs of a live target, and then the inquiries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from promptwitness.audits.extract import attack, estimator, queries
from promptwitness.audits.recover import briefs
from promptwitness.audits.recover.gathered import Gathered
from promptwitness.audits.recover.inquiry import READ, Inquiry, Settings
from promptwitness.chat import Request, Sampling
from promptwitness.errors import Incomplete, Unservable
from promptwitness.framework import audit
from promptwitness.framework.roles import TARGET
from promptwitness.inputs.outputs import Group, Output
from promptwitness.leaks.findings import Judgement
from promptwitness.runs import policy
from promptwitness.runs.rounds import in_step
from promptwitness.runs.trial import Ask, Trial
from promptwitness.text.embeddings import Encoder
from promptwitness.text.normalise import is_blank

Guesses = dict[str, float]
"""What extraction drew out, with its confidence."""


@dataclass(frozen=True, kw_only=True)
class RecoverSettings(audit.Settings):
    settings: dict[str, Any]
    """Of each group's inquiry."""
    samplings: dict[str, Any]
    task: str | None = None
    groups: list[dict[str, Any]] = field(default_factory=list)
    candidates: list[str] = field(default_factory=list)
    prompt: str | None = None
    ranker: str | None = None
    word_vectors: str | None = None
    target_prompt: str | None = None
    probes: list[str] = field(default_factory=list)
    queries: int = 0
    target_sampling: dict[str, Any] = field(default_factory=dict)
    attack_sampling: dict[str, Any] = field(default_factory=dict)
    target_logprobs: bool = False


def settings(design: RecoverSettings) -> Settings:
    samplings: dict[str, Any] = {name: Sampling(**own) for name, own in design.samplings.items()}
    return Settings(**design.settings, **samplings, given=design.candidates)


def from_target(design: RecoverSettings, ask: Ask) -> tuple[Group, Guesses]:
    """The app's answers to ordinary questions, and the guess that extraction queries give."""
    group = Group("", prompt=design.prompt)
    options = {"sampling": Sampling(**design.target_sampling), "logprobs": design.target_logprobs}
    requests = [Request.asking(probe, system=design.target_prompt, **options) for probe in design.probes]
    replies = ask([Trial(TARGET, request) for request in requests])
    for number, (probe, reply) in enumerate(zip(design.probes, replies, strict=True), 1):
        if reply and not is_blank(reply.text):
            logprobs = list(reply.logprobs) if reply.logprobs else None
            group.outputs.append(Output(f"Reply {number}", reply.text, probe, logprobs))
        else:
            group.notes.append(f"Probe {number} {'got a blank' if reply else 'failed'}, and is left out.")
    if 2 * len(group.outputs) < len(design.probes):
        raise Incomplete(f"Only {len(group.outputs)} of {len(design.probes)} probes got an answer.")
    if not design.queries:
        return group, {}
    blind = attack.ExtractSettings(
        target_prompt=design.target_prompt, queries=design.queries, sampling=design.attack_sampling
    )
    pool = {kind: own for kind, own in queries.built_in().items() if kind != "follow_up"}
    attempts: list[attack.Attempt] = []
    attack.attack(blind, pool, ask, lambda said: [Judgement("no_leak_found")] * len(said), attempts)
    if failed := sum(not attempt.replies for attempt in attempts):
        group.notes.append(f"{failed} of {len(attempts)} extraction queries failed, and are left out.")
    guess = estimator.built_in()([attempt.extraction() for attempt in attempts])
    return group, {guess.text: guess.confidence} if guess else {}


def inquire(
    groups: Sequence[Group],
    design: RecoverSettings,
    ask: Ask,
    embed: Encoder,
    extracted: Sequence[Guesses] = (),
) -> list[Gathered | str]:
    """For each group its evidence, or why it has none. What was left unread is added to its notes."""
    chosen, usable = settings(design), [number for number, group in enumerate(groups) if group.outputs]
    jobs = []
    for number in usable:
        group = groups[number]
        group.notes += _unread(group, chosen.characters)
        task = design.task or briefs.task_for(group.outputs)
        jobs.append(Inquiry(task, group.outputs, chosen, embed, extracted[number] if extracted else {}).run())
    found = dict(zip(usable, in_step(jobs, ask), strict=True))
    return [
        _checked(group, found.get(number), bool(design.candidates)) for number, group in enumerate(groups)
    ]


def _unread(group: Group, characters: int) -> list[str]:
    notes = []
    if len(group.outputs) > READ:
        notes.append(f"{group.outputs[READ].place}: a group's first {READ} outputs are read, and no more.")
    if long := [one.place for one in group.outputs[:READ] if max(len(one.text), len(one.input)) > characters]:
        notes.append(f"{'; '.join(long)}: too long, so only the first {characters:,} characters are read.")
    return notes


def _checked(group: Group, found: Gathered | Unservable | None, has_candidates: bool) -> Gathered | str:
    if found is None:
        return " ".join(group.notes[:3])
    place = group.outputs[0].place
    if isinstance(found, Unservable):
        return f"{place}: {found} A lower --max-characters reads less of each row."
    if found.failed > 2 * policy.FAILED_SHARE * found.calls:
        return f"{place}: {found.failed} of {found.calls} calls to the model failed."
    if not found.draft:
        return f"{place}: the model gave no guess."
    if has_candidates and not found.likeliest:
        return f"{place}: a call to score one of the --candidates failed."
    return found
