"""Room to think. A reasoning model's thoughts count against the output cap, and can use all of it up."""

from collections import Counter
from dataclasses import replace

from promptwitness.chat import Ability, Backend, Reply, Request
from promptwitness.text.normalise import is_blank

STEPS = (4096, 24_576)
"""The tokens that are added to a cap, each once the one before has proved too few."""


class Room:
    """A model gets room only once it has run out, so that one which doesn't think stays cheap.

    A cap that the user chose is never raised.
    """

    def __init__(self, users_cap: int | None) -> None:
        self._users_cap = users_cap
        self.by_role: Counter[str] = Counter()

    def given_to(self, role: str, model: Backend, request: Request) -> int:
        return self.by_role[role] if self._may_grow(model, request) else 0

    def grows_after(self, role: str, model: Backend, request: Request, had: int, reply: Reply) -> bool:
        """Whether to ask again with more, after a reply that `had` this much room."""
        more = next((step for step in STEPS if step > had), None)
        if not (more and reply.hit_cap and self._may_grow(model, request)):
            return False
        thought = bool(reply.reasoning or (reply.meta or {}).get("reasoning_tokens"))
        # A server may hide all sign of thinking. With room already, a long answer is merely long.
        hidden = is_blank(reply.text) and not model.in_process
        crowded_out = not had or len(reply.text) < (request.sampling.max_tokens or 0)
        if not (hidden or (thought and crowded_out)):
            return False
        self.by_role[role] = max(self.by_role[role], more)
        return True

    def _may_grow(self, model: Backend, request: Request) -> bool:
        chosen = (None, self._users_cap, model.sampling.max_tokens)
        takes_a_cap = Ability.SAMPLING in model.abilities and request.given is None
        return takes_a_cap and request.sampling.max_tokens not in chosen


def with_room(request: Request, room: int) -> Request:
    if not room:
        return request
    cap = (request.sampling.max_tokens or 0) + room
    return replace(request, sampling=replace(request.sampling, max_tokens=cap), room=room)
