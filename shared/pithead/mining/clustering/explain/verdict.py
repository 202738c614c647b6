"""Says in plain words how far the clusters can be trusted."""

from collections import defaultdict

import numpy as np

from pithead.mining.clustering.explain.quality import Quality, share_apart
from pithead.mining.clustering.explain.tally import Sample, Tally
from pithead.mining.clustering.model import ClusterModel
from pithead.mining.results import Text

STABLE = 0.75


def verdict(model: ClusterModel, tally: Tally, sample: Sample, quality: Quality, stability: float | None) -> Text:
    sizes = tally.sizes[:-1][tally.sizes[:-1] > 0]
    if not len(sizes):
        return Text("No clusters were found: every row is noise. Try looser settings.", "No clusters", "warning")
    if len(sizes) == 1:
        text = "The rows form a single cluster, so there are no segments to act on. Try other settings or columns."
        return Text(text, "One cluster", "warning")
    title, finding = _structure(model, tally, sample, quality, stability)
    cautions = [*_one_column(model, tally)]
    if sizes.max() > 0.95 * sizes.sum():
        cautions.append("One cluster holds nearly all the rows, so the others may only be outliers.")
    elif (tiny := np.count_nonzero(tally.tiny())) > 0:
        cautions.append(f"{tiny:,} of the clusters {'has' if tiny == 1 else 'have'} under 5 rows: outliers, perhaps.")
    if tally.sizes[-1] > 0.3 * tally.rows:
        cautions.append(f"{tally.sizes[-1] / tally.rows:.0%} of the rows are noise, and belong to no cluster.")
    if stability is not None and stability < STABLE:
        cautions.append("The grouping is unstable: fitted again to part of the rows, it comes out differently.")
    text = " ".join([finding, *cautions])
    if cautions or title == "Weak structure":
        return Text(text, title, "warning")
    return Text(text, title, "good" if title == "Clear structure" else "plain")


def _structure(
    model: ClusterModel, tally: Tally, sample: Sample, quality: Quality, stability: float | None
) -> tuple[str, str]:
    if model.any_shape:
        aside = "They may have any shape."
        if tally.sizes[-1] > tally.rows / 2 or (stability is not None and stability < 0.5):
            return "Weak structure", "The clusters are patches that these settings pick out, not firm groups."
        if stability is not None and stability >= STABLE:
            return "Clear structure", f"The clusters are dense regions with sparser space between them. {aside}"
        return "Some structure", f"The clusters are dense regions. {aside}"
    silhouette, apart = quality.silhouette, share_apart(tally, sample)
    if silhouette is None:
        return "Too many clusters to judge", "The sample holds too few rows from each cluster."
    if apart is None:
        apart = silhouette
    if silhouette < 0.1 or apart < 0.25:
        return "Weak structure", (
            "The clusters run into each other. They cut the rows into convenient parts, but are not natural groups."
        )
    if silhouette < 0.3 or apart < 0.75:
        return (
            "Some structure",
            "There are real groups here, but some overlap, so rows near a border could go either way.",
        )
    return "Clear structure", "The clusters stand apart from each other, and most rows sit well inside their own."


def _one_column(model: ClusterModel, tally: Tally) -> list[str]:
    _, between, within = tally.overall(noise=False)
    if len(model.preparation.columns) < 2 or not between.any():
        return []
    separation: dict[str, float] = defaultdict(float)
    variation: dict[str, float] = defaultdict(float)
    for feature, outer, inner in zip(model.preparation.features, between, within, strict=True):
        separation[feature.column] += outer / between.sum()
        variation[feature.column] += (outer + inner) / (between + within).sum()
    column = max(separation, key=lambda name: separation[name])
    if separation[column] < 0.9 or (model.any_shape and variation[column] < 0.9):
        return []
    said = f'One column decides almost everything: "{column}" makes {separation[column]:.0%} of the separation.'
    if variation[column] > 0.9:
        return [said, "Its values vary far more than the others', so scale the columns or lower its weight."]
    return [said]
