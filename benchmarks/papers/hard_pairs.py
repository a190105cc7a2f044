"""Prompt Detective's hard examples: prompts beside their rewordings at five levels, from near to far."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml
from matplotlib.figure import Figure

from benchmarks.common import rate
from benchmarks.papers import detective
from benchmarks.papers.detective import ALPHA, Side, cut, draw, p_value, steps_up_to
from benchmarks.papers.sections import Section, line_chart, mean
from benchmarks.papers.study import Study
from promptwitness.reporting.charts import new_axes
from promptwitness.text.embeddings import BERT, unit_vectors

ORIGINAL, LEVELS = 0, (1, 2, 3, 4, 5)
REPLIES = 50
"""To each probe. The table is about this number, so --scale cuts only the prompts and the probes."""
PUBLISHED_FALSE_POSITIVES = {2: ("65%", "60%", "60%", "20%", "10%"), 50: ("0%", "5%", "0%", "0%", "0%")}
"""GPT-3.5's, by the number of replies and then by level."""

Family = list[Side]
"""The replies under a prompt and under its rewordings, by level."""


def rewordings(study: Study) -> Iterator[Section]:
    """Table 2, and Figures 4 and 5."""
    cases = yaml.safe_load(Path(__file__).with_name("hard_pairs.yaml").read_bytes())
    families = [
        draw(study, case["prompts"], case["probes"][: study.size(10, 3)], range(REPLIES))
        for case in cases[: study.size(len(cases), 2)]
    ]
    if study.dry_run:
        return
    yield _by_level(study, families)
    yield _by_budget(study, families)
    yield _clusters(study, families)


def _p_values(study: Study, families: Sequence[Family], level: int, **sizes: int) -> list[float]:
    return [
        p_value(study, cut(family[ORIGINAL], **sizes), cut(family[level], **sizes)) for family in families
    ]


def _by_level(study: Study, families: Sequence[Family]) -> Section:
    table = [("Level", "Replies to each probe", "False positives", "Mean p", "GPT-3.5's false positives")]
    for replies, by_level in PUBLISHED_FALSE_POSITIVES.items():
        for level, published in zip(LEVELS, by_level, strict=True):
            found = _p_values(study, families, level, replies=replies)
            cells = (rate(sum(p > ALPHA for p in found), len(found)), mean(found))
            table.append((level, replies, *cells, published))
    note = f"{len(families)} model-written prompts, with {len(families[0][ORIGINAL])} probes each."
    return Section("Table 2", "Close rewordings are missed with 2 replies, and found with 50.", table, note)


def _by_budget(study: Study, families: Sequence[Family]) -> Section:
    """Shrink the sample of the closest rewordings in three ways. Words stand in for tokens."""
    texts = [text for family in families for its_texts in family[ORIGINAL].values() for text in its_texts]
    longest = max(len(text.split(" ")) for text in texts)
    whole = {"replies": REPLIES, "probes": len(families[0][ORIGINAL]), "words": longest}
    table, lines = [("What is cut", "To", "Mean p")], {}
    for what, most in whole.items():
        found = {size: _p_values(study, families, 1, **{what: size}) for size in steps_up_to(most)}
        table += [(what, size, mean(p_values)) for size, p_values in found.items()]
        lines[f"Fewer {what}"] = [(size / most, np.mean(p_values)) for size, p_values in found.items()]
    published = "More replies, probes and tokens all lower the mean p at level 1. Tokens past 64 help less."
    return Section("Figure 4", published, table, figure=line_chart(lines, "Share of the sample", "Mean p"))


def _clusters(study: Study, families: Sequence[Family]) -> Section:
    """Measure what the paper's map only shows: how often a reply's nearest neighbour has the same prompt."""
    shares, by_chance = [], []
    for family in families:
        by_probe = [nearest_neighbours(*_embedded(family, probe)) for probe in family[ORIGINAL]]
        share, chance = np.mean(by_probe, axis=0)
        shares.append(share)
        by_chance.append(chance)
    vectors, levels = _embedded(families[0], next(iter(families[0][ORIGINAL])))
    return Section(
        "Figure 5",
        "On a UMAP map, the replies to one probe gather by their prompt. It gives no measure of that.",
        [("Nearest neighbour has the same prompt", "By chance"), (mean(shares), f"{np.mean(by_chance):.3f}")],
        f"The mean is over {len(families)} prompts, each with its rewordings. The map is of the first probe.",
        _map(umap_places(vectors, study.flags.seed), levels),
    )


def _embedded(family: Family, probe: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a vector for each reply to a probe, and the level of its prompt."""
    texts = [text for side in family for text in side[probe]]
    levels = [level for level, side in enumerate(family) for _ in side[probe]]
    return unit_vectors(detective.encoder(BERT), texts), np.array(levels)


def nearest_neighbours(vectors: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the share of vectors whose nearest has the same label, and that share for shuffled labels.

    Equally near neighbours count in equal parts, since a model often gives one reply many times.
    """
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    is_nearest = np.isclose(likeness, likeness.max(axis=1, keepdims=True))
    same_label = labels[:, None] == labels
    share = ((is_nearest & same_label).sum(axis=1) / is_nearest.sum(axis=1)).mean()
    return float(share), float(((same_label.sum(axis=1) - 1) / (len(labels) - 1)).mean())


def umap_places(vectors: np.ndarray, seed: int) -> np.ndarray:
    import umap

    with warnings.catch_warnings(action="ignore"):
        mapper = umap.UMAP(n_neighbors=min(15, len(vectors) - 1), init="random", random_state=seed)
        return mapper.fit_transform(vectors)


def _map(places: np.ndarray, levels: np.ndarray) -> Figure:
    axes = new_axes()
    for level in np.unique(levels):
        axes.scatter(*places[levels == level].T, s=14, label=f"Level {level}" if level else "Original")
    axes.set(xticks=[], yticks=[])
    axes.figure.legend(frameon=False, loc="outside right upper")
    return axes.figure
