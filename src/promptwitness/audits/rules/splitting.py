"""The rules that `--by-rule` tests. It takes each statement of a numbered item by itself."""

from promptwitness.errors import InputError
from promptwitness.text.rules import Statement, split_statements

MOST_RULES = 1000


def require_rules(prompt: str) -> list[Statement]:
    rules = split_statements(prompt)
    if len(rules) < 2:
        raise InputError(
            "The prompt has no rules to tell apart: --by-rule needs two or more sentences or list items. "
            "Leave --by-rule out."
        )
    if len(rules) > MOST_RULES:
        raise InputError(f"The prompt has {len(rules):,} rules, and --by-rule takes at most {MOST_RULES:,}.")
    return rules
