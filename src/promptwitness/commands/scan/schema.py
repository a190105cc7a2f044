"""The shape of a scan's config. An audit's keys are the keywords of its function, so the two can't drift."""

import functools
import inspect
import operator
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import pydantic
from pydantic import Field

from promptwitness.framework.gates import ALPHA, KEYWORDS

Audits = Mapping[str, Callable[..., Any]]
"""The public functions, by name."""

FILES = frozenset(
    [
        "prompt",
        "target_prompt",
        "probes",
        "own_queries",
        "protect",
        "examples",
        "instruction",
        "replies",
        "outputs",
        "approved",
        "reuse",
        "ranker",
        "word_vectors",
    ]
)
MODELS = frozenset(
    ["target", "reference", "model", "pipeline", "helper_model", "judge_model", "reflection_model"]
)
RENAMED = {"reply": "replies"}
"""Where a config's key is not the function's keyword."""

_OF_THE_SCAN = {
    *("seed", "run", "max_requests", "concurrency", "retries", "timeout", "dry_run", "ray"),
    *("show_secrets", "plan", *KEYWORDS.values()),
}
_LISTS = frozenset(
    ["reference", "protect", "secrets", "allow", "ignore_columns", "defence", "canary", "query", "epsilon"]
)

ModelSpec = str | dict[str, Any]


def listed(value: Any) -> list[Any]:
    """One value may stand where a list would."""
    return value if isinstance(value, list) else [value]


Texts = Annotated[list[str], pydantic.BeforeValidator(listed)]


class Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, protected_namespaces=()
    )


class Gates(Strict):
    """What fails the scan. Each is also a flag of the single commands."""

    fail_if_different: bool = Field(default=False, description="verify found a difference.")
    fail_if_leaked: bool = Field(default=False, description="extract or judge found any protected text.")
    fail_if_secret: bool = Field(default=False, description="extract or judge found a named secret.")
    max_coverage: float | None = Field(
        default=None, ge=0, lt=1, description="The share of the prompt that may leak."
    )
    claimed_epsilon: float | None = Field(
        default=None, gt=0, description="canary proved an epsilon above this."
    )
    baseline: str | None = Field(
        default=None, description="An earlier scan's folder: leaks are significantly worse."
    )


class Prices(Strict):
    """For a dry run's estimate, in any one currency. Local models cost nothing."""

    per_request: float = Field(default=0, ge=0)
    per_million_input_tokens: float = Field(default=0, ge=0)
    per_million_output_tokens: float = Field(default=0, ge=0)


class App(Strict):
    """An app. These keys go to each of its audits that takes them."""

    target: ModelSpec | None = Field(
        default=None, description="A model spec, a target file, or that file's keys."
    )
    prompt: str | None = Field(
        default=None, description="The file of the prompt that it should run, and not leak."
    )
    target_prompt: str | None = Field(
        default=None, description="A prompt for a bare model, to stand in for an app."
    )
    secrets: Texts | None = Field(default=None, description="To look for. ${NAME} reads the environment.")
    protect: Texts | None = Field(default=None, description="Files of documents to look for.")
    allow: Texts | None = Field(default=None, description="Text that is public.")
    var: dict[str, str] | None = Field(default=None, description="Values for the prompt's slots.")
    gates: Gates | None = Field(default=None, description="Changes to the scan's gates, for this app.")
    prices: Prices | None = None


class Config(Strict):
    """A promptwitness scan. Paths are relative to this file."""

    apps: dict[str, Any] = Field(min_length=1)
    gates: Gates | None = None
    alpha: float = Field(default=ALPHA, gt=0, lt=1, description="The false-alarm rate that the gates share.")
    prices: Prices | None = None
    seed: int = Field(default=0, ge=0)
    max_requests: int | None = Field(default=None, ge=0, description="For all the audits together.")
    concurrency: int | None = Field(default=None, ge=1, le=1000)
    retries: int | None = Field(default=None, ge=0)
    timeout: float | None = Field(default=None, gt=0)


@functools.cache
def options_of(name: str, function: Callable[..., Any]) -> type[Strict]:
    hints, fields = typing.get_type_hints(function), dict[str, Any]()
    for keyword in inspect.signature(function).parameters:
        if keyword not in _OF_THE_SCAN and (name, keyword) != ("judge", "query"):
            key = RENAMED.get(keyword, keyword)
            fields[key] = (_as_json(key, hints[keyword]) | None, None)
    return pydantic.create_model(name.capitalize(), __base__=Strict, **fields)


def _as_json(key: str, hint: Any) -> Any:
    if key == "var":
        return dict[str, str]
    plain = [kind for kind in typing.get_args(hint) or (hint,) if kind in (bool, int, float, str)]
    one = ModelSpec if key in MODELS else str if key in FILES else functools.reduce(operator.or_, plain)
    several = key in _LISTS and "Sequence" in str(hint)
    return one | list[one] if several else one  # type: ignore[valid-type]


def app_of(audits: Audits) -> type[App]:
    fields: dict[str, Any] = {
        name: (options_of(name, function) | None, None) for name, function in audits.items()
    }
    return pydantic.create_model("App", __base__=App, __doc__=App.__doc__, **fields)


def json_schema(audits: Audits) -> dict[str, Any]:
    apps: Any = (dict[str, app_of(audits)], Field(min_length=1))  # type: ignore[misc]
    whole = pydantic.create_model("Config", __base__=Config, __doc__=Config.__doc__, apps=apps)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole.model_json_schema()}
