"""Weighted Slope One.

Each item the user rated makes a prediction: that rating, plus the mean difference between the two items among
those who rated both. They are weighted by how many did. Workers share out the items: see `neighborhood`.
"""

from pithead.engine.runner import Runner
from pithead.mining.recommendation.biases import fit_biases
from pithead.mining.recommendation.fitting import recommender
from pithead.mining.recommendation.neighborhood import Neighborhood
from pithead.mining.recommendation.parameters import RatingParams
from pithead.mining.recommendation.partitions import Matrix, in_memory


class SlopeOneParams(RatingParams):
    compares = "items"

    def train(self, runner: Runner, ratings: Matrix) -> Neighborhood:
        ratings = in_memory(runner.space, ratings)
        return Neighborhood(ratings, fit_biases(runner, ratings), "items", "deviation")


ALGORITHM = recommender(
    "slope_one",
    "Slope One",
    "Predicts from how much better one item is usually rated than another. Simple, with nothing to tune.",
    "Lemire and Maclachlan (2005), Slope One predictors for online rating-based collaborative filtering",
    SlopeOneParams,
)
