"""What STING and WaveCluster share: clusters as connected dense cells, their model, and their picture."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pithead.data.dataset import Dataset
from pithead.data.preparation import Preparation
from pithead.engine.arrays import Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.options import option
from pithead.errors import InputError
from pithead.mining.charts import axis
from pithead.mining.clustering.common import by_size, components
from pithead.mining.clustering.explain.plots import column_axis
from pithead.mining.clustering.grids.lattice import Lattice, add_up, find
from pithead.mining.clustering.model import ClusterModel
from pithead.mining.clustering.segmentation import NOISE
from pithead.mining.results import Chart, Fact
from pithead.mining.tabular import DescribedParams
from pithead.mining.widths import expected_width

MAX_WIDTH = 6
REFIT_SHARE = 0.7

_MOST_CELLS = 2**20
_BEYOND_CHANCE = 1.75
"""In standard deviations of a patch's count."""
_DRAWN_SIDE = 70


class GridParams(DescribedParams):
    cells: int | None = option(
        None, "Cells across", "How finely the widest column is cut. By default, chosen from the data.", ge=2
    )
    density: float | None = option(
        None,
        "Rows in a dense cell",
        "Lower joins clusters, and higher splits them. By default, chosen from the data.",
        gt=0,
    )


def most_across(width: int) -> int:
    return min(4096, int(_MOST_CELLS ** (1 / width) + 1e-9))


def check_grid(data: Dataset, params: GridParams) -> None:
    check_width(expected_width(data, params), params)


def check_width(width: int, params: GridParams) -> None:
    if width > MAX_WIDTH:
        raise InputError(
            f"A grid over {width:,} columns would be almost empty. Choose at most {MAX_WIDTH}, or use CLIQUE, "
            "which looks for clusters in a few columns at a time, or k-means.",
            "columns",
        )
    if params.cells and params.cells > most_across(width):
        raise InputError(f"A grid over {width} columns has at most {most_across(width):,} cells across.", "cells")


@record
class CellModel(ClusterModel):
    lattice: Lattice
    codes: Ints
    """The dense cells, sorted."""
    densities: Floats
    labels: Ints
    sparser: "CellModel | None" = None
    """The last of the `k` clusters, on a grid of their own, for the rows that this one leaves as noise."""

    def then(self, sparser: "CellModel") -> "CellModel":
        return replace(self, k=self.k + sparser.k, sparser=self.sparser.then(sparser) if self.sparser else sparser)

    def label(self, values: Floats) -> Ints:
        """A row belongs to its own cell's cluster, or else to that of the densest cell that touches its own."""
        cells, which = np.unique(self.lattice.codes(values), return_inverse=True)
        labels = np.full(len(cells), NOISE)
        dense, places = find(cells, self.codes)
        labels[dense] = self.labels[places]
        sparse = labels == NOISE
        beside = densest_beside(self.lattice, cells[sparse], self.codes, self.densities)
        labels[sparse] = np.append(self.labels, NOISE)[beside]
        found: Ints = labels[which]
        if self.sparser:
            later = self.sparser.label(values[found == NOISE])
            found[found == NOISE] = np.where(later == NOISE, NOISE, later + self.k - self.sparser.k)
        return found


def densest_beside(lattice: Lattice, codes: Ints, among: Ints, densities: Floats) -> Ints:
    """For each cell, the place of the densest of those others that touches it, or -1."""
    places, densest = np.full(len(codes), -1), np.zeros(len(codes))
    for ours, theirs in lattice.neighbors(codes, among):
        better = densities[theirs] > densest[ours]
        places[ours[better]], densest[ours[better]] = theirs[better], densities[theirs[better]]
    return places


