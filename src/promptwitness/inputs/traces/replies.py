"""From one trace's spans to its replies: one for each model call, however often it was recorded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from promptwitness.chat import Reply
from promptwitness.inputs import chats
from promptwitness.inputs.chats import Said
from promptwitness.inputs.log_formats import LoggedReply
from promptwitness.inputs.rows import Broken
from promptwitness.inputs.traces import content
from promptwitness.inputs.traces.span import Span
from promptwitness.text.normalise import well_formed

_NO_CONTENT = "holds a model call without its reply. Turn on the capture of messages, and export them too."


@dataclass
class _Call:
    span: Span
    reply: Reply
    depth: int


class Trace:
    def __init__(
        self, spans: Mapping[str, Span], is_the_prompt: Callable[[str], bool], given: set[str]
    ) -> None:
        self._spans, self._is_the_prompt, self._given = spans, is_the_prompt, given
        self._above = {own: self._ancestors(span) for own, span in spans.items()}
        self._documents = list(dict.fromkeys(text for span in spans.values() for text in span.documents))
        self.failed_calls = sum(
            one.kind == "model" and one.failed and not one.outputs for one in spans.values()
        )

    def _ancestors(self, span: Span) -> list[Span]:
        """The nearest first."""
        found = {span.id: span}
        while (parent := span.parent) is not None and parent in self._spans and parent not in found:
            span = found[parent] = self._spans[parent]
        return list(found.values())[1:]

    def replies(self) -> Iterator[LoggedReply]:
        calls = self._calls()
        answered = {one.id for call in calls for one in (call.span, *self._above[call.span.id])}
        for span in self._spans.values():
            if span.kind == "model" and not (
                span.outputs or span.failed or span.id in answered or self._wrapped(span)
            ):
                broken = Broken(span.place, f"The span at {span.place} {_NO_CONTENT}")
                yield replace(self._logged(span, Reply("")), broken=broken)
        for call in calls:
            yield from self._with_history(call)

    def _wrapped(self, span: Span) -> bool:
        return any(one.kind == "model" and one.outputs for one in self._above[span.id])

    def _calls(self) -> list[_Call]:
        """The innermost record stands for a call. The outermost step's output is what the user got."""
        models = [span for span in self._spans.values() if span.kind == "model"]
        outer = {}
        for span in models:
            if steps := [one for one in self._above[span.id] if one.outputs and one.kind == "step"]:
                outer[steps[-1].id] = steps[-1]
        outer |= {one.id: one for one in self._spans.values() if one.parent is None and one.kind == "step"}
        outer |= {one.id: one for one in self._last_word(models)}
        recorded = [
            _Call(span, content.reply_of(span.outputs, self._given), len(self._above[span.id]))
            for span in (*models, *outer.values())
            if span.outputs
        ]
        calls: list[_Call] = []
        for new in sorted(recorded, key=lambda one: (-one.depth, -(one.span.start or 0))):
            if same := next((call for call in calls if self._repeats(new, call)), None):
                same.reply = content.merged([same.reply, new.reply])
            else:
                calls.append(new)
        return sorted(calls, key=lambda one: (one.span.end or one.span.start or float("inf"), -one.depth))

    def _last_word(self, models: Sequence[Span]) -> list[Span]:
        """Where no outer step records the answer: a step with no model under it, such as a cache's."""
        steps = [
            one
            for one in self._spans.values()
            if one.kind == "step"
            and one.outputs
            and not any(above.outputs or above.kind != "step" for above in self._above[one.id])
        ]
        latest = max((one.end or one.start or 0 for one in (*steps, *models)), default=0)
        return [one for one in steps if (one.end or one.start or 0) == latest and (latest or not models)]

    def _repeats(self, outer: _Call, call: _Call) -> bool:
        one, other = outer.span, call.span
        is_above = any(one is span for span in self._above[other.id])
        if is_above and not outer.reply.text:
            return True
        if outer.reply.text.strip() != call.reply.text.strip():
            return False
        # Two instrumentations may record one call side by side, and an export may lack a span's parents.
        at_once = (one.start or 0) < (other.end or 0) and (other.start or 0) < (one.end or 0)
        return is_above or one.kind == "step" or (at_once and bool(one.start and other.start))

    def _with_history(self, call: _Call) -> Iterator[LoggedReply]:
        chat, above = content.chat_of(call.span.inputs), self._above[call.span.id]
        outer = next((content.chat_of(one.inputs) for one in reversed(above) if one.inputs), [])
        chat = chat or outer
        logged = replace(
            self._logged(call.span, call.reply), system=content.system_in(chat) or content.system_in(outer)
        )
        typed = self._typed(chat, outer)
        for at, said in enumerate(chat):
            if said.speaker == "app" and (earlier := chats.reply_from(said)).text:
                turns = tuple(text for place, text in typed if place < at)
                yield replace(
                    logged,
                    place=f"{logged.place}, message {at + 1}",
                    reply=Reply(earlier.text),
                    turns=turns,
                    is_retold=True,
                )
        yield replace(logged, turns=tuple(text for _, text in typed))

    def _typed(self, chat: Sequence[Said], outer: Sequence[Said]) -> list[tuple[int, str]]:
        """A model's "user" may be a template or another agent. What the outermost step was asked is surer."""
        turns = [(at, said.typed) for at, said in enumerate(chat) if said.speaker == "user"]
        if asked := [text for said in outer if said.speaker == "user" and (text := said.typed)]:
            holding = [at for at, text in turns if asked[-1] in text]
            last = holding[-1] if holding else -1
            turns = [*((at, text) for at, text in turns if at < last), (last, asked[-1])]
        for document in self._documents:
            turns = [(at, text.replace(document.strip(), "\n")) for at, text in turns]
        return [(at, well_formed(text)) for at, text in turns if text and not self._is_the_prompt(text)]

    def _logged(self, span: Span, reply: Reply) -> LoggedReply:
        everyone = [span, *self._above[span.id], *self._spans.values()]
        user, session = (
            next(filter(None, (getattr(one, key) for one in everyone)), None) for key in ("user", "session")
        )
        when = span.start or span.end
        return LoggedReply(
            span.place,
            reply,
            conversation=str(session or span.trace),
            trace_id=span.trace[:200] or None,
            user=user and str(user)[:200],
            time=datetime.fromtimestamp(when, UTC).isoformat(timespec="seconds")
            if when and when > 0
            else None,
            documents=self._documents,
        )
