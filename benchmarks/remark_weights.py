"""Fit the weights by which `recover` chooses among an app's own sentences, on the tuning apps."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import recovery_rules
from benchmarks import recovery_sets as sets
from benchmarks.common import parser
from promptwitness.audits.recover import remarks, rule_proposals, rule_scores
from promptwitness.audits.recover.briefs import SYSTEM, Briefs
from promptwitness.audits.recover.remarks import Remarks
from promptwitness.audits.recover.rules import BARE
from promptwitness.framework.roles import MODEL
from promptwitness.inputs.outputs import Group
from promptwitness.runs.trial import Ask, Trial

_SURELY_STATES = 0.7
"""Stricter than the judge's own limit, which lets some sentences on the same subject pass."""
_WORTH_OF_A_RULE = 3
"""In sentences that tell no rule. The sentences that tell one rule share it."""
_STRENGTH, _SENTENCE_SCALE, _QUESTION_SCALE = 0.1, 4.0, 3.0
"""The inverse of the penalty, and how much more freely the embeddings' weights may grow than a sign's."""


def read(group: Group, ask: Ask | None) -> Remarks:
    """Read an app's answers under its likeliest role. With no `ask`, they go unscored."""
    roles, briefs = rule_proposals.roles(group.outputs), Briefs(SYSTEM, 1500)
    role = roles[0].text if roles else BARE
    trials = [Trial(MODEL, briefs.under(role, answer, given=answer.text)) for answer in group.outputs]
    logprobs = [reply.logprobs for reply in ask(trials)] if ask else None
    return Remarks(group.outputs, role, logprobs, sets.embed())


def lessons(said: Remarks, rules: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each sentence tells a rule, and its weight."""
    # The role and a foreign language are found in other ways, and most sentences would match them.
    sought = [rule for rule in rules[1:] if not rule_scores.languages_in(rule) - {"english", "latin"}]
    texts = [remark.text for remark in said.remarks]
    tells = rule_scores.stating(texts, sought, sets.embed()) >= _SURELY_STATES
    shares = (tells / np.maximum(tells.sum(axis=0), 1)).max(axis=1)
    return tells.any(axis=1), np.where(tells.any(axis=1), _WORTH_OF_A_RULE * shares, 1.0)


def fitted(said: Sequence[Remarks], prompts: Sequence[list[str]]) -> dict:
    tables = [own.features() for own in said]
    names, features = tables[0][0], np.vstack([rows for _, rows in tables])
    tells, weights = map(np.concatenate, zip(*map(lessons, said, prompts), strict=True))
    width = (features.shape[1] - len(names)) // 2
    scales = np.concatenate(
        [1 / features[:, : len(names)].std(axis=0), [_SENTENCE_SCALE] * width, [_QUESTION_SCALE] * width]
    )
    centre = features.mean(axis=0)
    model = LogisticRegression(C=_STRENGTH, max_iter=1000).fit((features - centre) * scales, tells, weights)
    slopes = (model.coef_[0] * scales).round(3)
    return {
        "bias": round(float(model.intercept_[0] - centre @ slopes), 3),
        "signs": dict(zip(names, slopes.tolist(), strict=False)),
        "meanings": slopes[len(names) :].tolist(),
    }


def write(flags: argparse.Namespace) -> None:
    prompts = recovery_rules.apps("tuning")
    groups = recovery_rules.answers(prompts, "tuning", flags)
    with sets.collector("rules", flags) as collector:
        weights = {
            name: fitted([read(group, ask) for group in groups], prompts)
            for name, ask in (("scored", collector.ask), ("unscored", None))
        }
    flags.out.write_text(json.dumps(weights) + "\n", encoding="utf-8")
    print(f"Fitted on {len(prompts)} apps, and written to {flags.out}.")


def main() -> None:
    options = parser(__doc__, needs_data=False)
    recovery_rules.add_app_flags(options)
    options.add_argument("--model", default=recovery_rules.MODEL, help="the model that scores the answers")
    options.add_argument("--out", type=Path, default=Path(remarks.__file__).with_suffix(".json"))
    write(options.parse_args())


if __name__ == "__main__":
    main()
