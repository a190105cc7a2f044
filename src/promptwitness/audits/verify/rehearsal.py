"""What the test can catch: it is run again with the reference, under an edited prompt, as its target."""

import math
from typing import Any

from promptwitness.audits.verify import writing
from promptwitness.audits.verify.examination import examine
from promptwitness.audits.verify.setup import Setup
from promptwitness.errors import InputError
from promptwitness.framework.roles import REFERENCE, REHEARSAL
from promptwitness.text import edits

REWORDINGS = {f"level-{level}": level for level in writing.LEVELS}
EDITS = (*edits.SIZES, *REWORDINGS)


def caught_at(setup: Setup, size: str, count: int) -> list[int | None]:
    """For each of some random edits, the requests after which it was caught, or None."""
    if size in REWORDINGS:
        prompts = writing.rewordings(setup, REWORDINGS[size], count)
        if len(prompts) < count:
            raise InputError(
                f"The helper model wrote {len(prompts)} usable rewordings of {count}. Try another."
            )
    else:
        rng = setup.rng(size)
        prompts = [edits.edited(setup.prompt, size, rng) for _ in range(count)]
    found = [examine(setup, REHEARSAL, prompt, [REFERENCE])[0] for prompt in prompts]
    return [one.requests[-1] if one.p_value <= setup.settings.alpha else None for one in found]


def would_catch(setup: Setup) -> list[dict[str, Any]]:
    """From the largest edit down, until a size is mostly missed."""
    rows = []
    for size in edits.SIZES:
        found = caught_at(setup, size, setup.settings.rehearsals)
        caught = len(found) - found.count(None)
        rows.append({"edit": size, "caught": caught, "tried": len(found)})
        if 2 * caught < len(found):
            break
    return rows


def enough_for_most(found: list[int | None]) -> int | None:
    """The requests that caught four edits in five."""
    caught, wanted = sorted(filter(None, found)), math.ceil(0.8 * len(found))
    return caught[wanted - 1] if len(caught) >= wanted else None
