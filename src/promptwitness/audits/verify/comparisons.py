"""What `verify` and `compare` share: the test's options, its encoder and its figures."""

from collections.abc import Mapping
from typing import TypeVar

from promptwitness.audits.verify.difference import KERNEL, METHOD_VERSIONS, PAPER, Difference
from promptwitness.audits.verify.figures import FIGURES, figures
from promptwitness.audits.verify.options import TestOptions
from promptwitness.audits.verify.planning import with_further_roles
from promptwitness.audits.verify.result import Comparison
from promptwitness.audits.verify.setup import Setup, VerifySettings
from promptwitness.chat import Backend
from promptwitness.errors import InputError, require_extra
from promptwitness.framework import checks, encoders
from promptwitness.framework.audit import Audit, Context, Models
from promptwitness.framework.plan import Plan
from promptwitness.framework.roles import ENCODER
from promptwitness.runs.settling import AskRound
from promptwitness.stats.permutation import shuffles_for
from promptwitness.text.embeddings import BERT, MINILM, remembering

Options = TypeVar("Options", bound=TestOptions)


class ComparingAudit(Audit[Options, VerifySettings, Comparison]):
    settings, result, figures = VerifySettings, Comparison, (FIGURES,)

    def with_further_roles(self, models: Mapping[str, Backend]) -> Mapping[str, Backend]:
        return with_further_roles(models)


def test_settings(options: TestOptions, models: Models) -> VerifySettings:
    method = KERNEL if options.method in (None, "default") else options.method
    if method not in METHOD_VERSIONS:
        raise InputError(f"Unknown method {method!r}. Use {' or '.join(METHOD_VERSIONS)}.")
    usual_encoder = BERT if method == PAPER else MINILM
    spec = encoders.full_name(str(options.encoder or usual_encoder))
    if method == PAPER and spec == encoders.NONE:
        raise InputError(
            "--method paper compares embeddings, so it needs an encoder. Drop one of the two options."
        )
    if options.map not in (None, "pca", "umap"):
        raise InputError(f"--map should be pca or umap, not {options.map!r}.")
    if options.map == "umap":
        require_extra("umap", "--map umap", "umap")
    usual_alpha = checks.GATE_ALPHA if options.fail_if_different else 0.05
    hosted = models.open(ENCODER, spec, embeddings=True) if encoders.is_hosted(spec) else None
    return VerifySettings(
        method=method,
        encoder=dict(hosted.identity) if hosted else spec,
        alpha=checks.alpha(usual_alpha if options.alpha is None else options.alpha),
        fail_if_different=bool(options.fail_if_different),
        # The map is among the names, since a run may be drawn again with the other one.
        names={ENCODER: hosted.name if hosted else spec} | ({"map": options.map} if options.map else {}),
    )


def setup_for(settings: VerifySettings, context: Context, ask: AskRound) -> Setup:
    """The encoder is loaded or tried once here, so that a fault in it shows before any budget is spent."""
    if isinstance(settings.encoder, str):
        embed = encoders.local_encoder(settings.encoder)
    else:
        embed = encoders.hosted_encoder(context.collector)
        embed(["Hello."])
    # Every look meets the earlier ones' replies again, so their embeddings are kept.
    return Setup(settings, ask, embed and remembering(embed), shuffles=shuffles_for(settings.alpha))


def encoder_plan(replies: int, context: Context) -> Plan:
    """At most: replies that are the same are embedded once."""
    stored = sum(record.role == ENCODER for record in context.collector.evidence.records.values())
    by_role = {ENCODER: max(0, replies + 1 - stored)} if ENCODER in context.collector.models else {}
    return Plan(sum(by_role.values()), by_role, stored, 0)


def with_figures(
    settings: VerifySettings, context: Context, result: Comparison, found: Difference
) -> Comparison:
    if context.folder:
        context.folder.write_json(FIGURES, figures(found, result.seed, settings.names.get("map") == "umap"))
    return result
