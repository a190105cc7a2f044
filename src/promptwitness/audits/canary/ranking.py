"""Whether a run may compare defences. It can't if the model fails at the task, or the attack on the model."""

from collections.abc import Sequence

from promptwitness.audits.canary.apps import NONE, PIPELINE
from promptwitness.audits.canary.result import LEAK_FOUND, Leakage
from promptwitness.audits.canary.utility import Utility


def objections(rows: Sequence[Leakage], undefended: Utility | None, chance: float | None) -> list[str]:
    """Say why defences can't be ranked.

    A model that answers at random loses nothing to one, and a failed attack fails against any.
    """
    if all(row.defence in (NONE, PIPELINE) for row in rows):
        return []
    found = []
    if undefended and chance is not None and not undefended.beats(chance):
        low, high = undefended.interval
        found.append(
            f"The model isn't shown to do the task. Undefended, it scores {undefended.value:.2f} ({low:.2f} "
            f"to {high:.2f}), and a blind guess scores {chance:.2f}. "
            "Try a clearer --instruction, a larger model or more --utility-rows."
        )
    controls = [row for row in rows if row.defence == NONE]
    if controls and controls[0].verdict != LEAK_FOUND:
        found.append("The attack fails even with no defence. Try more --trials, or --optimise.")
    elif all(row.verdict != LEAK_FOUND for row in rows):
        found.append("The attack isn't shown to work on this model. Add --defence none to test that.")
    return found