@dataclass(frozen=True)
class Cells:
    """Sorted cells, and the pairs of them that are joined if both are dense."""

    lattice: Lattice
    codes: Ints
    densities: Floats
    links: Ints

    @staticmethod
    def linked(lattice: Lattice, codes: Ints, densities: Floats, touch: Callable[[Ints, Ints], Bools]) -> "Cells":
        links = [np.array(pair)[:, touch(*pair)] for pair in lattice.neighbors(codes, codes)]
        return Cells(lattice, codes, densities, np.concatenate(links, axis=1))

    def patches(self, threshold: float) -> Ints:
        """Each cell's label. Beside larger patches, one of only a few cells, or of barely dense ones, is chance."""
        dense = reaches(self.densities, threshold)
        patches = components(len(dense), *self.links[:, dense[self.links].all(axis=0)])
        totals = np.bincount(patches, self.densities * dense)
        excess = totals - threshold * np.bincount(patches, dense)
        # The more rows there are, the larger the knots that chance ties.
        least = max(5 * threshold, 2 * np.log1p(totals.sum()))
        real = (totals >= least) & (excess >= _BEYOND_CHANCE * np.sqrt(totals))
        kept, labels = dense & (real | (totals >= totals.max(initial=0) / 4))[patches], np.full(len(dense), NOISE)
        labels[kept] = by_size(patches[kept], self.densities[kept])
        return labels

    def model(self, preparation: Preparation, threshold: float) -> CellModel:
        labels = self.patches(threshold)
        kept, k = labels != NOISE, int(labels.max(initial=-1)) + 1
        cells = self.codes[kept], self.densities[kept], labels[kept]
        return CellModel(preparation, k, self.lattice, *cells, any_shape=True)


def reaches(densities: Floats, threshold: float) -> Bools:
    """To within the rounding of a wavelet's taps."""
    return densities >= threshold * (1 - 1e-9)


def grid_facts(model: CellModel, across: int, threshold: float) -> list[Fact]:
    facts = [Fact("Cells across", f"{across:,}", f"dense from {threshold:,.4g} rows")]
    if model.sparser:
        facts.append(Fact("Sparser clusters", f"{model.sparser.k:,}", "found among the rows left over"))
    return facts


def density_chart(model: CellModel, codes: Ints, densities: Floats, title: str) -> Chart:
    """Rows in each cell, summed onto the two columns along which the dense cells spread most."""
    lattice = model.lattice
    places = lattice.coordinates(codes)
    clustered = model.label(lattice.origin + (places + 0.5) * lattice.sides) != NOISE
    framed = places[clustered] if clustered.any() else places
    low, high = framed.min(axis=0) - 1, framed.max(axis=0) + 1
    shown = np.sort(np.argsort(low - high, kind="stable")[:2])
    inside = ((places >= low) & (places <= high))[:, shown].all(axis=1)
    merged = (high - low) // _DRAWN_SIDE + 1
    shape = (high - low) // merged + 1
    squares, totals = add_up(
        np.ravel_multi_index(((places - low) // merged)[inside][:, shown].T, shape[shown]), densities[inside]
    )
    picture = np.zeros(shape[shown])
    picture.flat[squares] = totals.clip(0).round(1)
    middles = lattice.origin + (low + (np.arange(shape.max())[:, None] + 0.5) * merged) * lattice.sides
    units, axes = zip(*(column_axis(model.preparation, n) for n in shown), strict=True)
    originals = model.preparation.to_original(middles)
    ticks = [(originals[: shape[n], n] * unit).tolist() for n, unit in zip(shown, units, strict=True)]
    if len(shown) == 1:
        bars = {"type": "bar", "x": ticks[0], "y": picture.tolist()}
        return Chart(title, [bars], {"xaxis": axes[0], "yaxis": axis("Rows"), "bargap": 0})
    heat = {
        "type": "heatmap",
        "x": ticks[0],
        "y": ticks[1],
        "z": picture.T.tolist(),
        "colorscale": [[0, "#f7f7f7"], [0.15, "#b7d4ec"], [1, "#0b3c73"]],
        "hovertemplate": "%{z:,} rows<extra></extra>",
    }
    caption = "Stronger colors mean more rows." + " The other columns are summed over." * (len(low) > 2)
    return Chart(title, [heat], {"xaxis": axes[0], "yaxis": axes[1]}, caption)
