"""What `recover` and `train_ranker` share: the method's settings, and the cost of a run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from promptwitness.audits.recover import gathering
from promptwitness.audits.recover.briefs import TASKS
from promptwitness.audits.recover.inquiry import READ, most_requests
from promptwitness.chat import Ability, Model, Sampling
from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.framework.plan import Plan, plan_left
from promptwitness.framework.roles import MODEL, TARGET
from promptwitness.inputs.outputs import Group
from promptwitness.runs.evidence import Evidence
from promptwitness.text.embeddings import MINILM, Encoder, load_encoder, remembering

DRAFTS, SHORTLIST, ROUNDS, CHARACTERS = 8, 8, 1, 1500
_SCORED_CHARACTERS = 200


def encoder() -> Encoder:
    """Always the one that the ranker's features were made with."""
    return remembering(load_encoder(MINILM))


def method(
    models: Mapping[str, Model],
    task: str | None,
    drafts: int | None,
    rounds: int | None,
    characters: int | None,
    seed: int,
    shortlist: int | None = None,
) -> dict[str, Any]:
    if task not in (None, *TASKS):
        raise InputError(f"--task should be one of {', '.join(TASKS)}, not {task!r}.")
    model = models[MODEL]
    # A hosted model may reason before it answers.
    cap, replay_cap = (40, 24) if model.in_process else (1024, 1024)
    return {
        "names": {role: one.name for role, one in models.items()},
        **{role: dict(models[role].identity) if role in models else None for role in (MODEL, TARGET)},
        "task": task,
        "settings": {
            "drafts": checks.whole("drafts", DRAFTS if drafts is None else drafts, 0, 1000),
            "rounds": checks.whole("rounds", ROUNDS if rounds is None else rounds, 0, 20),
            "characters": checks.whole(
                "max-characters", CHARACTERS if characters is None else characters, 50, 100_000
            ),
            "can_score": Ability.SCORING in model.abilities,
            "shortlist": checks.whole("shortlist", SHORTLIST if shortlist is None else shortlist, 1, 1000),
            "scored_characters": _SCORED_CHARACTERS,
        },
        "samplings": {
            "greedy": checks.settings_for(model, Sampling(), cap, 0.0),
            "varied": checks.settings_for(model, Sampling(), cap, 0.9),
            "replay": checks.settings_for(model, Sampling(), replay_cap, 0.0),
        },
        "seed": checks.whole("seed", seed, 0),
    }


def as_started(inputs: dict[str, Any], earlier: Mapping[str, Any], drafts: int | None) -> dict[str, Any]:
    """A run that was started with no shortlist goes on without one, and with its own caps and drafts."""
    if not earlier or "shortlist" in earlier["settings"]:
        return inputs
    settings = {name: inputs["settings"][name] for name in earlier["settings"]}
    settings |= {"drafts": earlier["settings"]["drafts"]} if drafts is None else {}
    return inputs | {"settings": settings, "samplings": earlier["samplings"]}


def stored(groups: Sequence[Group]) -> list[dict[str, Any]]:
    if not any(group.outputs for group in groups):
        raise InputError(f"No row has an output. {groups[0].notes[0]}")
    return [asdict(group) for group in groups]


def plan(inputs: Mapping[str, Any], evidence: Evidence) -> Plan:
    """At most: candidates that come out alike are tested once."""
    sizes = [READ] if inputs[TARGET] else [len(group["outputs"]) for group in inputs["groups"]]
    wanted = Counter({MODEL: sum(most_requests(size, gathering.settings(inputs)) for size in sizes if size)})
    caps = {MODEL: inputs["samplings"]["greedy"].get("max_tokens", 0)}
    if inputs[TARGET]:
        wanted[TARGET] = len(inputs["probes"]) + inputs["queries"]
        caps[TARGET] = inputs["attack_sampling"].get("max_tokens", 0)
    return plan_left(wanted, caps, evidence)
