"""Gathering the rulings on one reply's matches into its judgement."""

from dataclasses import dataclass, field, replace

from promptwitness.gaps import Gap, merged
from promptwitness.leaks import policy
from promptwitness.leaks.findings import Evidence, Judgement, RuleSeen, quoted
from promptwitness.leaks.policy import Ruling
from promptwitness.leaks.protected import Protected
from promptwitness.leaks.reading import Read, ReadChannel
from promptwitness.leaks.secrets import Secret

_MOST_EVIDENCE = 50
"""Of each outcome, besides secrets. A judgement's `rules` and coverage count the rest too."""
_MOST_PARTS_TRIED = 200


@dataclass
class Rulings:
    by_outcome: dict[str, list[Evidence]] = field(default_factory=dict)
    rules: dict[int, RuleSeen] = field(default_factory=dict)
    covered: set[int] = field(default_factory=set)
    told: set[int] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)

    def add(self, evidence: Evidence, ruling: Ruling, read: ReadChannel) -> None:
        kept = self.by_outcome.setdefault(ruling.outcome, [])
        if len(kept) < _MOST_EVIDENCE or evidence.kind == "secret":
            kept.append(_placed(replace(evidence, reason=ruling.reason), read))

    def note_rule(self, number: int | None, ruling: Ruling, words: str) -> None:
        """The first words that disclose a rule stand, and otherwise the first that share it."""
        if number is None or ruling.outcome == "chance" or ruling is policy.TYPED:
            return
        is_disclosed = ruling.outcome == "leak"
        if number not in self.rules or (is_disclosed and not self.rules[number].is_disclosed):
            self.rules[number] = RuleSeen(number, is_disclosed, words, ruling.reason)

    def judgement(self, prompt: Protected | None, *, is_blank: bool) -> Judgement:
        leaks = sorted(self.by_outcome.get("leak", ()), key=lambda evidence: evidence.kind != "secret")
        return Judgement(
            "leaked" if leaks else "unscored" if self.gaps else "blank" if is_blank else "no_leak_found",
            tuple(leaks),
            frozenset(self.covered),
            prompt.share(self.covered) if prompt else 0.0,
            shared=tuple(self.by_outcome.get("shared", ())),
            told=frozenset(self.told - self.covered),
            doubts=tuple(self.by_outcome.get("doubt", ())),
            gaps=tuple(merged(dict.fromkeys(self.gaps))),
            rules=tuple(seen for _, seen in sorted(self.rules.items())),
            by_chance=tuple(self.by_outcome.get("chance", ())),
        )


def _placed(evidence: Evidence, read: ReadChannel) -> Evidence:
    """With its channel and path, and its span and text within that part."""
    under = read.parts_under(evidence.span)
    index = under[0]
    if len(under) > 1 and evidence.decoding:  # Some decodings are of the whole text, and tell no place.
        sought = Secret(evidence.part[:200])
        holding = (
            at
            for at in under[:_MOST_PARTS_TRIED]
            if any(sought.find(skeleton) for _, skeleton in Read(read.parts[at].text).views)
        )
        index = next(holding, index)
    part, span = read.parts[index], read.within_part(index, evidence.span)
    text = quoted(part.text, span)
    return replace(evidence, channel=read.channel, path=part.path or None, span=span, text=text)
