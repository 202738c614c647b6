"""One pass that tallies clusters, and the silhouette."""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel
from pithead.mining.distances_kernels import to_each


@kernel(fastmath={"reassoc"})
def tally_rows(
    values: Floats, labels: Ints, origins: Floats, sizes: Ints, sums: Floats, squares: Floats, far: Ints, reach: Floats
) -> None:
    """Sums each row's gaps from its cluster's origin, and keeps the rows with the largest squared distance.

    Noise, labelled -1, goes to the last origin. `reach` starts below zero.
    """
    weakest = 0
    for i in range(len(values)):
        cluster = labels[i] if labels[i] >= 0 else len(origins) - 1
        sizes[cluster] += 1
        row, origin, sum_, square = values[i], origins[cluster], sums[cluster], squares[cluster]
        total = 0.0
        for column in range(len(row)):
            gap = row[column] - origin[column]
            sum_[column] += gap
            square[column] += gap * gap
            total += gap * gap
        if total > reach[weakest]:
            far[weakest], reach[weakest] = i, total
            for place in range(len(reach)):
                if reach[place] < reach[weakest]:
                    weakest = place


@kernel(fastmath={"reassoc"})
def fill_silhouettes(
    form: int, order: float, rows: Floats, columns: Floats, starts: Ints, stride: int, out: Floats
) -> None:
    """For every `stride`-th of the rows, sorted into two or more clusters that begin at `starts`. NaN if alone."""
    each = np.empty(len(rows))
    for own in range(len(starts) - 1):
        for i in range(starts[own] + -starts[own] % stride, starts[own + 1], stride):
            to_each(form, order, rows, i, columns, each)
            inside, outside = np.nan, np.inf
            for cluster in range(len(starts) - 1):
                members = each[starts[cluster] : starts[cluster + 1]]
                total = 0.0
                for j in range(len(members)):
                    total += members[j]
                if cluster != own:
                    outside = min(outside, total / len(members))
                elif len(members) > 1:
                    inside = total / (len(members) - 1)
            out[i] = 0.0 if inside == outside else (outside - inside) / max(inside, outside)
