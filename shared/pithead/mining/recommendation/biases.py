"""Fits the biases by alternating between items and users, a round for each."""

from collections.abc import Sequence

import numpy as np

from pithead.engine.arrays import Floats
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.recommendation import kernels
from pithead.mining.recommendation.partitions import Matrix, RatingPartition, by_item, by_user, runner_for
from pithead.mining.recommendation.ratings import Biases

# Koren's (2010) damping: a bias is worked out as if from this many more ratings, all average.
_USER_PENALTY, _ITEM_PENALTY = 15.0, 10.0


def fit_biases(runner: Runner, ratings: Matrix, transposed: Sequence[RatingPartition] | None = None) -> Biases:
    """`transposed` is what `by_item` gives, if the caller has it already."""
    runner, transposed = runner_for(runner, ratings), transposed or by_item(runner, ratings)
    mean, users = ratings.moments.mean, np.zeros(ratings.height)
    for _ in range(10):
        items = np.concatenate(runner.map(update_biases, transposed, mean, users, _ITEM_PENALTY))
        users = np.concatenate(runner.map(update_biases, by_user(ratings), mean, items, _USER_PENALTY))
    return Biases(mean, users, items)


@step
def update_biases(space: Workspace, partition: RatingPartition, mean: float, others: Floats, penalty: float) -> Floats:
    biases = np.empty(partition.height)
    kernels.update_biases(*partition.load(space).arrays, mean, others, penalty, biases)
    return biases
