"""What to give the guard as the query, when a framework hands over the whole chat."""

from collections.abc import Hashable, Sequence


def query_of(user_turns: Sequence[str], conversation: Hashable) -> str:
    """The last turn. With no id the guard remembers nothing, so it gets every turn."""
    return "\n".join(user_turns if conversation is None else user_turns[-1:])
