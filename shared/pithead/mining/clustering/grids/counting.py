"""The steps that the grid methods share: counting rows in cells, and keeping only some rows."""

import numpy as np

from pithead.data.preparation import PreparedPartition
from pithead.engine.arrays import Bools, Floats, Ints, random_for
from pithead.engine.merging import merge_step
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.clustering.grids.lattice import OUTSIDE, Lattice, add_up

Counts = tuple[Ints, Floats]


@step
def count_cells(space: Workspace, partition: PreparedPartition, lattice: Lattice) -> Counts:
    codes = lattice.codes(partition.matrix(space))
    return add_up(codes[codes != OUTSIDE])


@merge_step
def add_counts(first: Counts, second: Counts) -> Counts:
    return add_up(np.r_[first[0], second[0]], np.r_[first[1], second[1]])


@step
def thin_partition(space: Workspace, partition: PreparedPartition, share: float, seed: int) -> PreparedPartition:
    kept = random_for(seed, partition.index).permutation(partition.rows) < max(1, partition.rows * share)
    return keep_rows(space, partition, kept)


def keep_rows(space: Workspace, partition: PreparedPartition, kept: Bools) -> PreparedPartition:
    matrix = partition.matrix(space)[kept]
    return PreparedPartition(partition.index, partition.source.where(space, kept), space.put_array(matrix))
