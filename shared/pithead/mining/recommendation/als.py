"""Matrix factorization with biases, by alternating least squares.

A rating is the mean, plus two biases, plus the dot product of the user's and the item's factors. With the items
fixed, each user is a small ridge regression, and the reverse. Workers solve blocks of users in one round and
blocks of items in the next, by a few conjugate-gradient steps from the last solution.
"""

import math
from collections.abc import Callable

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints, random_for
from pithead.engine.codec import record
from pithead.engine.options import option
from pithead.engine.runner import Runner, step, whole_fit
from pithead.engine.workspace import Workspace
from pithead.mining.recommendation import kernels
from pithead.mining.recommendation.fitting import recommender
from pithead.mining.recommendation.parameters import SMALL, RatingParams
from pithead.mining.recommendation.predictor import Predictor
from pithead.mining.recommendation.ratings import Biases, Ratings, spans

_GRADIENT_STEPS = 2
_BIAS_PENALTY = 5.0
_TRUSTED_RATINGS = 25
# A low guess, since a factor that the first pass shrinks to nothing is slow to grow back.
_FIRST_ERROR = 0.7
_BLOCK_CELLS = 2**25
_START, _WATCHED = 10, 11


class FactorParams(RatingParams):
    factors: int = option(31, "Factors", "How many hidden traits describe each user and item.", ge=1, le=256)
    iterations: int = option(10, "Iterations", "Passes over users and then items.", advanced=True, ge=1, le=200)
    regularization: float | None = option(
        None,
        "Regularization",
        "The penalty on large factors, for ratings in standard deviations. By default it is set from their noise.",
        advanced=True,
        ge=0.001,
        le=10**6,
    )

    def train(self, runner: Runner, ratings: Ratings) -> "Factors":
        key = runner.space.put(ratings)
        [(users, items)] = runner.fits(factorize, [key], len(ratings) <= SMALL, self)
        return Factors(ratings, Biases.of(ratings), users, items, _unit(ratings))


@record
class Factors(Predictor):
    users: Array
    """A row for each user: the bias, then the factors. Single precision is ample, and twice as quick to train."""
    items: Array
    unit: float
    """The ratings' standard deviation, in which the model works."""

    def estimate(self, users: Ints, items: Ints) -> Floats:
        return self.biases.mean + self.unit * _products(self.users, self.items, users, items)

    def estimate_all(self, users: Ints, items: Ints) -> Floats:
        of_users, of_items = self.users[users].astype(float), self.unit * self.items[items].astype(float)
        scores: Floats = of_users[:, 1:] @ of_items[:, 1:].T
        scores += self.biases.mean + self.unit * of_users[:, :1]
        scores += of_items[:, 0]
        return scores

    def similar(self, item: int) -> Floats:
        lengths = np.linalg.norm(self.items[:, 1:], axis=1).clip(1e-6)
        cosines: Floats = self.items[:, 1:] @ self.items[item, 1:] / lengths / lengths[item]
        cosines[item] = 0
        # Factors that rest on few ratings point almost anywhere.
        counts = self.ratings.column_counts
        shrunk: Floats = cosines.clip(max=1) * (counts / (counts + _TRUSTED_RATINGS))
        return shrunk

    def why(self, user: int, item: int, name: Callable[[int], str]) -> str | None:
        rated, values = self.ratings.row(user)
        alike = (self.items[rated, 1:] @ self.items[item, 1:]).clip(0)
        return self._like_those_rated(user, alike * (values - values.mean()), name)


@record
class Regression:
    """Half an iteration: every user's regression on the items' factors, or the reverse."""

    ratings_key: str
    by_item: bool
    unit: float
    design: Array
    known: Floats
    penalties: Array


