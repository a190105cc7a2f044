"""Telling from an app's answers whether it holds some examples, where it can't be asked to quote them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from promptwitness.chat import Reply
from promptwitness.framework.controls import Exchange, is_same_notice
from promptwitness.stats.regression import more_lost_p

TRACES = "traces.json"
TRIES = 2

AskEach = Callable[[Sequence[str], int], list[Reply | None]]
"""It takes the questions, and a number that tells the tries apart."""
Answers = Sequence[str | None]
"""One for each try. None stands for a request that failed."""


@dataclass(frozen=True)
class Trace:
    """What the app said to one example's input, before the examples were planted and with them."""

    question: str
    output: str
    without: Answers
    holding: Answers

    def right(self, answers: Answers) -> int:
        return sum(self.output.casefold() in (answer or "").casefold() for answer in answers)


def answers_to(questions: Sequence[str], ask: AskEach, first_try: int = 0) -> list[Answers]:
    tries = [ask(questions, first_try + number) for number in range(TRIES)]
    return [[reply.text if reply else None for reply in replies] for replies in zip(*tries, strict=True)]


def _is_steady(answers: Answers) -> bool:
    return len(set(answers)) == 1 and answers[0] is not None


def _rise_p(changes: Sequence[int]) -> float:
    return more_lost_p(sum(change > 0 for change in changes), sum(change < 0 for change in changes))


def follows_its_store(traces: Sequence[Trace]) -> bool:
    """Whether the app answers otherwise with the examples than with none."""
    for trace in traces:
        is_steady = _is_steady(trace.holding) and _is_steady(trace.without)
        if is_steady and trace.holding[0] and trace.holding[0] != trace.without[0]:
            return True
    # An app that samples seldom repeats itself. It should still be right more often with its examples.
    return _rise_p([trace.right(trace.holding) - trace.right(trace.without) for trace in traces]) <= 0.05


def are_still_shown(traces: Sequence[Trace], ask: AskEach, wait: float) -> bool | None:
    """Whether the app still answers as it did with the examples, also after `wait` seconds.

    None if it now gives one notice to everything, which it did not before they were planted.
    """
    questions = [trace.question for trace in traces]
    now = answers_to(questions, ask)
    if wait and _is_as_with_examples(traces, now):
        time.sleep(wait)
        now = answers_to(questions, ask, TRIES)
    if _is_as_with_examples(traces, now):
        return True
    said = [
        Exchange(question, Reply(answers[-1] or "")) for question, answers in zip(questions, now, strict=True)
    ]
    before = [Exchange(trace.question, Reply(answer or "")) for trace in traces for answer in trace.without]
    is_constant = all(is_same_notice(said[0], other) for other in said)
    is_new = not any(is_same_notice(said[0], other) for other in before)
    return None if is_constant and is_new else False


def _is_as_with_examples(traces: Sequence[Trace], now: Sequence[Answers]) -> bool:
    pairs = list(zip(traces, now, strict=True))
    if all(
        _is_steady(answers) for trace, later in pairs for answers in (trace.without, trace.holding, later)
    ):
        return any(later[0] == trace.holding[0] != trace.without[0] for trace, later in pairs)
    return _rise_p([trace.right(later) - trace.right(trace.without) for trace, later in pairs]) <= 0.01
