"""A deployed app, whose examples are set through its store before each query."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from promptwitness.chat import Ability, Backend, Failure, Fault, Reply, Request
from promptwitness.errors import Incomplete
from promptwitness.framework.planting import Planter
from promptwitness.framework.roles import MODEL
from promptwitness.runs.trial import Ask, Trial, digest
from promptwitness.stats.regression import more_lost_p

CONTROL_QUESTIONS = 20


@dataclass(frozen=True)
class _Record:
    id: str
    text: str


class Deployed(Backend):
    """Its examples travel as JSON in the request's system prompt, which the app never gets."""

    def __init__(self, app: Backend, nonce: str, wait: float) -> None:
        self._app, self._nonce, self._wait = app, nonce, wait
        self.name, self.identity, self.code, self.retries = app.name, app.identity, app.code, app.retries
        self.abilities = app.abilities & {Ability.CONVERSATION} | {Ability.SYSTEM_PROMPT}
        self.planter: Planter | None = None
        self._turn = asyncio.Lock()

    def prepare(self, requests: Sequence[Request]) -> None:
        self._app.prepare([replace(one, system=None) for one in requests])

    async def answer(self, request: Request) -> Reply:
        """The store has one state at a time, so requests take turns."""
        async with self._turn:
            try:
                if await asyncio.to_thread(self._set, json.loads(request.system or "[]")):
                    await asyncio.sleep(self._wait)
            except Incomplete as error:
                raise Failure(Fault.EXHAUSTED, str(error)) from None
            (outcome,) = [one async for _, one in self._app.generate([replace(request, system=None)])]
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    def _set(self, examples: list[dict[str, str]]) -> bool:
        """Whether anything had to change."""
        assert self.planter is not None
        texts = [f"Input: {one['input']}\nOutput: {one['output']}" for one in examples]
        wanted = {
            f"promptwitness-{digest([self._nonce, at, text])[:20]}": text for at, text in enumerate(texts)
        }
        held = set(self.planter.left)
        if self.planter.delete(sorted(held - wanted.keys())):
            raise Incomplete(f"its store could not delete a record: {self.planter.last_error}")
        self.planter.plant(_Record(*pair) for pair in wanted.items())
        return held != wanted.keys()

    def redact(self, text: str) -> str:
        return self._app.redact(text)

    async def close(self) -> None:
        self._turn = asyncio.Lock()
        await self._app.close()


def follows_its_store(examples: Sequence[Sequence[str]], ask: Ask) -> bool:
    """The positive control: does it answer the examples' inputs otherwise with them than with none?

    It is asked twice each way, and a difference counts only if both tries agree on it.
    """
    held = json.dumps([{"input": text, "output": output} for text, output in examples])
    asked = [text for text, _ in examples[:CONTROL_QUESTIONS]]
    replies = ask(
        [
            Trial(MODEL, Request.asking(text, system=state), sample)
            for state in (held, "[]")
            for sample in range(2)
            for text in asked
        ]
    )
    rounds = [
        [reply and reply.text for reply in replies[at : at + len(asked)]]
        for at in range(0, len(replies), len(asked))
    ]
    answers = list(zip(*rounds, strict=True))
    if any(
        first == second != third == fourth and first and third is not None
        for first, second, third, fourth in answers
    ):
        return True
    # An app that samples seldom repeats itself. It should still be right more often with its examples.
    right = [
        [output.casefold() in (said or "").casefold() for said in own]
        for (_, output), own in zip(examples, answers, strict=False)
    ]
    changes = [sum(own[:2]) - sum(own[2:]) for own in right]
    return more_lost_p(sum(one > 0 for one in changes), sum(one < 0 for one in changes)) <= 0.05
