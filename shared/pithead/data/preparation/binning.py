"""Cuts numbers into ranges of equal width, of equal frequency, or by one-dimensional k-means."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from pithead.data.dataset import Dataset
from pithead.data.preparation.measures import Measure
from pithead.data.preparation.quantiles import Sketch, sketch_columns
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner

Binning = Literal["width", "frequency", "kmeans"]

BINNING_LABELS = {"width": "Equal widths", "frequency": "Equal counts", "kmeans": "Natural breaks (k-means)"}

_CANDIDATE_CUTS = 1024


@record
class Bins:
    edges: tuple[float, ...]
    """Bin i holds the values above edge i - 1, up to and including edge i. The outer bins are open."""
    labels: tuple[str, ...]
    """One more than there are edges: `up to 5`, `over 5 to 9`, `over 9`; or the values, if they were few."""

    def codes(self, values: Floats) -> Ints:
        """Each value's bin, and -1 for NaN."""
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values))


def fit_bins(
    runner: Runner, data: Dataset, columns: Sequence[str], bins: int = 5, method: Binning = "frequency"
) -> dict[str, Bins]:
    """At most `bins` bins for each column, in one round. Dates are cut in days since 1970: see `Measure`."""
    measures = [Measure(name, data.column(name).type == "date") for name in columns]
    sketches = sketch_columns(runner, data.partitions, measures)
    return {m.name: cut(sketch, bins, method, m) for m, sketch in zip(measures, sketches, strict=True)}


def cut(sketch: Sketch, bins: int, method: Binning, measure: Measure) -> Bins:
    values = sketch.values
    if not len(values):
        return Bins((), ("any",))
    if len(values) <= bins:
        return Bins(tuple((values[:-1] / 2 + values[1:] / 2).tolist()), tuple(_distinctly(values, measure)))
    if method == "width":
        shares = np.arange(1, bins) / bins
        # Rounded, so that an edge meant to be 0.3 is not a hair below it.
        edges = np.array([float(f"{edge:.15g}") for edge in values[0] + (values[-1] - values[0]) * shares])
    else:
        edges = values[_equal_counts(sketch, bins) if method == "frequency" else _natural_breaks(sketch, bins)]
    edges = np.unique(edges)
    shown = _distinctly(edges, measure)
    labels = [f"up to {shown[0]}", *(f"over {low} to {high}" for low, high in pairwise(shown)), f"over {shown[-1]}"]
    return Bins(tuple(edges.tolist()), tuple(labels))


def _distinctly(values: Floats, measure: Measure) -> list[str]:
    for digits in range(4, 18):
        shown = [measure.show(value, digits) for value in values]
        if len(set(shown)) == len(shown):
            break
    return shown


def _equal_counts(sketch: Sketch, bins: int) -> list[int]:
    """The last value of each bin but the last. After a large tie, the rest is shared out afresh."""
    ranks = np.cumsum(sketch.counts)
    ends: list[int] = []
    for left in range(bins, 1, -1):
        first, done = (ends[-1] + 1, ranks[ends[-1]]) if ends else (0, 0)
        if first < len(ranks) - 1:
            ends.append(first + int(np.abs(ranks[first:-1] - done - (ranks[-1] - done) / left).argmin()))
    return ends


def _natural_breaks(sketch: Sketch, bins: int) -> list[int]:
    """The cuts with the least sum of squares, by dynamic programming (Fisher, 1958)."""
    few = len(sketch.values) <= _CANDIDATE_CUTS
    ends = np.arange(len(sketch.values)) if few else sketch.landmarks(_CANDIDATE_CUTS)
    values = sketch.values - np.average(sketch.values, weights=sketch.counts)
    counts, sums = (np.append(0, np.cumsum(terms)[ends]) for terms in (sketch.counts, sketch.counts * values))
    # The sum of squares is least where the sum over bins of total² / count is greatest.
    sizes = counts[None, :] - counts[:, None]
    gain = np.where(sizes > 0, (sums[None, :] - sums[:, None]) ** 2 / sizes.clip(1), -np.inf)
    best, starts = gain[0], []
    for _ in range(min(bins, len(ends)) - 1):
        options = best[:, None] + gain
        starts.append(options.argmax(axis=0))
        best = options.max(axis=0)
    cuts, place = [], len(ends)
    for start in reversed(starts):
        place = start[place]
        cuts.append(int(ends[place - 1]))
    return cuts[::-1]
