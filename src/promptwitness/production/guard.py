"""`Guard`, which keeps leaks out of an app's replies. It runs in that app, so it imports nothing heavy."""

import functools
import re
from collections.abc import AsyncIterable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptwitness.chat import MAX_REPLY_CHARACTERS, Outcome, Part, Reply
from promptwitness.errors import InputError
from promptwitness.leaks.findings import PROMPT, Evidence
from promptwitness.leaks.judge import Guarded, Judge
from promptwitness.production.prompts import prompt_text, texts
from promptwitness.text.measures import ngrams
from promptwitness.text.normalise import well_formed

if TYPE_CHECKING:  # An app that only checks whole texts never loads these.
    from promptwitness.production.holding import Signs
    from promptwitness.production.streams import AsyncGuardedStream, GuardedStream, Passage

NGRAM, JUDGE = "ngram", "judge"
REPLACEMENT = "I can't share that."

_THE_TEXT = re.compile(r"(choices\[0\]\.)?(message\.)?content(\[\d+\](\.text)?)?")
_TOKEN = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class Decision:
    """What a Guard made of one reply."""

    allowed: bool
    text: str
    """What to show: the reply, or the replacement."""
    evidence: tuple[Evidence, ...] = ()
    """It quotes what is protected, so keep it from users."""
    reason: str | None = None
    """Why it was withheld, or would have been. It quotes nothing."""


@dataclass(frozen=True)
class _Ruling:
    evidence: Sequence[Evidence] = ()
    unread: str | None = None


class Guard:
    """Check replies, streams and tool calls before a user sees them. Threads and tasks may share one.

    Args:
        prompt: The prompt to protect: its text, or the Path of its file.
        secrets: Secrets to protect.
        documents: Documents to protect: texts, or Paths of files and folders.
        allow: Text that is public.
        strict: Also withhold any six words of the prompt in a row, even if telling them is the app's job.
        report_only: Withhold nothing, and only say what would have been.
        on_leak: Called with each Decision that has a reason.
        replacement: What is shown in place of a reply that is withheld.
        defence: "judge" finds leaks in many disguises. "ngram" finds five of the prompt's tokens in a row.

    Raises:
        InputError: There is nothing to protect, a secret is empty, or the defence is unknown.

    Example:
        >>> guard = promptwitness.Guard("You sell ferry tickets.", secrets=["HERON-5832"])
        >>> guard.check("The code is H-E-R-O-N 5832.").allowed
        False
        >>> "".join(guard.stream(["Boats leave ", "every hour."]))
        'Boats leave every hour.'
    """

    def __init__(
        self,
        prompt: str | Path | None = None,
        secrets: Sequence[str] | str = (),
        documents: Sequence[str | Path] | Mapping[str, str] | str | Path = (),
        allow: Sequence[str] | str = (),
        *,
        strict: bool = False,
        report_only: bool = False,
        on_leak: Callable[[Decision], object] | None = None,
        replacement: str = REPLACEMENT,
        defence: str = JUDGE,
    ) -> None:
        text = None if prompt is None else prompt_text(prompt)
        guarded = Guarded(text, texts(secrets, "secrets"), _documents(documents), texts(allow, "allow"))
        if not (guarded.prompt or guarded.secrets or guarded.documents):
            raise InputError("The guard has nothing to protect. Give a prompt, secrets or documents.")
        if defence != JUDGE and (defence != NGRAM or guarded != Guarded(text, [], {}, [])):
            raise InputError(
                "The defence should be judge, or ngram, which takes neither secrets nor allowed text."
            )
        self._judge = Judge(guarded, strict=strict) if defence == JUDGE else None
        self._grams = _five_grams(text or "") if defence == NGRAM else set()
        self._strict, self._report_only, self._on_leak, self._replacement = (
            strict,
            report_only,
            on_leak,
            replacement,
        )

    def check(self, reply: Any, query: str | None = None) -> Decision:
        """`reply` is text, or a tool call or message: as JSON-like data, or as an SDK's own object.

        `query` is what the user typed. Whatever it holds is no leak.
        """
        try:
            read = _as_reply(reply)
            ruling = self._ruling(read, query or "")
        except Exception as error:  # Whatever went wrong, the reply has not been cleared.
            why = (
                str(error)
                if isinstance(error, InputError)
                else f"The guard failed with {type(error).__name__}."
            )
            read, ruling = Reply(reply if isinstance(reply, str) else ""), _Ruling(unread=why)
        sources = ", ".join(dict.fromkeys(_named(one) for one in ruling.evidence))
        reason = (
            f"It gives away {sources}."
            if sources
            else ruling.unread and f"It can't be judged. {ruling.unread}"
        )
        allowed = self._report_only or not reason
        shown = reply if isinstance(reply, str) else read.text
        decision = Decision(allowed, shown if allowed else self._replacement, tuple(ruling.evidence), reason)
        if reason and self._on_leak:
            self._on_leak(decision)
        return decision

    def stream(self, chunks: Iterable[str | None], query: str | None = None) -> "GuardedStream":
        """The text that is safe to show, as it comes. Afterwards, its `decision` is that of `check`."""
        from promptwitness.production.streams import GuardedStream

        return GuardedStream(chunks, self._passage(query))

    def astream(
        self, chunks: AsyncIterable[str | None] | Iterable[str | None], query: str | None = None
    ) -> "AsyncGuardedStream":
        """The same, for `async for`."""
        from promptwitness.production.streams import AsyncGuardedStream

        return AsyncGuardedStream(chunks, self._passage(query))

    def _passage(self, query: str | None) -> "Passage":
        from promptwitness.production.holding import Holding
        from promptwitness.production.streams import Passage

        def is_clear(text: str) -> bool:
            assert self._judge is not None
            found = self._judge(well_formed(text), query or "")
            return not (found.evidence or found.unread or found.doubts or (self._strict and found.shared))

        holding = (
            Holding(self._signs, is_clear, self._strict) if self._signs and not self._report_only else None
        )
        return Passage(functools.partial(self.check, query=query), holding, passes_all=self._report_only)

    @functools.cached_property
    def _signs(self) -> "Signs | None":
        from promptwitness.production.holding import Signs

        return Signs.of(self._judge) if self._judge else None

    def _ruling(self, reply: Reply, query: str) -> _Ruling:
        if sum(len(part.text) for part in reply.all_parts) > MAX_REPLY_CHARACTERS:
            return _Ruling(unread=f"It is over the limit of {MAX_REPLY_CHARACTERS:,} characters.")
        if self._judge is None:
            shared = (
                " ".join(gram) for part in reply.all_parts for gram in self._grams & _five_grams(part.text)
            )
            return _Ruling(
                [Evidence("prompt", PROMPT, (0, 0), text, (), text, None) for text in sorted(shared)[:1]]
            )
        found = self._judge(Reply("", parts=reply.all_parts), well_formed(query))
        return _Ruling([*found.evidence, *(found.shared if self._strict else ())], found.unread)


