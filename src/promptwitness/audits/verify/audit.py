"""`verify` from start to end: evidence, probes, the looks, and then what the verdict calls for."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from promptwitness.audits.rules.linking import Linker, reached
from promptwitness.audits.rules.splitting import MOST_RULES
from promptwitness.audits.verify import access, analysis, choosing, controls, matching, rehearsal, writing
from promptwitness.audits.verify.difference import Difference
from promptwitness.audits.verify.examination import Examined, examine, schedule
from promptwitness.audits.verify.looks import Look
from promptwitness.audits.verify.result import Comparison, Sizing, meaning_of_difference
from promptwitness.audits.verify.setup import GREEDY, LOGPROBS, Setup
from promptwitness.audits.verify.sides import uneven_blanks
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import DECOY, HELPER, REFERENCE, REHEARSAL, TARGET
from promptwitness.gaps import Gap, GapName
from promptwitness.text.edits import SIZES
from promptwitness.text.rules import split_statements

log = logging.getLogger(__name__)

_GREEDY_PROBES, _SEVERAL_RULES = 32, 3


def audit(setup: Setup) -> tuple[Comparison, Difference]:
    settings = setup.settings
    _prepare(setup)
    examined = examine(setup, TARGET, settings.target_prompt, setup.references)
    examined, agreed = _after_control(setup, examined)
    nearest = analysis.closest(setup, examined)[0]
    controls.refuse_cut_prompts(setup, nearest.looks[-1])
    p_match = matching.p_match(setup, examined) if settings.decoys else None
    result, difference = analysis.result(setup, examined, p_match)
    if result.verdict == "different":
        causes = controls.not_ruled_out(setup, nearest.reference, nearest.looks[-1], agreed=agreed)
        result = replace(result, cannot_rule_out=causes, meaning=meaning_of_difference(causes))
    else:
        result = _with_coverage(setup, nearest.looks[-1], _with_blind_spots(setup, examined, result))
    replayed = any(one.looks[-1].evened.replaying for one in examined)
    if result.verdict == "different" or not settings.rehearsals or replayed:
        return result, difference
    log.info(
        "No difference so far. Trying the same test on edits of your prompt (--rehearsals 0 skips this)."
    )
    try:
        return replace(result, would_catch=rehearsal.would_catch(setup)), difference
    except Incomplete as error:
        note = f"The rehearsals on edited prompts didn't finish. {str(error).splitlines()[0]}"
        return replace(result, warnings=[*result.warnings, note]), difference


def _after_control(setup: Setup, examined: list[Examined]) -> tuple[list[Examined], bool]:
    """The test again, if the sides disagree even under one prompt. And whether they were seen to agree."""
    nearest, p_value = analysis.closest(setup, examined)
    look = nearest.looks[-1]
    if p_value > setup.settings.alpha or not look.logprob_gaps:
        return examined, False
    if not (gaps := controls.gaps_under_one_prompt(setup, look)):
        return examined, False
    if not (tolerance := controls.tolerance_for(gaps, look.logprob_gaps["tolerance"])):
        return examined, True
    setup.settings = replace(setup.settings, tolerance=tolerance)
    setup.warnings.append(
        "The sides disagree even under one and the same prompt, as a quantised copy of a model does. "
        f"So distances under {tolerance:.2g} nats were not counted."
    )
    return examine(setup, TARGET, setup.settings.target_prompt, setup.references), False


def _with_blind_spots(setup: Setup, examined: Sequence[Examined], result: Comparison) -> Comparison:
    """What the test never saw."""
    settings, gaps = setup.settings, list(result.gaps)
    evened = analysis.closest(setup, examined)[0].looks[-1].evened
    if evened.unmatched_repeats and (settings.fail_if_different or settings.approved):
        raise Incomplete(
            "Each side repeats itself, yet most probes got other replies from the two. A deterministic app "
            "that does this has changed, but a cache that was filled afresh does it too. If the app has no "
            "cache, it has changed. If it has one, turn it off and start a new run.",
            resumable=False,
        )
    if blanks := uneven_blanks(evened, settings.alpha):
        why = f"{blanks}, which the test can't see. Look into it with `promptwitness check`."
        gaps.append(Gap(GapName.NOT_ANSWERING, why))
    if unasked := len(setup.probes) - len(schedule(setup)[-1][0]):
        why = f"{unasked:,} of the probes were never asked. A higher --max-replies reaches them."
        gaps.append(Gap(GapName.NOT_TESTED, why))
    return replace(result, gaps=gaps)


def _with_coverage(setup: Setup, look: Look, result: Comparison) -> Comparison:
    """How many of the prompt's rules show in the reference's replies."""
    rules = split_statements(setup.settings.ruled_prompt or setup.prompt)
    if len(rules) < _SEVERAL_RULES:
        return result
    known = {probe: look.evened.arms[REFERENCE][probe] for probe in look.difference.pooled.probes}
    found = reached(Linker(rules[:MOST_RULES]).linked(dict(list(known.items())[:MOST_RULES])))
    return replace(result, rules_in_prompt=len(rules), rules_reached=len(found))


def size_up(setup: Setup) -> Sizing:
    """`--plan`: the requests that an edit of some size takes, found on the reference alone."""
    settings = setup.settings
    _prepare(setup)
    found = rehearsal.caught_at(setup, settings.plan, settings.rehearsals)
    most = sum(schedule(setup)[-1][0].values())
    enough, for_decoys = rehearsal.enough_for_most(found), most * len(setup.references) + writing.TRIES
    sizing = Sizing(settings.plan, setup.evidence, enough, most, found, setup.warnings)
    return replace(sizing, decoy_requests=settings.decoys * for_decoys)


def _prepare(setup: Setup) -> None:
    settings = setup.settings
    setup.probes = list(settings.probes)
    setup.evidence = access.settle(setup)
    if settings.write_probes or settings.choose_probes:
        setup.ask(access.first_trials(setup, logprobs=setup.evidence == LOGPROBS), 0)
    if settings.write_probes:
        # After the first, which has been asked already.
        written = writing.written_probes(setup, settings.write_probes)
        setup.probes = list(dict.fromkeys([setup.probes[0], *written, *setup.probes]))
    if (count := settings.choose_probes) and count < len(setup.probes):
        log.info("Choosing %d of %d probes on the reference.", count, len(setup.probes))
        # A greedy reply is the same each time, so more evidence takes more probes.
        kept = max(count, _GREEDY_PROBES) if setup.evidence == GREEDY else count
        setup.probes = choosing.ranked_probes(setup, count)[:kept]


def most_requests(setup: Setup) -> Counter[str]:
    """By role, for a dry run, as if no look stopped early and every try was needed."""
    settings = setup.settings
    written, chosen = settings.write_probes, settings.choose_probes
    candidates = len(settings.probes) + written
    setup.probes = [str(number) for number in range(min(candidates, chosen or candidates))]
    target, reference = (sum(counts.values()) for counts in schedule(setup)[-1])
    tries = sum({LOGPROBS: 1, GREEDY: 4}.get(kind, 0) for kind in settings.evidence)
    most = Counter(dict.fromkeys(setup.references, reference + (0 if settings.samples else min(1, tries))))
    most[TARGET] = 0 if settings.plan else target + (0 if settings.samples else tries)
    if tries and controls.can_run(setup):
        most.update({TARGET: controls.PROBES, REFERENCE: sum(schedule(setup)[0][1].values())})
    if chosen and chosen < candidates:
        most[REHEARSAL] += choosing.most_requests(candidates, chosen, local=setup.can_study)
    rehearsals, decoys = settings.rehearsals, settings.decoys
    most[REHEARSAL] += rehearsals * target * (1 if settings.plan else len(SIZES))
    most[DECOY] = decoys * target * len(setup.references)
    most[HELPER] = writing.TRIES * (written + decoys + rehearsals * (settings.plan in rehearsal.REWORDINGS))
    if settings.approved:
        del most[REFERENCE]
    return Counter({role: most[role] for role in (TARGET, *most) if most[role]})
