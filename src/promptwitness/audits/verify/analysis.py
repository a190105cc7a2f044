"""From the looks at two arms to a result."""

from collections.abc import Sequence

from promptwitness.audits.verify import explaining, fairness
from promptwitness.audits.verify.difference import METHOD_VERSIONS, PAPER, Difference, require_enough
from promptwitness.audits.verify.examination import Examined
from promptwitness.audits.verify.fairness import Arms
from promptwitness.audits.verify.looks import Look, look_at_arms
from promptwitness.audits.verify.notices import notice_gaps
from promptwitness.audits.verify.result import MEANINGS, Comparison, Verdict
from promptwitness.audits.verify.setup import GRADIENTS, Setup
from promptwitness.audits.verify.sides import Evened
from promptwitness.framework.roles import REFERENCE
from promptwitness.gaps import Gap, GapName

TABLES = ("a", "b")


def analyse_tables(setup: Setup, arms: Arms) -> tuple[Comparison, Difference]:
    """`compare`: the replies are the user's own, and are tested as they are."""
    names = {role: role.upper() for role in TABLES}
    warnings = [
        fairness.repeat_warning(names[role], False) for role in TABLES if fairness.replays(arms[role])
    ]
    warnings += fairness.canned_warnings({names[role]: arm for role, arm in arms.items()})
    about = {role: {"name": setup.settings.names[role]} for role in TABLES}
    if setup.settings.models.get(REFERENCE):
        setup.evidence = GRADIENTS
    evened = Evened(arms, about, warnings)
    evened.leave_out_timestamps()
    look = look_at_arms(setup, REFERENCE, evened)
    return result(setup, [Examined(REFERENCE, [1.0], [look])])


def closest(setup: Setup, examined: Sequence[Examined]) -> tuple[Examined, float]:
    """The reference that is hardest to tell from the target, and the p-value for differing from them all.

    A false alarm has to reject the true one, so the largest p needs no correction. The paper makes one.
    """
    nearest = max(examined, key=lambda one: one.p_value)
    return nearest, min(1.0, nearest.p_value * (len(examined) if setup.settings.method == PAPER else 1))


def result(
    setup: Setup, examined: Sequence[Examined], p_match: float | None = None
) -> tuple[Comparison, Difference]:
    settings, (nearest, p_value) = setup.settings, closest(setup, examined)
    look = nearest.looks[-1]
    pooled, test, different = look.difference.pooled, look.difference.test, p_value <= settings.alpha
    if not different and not look.logprob_gaps:
        require_enough(pooled.design.counts, settings.alpha)
    matched = p_match is not None and p_match <= settings.alpha
    verdict: Verdict = "different" if different else "match" if matched else "no_difference_found"
    places = explaining.changed_places(setup, nearest.reference, look) if different else []
    effect_size, telling = explaining.effects(look)
    tested = [sum(side) for side in zip(*pooled.design.counts, strict=True)]
    found = Comparison(
        verdict=verdict,
        p_value=p_value,
        alpha=settings.alpha,
        meaning=MEANINGS[verdict],
        warnings=[*settings.notes, *_warnings(look, different), *setup.warnings],
        gaps=_gaps(look, different),
        method=settings.method,
        method_version=METHOD_VERSIONS[settings.method],
        encoder=settings.names["encoder"],
        seed=settings.seed,
        statistic=float(test.statistics[0]),
        labellings=len(test.statistics),
        exact=test.exact,
        probes=len(pooled.probes),
        arms={
            role: about | {"replies": n}
            for (role, about), n in zip(look.evened.about.items(), tested, strict=True)
        },
        evidence=setup.evidence,
        target_requests=max((count for one in examined for count in one.requests), default=None),
        looks=[
            {"requests": requests, "p_value": own.p_value, "share": share}
            for requests, own, share in zip(nearest.requests, nearest.looks, nearest.shares, strict=False)
        ],
        references=[
            {"name": settings.names[one.reference], "p_value": one.p_value}
            for one in examined
            if one.requests
        ],
        logprob_gaps=look.logprob_gaps,
        effect_size=effect_size,
        telling_probes=telling if different else [],
        changed_words=[place["text"] for place in places],
        changed_places=places,
        p_match=p_match,
        decoys=0 if p_match is None else settings.decoys,
    )
    return found, look.difference


def _gaps(look: Look, different: bool) -> list[Gap]:
    arms, gaps = look.evened.arms, list(look.evened.gaps)
    if not different:
        gaps += notice_gaps({role.upper() if role in TABLES else f"the {role}": arms[role] for role in arms})
    first, second = arms.values()
    if unshared := first.keys() ^ second.keys():
        why = (
            f"{len(unshared):,} probe(s) with replies on one side only were left out. Both sides must answer "
            "the same questions, word for word."
        )
        gaps.append(Gap(GapName.NOT_TESTED, why))
    return gaps


def _warnings(look: Look, different: bool) -> list[str]:
    first, second = look.evened.arms.values()
    warnings = list(look.evened.warnings)
    if unshared := sorted(first.keys() ^ second.keys()):
        warnings.append(f"One of the probes that were left out is {unshared[0][:60]!r}.")
    if not different:
        return warnings + list(filter(None, [explaining.other_model(look)]))
    return warnings + explaining.other_causes(look)