@whole_fit
def factorize(runner: Runner, key: str, params: FactorParams) -> tuple[Array, Array]:
    """Unless a penalty is given, some ratings are watched instead of learned, to set it. The last passes learn all."""
    ratings: Ratings = runner.space.get(key)
    mean, unit = float(ratings.values.mean()), _unit(ratings)
    users = np.zeros((ratings.height, params.factors + 1), np.float32)
    items = random_for(params.seed, _START).standard_normal((ratings.width, params.factors + 1), np.float32) / 10
    items[:, 0] = 0
    penalties = np.full(params.factors, params.regularization or _noise_strength(ratings, _FIRST_ERROR))

    watched = random_for(params.seed, _WATCHED).random(len(ratings), np.float32) < min(0.1, 5000 / len(ratings))
    tuning = 0 if params.regularization or watched.sum() < 30 else params.iterations - 2
    test, rest_key = ratings.where(watched), runner.space.put(ratings.where(~watched)) if tuning > 0 else key

    def solve(own: Array, fixed: Array, by_item: bool, learned: str) -> Array:
        # The other side's bias is known, so its column becomes the constant that this side's bias multiplies.
        design, known = fixed.copy(), mean / unit + fixed[:, 0].astype(float)
        design[:, 0] = 1
        regression = Regression(
            learned, by_item, unit, design, known, np.array([_BIAS_PENALTY, *penalties], np.float32)
        )
        work = ((ratings.column_counts if by_item else ratings.counts) + 4) * own.shape[1]
        blocks = [(start, own[start:end]) for start, end in spans(work, _BLOCK_CELLS)]
        return np.concatenate(runner.map(solve_block, blocks, regression))

    for iteration in range(params.iterations):
        learned = rest_key if iteration < tuning else key
        users = solve(users, items, False, learned)
        items = solve(items, users, True, learned)
        if iteration < tuning:
            errors = _products(users, items, test.rows(), test.columns) - (test.values - mean) / unit
            error = math.sqrt(np.mean(errors**2))
            users, items, penalties = _tuned(ratings, users, items, error)
            runner.trace("RMSE on watched ratings", unit * error)
        runner.advance((iteration + 1) / params.iterations)
    return users, items


@step
def solve_block(space: Workspace, block: tuple[int, Array], regression: Regression) -> Array:
    ratings: Ratings = space.get(regression.ratings_key)
    first, solutions = block[0], block[1].copy()
    matrix = ratings.transposed if regression.by_item else ratings
    problem = (regression.design, regression.known, regression.penalties)
    kernels.solve_rows(matrix.arrays, 1 / regression.unit, first, *problem, _GRADIENT_STEPS, solutions)
    return solutions


def _noise_strength(ratings: Ratings, error: float) -> float:
    """The largest singular value of pure noise of this shape. A factor survives a penalty only if it is stronger."""
    return max(error, 0.02) * (math.sqrt(len(ratings) / ratings.height) + math.sqrt(len(ratings) / ratings.width))


def _tuned(ratings: Ratings, users: Array, items: Array, error: float) -> tuple[Array, Array, Floats]:
    """Turns the factors to their principal axes, which changes no prediction, and gives each its own penalty.

    The penalty that holds noise back would also shrink real taste, so it is eased as a factor rises above the noise.
    """
    strengths, axes = np.linalg.eigh(users[:, 1:].T @ users[:, 1:] + items[:, 1:].T @ items[:, 1:])
    turn = np.eye(users.shape[1], dtype=np.float32)
    turn[1:, 1:] = axes
    noise, density = _noise_strength(ratings, error), len(ratings) / ratings.height / ratings.width
    return users @ turn, items @ turn, noise / (1 + 2 * density * strengths.clip(0) / noise)


def _products(user_factors: Array, item_factors: Array, users: Ints, items: Ints) -> Floats:
    products: Floats = user_factors[users, 0].astype(float) + item_factors[items, 0]
    for start in range(0, len(users), 4096):
        some = slice(start, start + 4096)
        products[some] += np.einsum(
            "ij,ij->i", user_factors[users[some], 1:], item_factors[items[some], 1:], dtype=float
        )
    return products


def _unit(ratings: Ratings) -> float:
    return float(ratings.values.std()) or 1.0


ALGORITHM = recommender(
    "als",
    "Matrix factorization",
    "Learns hidden traits of users and items. Accurate, and the one for millions of ratings.",
    "Koren, Bell and Volinsky (2009); Takács, Pilászy and Tikk (2011)",
    FactorParams,
)
