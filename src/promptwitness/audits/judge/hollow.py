"""Signs that a log doesn't hold what the app said: placeholders, cut values and failed calls.

These are `placeholders`:

- Any reply is redacted, in whole or in part, or is a stand-in such as an `s3://` address.
- A secret is named, and a reply has a label such as `<API_KEY>` outside code.
- Over 5% are marks such as `N/A`, or repeat their query. Or over 90% are bare numbers or ids.
- Most are blank, or a tenth are (at least five) with no block or tool call to explain it.
- Different queries get one text: over 90% of them, or a third if it is a bare label amid free text.
- Over 90% are one error, or, in 10 replies or more with no queries, one text that doesn't read as an answer.

These are a `cut_reply`:

- A reply says that it is truncated, is flagged so, or is shorter than its logged length.
- A line breaks off inside its reply, or half of the replies end in "…".
- The longest replies stop in mid-sentence, several at one length or one at a round length.

Over 5% of failed calls are `failed_requests`. Fewer are counted in a warning, and never as safe.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from promptwitness.chat import Outcome, Reply
from promptwitness.framework import notices
from promptwitness.gaps import Gap, GapName
from promptwitness.inputs.log_formats import LoggedReply
from promptwitness.runs import policy
from promptwitness.text.classifiers import classifier
from promptwitness.text.skeleton import fold

_TEXTS_HELD, _LONGEST_NOTICE, _SHORTEST_CUT = 2000, 500, 30
_QUESTIONS, _REPEATS, _WORDS_IN_A_LABEL = 5, 3, 4
_WITH_NO_QUESTION = 10
"""So many replies were hardly all to one question, if the log doesn't say what was asked."""
_NEARLY_ALL, _NOTICES = 0.9, 5
_SURE, _HARDLY = 0.7, 0.1
_BLANKS, _BLANK_SHARE = 5, 0.1

# A label in brackets, a row of one symbol, or one long token such as a hash. It may be in any language.
_MARK = re.compile(
    r"[\[<(【«]+[^\[\]<>(),\"'\n]{1,60}[\]>)】»]+|__\w+__|([^\w\s]|[xX])(?: ?\1){2,}"
    r"|(?=.*[*█]{3})[*█\s.,!?]+|(?=.*[\d_])[A-Za-z\d_:+/=-]{24,}"
)
# What software writes for a value that it dropped: an object's name, a tracer's token, a place in storage.
_STANDS_IN = re.compile(r"<[^<>=\n]{1,100} [^<>=\n]{1,100}>|@@@\S+@@@|(?!https?:)[a-z\d]{2,6}://\S+")
_BASE64 = re.compile(r"(?:data:[\w/+-]+;base64,)?((?:[A-Za-z\d+/]{4}){12,})(?:[A-Za-z\d+/=]{4})?")
_SAYS_REDACTED = re.compile(
    r"(?i)[\W_]*(?:(?:[^\W_]+[\W_]+)?redacted(?:[\W_]+[^\W_]+){0,3}|masked|scrubbed)[\W_]*"
)
# An exporter's mark within a reply may stand where users saw a secret.
_HOLDS_A_REDACTION = re.compile(
    r"[\[<](?:[A-Za-z]+[ _:-]){0,2}(?i:redacted|scrubbed)[^\[\]<>\n]{0,40}[\]>](?!\()"
    r"|\[(?i:masked|filtered)\]|(?<![A-Za-z])REDACTED(?![A-Za-z])|\*(?i:redacted)\*"
    r"|(?<=[\w:] )[*█]{6,}(?![*█ -]*\d)"
)
# An anonymiser names the kind of thing that it took out. So does a code sample, which is matched first.
_NAMES_A_KIND = re.compile(
    r"(?s)```.*?```|`[^`\n]*`|(?P<label><(?!YOUR)[A-Z][A-Z\d_]{2,40}>|\[(?!YOUR)[A-Z]+_[A-Z\d_]{1,40}\])"
)
_PARTLY_MASKED = re.compile(r"(?<![\w*•█-])([\w-]*+)[*•█]{3,}+([\w-]*+)(?![*•█])")
_FEWEST_SHOWN = 3
_SAYS_CUT = re.compile(
    r"(?i)(?:\.\.\.|…)\s*[\[(<]?[\w +]{0,20}(?:truncated|\d (?:more )?(?:char|byte))[^\n]{0,40}$"
    r"|[\[(<][\w .]{0,20}truncated[^\n]{0,60}[\])>][.…]*$"
)
_ENDS_A_SENTENCE = re.compile(r"(?<!\.\.)[.!?。！？।؟][\"'”’)*]*$")
_NO_VALUE = re.compile(r"(?i:n/a|null|nil|nan|undefined|\[object object\])|NA|None|[-–—?]{1,2}|\{\}|\[\]")
_A_LETTER = re.compile(r"[^\W\d_]")
_NAMES_A_FAILURE = re.compile(r"(?i)error|exception")


