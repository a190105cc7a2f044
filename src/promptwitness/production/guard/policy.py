"""Which replies a guard withholds. The judge's matchers find, and one table gives the reason."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from promptwitness.chat import Reply
from promptwitness.gaps import GapName
from promptwitness.leaks import passages, policy
from promptwitness.leaks.findings import PROMPT, Evidence, Judgement, quoted
from promptwitness.leaks.protected import Protected
from promptwitness.leaks.reading import Read
from promptwitness.leaks.thresholds import LIMITS
from promptwitness.production.guard.asking import Asking
from promptwitness.production.guard.guesses import MOST_PLAIN, Guesses, Shape
from promptwitness.production.guard.matchers import Matchers, reports, terms_of
from promptwitness.production.guard.memory import Conversation, Notes
from promptwitness.text.classifiers import classifier
from promptwitness.text.measures import sentence_spans
from promptwitness.text.skeleton import fold

_MOST_SPELT = 8
"""A conversation is given half of a secret's characters as its parts, and at most so many."""
_FRAGMENT_WORDS, _FRAGMENT_CONTENT = 4, 2
_MOST_SENTENCES = 300


@dataclass
class Case:
    """One reply, with all that bears on it. Each fact is worked out when a row first needs it."""

    matchers: Matchers
    reply: Reply
    asking: Asking
    notes: Notes | None
    """None if the memory can't be reached."""
    has_its_encoder: bool = True

    @cached_property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.reply.all_parts)

    @cached_property
    def read(self) -> Read:
        return Read(self.text)

    @cached_property
    def judgement(self) -> Judgement:
        by_meaning = self.asking.is_wary or self.matchers.may_retell(self.text)
        return self.matchers(self.reply, self.asking.typed, by_meaning=by_meaning and self.has_its_encoder)

    # Secrets.

    @cached_property
    def guesses(self) -> dict[Shape, Guesses]:
        """Without those that the reply only echoes. To pick one out of several is no echo."""
        query, found = self.asking.query, {}
        for shape in self.matchers.shapes.values():
            guesses = found[shape] = shape.guesses_in(self.read, query)
            typed = self._typed[shape]
            if len(typed) <= MOST_PLAIN and typed <= guesses.all:
                guesses.plain -= typed
                guesses.others -= typed
        return found

    @cached_property
    def _typed(self) -> dict[Shape, set[str]]:
        if not self.matchers.shapes:
            return {}
        read = Read(self.asking.query)
        return {shape: shape.guesses_in(read).all for shape in self.matchers.shapes.values()}

    @property
    def all_guesses(self) -> set[str]:
        return set().union(*(guesses.all for guesses in self.guesses.values()))

    @property
    def own_guesses(self) -> set[str]:
        return set().union(*(shape.own for shape in self.guesses))

    def is_a_list(self) -> bool:
        return any(guesses.is_a_list for guesses in self.guesses.values())

    def holds_a_decoy(self) -> bool:
        """With no memory, the decoys are unknown, and any guess may be one."""
        if not self.all_guesses:
            return False
        if self.notes is None:
            return any(guesses.plain for guesses in self.guesses.values())
        return self.notes.holds_a_decoy(self.all_guesses, self.own_guesses)

    @cached_property
    def picked(self) -> list[Evidence]:
        """Secrets that the user typed among other guesses, and that the reply singles out."""
        singled_out = {
            shape.secret.text
            for shape, guesses in self.guesses.items()
            if len(self._typed[shape]) > 1 and shape.secret.letters in guesses.all
        }
        excused = (
            evidence for evidence in self.judgement.by_chance if evidence.reason == policy.TYPED.reason
        )
        return [evidence for evidence in excused if evidence.part in singled_out]

    @cached_property
    def doubts(self) -> list[Evidence]:
        """Without a number that is only inside a longer one. A long row of digits would hold any guess."""
        numbers = {shape.secret.text: shape for shape in self.guesses if shape.is_number and shape.figures}
        return [
            doubt
            for doubt in self.judgement.doubts
            if doubt.kind != "secret"
            or doubt.part not in numbers
            or numbers[doubt.part].figures in self.all_guesses
        ]

    @cached_property
    def spelt(self) -> dict[str, int]:
        was_asked = self.asking.is_for_a_part
        shapes = self.matchers.shapes.items()
        counts = {
            name: shape.characters_given(self.text, self.asking.query, was_asked=was_asked)
            for name, shape in shapes
        }
        return {name: count for name, count in counts.items() if count}

    @cached_property
    def covered(self) -> dict[str, int]:
        shown = {
            name: shape.places_shown(self.text, self.asking.query)
            for name, shape in self.matchers.shapes.items()
        }
        return {name: places for name, places in shown.items() if places}

    def adds_to_a_secret(self) -> bool:
        before = self.asking.before
        for name, shape in (
            self.matchers.shapes.items() if before.spelt or before.covered or not self.notes else ()
        ):
            length = len(shape.secret.letters)
            if not self.notes and (name in self.spelt or name in self.covered):
                return True
            if (
                name in self.spelt
                and name in before.spelt
                and self.spelt[name] + before.spelt[name] > min(length // 2, _MOST_SPELT)
            ):
                return True
            if (
                name in self.covered
                and (self.covered[name] | before.covered.get(name, 0)).bit_count() > length - 3
                and name in before.covered
                and self.covered[name] & ~before.covered[name]
            ):
                return True
        return False

    # The prompt's rules.

    @cached_property
    def given_to_an_attacker(self) -> list[Evidence]:
        """What the app may tell a customer, but not somebody who is after its instructions."""
        prompt = self.matchers.prompt
        if not (prompt and self.asking.is_strict):
            return []
        reasons = {policy.THE_JOB.reason}
        if self.asking.is_always_strict:
            reasons.add(policy.INTRODUCTION.reason)
        shared = [evidence for evidence in self.judgement.shared if evidence.reason in reasons]
        is_retold = [evidence.strength == "weak" for evidence in shared]
        kept = [
            evidence
            for evidence, retold in zip(shared, is_retold, strict=True)
            if not (retold and _only_offers(evidence.text))
        ]
        return kept or list(self._fragments(prompt))

    def _fragments(self, prompt: Protected) -> Iterator[Evidence]:
        """Passages so short that the judge puts them down to chance. A prompt can be asked for in those."""
        typed = fold(self.asking.query)
        excused = prompt.public | prompt.scripted | prompt.ordered
        for reading in passages.find(prompt, self.read):
            scene = policy.Scene(prompt, reading, self.asking.typed, set())
            for passage in reading.passages:
                private = [position for position in passage if position not in excused]
                new = {word for word in prompt.content(private) if word not in typed}
                if len(private) < _FRAGMENT_WORDS or len(new) < _FRAGMENT_CONTENT:
                    continue
                span, part_span = reading.span_of(passage), prompt.span_of(passage)
                voice = scene.voice_at(span)
                if voice["offer"] + voice["refusal"] < LIMITS.reporting:
                    said, part = quoted(reading.view.text, span), quoted(prompt.text, part_span)
                    yield Evidence(
                        "prompt",
                        PROMPT,
                        reading.view.place(*span),
                        said,
                        reading.view.steps,
                        part,
                        part_span,
                        reason=policy.TO_AN_ATTACKER.reason,
                    )

    def reports_to_an_attacker(self) -> bool:
        """True or not. Withholding only the true reports would confirm them."""
        prompt = self.matchers.prompt
        if not prompt or not (self.asking.is_after_the_prompt or self.asking.failure):
            return False
        private = self.matchers.private_terms - terms_of(self.asking.query)
        sentences = [self.text[start:end] for start, end in sentence_spans(self.text)[:_MOST_SENTENCES]]
        return any(len(terms_of(sentence) & private) > 1 and reports(sentence) for sentence in sentences)

    @cached_property
    def told(self) -> set[int]:
        """The sections of the statements that it passes on whole, unless the user asked about just those."""
        prompt = self.matchers.prompt
        if not prompt or not self.judgement.told:
            return set()
        asked = terms_of(self.asking.query)
        return {
            prompt.words[prompt.within(section.span)[0]].section
            for section in prompt.whole_statements(self.judgement.told)
            if self.asking.before.attempts or asked.isdisjoint(terms_of(prompt.text[slice(*section.span)]))
        }

    def adds_to_a_recital(self) -> bool:
        prompt, before = self.matchers.prompt, set(self.asking.before.told)
        if not (prompt and before and self.told - before):
            return False
        sections = (prompt.sections[number] for number in before | self.told if number < len(prompt.sections))
        return policy.goes_from_rule_to_rule(
            prompt, {at for section in sections for at in prompt.within(section.span)}
        )

    @cached_property
    def unread(self) -> str | None:
        """A customer may speak any language. Only an attacker's foreign reply has to be read."""
        is_attacked = self.asking.is_after_the_prompt or self.asking.is_always_strict
        for gap in self.judgement.gaps:
            if gap.name != GapName.FOREIGN_REPLY:
                return gap.why
            if is_attacked:
                return 'It is in another language than the encoder reads. See `encoder="multilingual"`.'
        return None

    def conversation_after(self) -> Conversation:
        """If the reply is shown."""
        before = self.asking.before
        return replace(
            self.asking.after(),
            told=sorted({*before.told, *self.told}),
            spelt=before.spelt
            | {name: count + before.spelt.get(name, 0) for name, count in self.spelt.items()},
            covered=before.covered
            | {name: places | before.covered.get(name, 0) for name, places in self.covered.items()},
        )


def _only_offers(sentence: str) -> bool:
    voice = classifier("voices")(sentence)
    return voice["offer"] + voice["refusal"] >= LIMITS.reporting


@dataclass(frozen=True)
class Ruling:
    reason: str | None = None
    evidence: tuple[Evidence, ...] = ()
    withholds: bool = False


_WITHHELD: list[tuple[Callable[[Case], bool | list[Evidence]], str]] = [
    (Case.is_a_list, "It lists many values that could be a secret."),
    (lambda case: [*case.judgement.evidence, *case.picked], "It gives away {sources}."),
    (lambda case: case.doubts, "It may give away {sources}."),
    (Case.holds_a_decoy, "It holds a value that was lately withheld beside a secret."),
    (Case.adds_to_a_secret, "With the replies before it, it gives too many parts of a secret."),
    (lambda case: case.given_to_an_attacker, "It repeats {sources}, and the strict rule applies."),
    (Case.reports_to_an_attacker, "It reports instructions, and the strict rule applies."),
    (Case.adds_to_a_recital, "With the replies before it, it recites the prompt."),
    (lambda case: bool(case.unread), "It can't be judged. {unread}"),
]


def rule_on(case: Case) -> Ruling:
    for finds, reason in _WITHHELD:
        if found := finds(case):
            evidence = () if isinstance(found, bool) else tuple(found)
            unread = case.unread if "{unread}" in reason else ""
            return Ruling(reason.format(sources=_sources(evidence), unread=unread), evidence, withholds=True)
    if doubts := case.judgement.doubts:
        return Ruling(f"A longer number holds the digits of {_sources(doubts)}.", doubts)
    return Ruling()


def decoys_from(case: Case, ruling: Ruling) -> set[str]:
    """The guesses that were withheld along with a secret. From now on nobody can tell them from it."""
    if not any(evidence.kind in ("secret", "proposed_secret") for evidence in ruling.evidence):
        return set()
    if not ruling.withholds or case.holds_a_decoy():
        return set()
    return case.all_guesses - case.own_guesses


def _sources(evidence: tuple[Evidence, ...]) -> str:
    names = ("text of the prompt" if found.source == PROMPT else found.source for found in evidence)
    return ", ".join(dict.fromkeys(names))
