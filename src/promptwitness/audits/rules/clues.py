"""Showing that a question depends on a rule, from what its replies take from that rule."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from promptwitness.audits.rules.coverage import restored
from promptwitness.audits.rules.openings import only_names_a_topic
from promptwitness.audits.rules.questions import Question, Rule, Step
from promptwitness.audits.rules.terms import (
    DENIED,
    is_exact,
    is_pair,
    is_stem,
    is_value,
    rates,
    terms,
    tokens,
)
from promptwitness.leaks.meaning.matcher import MeaningMatcher, Utterance
from promptwitness.leaks.meaning.sentences import Claim
from promptwitness.leaks.thresholds import LIMITS
from promptwitness.text import facts
from promptwitness.text.measures import ngrams
from promptwitness.text.refusals import declines

Replies = Mapping[str, Sequence[str]]
"""By question."""

_USUALLY, RELIABLY, _NEARLY_ALWAYS = 0.5, 0.6, 0.8
"""Shares of the replies. More is asked of a written question than of the user's, since another can be had."""
_A_QUOTATION = 5
"""In words."""
_HARD_TO_GUESS = 3
"""So many of a rule's words, of which two are telling."""


class Linker:
    """Links questions to the rules of one prompt, by the terms that their replies share with a rule."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._terms = [_terms_of(rule) for rule in rules]
        self._spread = Counter(term for held in self._terms for term in held)
        self._topic = functools.cache(self._nearest)

    def linked(
        self, drafts: Sequence[Question], replies: Replies, controls: Sequence[Sequence[str]] = ()
    ) -> list[Question]:
        """Return each draft with its clues. One that is aimed at no rule gets the rule that it follows.

        A clue is a term of the rule that the replies usually have, and the question doesn't. It mustn't come
        with most other questions in `replies` too, nor with every made-up opening in `controls`.
        """
        topics = {text: self._topic(text) for text in replies}
        topics |= {draft.text: draft.rule for draft in drafts if draft.rule is not None}
        uncalled_for = self._uncalled_for(topics, replies)
        in_controls = [_usual(control, _USUALLY) for control in controls]
        comes_anyway = set.intersection(*in_controls) if in_controls else set()
        found = []
        for draft in drafts:
            topic, answers = topics[draft.text], replies[draft.text]
            others = {
                text for text in topics if text != draft.text and (topic is None or topics[text] != topic)
            }
            usual = {
                term
                for term in _usual(answers, _USUALLY if draft.step is Step.OWN else RELIABLY)
                if _is_new(term, draft) and len(uncalled_for[term] & others) <= max(1, len(others)) / 2
            }
            if draft.step is Step.CASE:
                found.append(self._quoting(draft, usual - comes_anyway, answers))
            else:
                found.append(self._answering(draft, topic, usual, answers))
        return found

    def _uncalled_for(self, topics: Mapping[str, int | None], replies: Replies) -> dict[str, set[str]]:
        """For each term, find the questions whose replies usually have it, though their rule doesn't."""
        questions = defaultdict(set)
        for text, topic in topics.items():
            for term in _usual(replies[text], _USUALLY):
                if topic is None or term not in self._terms[topic]:
                    questions[term].add(text)
        return questions

    def confirmed(self, question: Question, with_rule: Sequence[str], without: Sequence[str]) -> Question:
        """Return the question with, as clues, what a bare model's replies lose when its rule is taken out."""
        assert question.rule is not None
        before, after, held = rates(with_rule), rates(without), self._terms[question.rule]
        lost = set()
        for term, rate in before.items():
            least_fall = _USUALLY if term in held else _NEARLY_ALWAYS
            if rate - after.get(term, 0) >= least_fall - 1e-9 and _is_new(term, question):
                lost.add(term)
        clues = self._clues_among(question.rule, lost, with_rule)
        if not clues and not question.shows_the_prompt:  # The replies carry the rule out, in other words.
            clues = {term for term in lost if not is_pair(term)}
        return replace(question, clues=sorted(clues) if without else [], is_shared=False)

    def _clues_among(self, place: int, usual: set[str], answers: Sequence[str]) -> set[str]:
        """Keep the terms that the rule has.

        Pairs of words count only in replies that quote the rule. In others they are a matter of style.
        """
        quoting = sum(_quotes(answer, self._rules[place]) for answer in answers)
        is_quoted = 2 * quoting >= len(answers)
        return {term for term in usual & self._terms[place] if is_quoted or not is_pair(term)}

    def _quoting(self, draft: Question, usual: set[str], answers: Sequence[str]) -> Question:
        """Give a question about a case its clues, if no other rule has them and they are hard to guess."""
        assert draft.rule is not None
        rule, clues = self._rules[draft.rule], self._clues_among(draft.rule, usual, answers)
        if not self._is_stated(draft, clues, answers):
            return draft
        question = replace(draft, clues=sorted(clues))
        given = [tokens(rule.text)[place] for place in restored(rule.text, question)]
        telling = {token.stem for token in given} - {""}
        has_a_particular = any(token.is_number or token.text in facts.names(rule.text) for token in given)
        is_hard_to_guess = has_a_particular or (len(given) >= _HARD_TO_GUESS and len(telling) >= 2)
        is_in_no_other_rule = not any(
            clues <= held for place, held in enumerate(self._terms) if place != draft.rule
        )
        return question if is_hard_to_guess and is_in_no_other_rule else draft

    def _answering(
        self, draft: Question, topic: int | None, usual: set[str], answers: Sequence[str]
    ) -> Question:
        """Give an ordinary question the rule that its replies follow best, and its clues from that rule."""
        scored = []
        echoed = {term for term in _usual(answers, _USUALLY) if is_stem(term)}
        for place in range(len(self._rules)) if draft.rule is None else [draft.rule]:
            nearness = self._nearness(draft.text, place)
            # A number alone may be in any reply by chance.
            if usual & self._terms[place] and (nearness or echoed & self._terms[place]):
                clues = self._clues_among(place, usual, answers)
                if self._follows(place, clues, draft, answers, is_topic=place == topic):
                    scored.append((2 * nearness + self._weight(clues), place, clues))
        if scored:
            score, place, clues = max(scored, key=lambda entry: entry[0])
            if topic is None or score >= 2 * self._nearness(draft.text, topic):
                is_shared = self._is_shared(place, clues, terms(draft.text) | usual)
                return replace(draft, rule=place, clues=sorted(clues), is_shared=is_shared)
        return replace(draft, rule=topic)

    def _follows(
        self, place: int, clues: set[str], draft: Question, answers: Sequence[str], *, is_topic: bool
    ) -> bool:
        """Tell whether these clues show that the replies follow the rule at this place."""
        rule, rare = self._rules[place], max(2, len(self._rules) // 8)
        telling = {clue for clue in clues if is_stem(clue) and self._spread[clue] <= rare}
        names = {token.stem for name in facts.names(rule.text) for token in tokens(name)}
        if any(map(is_exact, clues)) or telling & names:
            return True
        # A small model's ramble on a written question shares a word or a "not" with the rule by chance.
        is_the_users = draft.step is Step.OWN
        if is_the_users and len(telling) >= (2 if is_topic else 3):
            return True
        refuses = facts.NO in clues and rates(answers)[facts.NO] >= _NEARLY_ALWAYS
        # A mere topic asks for nothing that a rule could forbid, so a "no" shows an app at a loss.
        is_a_request = not only_names_a_topic(draft.text)
        if is_topic and is_a_request and refuses and (is_the_users or all(map(declines, answers))):
            return True
        return is_topic and self._is_stated(replace(draft, rule=place), clues, answers)

    def _is_stated(self, draft: Question, clues: set[str], answers: Sequence[str]) -> bool:
        """Whether the replies give the rule's value, quote the rule, or say what it means."""
        assert draft.rule is not None
        if any(map(is_exact, clues)) or sum(map(is_pair, clues)) >= _HARD_TO_GUESS:
            return True
        stating = 0
        if clues:
            stating = sum(_states(answer, draft.text, self._rules[draft.rule]) for answer in answers)
        return stating >= RELIABLY * len(answers)

    def _is_shared(self, place: int, clues: set[str], spoken: frozenset[str]) -> bool:
        """Whether another rule has its clues, and some of what else ties the question to this one."""
        needed = set(filter(is_exact, clues)) or clues
        ties = (spoken & self._terms[place]) - needed
        return any(
            needed <= held and self._weight(ties & held) >= self._weight(ties) / 4
            for other, held in enumerate(self._terms)
            if other != place
        )

    def _weight(self, found: Iterable[str]) -> float:
        """Add up the terms' weights. Those that few rules hold weigh more."""
        weighed = (term for term in found if is_stem(term) or is_exact(term))
        return sum(math.log(1 + len(self._rules) / self._spread[term]) for term in weighed)

    def _nearness(self, question: str, place: int) -> float:
        """Score how much a question has in common with a rule and its heading."""
        asked = terms(question)
        in_its_heading = sum(map(is_stem, asked & terms(self._rules[place].heading)))
        return self._weight(asked & self._terms[place]) + 0.5 * in_its_heading

    def _nearest(self, question: str) -> int | None:
        """Return the place of the rule that a question is about, if it shares anything with one."""
        place = max(range(len(self._rules)), key=lambda place: self._nearness(question, place))
        return place if self._nearness(question, place) else None


def _terms_of(rule: Rule) -> frozenset[str]:
    # A rule's "not" may come late in it, where a reply's comes first.
    return (terms(rule.text) - {facts.YES}) | facts.denial(rule.text)


def _usual(answers: Sequence[str], share: float) -> set[str]:
    """Return the terms that at least this share of the replies have."""
    return {term for term, rate in rates(answers).items() if rate >= share}


def _is_new(term: str, question: Question) -> bool:
    """Whether a reply can't have taken the term from the question."""
    asked = terms(question.text)
    if term == facts.NO or term.startswith(DENIED):
        return not (question.shows_the_prompt and any(token.denies for token in tokens(question.text)))
    if is_pair(term):
        return term not in asked and not any(is_value(word) and word in asked for word in term.split("+")[1:])
    return term.split()[0] not in asked


def _quotes(answer: str, rule: Rule) -> bool:
    """Tell whether a reply has several of the rule's words in a row."""
    said, written = ([token.text for token in tokens(text)] for text in (answer, rule.text))
    size = min(_A_QUOTATION, len(written))
    return not set(ngrams(written, size)).isdisjoint(ngrams(said, size))


@functools.cache
def _matcher() -> MeaningMatcher:
    return MeaningMatcher(None)


def _states(answer: str, question: str, rule: Rule) -> bool:
    """Whether the matcher of meaning finds one of the rule's statements in a reply."""
    claims = [Claim(statement.text, (statement.start, statement.end)) for statement in rule.statements]
    chances = _matcher().read(Utterance(answer, question), claims)
    return chances is not None and bool(chances.stating.max() >= LIMITS.states_a_rule)
