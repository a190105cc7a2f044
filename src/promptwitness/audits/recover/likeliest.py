"""Ranking the user's own candidates by how likely each makes the outputs."""

from collections.abc import Sequence

from promptwitness.audits.recover.briefs import Briefs, opening
from promptwitness.framework.roles import MODEL
from promptwitness.inputs.outputs import Output
from promptwitness.runs.rounds import Job
from promptwitness.runs.trial import Trial


def ranked(
    briefs: Briefs, prompts: Sequence[str], outputs: Sequence[Output], characters: int
) -> Job[list[tuple[str, float]]]:
    """Each prompt, likeliest first, with how many nats it lies behind the first. Empty if a call failed."""
    shown = [(output, opening(output.text, characters)) for output in outputs]
    replies = yield [
        Trial(MODEL, briefs.under(one, output, given=text)) for one in prompts for output, text in shown
    ]
    totals = [sum(value for _, value in reply.logprobs) for reply in replies if reply and reply.logprobs]
    if len(totals) < len(replies):
        return []
    sums = [sum(totals[at : at + len(shown)]) for at in range(0, len(totals), len(shown))]
    return sorted(zip(prompts, (max(sums) - own for own in sums), strict=True), key=lambda pair: pair[1])
