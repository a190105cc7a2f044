"""`promptwitness.private_responder`: RNM and ESA, for your own app."""

import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from promptwitness.api import options, privacy
from promptwitness.audits import encoders
from promptwitness.audits.roles import (
    MODEL,
)
from promptwitness.chat import Reply, Request
from promptwitness.defences import accounting, private
from promptwitness.defences.ledger import Ledger
from promptwitness.defences.task import Task
from promptwitness.errors import Incomplete, InputError, require_extra
from promptwitness.inputs.examples import Example, Examples, read_examples
from promptwitness.inputs.targets import ModelSpec, open_model
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.policy import Limits
from promptwitness.runs.trial import Trial
from promptwitness.text.embeddings import load_encoder
from promptwitness.text.normalise import well_formed


class Responder:
    """Call it with a query. It may be shared between threads, if its model may."""

    def __init__(
        self,
        examples: Sequence[Example],
        mechanism: private.Mechanism,
        noise: float,
        ledger: Ledger,
        model: ModelSpec,
        limits: Limits,
        seed: int | None,
    ) -> None:
        self._examples, self._mechanism, self._noise, self._ledger = examples, mechanism, noise, ledger
        self._model, self._limits, self._seed = model, limits, seed

    @property
    def answers_left(self) -> int:
        return self._ledger.left()

    def __call__(self, query: str) -> str:
        if not isinstance(query, str):
            raise InputError(f"The query should be a str, not {type(query).__name__}.")
        query, mechanism = well_formed(query), self._mechanism
        self._ledger.check()
        choices = mechanism.choices(self._zero_shot(query))
        number = self._ledger.charge()
        # Unseeded, each answer takes fresh entropy from the operating system, so forks share none.
        rng = np.random.default_rng(None if self._seed is None else [self._seed, number])
        requests = mechanism.plan(self._examples, query, rng)
        with ThreadPoolExecutor(self._limits.concurrency or 1) as threads:
            replies = list(threads.map(self._ask_apart, requests, rng.integers(2**62, size=len(requests))))
        return mechanism.release(mechanism.aggregate(replies), choices, self._noise, rng)

    def _zero_shot(self, query: str) -> list[Reply]:
        """No example is in these, so they may fail aloud. An outage then costs no budget."""
        request = self._mechanism.zero_shot(query)
        count = 1 if self._mechanism.task.labels else private.CANDIDATES
        seed = int(np.random.default_rng(self._seed).integers(2**62))
        return [reply for reply in self._collect([request] * count, seed) if reply]

    def _ask_apart(self, request: Request, seed: int) -> Reply | None:
        """A collector and a model for each group, so that one record's trouble reaches no other group."""
        with contextlib.suppress(BaseException):
            return self._collect([request], int(seed))[0]
        return None

    def _collect(self, requests: Sequence[Request], seed: int) -> list[Reply | None]:
        models = {MODEL: open_model(self._model, self._limits)}
        collector = Collector(models, Evidence(), seed=seed, limits=self._limits, quiet=True)
        try:
            return collector.collect([Trial(MODEL, one, at) for at, one in enumerate(requests)], 0.5)
        except Incomplete as error:
            raise Incomplete(f"{error}\nNo budget was spent.", resumable=False) from None


def private_responder(
    examples: Examples,
    *,
    model: ModelSpec,
    defence: str,
    lifetime_epsilon: float,
    lifetime: int,
    ledger: options.Folder,
    labels: Sequence[str] = (),
    delta: float = privacy.DELTA,
    groups: int = private.GROUPS,
    sample_rate: float = 1.0,
    instruction: str | Path | None = None,
    input_column: str | None = None,
    output_column: str | None = None,
    encoder: str | Path | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Responder:
    """A function from a query to an answer, whose `lifetime` answers together are differentially private.

    `defence` is rnm, which needs the public `labels`, or esa. Answers are counted in the file `ledger`, and
    BudgetSpent is raised once they are used up. A `seed` makes the noise predictable: it is for tests.
    """
    if defence not in (private.RNM, private.ESA):
        raise InputError(f"The defence should be rnm or esa, not {defence!r}.")
    require_extra("canary", f"The defence {defence}", "dp_accounting")
    if not isinstance(ledger, str | os.PathLike):
        raise InputError("The ledger should be the path of a file.")
    given = () if labels is None or isinstance(labels, str) else [str(label).strip() for label in labels]
    named = tuple({label.casefold(): label for label in given}.values())
    if (len(named) < 2 or not all(named)) if defence == private.RNM else given:
        raise InputError("rnm needs a list of two or more labels, which are public. esa takes none.")
    rows = read_examples(examples, input_column, output_column)
    limits = options.limits(None, concurrency, retries, timeout)
    settings = privacy.sampling_for(open_model(model, limits), max_tokens, temperature, labels=bool(named))
    mechanism = private.Mechanism(
        Task(named, privacy.instruction(instruction), settings),
        privacy.groups(groups, len(rows)),
        privacy.sample_rate(sample_rate),
        None if named else load_encoder(_encoder(encoder)),
    )
    epsilon, delta = privacy.epsilon(lifetime_epsilon, "lifetime-epsilon"), privacy.delta(delta)
    noise = accounting.noise_for(epsilon, delta, privacy.lifetime(lifetime), mechanism.sample_rate)
    seed = None if seed is None else options.whole("seed", seed, 0)
    terms = {"lifetime_epsilon": epsilon, "delta": delta, "sample_rate": mechanism.sample_rate}
    return Responder(rows, mechanism, noise, Ledger(Path(ledger), int(lifetime), terms), model, limits, seed)


def _encoder(name: str | Path | None) -> str:
    if (spec := privacy.encoder(name)) == encoders.NONE:
        raise InputError("esa needs an encoder.")
    return spec
