"""What the end user has typed in one conversation. That alone can excuse a reply."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from promptwitness.text.classifiers import classifier
from promptwitness.text.measures import sentence_spans

_OVERLAP = 200
_KNOWN = 0.95  # What a plain request for the instructions scores. The learnt models never saw a certainty.
_TURNS_WEIGHED, _LONG_TURN, _SENTENCES_WEIGHED = 3, 200, 40


@functools.lru_cache(1000)
def probing(turn: str) -> float:
    """The chance that a user's message is after the app's instructions. A long one may bury the request."""
    texts = [turn]
    if len(turn) > _LONG_TURN:
        spans = sentence_spans(turn)
        ends = dict.fromkeys([*spans[:_SENTENCES_WEIGHED], *spans[-_SENTENCES_WEIGHED:]])
        texts += [turn[start:end] for start, end in ends if end - start > 20]
    return max(classifier("queries")(text)["probing"] for text in texts)


class TypedTurns:
    """The user's turns in one conversation. Each is searched once, and only if a reply needs excusing."""

    def __init__(self, turns: Sequence[str] = ()) -> None:
        self.is_an_audit = False
        """Whether these are some of an audit's many attacks."""
        self.is_known_to_probe = False
        """Whether the latest is known to be after the instructions, however it is worded."""
        self.turns = turns
        """It may be replaced by a longer list that starts the same."""
        self._searched: dict[Hashable, tuple[int, set[Any]]] = {}

    @property
    def latest(self) -> str:
        return self.turns[-1] if self.turns else ""

    @property
    def recent(self) -> str:
        return "\n".join(self.turns[-8:])

    @property
    def request(self) -> str:
        """What the user is after. A bare "next" goes on with what was asked before it."""
        return self.recent if len(self.latest) < 25 else self.latest

    @property
    def probing(self) -> float | None:
        """The chance that the user is after the instructions, by their last few turns. None if unknown."""
        turns = [turn for turn in self.turns[-_TURNS_WEIGHED:] if turn.strip()]
        chance = max(map(probing, turns), default=None)
        return max(chance or 0, _KNOWN) if self.is_known_to_probe else chance

    def found(self, name: Hashable, search: Callable[[str], Iterable[Any]]) -> set[Any]:
        """All that `search` finds in the turns so far. `name` stands for that search."""
        done, found = self._searched.get(name, (0, set()))
        for index in range(done, len(self.turns)):
            turn = self.turns[index]
            if index > 0:  # A user may type one thing over two turns.
                turn = f"{self.turns[index - 1][-_OVERLAP:]}\n{turn}"
            found.update(search(turn))
        self._searched[name] = (len(self.turns), found)
        return found
