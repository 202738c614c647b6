"""Counts of things named by integers, which merge across partitions."""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record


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
        keys = np.concatenate([self.keys, other.keys])
        if not len(keys):
            return self
        # A stable sort merges two sorted runs in linear time.
        order = keys.argsort(kind="stable")
        keys, weights = keys[order], np.concatenate([self.weights, other.weights])[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return Counts(keys[starts], np.add.reduceat(weights, starts))

    def dense(self, *shape: int) -> Floats:
        table = np.zeros(shape)
        table.reshape(-1)[self.keys] = self.weights
        return table
