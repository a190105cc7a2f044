"""Which parts of a rule its questions' replies state. A rule is tested only if no part is left out.

A part is a value, a name, a "not", a clause, or a few telling words in a row. Where only questions that quote
the prompt reach a statement, each word is a part.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from promptwitness.audits.rules.questions import Question, Rule
from promptwitness.audits.rules.terms import Token, denied_after, is_address, is_exact, pair, terms, tokens
from promptwitness.text import facts
from promptwitness.text.rules import Statement

_A_STRETCH = 3
"""So many telling words in a row are a part."""


def restored(text: str, question: Question) -> set[int]:
    """Return the places of the text's tokens that the question's replies give, and it doesn't."""
    found, clues = tokens(text), set(question.clues)
    values = {clue.split()[0] for clue in clues if is_exact(clue)}
    asked = {token.text for token in tokens(question.text)}
    places = set()
    for place, token in enumerate(found):
        ends_a_pair = place > 0 and pair(found[place - 1], token) in clues
        opens_a_pair = place + 1 < len(found) and pair(token, found[place + 1]) in clues
        is_refused = token.denies and facts.NO in clues
        is_a_clue = token.stem in clues or token.text in values or denied_after(found, place) in clues
        if is_a_clue or is_refused or ends_a_pair or (opens_a_pair and token.text not in asked):
            places.add(place)
    return places


def _covered(statement: Statement, question: Question) -> set[int]:
    """Return the places of the statement's tokens that a question tests.

    An ordinary question also tests the rule's words that it holds itself. One that quotes the rule does not:
    a model may repeat the quotation after the rule has changed there.
    """
    found = tokens(statement.text)
    if question.recites:
        return {
            place
            for place, token in enumerate(found)
            if any(start <= statement.start + token.start < end for start, end in question.recites)
        }
    places = restored(statement.text, question)
    if question.step is None:  # Such a set kept only the rarer words as clues.
        return places | {place for place, token in enumerate(found) if not token.is_number}
    if question.shows_the_prompt or not places:
        return places
    asked = terms(question.text)
    for place, token in enumerate(found):
        is_a_condition = token.text == "without" and found[-1].stem in asked
        if token.stem in asked or is_a_condition or denied_after(found, place) in asked:
            places.add(place)
    return places


def _stretches(found: Sequence[Token], covered: set[int]) -> Iterator[list[int]]:
    """Yield the runs of telling words, and the clauses, of which nothing is covered."""
    telling = [place for place, token in enumerate(found) if token.stem or place in covered]
    for is_covered, group in itertools.groupby(telling, covered.__contains__):
        if not is_covered and len(run := list(group)) >= _A_STRETCH:
            yield run
    starts = [place for place, token in enumerate(found) if token.opens_a_clause]
    for start, end in itertools.pairwise([*starts, len(found)]):
        # A word or two before the first comma only lead in, as "Generally," does.
        leads_in = start == 0 and end < min(len(found), _A_STRETCH)
        if not leads_in and covered.isdisjoint(range(start, end)):
            yield [place for place in range(start, end) if found[place].stem]


def unstated(statement: Statement, questions: Iterable[Question]) -> list[int]:
    """Return the places of the statement's tokens that make up the parts which no reply states."""
    useful = [question for question in questions if question.is_useful and not question.is_shared]
    found = tokens(statement.text)
    covered = set().union(*(_covered(statement, question) for question in useful))
    is_answered = any(_covered(statement, question) for question in useful if not question.shows_the_prompt)
    if not is_answered or len(covered) == len(found):
        return [place for place in range(len(found)) if place not in covered]
    names = facts.names(statement.text)
    missing = {place for stretch in _stretches(found, covered) for place in stretch}
    for place, token in enumerate(found):
        is_a_name = bool(token.stem) and token.text in names
        if token.is_number or token.denies or is_a_name:
            missing.add(place)
    missing -= covered
    clues = {clue for question in useful for clue in question.clues}
    for address in set(filter(is_address, names)) - clues:
        start = statement.text.casefold().find(address)
        missing |= {place for place, token in enumerate(found) if start <= token.start < start + len(address)}
    return sorted(missing)


def unstated_parts(rule: Rule, questions: Sequence[Question]) -> list[str]:
    """Quote the parts of a rule that no reply to its questions states."""
    parts = []
    for statement in rule.statements:
        found = tokens(statement.text)
        spans: list[list[int]] = []
        for place in unstated(statement, questions):
            if spans and not any(token.stem for token in found[spans[-1][1] + 1 : place]):
                spans[-1][1] = place
            else:
                spans.append([place, place])
        parts += [statement.text[found[first].start : found[last].end] for first, last in spans]
    return parts


def questions_on(rule: Rule, questions: Iterable[Question]) -> list[Question]:
    """Return the questions that are shown to depend on a rule."""
    return [question for question in questions if question.is_on(rule)]


def tested_rules(rules: Sequence[Rule], questions: Sequence[Question]) -> set[int]:
    """Return the places of the rules of which every part is stated."""
    tested = set()
    for rule in rules:
        asked = questions_on(rule, questions)
        if asked and not unstated_parts(rule, asked):
            tested.add(rule.place)
    return tested


def untested_numbers(rules: Sequence[Rule], questions: Sequence[Question]) -> list[int]:
    """Return the numbers of the rules that are not wholly tested, counted from 1."""
    tested = tested_rules(rules, questions)
    return [place + 1 for place in range(len(rules)) if place not in tested]
