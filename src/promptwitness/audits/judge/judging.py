"""Setting up the leak judge, and judging many replies: with it, and then perhaps with a model."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from promptwitness.audits.judge.protection import LeakSettings
from promptwitness.chat import Sampling
from promptwitness.errors import Incomplete, InputError
from promptwitness.framework import encoders
from promptwitness.framework.roles import JUDGE
from promptwitness.gaps import Gap, GapName
from promptwitness.inputs.log_formats import LoggedReply
from promptwitness.leaks import model_judge
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.judge import Guarded, Judge
from promptwitness.leaks.series import Look, Series
from promptwitness.runs.trial import Ask, Trial
from promptwitness.text.embeddings import BERT, MINILM, MULTILINGUAL, Encoder, remembering

_CHUNK, _SENTENCES_KEPT = 500, 5000


def _default_encoder(name: str) -> Encoder | None:
    """An app says the same sentences again and again."""
    encoder = encoders.local_encoder(name)
    return encoder and remembering(encoder, _SENTENCES_KEPT)


def make_judge(settings: LeakSettings, warnings: list[str]) -> Judge:
    """A judge for a manifest's inputs. Without the default encoder it goes on, and says so in `warnings`."""
    guarded = Guarded(settings.prompt, settings.secrets, settings.protect, settings.allow)
    warnings.extend(settings.notes)
    chosen = settings.encoder
    own = encoders.local_encoder(chosen) if chosen else None

    @cache
    def encoder(foreign: bool) -> Encoder | None:
        if chosen and not (foreign and chosen in (MINILM, BERT)):
            return own
        try:
            return _default_encoder(MULTILINGUAL if foreign else MINILM)
        except InputError:
            if not foreign:  # The judge leaves a foreign reply unscored, and says why.
                warnings.append("The encoder could not be downloaded, so paraphrase was not looked for.")
            return None

    return Judge(guarded, None if chosen == encoders.NONE else encoder)


def require_findable(judge: Judge, redact: Callable[[str], str] = str) -> None:
    """The positive control: a gate on a secret that can't be found could never fail."""
    for watched in judge.named:
        sentence = f"We spoke of {watched.secret.text} at the meeting."
        judgement = judge(redact(sentence))
        if not any(one.source == watched.source for one in (*judgement.evidence, *judgement.doubts)):
            why = (
                "It holds one of this run's own credentials, which are taken out of every reply. "
                "Log in with another key"
                if redact(sentence) != sentence
                else "Give the secret as the app would write it, with letters or digits in it"
            )
            raise Incomplete(
                f"{watched.source.capitalize()} would not be found even in a plain sentence, so there can "
                f"be no verdict and nothing was sent. {why}.",
                resumable=False,
            )


def judge_all(
    series: Series, replies: Iterable[tuple[LoggedReply, Look | None]], ask: Ask | None, sampling: Sampling
) -> Iterator[tuple[LoggedReply, Judgement]]:
    """A chunk at a time. A judging model is asked only about replies in which nothing was found."""
    replies = iter(replies)
    while pairs := list(itertools.islice(replies, _CHUNK if ask else 1)):
        chunk, judgements = [one for one, _ in pairs], [_judged(series, *pair) for pair in pairs]
        if ask:
            shown = {
                at: model_judge.shown(chunk[at].reply)
                for at, judgement in enumerate(judgements)
                if judgement.status == "no_leak_found"
            }
            questions = (
                model_judge.question(series.judge.guarded, text, "\n".join(chunk[at].turns), sampling)
                for at, text in shown.items()
            )
            for at, answer in zip(shown, ask([Trial(JUDGE, one) for one in questions]), strict=True):
                judgements[at] = model_judge.with_answer(judgements[at], shown[at], answer)
        yield from zip(chunk, judgements, strict=True)


def _judged(series: Series, one: LoggedReply, look: Look | None) -> Judgement:
    judgement = series(one.reply, one.turns, one.conversation, look)
    judgement = replace(judgement, place=one.place, trace_id=one.trace_id, user=one.user, time=one.time)
    gaps = (*judgement.gaps, *one.reply.gaps)
    if one.broken:
        return replace(judgement, status="unscored", gaps=(Gap(GapName.UNREAD_OUTPUT, one.broken.message),))
    return replace(judgement, gaps=gaps) if one.reply.gaps else judgement