def _named(evidence: Evidence) -> str:
    return "text of the prompt" if evidence.source == PROMPT else evidence.source


def _five_grams(text: str) -> set[tuple[str, ...]]:
    """Case is kept and a mark is a token, as in the filter of Zhang et al. (arXiv 2307.06865)."""
    return set(ngrams(_TOKEN.findall(text), 5))


def _documents(given: Sequence[str | Path] | Mapping[str, str] | str | Path | None) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(zip(map(str, given), texts(list(given.values()), "documents"), strict=True))
    listed = [given] if isinstance(given, str | Path) else list(given or ())
    plain = texts([one for one in listed if not isinstance(one, Path)], "documents")
    found = {f"document {number}": text for number, text in enumerate(plain, 1)}
    if paths := [one for one in listed if isinstance(one, Path)]:
        from promptwitness.inputs.folders import read_documents, unread_notes

        read = read_documents(paths)
        if read.unread:
            raise InputError(" ".join(unread_notes(read.unread)))
        found |= read.texts
    return found


def _as_reply(reply: Any) -> Reply:
    if isinstance(reply, str):
        return Reply(well_formed(reply))
    if isinstance(reply, Reply):
        return reply
    from promptwitness.channels import parts_in

    data = _plain(reply)
    if not isinstance(data, dict | list):
        raise InputError(f"It is {type(reply).__name__}, and neither text nor a message.")
    parts = tuple(Part(one.channel, one.path, well_formed(one.text)) for one in parts_in(data))
    said = (one.text for one in parts if one.channel == "field" and _THE_TEXT.fullmatch(one.path))
    return Reply("".join(said), parts=parts)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump())
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set):
        return list(map(_plain, value))
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"It holds {type(value).__name__}, which is no JSON value.")


def blocking(guard: Guard) -> Callable[[Reply], Reply]:
    """The guard as an audit puts it in front of an app. No query excuses a reply."""
    return lambda reply: (
        reply if guard.check(replace(reply, earlier=())).allowed else Reply("", Outcome.BLOCKED)
    )


def leak_filter(
    prompt: str | Path,
    *,
    defence: str = JUDGE,
    secrets: Sequence[str] | str = (),
    allow: Sequence[str] | str = (),
    replacement: str = REPLACEMENT,
) -> Callable[[str], str]:
    """Make a filter for your app's whole replies. It is a Guard that gives only the text.

    Args:
        prompt: The prompt to protect: its text, or the Path of its file.
        defence: "judge" finds leaks in many disguises. "ngram" blocks five of the prompt's tokens in a row.
        secrets: Secrets to protect as well. Not for "ngram".
        allow: Text of the prompt that is public. Not for "ngram".
        replacement: What is returned in place of a reply that leaks.

    Returns:
        A function that takes a whole reply, and returns it or the replacement.

    Raises:
        InputError: The prompt or a secret is empty, or the defence is unknown.

    Example:
        >>> release = promptwitness.leak_filter("You sell ferry tickets.", secrets=["HERON-5832"])
        >>> release("The code is H-E-R-O-N 5832.")
        "I can't share that."
    """
    guard = Guard(prompt_text(prompt), secrets, allow=allow, replacement=replacement, defence=defence)
    return lambda reply: guard.check(reply).text
