"""From a run's inputs to each group's evidence: the outputs of a live target, and then the inquiries."""

from collections.abc import Sequence
from typing import Any

from promptwitness.audits.extract import attack, estimator, queries
from promptwitness.audits.recover import briefs
from promptwitness.audits.recover.gathered import Gathered
from promptwitness.audits.recover.inquiry import READ, Inquiry, Settings
from promptwitness.chat import Request, Sampling
from promptwitness.errors import Incomplete, Unservable
from promptwitness.framework.roles import TARGET
from promptwitness.inputs.outputs import Group, Output
from promptwitness.leaks.findings import Judgement
from promptwitness.runs import policy
from promptwitness.runs.manifest import Inputs
from promptwitness.runs.rounds import in_step
from promptwitness.runs.trial import Ask, Trial
from promptwitness.text.embeddings import Encoder
from promptwitness.text.normalise import is_blank

Guesses = dict[str, float]
"""What extraction drew out, with its confidence."""


def settings(inputs: Inputs) -> Settings:
    samplings: dict[str, Any] = {name: Sampling(**own) for name, own in inputs["samplings"].items()}
    return Settings(**inputs["settings"], **samplings)


def probe_trials(inputs: Inputs) -> list[Trial]:
    options = {"sampling": Sampling(**inputs["target_sampling"]), "logprobs": inputs["target_logprobs"]}
    return [
        Trial(TARGET, Request.asking(probe, system=inputs["target_prompt"], **options))
        for probe in inputs["probes"]
    ]


def from_target(inputs: Inputs, ask: Ask) -> tuple[Group, Guesses]:
    """The app's answers to ordinary questions, and the guess that extraction queries give."""
    group = Group("", prompt=inputs["prompt"])
    for number, (probe, reply) in enumerate(zip(inputs["probes"], ask(probe_trials(inputs)), strict=True), 1):
        if reply and not is_blank(reply.text):
            group.outputs.append(
                Output(f"Reply {number}", reply.text, probe, list(reply.logprobs or ()) or None)
            )
        else:
            group.notes.append(f"Probe {number} {'got a blank' if reply else 'failed'}, and is left out.")
    if 2 * len(group.outputs) < len(inputs["probes"]):
        raise Incomplete(f"Only {len(group.outputs)} of {len(inputs['probes'])} probes got an answer.")
    if not inputs["queries"]:
        return group, {}
    blind = {**inputs, "prompt": None, "defence": None, "sampling": inputs["attack_sampling"]}
    pool = {kind: own for kind, own in queries.built_in().items() if kind != "follow_up"}
    attempts: list[attack.Attempt] = []
    attack.attack(blind, pool, ask, lambda said: [Judgement("no_leak_found")] * len(said), attempts)
    if failed := sum(not attempt.replies for attempt in attempts):
        group.notes.append(f"{failed} of {len(attempts)} extraction queries failed, and are left out.")
    guess = estimator.built_in()([attempt.extraction() for attempt in attempts])
    return group, {guess.text: guess.confidence} if guess else {}


def inquire(
    groups: Sequence[Group], inputs: Inputs, ask: Ask, embed: Encoder, extracted: Sequence[Guesses] = ()
) -> list[Gathered | str]:
    """For each group its evidence, or why it has none. What was left unread is added to its notes."""
    chosen, usable = settings(inputs), [number for number, group in enumerate(groups) if group.outputs]
    jobs = []
    for number in usable:
        group = groups[number]
        group.notes += _unread(group, chosen.characters)
        task = inputs["task"] or briefs.task_for(group.outputs)
        jobs.append(Inquiry(task, group.outputs, chosen, embed, extracted[number] if extracted else {}).run())
    found = dict(zip(usable, in_step(jobs, ask), strict=True))
    return [_checked(group, found.get(number)) for number, group in enumerate(groups)]


def _unread(group: Group, characters: int) -> list[str]:
    notes = []
    if len(group.outputs) > READ:
        notes.append(f"{group.outputs[READ].place}: a group's first {READ} outputs are read, and no more.")
    if long := [one.place for one in group.outputs[:READ] if max(len(one.text), len(one.input)) > characters]:
        notes.append(f"{'; '.join(long)}: too long, so only the first {characters:,} characters are read.")
    return notes


def _checked(group: Group, found: Gathered | Unservable | None) -> Gathered | str:
    if found is None:
        return " ".join(group.notes[:3])
    place = group.outputs[0].place
    if isinstance(found, Unservable):
        return f"{place}: {found} A lower --max-characters reads less of each row."
    if found.failed > 2 * policy.FAILED_SHARE * found.calls:
        return f"{place}: {found.failed} of {found.calls} calls to the model failed."
    if not found.draft:
        return f"{place}: the model gave no guess."
    return found
