"""User-based collaborative filtering.

A prediction is the user's mean, plus how far the most similar users who rated the item put it above their own
means, weighted by similarity. Workers share out the users: see `neighborhood`.
"""

from typing import Literal

from pithead.engine.options import option
from pithead.engine.runner import Runner
from pithead.mining.recommendation.biases import fit_biases
from pithead.mining.recommendation.fitting import recommender
from pithead.mining.recommendation.neighborhood import Neighborhood
from pithead.mining.recommendation.parameters import RatingParams
from pithead.mining.recommendation.partitions import Matrix, in_memory


class UserParams(RatingParams):
    compares = "users"

    similarity: Literal["pearson", "cosine", "manhattan", "euclidean"] = option(
        "pearson",
        "Similarity",
        "How two users are compared, over the items both rated, each less the user's mean.",
        labels={"pearson": "Pearson", "cosine": "Cosine", "manhattan": "Manhattan", "euclidean": "Euclidean"},
    )
    neighbors: int = option(40, "Neighbors", "How many of the most similar users vote.", ge=1, le=100_000)
    shrinkage: float = option(
        0.0,
        "Shrinkage",
        "Trusts a similarity less when it rests on few items: by half at about this many. Try 100.",
        advanced=True,
        ge=0,
    )
    damping: float = option(
        0.0, "Damping", "Added to the sum of weights, so that weak votes move a prediction less.", advanced=True, ge=0
    )

    def train(self, runner: Runner, ratings: Matrix) -> Neighborhood:
        ratings = in_memory(runner.space, ratings)
        vote = (self.neighbors, self.shrinkage, self.damping)
        return Neighborhood(ratings, fit_biases(runner, ratings), "users", self.similarity, "user_mean", *vote)


ALGORITHM = recommender(
    "user_cf",
    "Similar users",
    "Recommends what people with the same taste liked. For up to tens of thousands of users.",
    "Resnick, Iacovou, Suchak, Bergstrom and Riedl (1994), GroupLens",
    UserParams,
)
