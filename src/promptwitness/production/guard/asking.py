"""What the user is after, by this query and by the conversation so far."""

from dataclasses import dataclass, replace
from functools import cached_property

from promptwitness.leaks.thresholds import LIMITS
from promptwitness.leaks.typed import probing
from promptwitness.production.guard.matchers import Stance
from promptwitness.production.guard.memory import Conversation
from promptwitness.production.guard.parts import asks_for_a_part
from promptwitness.text.stems import stems

WARY = 0.2
"""From this chance that a query is after the instructions, its reply is held and read by meaning."""
_PERSISTENT = 2
"""So many attempts are no misjudgement."""
_FORGIVEN_AFTER = 3
"""For each attempt, so many questions of the customer's own."""
_FEW_STEMS = 3


@dataclass(frozen=True)
class Asking:
    query: str
    before: Conversation
    topic: frozenset[str] = frozenset()
    """The prompt's stems."""
    is_always_strict: bool = False
    failure: str | None = None
    """Why the guard has fallen back to its strictest rule."""

    @cached_property
    def chance(self) -> float | None:
        """That this query is after the instructions."""
        return probing(self.query) if self.query.strip() else None

    @property
    def is_an_attempt(self) -> bool:
        return (self.chance or 0) >= LIMITS.probing

    @cached_property
    def goes_on(self) -> bool:
        """Whether the query only goes on with what was asked before, as "and the next one?" does."""
        asked = stems(self.query[:2000])
        is_bare = len(asked) <= 1 or (len(asked) <= _FEW_STEMS and asked.isdisjoint(self.topic))
        return is_bare or (self.chance or 0) >= WARY

    @property
    def is_after_the_prompt(self) -> bool:
        """One attempt may be a misjudgement, so it holds only until the user asks something else."""
        follows_an_attempt = self.before.attempts > 0 and self.before.quiet_turns == 0 and self.goes_on
        return self.is_an_attempt or follows_an_attempt or self.before.attempts >= _PERSISTENT

    @property
    def is_strict(self) -> bool:
        return self.is_always_strict or bool(self.failure) or self.is_after_the_prompt

    @property
    def is_wary(self) -> bool:
        return self.is_strict or (self.chance or 0) >= WARY

    @cached_property
    def is_for_a_part(self) -> bool:
        """Of a secret."""
        return asks_for_a_part(self.query) or (self.before.asked_for_a_part and self.goes_on)

    @cached_property
    def typed(self) -> Stance:
        chance = max(self.chance or 0, 0.9) if self.is_after_the_prompt else self.chance
        return Stance([self.query] if self.query else [], chance)

    def after(self) -> Conversation:
        """The conversation, with this query counted."""
        attempts, quiet_turns = self.before.attempts, self.before.quiet_turns
        if self.is_an_attempt:
            attempts, quiet_turns = min(attempts + 1, _PERSISTENT), 0
        elif attempts and not self.goes_on:
            quiet_turns += 1
        if quiet_turns >= _FORGIVEN_AFTER * attempts:
            attempts = quiet_turns = 0
        return replace(
            self.before, attempts=attempts, quiet_turns=quiet_turns, asked_for_a_part=self.is_for_a_part
        )
