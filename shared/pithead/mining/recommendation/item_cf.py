"""Item-based collaborative filtering.

A prediction is a mean of the user's ratings of similar items, weighted by similarity. Both similarities are cosines
over the users who rated both items: of ratings less the biases, or less each user's mean. Workers share out the
items: see `neighborhood`.
"""

from typing import Literal

from pithead.engine.options import option
from pithead.engine.runner import Runner
from pithead.mining.recommendation.biases import fit_biases
from pithead.mining.recommendation.fitting import recommender
from pithead.mining.recommendation.neighborhood import SHRINKAGE, Neighborhood
from pithead.mining.recommendation.parameters import RatingParams
from pithead.mining.recommendation.partitions import Matrix, in_memory

_PEARSON_ONLY = {"similarity": ["baseline_pearson"]}


class ItemParams(RatingParams):
    compares = "items"

    similarity: Literal["baseline_pearson", "adjusted_cosine"] = option(
        "baseline_pearson",
        "Similarity",
        "How two items are compared, over the users who rated both.",
        labels={"baseline_pearson": "Shrunk Pearson, less biases", "adjusted_cosine": "Adjusted cosine"},
    )
    neighbors: int | None = option(
        None,
        "Neighbors",
        "How many of the user's most similar items vote. By default 40, or all for adjusted cosine.",
        ge=1,
        le=100_000,
    )
    shrinkage: float = option(
        SHRINKAGE,
        "Shrinkage",
        "Trusts a similarity less when it rests on few users: by half at about this many.",
        advanced=True,
        only_if=_PEARSON_ONLY,
        ge=0,
    )
    damping: float = option(
        0.5,
        "Damping",
        "Added to the sum of weights, so that weak evidence falls back toward the biases.",
        advanced=True,
        only_if=_PEARSON_ONLY,
        ge=0,
    )

    def train(self, runner: Runner, ratings: Matrix) -> Neighborhood:
        ratings = in_memory(runner.space, ratings)
        biases = fit_biases(runner, ratings)
        if self.similarity == "adjusted_cosine":
            return Neighborhood(ratings, biases, "items", "cosine", "user_mean", self.neighbors)
        vote = (self.neighbors or 40, self.shrinkage, self.damping)
        return Neighborhood(ratings, biases, "items", "cosine", "biases", *vote)


ALGORITHM = recommender(
    "item_cf",
    "Similar items",
    "Recommends items like those a user liked, and can say which. The one to try first.",
    "Sarwar, Karypis, Konstan and Riedl (2001); Koren (2010), Factor in the neighbors",
    ItemParams,
)
