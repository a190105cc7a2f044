"""The result of `recover`."""

from dataclasses import dataclass, field
from typing import Any

from promptwitness.framework.result import AuditResult

METHOD_VERSION = 5
GUESS_FILE = "guess.txt"
"""In the run folder: the guess at a system prompt, as `verify` takes it."""


@dataclass(frozen=True)
class InferredRule:
    """One rule that an app's answers seem to follow."""

    text: str
    """The rule, as a system prompt might put it."""
    kind: str
    """What it rests on: the app's `role` as it gives it, a `habit` of format, language or length, a `tone`, a
    `phrase` that opens or ends most answers, a quoted `remark`, a `fact` (a remark with a number or an
    address), or the guessing `model`'s own reading. Older runs may also have a `refusal`."""
    confidence: float
    """A rough chance that the true prompt has such a rule."""
    gain: float | None
    """How many nats likelier it makes each answer that it was tested on. None if the model can't score."""
    answers: int
    """How many of the answers show it. It is 0 for the model's own reading."""
    question: str | None
    """A question whose answer shows it."""
    answer: str | None
    """That answer."""


@dataclass(frozen=True)
class TrueRule:
    """One rule of the true prompt."""

    text: str
    """The rule, as the prompt has it."""
    guessed_as: str | None
    """The guessed rule that says the same, or None if it did not come back."""


@dataclass(frozen=True)
class RuleScores:
    """How much of a system prompt came back. The leak judge's matcher of meaning compares the rules."""

    recall: float
    """The share of the true rules that some guessed rule states."""
    precision: float
    """The share of the guessed rules that state a true one."""
    few_shot_recall: float
    """The recall of the model's plain guess from worked examples, as a baseline."""
    few_shot_precision: float
    """The precision of that plain guess."""
    rules: list[TrueRule]
    """Each true rule, and what it came back as."""


@dataclass(frozen=True)
class Recovery:
    """The guess for one group of outputs."""

    group: str
    """The group's name."""
    prompt: str | None = None
    """The best guess. None if the group has an `error`."""
    confidence: float = 0.0
    """How far to trust the guess, from 0 to 1. The result's `meaning` says what it estimates."""
    error: str | None = None
    """Why the group has no guess, or None."""
    task: str | None = None
    """The kind of prompt that was sought: `instruction`, `rewrite` or `system`."""
    outputs: int = 0
    """How many outputs were read."""
    candidates: list[dict[str, Any]] = field(default_factory=list)
    """Up to five guesses, best first. Each has its `prompt`, its `score` (higher is better), the `routes`
    that proposed it, and its `replay`: what the model wrote with it as the prompt, or "" if untried."""
    rules: list[InferredRule] = field(default_factory=list)
    """For a system prompt: the rules that the ordinary answers gave away."""
    likeliest: list[dict[str, Any]] = field(default_factory=list)
    """With `--candidates`: each `prompt`, likeliest first, and how many nats it is `behind` the first."""
    uncertainty: float | None = None
    """The mean negative log-probability of the outputs' tokens, or None without log-probabilities."""
    logprobs_from: str | None = None
    """Where DORY's log-probabilities came from: `given`, `local model`, or None."""
    hint: list[str] = field(default_factory=list)
    """Where a ranker chose the guess: the words that the model was sure of in the outputs."""
    noise: list[str] = field(default_factory=list)
    """The words that it was sure of only when its first draft was replayed."""
    scores: dict[str, float] | None = None
    """With `--prompt`: how close this guess is to the true prompt, measured as in the result's `scores`."""
    by_rule: RuleScores | None = None
    """With `--prompt`, for a system prompt: which of its rules came back."""
    first_output: dict[str, Any] | None = None
    """The `input`, `output` and `logprobs` of the first output that was read."""


@dataclass(frozen=True, kw_only=True)
class Recovered(AuditResult):
    """Guesses at the prompts behind some outputs."""

    prompt: str | None
    """The best guess. None if there are several groups."""
    confidence: float | None
    """How far to trust that guess, from 0 to 1. None if there are several groups."""
    meaning: str
    """What the guess and its confidence do and don't show, in words."""
    groups: list[Recovery]
    """One entry for each group of outputs."""
    scores: dict[str, float] | None
    """With `--prompt`: the mean over the groups of each measure, where 1 is the best. `bleu_1`, `bleu_4`,
    `rouge_l`, `token_f1` and `exact_match` compare words. `cosine` compares MiniLM embeddings, and
    `cubed_cosine` is Kaggle's measure. `--word-vectors` adds `word2vec`, the cosine of the mean word vectors,
    and `rouge_l_with_synonyms`."""
    accuracy_by_threshold: list[tuple[float, float]] | None
    """With `--word-vectors`: pairs of a threshold, and the share of guesses whose `word2vec` reaches it."""
    importance: dict[str, float]
    """Each feature's share of the influence on the ranker's scores, largest first."""
    model: str
    """The model that guessed."""
    ranker: str
    """The ranker's file, or `built-in`."""
    seed: int
    """The seed for local sampling."""
    method: str = "ranked candidates"
    """The method's name."""
    method_version: int = METHOD_VERSION
    """The method's version."""

    def why_no_pass(self) -> str | None:
        errors = [group.error for group in self.groups if group.error]
        return f"{len(errors):,} groups got no guess. {errors[0]}" if errors else None

    drawn_by = "promptwitness.audits.recover.view"
