"""Counts of things named by integers, which merge across partitions."""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.mining.classification.counts_kernels import add_sorted


@record
class Counts:
    keys: Ints
    """Sorted and distinct."""
    weights: Floats

    @staticmethod
    def of(keys: Ints) -> "Counts":
        """For keys small enough to index an array."""
        dense = np.bincount(keys.ravel())
        found = np.flatnonzero(dense)
        return Counts(found, dense[found].astype(np.float64))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*add_sorted(self.keys, self.weights, other.keys, other.weights))

    def dense(self, *shape: int) -> Floats:
        table = np.zeros(shape)
        table.reshape(-1)[self.keys] = self.weights
        return table