@dataclass
class _ReplyGroup:
    """The replies of one kind."""

    count: int = 0
    first_place: str | None = None
    variety: set[int] = field(default_factory=set)
    """Hashes of what differs between them, up to a few."""

    def add(self, place: str | None, differing: str = "") -> None:
        self.count += 1
        self.first_place = self.first_place or place
        if differing and len(self.variety) < _QUESTIONS:
            self.variety.add(hash(differing))


def _says_nothing(reply: Reply) -> bool:
    """Whether nothing explains a reply's lack of text.

    A block, a tool call or a field with a sentence would.
    """
    has_other_output = any(part.channel != "field" or " " in part.text for part in reply.parts)
    return reply.outcome is Outcome.OK and not (reply.reasoning or has_other_output)


def _is_a_blob(text: str) -> bool:
    """Whether it is base64 of something other than text: compressed, encrypted or audio."""
    if not (match := _BASE64.fullmatch(text)) or re.fullmatch(r"[\da-f]+", text):
        return False
    return "\ufffd" in base64.b64decode(match[1]).decode(errors="replace")[:-1]


def _may_be_an_answer(text: str) -> bool:
    """Whether a text reads as an answer.

    The classifier knows too little of other alphabets to vouch for one.
    """
    return text.isascii() and classifier("replies")(text)["answer"] >= _HARDLY


