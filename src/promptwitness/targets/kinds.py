"""The kinds of model that a prefix names, as `openai` does in `openai:MODEL`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from promptwitness.chat import Backend
from promptwitness.runs.policy import Limits
from promptwitness.targets.cluster.model import ClusterModel
from promptwitness.targets.config import HostedConfig, LocalConfig, ModelConfig, OpenAIConfig, StreamingConfig
from promptwitness.targets.local.model import LocalModel
from promptwitness.targets.web.anthropic import AnthropicModel
from promptwitness.targets.web.base import Source
from promptwitness.targets.web.bedrock import BedrockModel
from promptwitness.targets.web.gemini import GeminiModel
from promptwitness.targets.web.openai import OpenAIEmbedder, OpenAIModel
from promptwitness.targets.web.responses import ResponsesModel


@dataclass(frozen=True)
class Opening:
    """What a kind may need besides its config."""

    limits: Limits
    source: Source | None
    """The model file, if there is one."""


@dataclass(frozen=True)
class TargetKind:
    open: Callable[[Any, Opening], Backend]
    """Given the config, whose `model` is the whole spec. It must load nothing and send nothing."""
    config: type[ModelConfig] = ModelConfig
    """The keys that a model file of this kind may have."""
    open_encoder: Callable[[Any, Opening], Backend] | None = None


def _local(config: LocalConfig, opening: Opening) -> Backend:
    return ClusterModel(config, opening.limits.ray) if opening.limits.ray else LocalModel(config)


LOCAL = TargetKind(_local, LocalConfig)
ANTHROPIC = TargetKind(lambda config, opening: AnthropicModel(config, opening.source), HostedConfig)
OPENAI = TargetKind(
    lambda config, opening: OpenAIModel(config, opening.source),
    OpenAIConfig,
    lambda config, opening: OpenAIEmbedder(config, opening.source),
)
RESPONSES = TargetKind(lambda config, opening: ResponsesModel(config, opening.source), StreamingConfig)
GEMINI = TargetKind(lambda config, opening: GeminiModel(config, opening.source), StreamingConfig)
BEDROCK = TargetKind(lambda config, opening: BedrockModel(config, opening.source), StreamingConfig)
