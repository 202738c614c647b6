"""`boosting`: gradient-boosted trees alone, with their usual parameters."""

from typing import Literal

from pithead.data.dataset import Dataset
from pithead.engine.options import option
from pithead.engine.runner import Runner, whole_fit
from pithead.errors import InputError
from pithead.mining.classification.auto.fitting import Candidate
from pithead.mining.classification.auto.forest import Growth
from pithead.mining.classification.auto.learning import BlendParams, learn_blend, losses_for
from pithead.mining.classification.evaluation import Method
from pithead.mining.classification.parameters import TaskName
from pithead.mining.classification.predictor import FoldedFit, Training
from pithead.mining.classification.target import task_of
from pithead.mining.splitting.folds import Folds

_TASKS: tuple[TaskName, ...] = ("number", "classes")


class BoostingParams(BlendParams):
    rounds: int = option(500, "Rounds", "The most trees to grow, for each class if there are over two.", ge=1, le=5000)
    learning_rate: float = option(
        0.1, "Learning rate", "How much of each tree is added. Less needs more rounds.", ge=0.001, le=1
    )
    max_depth: int = option(5, "Depth", "The most tests from a tree's root to a leaf.", ge=1, le=12)
    loss: Literal["squared", "poisson", "tweedie"] = option(
        "squared",
        "Loss",
        "For a number. Under Poisson and Tweedie, effects multiply and no answer is negative.",
        labels={"squared": "Squared error", "poisson": "Poisson, for counts", "tweedie": "Tweedie, for spend"},
    )
    patience: int = option(
        30, "Patience", "Stop after this many rounds without a better fit to unseen rows.", advanced=True, ge=1
    )
    min_leaf: int = option(5, "Smallest leaf", "About the fewest rows in a leaf.", advanced=True, ge=1, le=10**9)
    regularization: float = option(
        5.0, "Regularization", "A leaf is drawn toward 0 as if by this many rows.", advanced=True, ge=0, le=1e9
    )
    row_share: float = option(0.8, "Rows a tree", "The share of rows that a tree sees.", advanced=True, ge=0.01, le=1)
    column_share: float = option(
        0.6, "Columns a test", "The share of columns that a test chooses from.", advanced=True, ge=0.01, le=1
    )


def limits(data: Dataset, params: BoostingParams) -> None:
    if params.loss == "squared":
        return
    if task_of(data, params, _TASKS) != "number":
        raise InputError(f'The {params.loss.title()} loss is for a number, and "{params.target}" has classes.', "loss")
    _check_sign(data.column(params.target).minimum or 0, params)


def _check_sign(minimum: float, params: BoostingParams) -> None:
    if minimum < 0 and params.loss != "squared":
        raise InputError(
            f'The {params.loss.title()} loss takes no negative numbers, and "{params.target}" goes down to '
            f"{minimum:g}. Choose squared error.",
            "loss",
        )


@whole_fit
def learn(runner: Runner, training: Training, folds: Folds, params: BoostingParams) -> FoldedFit:
    # A column that is read as a number only now has no minimum in its description.
    _check_sign(getattr(training.target, "minimum", 0), params)
    growth = Growth(
        params.rounds,
        params.learning_rate,
        params.max_depth,
        params.min_leaf,
        params.regularization,
        params.row_share,
        params.column_share,
        patience=params.patience,
    )
    losses = losses_for(training.target, [params.loss])
    return learn_blend(runner, training, folds, params, losses, lambda _: [Candidate("Boosted trees", False, growth)])


METHOD = Method(
    "boosting",
    "Boosted trees",
    "For many small trees, each correcting those before it, when you want to set their parameters yourself.",
    "Friedman (2001), Greedy function approximation; Chen and Guestrin (2016), XGBoost",
    BoostingParams,
    learn,
    limits,
    tasks=_TASKS,
    folded=True,
)
ALGORITHM = METHOD.algorithm()