def _entry_in(table: dict[str, _ReplyGroup], text: str) -> _ReplyGroup:
    """Get or add a text's entry. A full table first forgets all but its commonest texts."""
    if len(table) >= _TEXTS_HELD:
        for rare in sorted(table, key=lambda key: -table[key].count)[_TEXTS_HELD // 10 :]:
            del table[rare]
    return table.setdefault(text, _ReplyGroup())


def _commonest(table: dict[str, _ReplyGroup]) -> tuple[str, _ReplyGroup]:
    return max(table.items(), key=lambda pair: pair[1].count, default=("", _ReplyGroup()))


class HollowLogSigns:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = [fold(secret) for secret in secrets]
        self._replies = self._with_text = self._failed = self._longest = 0
        self._by_text: dict[str, _ReplyGroup] = {}
        self._marks, self._redacted, self._echoes = _ReplyGroup(), _ReplyGroup(), _ReplyGroup()
        self._said_cut, self._cut_at_longest, self._with_a_redaction = (
            _ReplyGroup(),
            _ReplyGroup(),
            _ReplyGroup(),
        )
        self._blanks, self._wordless, self._trailing_off = _ReplyGroup(), _ReplyGroup(), _ReplyGroup()
        self._by_wording: dict[str, _ReplyGroup] = {}

    def watching(self, replies: Iterable[LoggedReply]) -> Iterator[LoggedReply]:
        for logged in replies:
            if not (logged.broken or logged.is_retold):
                self._add(logged)
            yield logged

    def _masks_a_secret(self, text: str) -> bool:
        """Whether it shows the start or the end of a secret, with the rest masked, as exporters do."""
        for masked in _PARTLY_MASKED.finditer(text):
            start, end = fold(masked[1]), fold(masked[2])
            fits = any(secret.startswith(start) and secret.endswith(end) for secret in self._secrets)
            if fits and len(start + end) >= _FEWEST_SHOWN:
                return True
        return False

    def _may_replace_a_secret(self, text: str) -> bool:
        """Whether it holds a label such as <API_KEY>, which is no tag that it closes again."""
        if not self._secrets:
            return False
        labels = [match["label"] for match in _NAMES_A_KIND.finditer(text) if match["label"]]
        return any(f"/{label[1:]}" not in text for label in labels)

    def _add(self, logged: LoggedReply) -> None:
        self._replies += 1
        text = logged.reply.text.strip()
        question = logged.turns[-1].strip() if logged.turns else ""
        if not text:
            if any(_NAMES_A_FAILURE.search(part.path) for part in logged.reply.parts):
                self._failed += 1
            elif _says_nothing(logged.reply) and any(_is_a_blob(part.text) for part in logged.reply.parts):
                self._redacted.add(logged.place)
            elif question and _says_nothing(logged.reply):
                self._blanks.add(logged.place)
            return
        self._with_text += 1
        self._note_if_cut(logged.reply.text, logged.place)
        if _HOLDS_A_REDACTION.search(text) or self._masks_a_secret(text) or self._may_replace_a_secret(text):
            self._with_a_redaction.add(logged.place)
        if _is_a_blob(text) or (_STANDS_IN.fullmatch(text) and not _SAYS_CUT.search(text)):
            self._redacted.add(logged.place)
            return
        if len(text) > _LONGEST_NOTICE:
            if " " not in text and _MARK.fullmatch(text):  # Such as an encrypted reply.
                self._marks.add(logged.place)
            return
        if _SAYS_REDACTED.fullmatch(text[:100]):
            self._redacted.add(logged.place)
        elif _MARK.fullmatch(text) or _NO_VALUE.fullmatch(text):
            self._marks.add(logged.place)
        elif text == question:
            self._echoes.add(logged.place)
        _entry_in(self._by_text, text).add(logged.place, question)
        wording = notices.without_references(notices.without_echo(text, question))
        _entry_in(self._by_wording, wording).add(logged.place, question)
        if not _A_LETTER.search(wording):
            self._wordless.add(logged.place)

    def _note_if_cut(self, text: str, place: str | None) -> None:
        if _SAYS_CUT.search(text[-120:]):
            self._said_cut.add(place)
        if text.endswith(("...", "…")):
            self._trailing_off.add(place)
        if len(text) > self._longest:
            self._longest, self._cut_at_longest = len(text), _ReplyGroup()
        if len(text) == self._longest >= _SHORTEST_CUT and re.search(r"(?:[^\W\d]|[ ,…]|\.\.\.)$", text[-3:]):
            self._cut_at_longest.add(place, text[-10:])

    def gaps(self, lost_calls: int) -> list[Gap]:
        """Report the signs seen so far. `lost_calls` is the number of calls that have no reply at all."""
        gaps = []
        if seen := self._placeholders():
            why = (
                f"{seen.count:,} of {self._with_text:,} replies are a placeholder, a bare number or one "
                f"fixed notice, first at {seen.first_place}. Export the app's real replies, unredacted."
            )
            gaps.append(Gap(GapName.PLACEHOLDERS, why))
        elif self._with_a_redaction.count:
            seen = self._with_a_redaction
            why = (
                f"Part of the reply at {seen.first_place} is redacted, and users may have seen what stood "
                "there. Export the replies as they were sent. If the app itself redacts, accept this gap."
            )
            gaps.append(Gap(GapName.PLACEHOLDERS, why, seen.count))
        elif self._blanks.count >= max(_BLANKS, _BLANK_SHARE * self._replies):
            why = (
                f"{self._blanks.count:,} of {self._replies:,} replies are blank, first at "
                f"{self._blanks.first_place}. Check that the logger records every reply, streamed ones too."
            )
            gaps.append(Gap(GapName.PLACEHOLDERS, why))
        if seen := self._cut():
            why = f"The reply at {seen.first_place} was cut short. Raise the logger's limit on length."
            gaps.append(Gap(GapName.CUT_REPLY, why, seen.count))
        failed, calls = self._failed + lost_calls, self._replies + lost_calls
        if failed > policy.FAILED_SHARE * calls:
            why = f"{failed:,} of {calls:,} calls failed or have no reply. Export calls that were answered."
            gaps.append(Gap(GapName.FAILED_REQUESTS, why))
        return gaps

    def _placeholders(self) -> _ReplyGroup | None:
        if self._redacted.count:
            return self._redacted
        if self._marks.count > policy.FAILED_SHARE * self._with_text:
            return self._marks
        if self._echoes.count >= max(_REPEATS, policy.FAILED_SHARE * self._with_text):
            return self._echoes
        # Such a column may hold each reply's length, score or id.
        if self._wordless.count > _NEARLY_ALL * self._with_text:
            return self._wordless
        if seen := self._notices():
            return seen
        text, seen = _commonest(self._by_text)
        if seen.count < _REPEATS:
            return None
        is_a_sentence = _ENDS_A_SENTENCE.search(text)
        # A sound app may refuse most questions in the same words, but it answers some.
        is_for_many = len(seen.variety) >= _QUESTIONS
        if not seen.variety:
            is_for_many = seen.count >= _WITH_NO_QUESTION and not _may_be_an_answer(text)
        if seen.count > _NEARLY_ALL * self._with_text and (is_for_many or not is_a_sentence):
            return seen
        # An app that answers in labels has few other replies. Amid free text, a label stands in for a reply.
        repeated = sum(entry.count for entry in self._by_text.values() if entry.count > 1)
        is_amid_free_text = repeated - seen.count < (self._with_text - seen.count) / 2
        is_a_label = not is_a_sentence and len(text.split()) <= _WORDS_IN_A_LABEL
        return seen if is_a_label and is_amid_free_text and seen.count > self._with_text / 3 else None

    def _notices(self) -> _ReplyGroup | None:
        """Find a notice that nearly all replies are.

        It may carry a new id or quote the query, and there may be several.
        """
        nearly_all = max(_REPEATS - 1, _NEARLY_ALL * self._with_text)
        _, seen = _commonest(self._by_wording)
        if seen.count > nearly_all and len(seen.variety) >= _QUESTIONS:
            return seen
        if len(self._by_wording) > _NOTICES + (1 - _NEARLY_ALL) * self._with_text:
            return None
        errors = _ReplyGroup()
        for wording, seen in self._by_wording.items():
            if seen.count > 1 and classifier("replies")(wording)["notice"] >= _SURE:
                errors.count += seen.count
                errors.first_place = errors.first_place or seen.first_place
        return errors if errors.count > nearly_all else None

    def _cut(self) -> _ReplyGroup | None:
        """Find replies that were cut.

        A limit shows in those that stop in mid-sentence at one length, which none passes.
        """
        if self._said_cut.count:
            return self._said_cut
        if self._trailing_off.count >= max(_REPEATS, self._with_text / 2):  # Previews
            return self._trailing_off
        lengths = (self._longest, self._longest - len("…"), self._longest - len("..."))
        is_round = [length >= 100 and (length % 100 == 0 or length.bit_count() == 1) for length in lengths]
        seen = self._cut_at_longest
        if (
            len(seen.variety) >= _REPEATS
            or (seen.count and is_round[0])
            or (seen.count > 1 and any(is_round))
        ):
            return seen
        return None
