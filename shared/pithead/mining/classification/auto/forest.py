"""Boosted trees. XGBoost grows them, and they are kept as plain arrays, so that a model outlives its versions."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from pydantic_core import from_json

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.classification.auto.additive import Additive
from pithead.mining.classification.auto.binning import Binning, fit_binning
from pithead.mining.classification.auto.examples import Examples, Features, Layout
from pithead.mining.classification.auto.kernels import average_leaves, walk_trees
from pithead.mining.classification.auto.losses import Loss

CHECKED_EVERY = 5
"""Rounds between two points of a learning curve."""


@record
class Growth:
    rounds: int
    """At most. A round grows a tree for each of the loss's outputs."""
    learning_rate: float
    depth: int
    leaf_rows: float = 1.0
    """The fewest typical rows in a leaf."""
    shrinkage: float = 1.0
    """A leaf's value is drawn toward 0 as if by this many typical rows."""
    row_share: float = 1.0
    column_share: float = 1.0
    bins: int = 254
    patience: int = 30
    """Rounds without a lower loss on the rows set aside, after which it stops."""


@record
class Forest:
    """The nodes of all trees, in one set of arrays. Trees take the outputs in turn."""

    binning: Binning
    roots: Ints
    """Each tree's first node, and then the number of nodes."""
    depths: Ints
    tests: Array
    """Twice the column that a node splits, and 1 more if a gap goes left."""
    limits: Array
    """The last bin that goes left."""
    children: Array
    """The left one, which the right one follows. A leaf is its own child."""
    values: Array
    start: Floats
    """What each output's trees are added to, unless they continue another model."""

    @property
    def rounds(self) -> int:
        return len(self.depths) // len(self.start)

    @property
    def intercept(self) -> Floats:
        roots: Floats = self.values[self.roots[:-1]].reshape(-1, len(self.start)).sum(axis=0, dtype=np.float64)
        return self.start + roots

    def first(self, rounds: int) -> "Forest":
        trees = min(rounds, self.rounds) * len(self.start)
        nodes = {name: getattr(self, name)[: self.roots[trees]] for name in ("tests", "limits", "children", "values")}
        return replace(self, roots=self.roots[: trees + 1], depths=self.depths[:trees], **nodes)

    def margins(self, features: Features) -> Floats:
        sums = np.zeros((len(features), 1, len(self.start)))
        self._walk(features, np.zeros_like(self.binning.owners), 1.0, sums)
        return sums[:, 0] + self.intercept

    def add_effects(self, features: Features, weight: float, effects: Floats) -> None:
        """Credits each split on a row's path with the change that it makes to the expected answer."""
        self._walk(features, self.binning.owners, weight, effects)

    def _walk(self, features: Features, owners: Ints, weight: float, sums: Floats) -> None:
        nodes = (self.tests, self.limits, self.children, self.values)
        walk_trees(self.binning.bins(features), self.roots[:-1], self.depths, *nodes, owners, weight, sums)


def grow_forest(
    examples: Examples,
    aside: Examples,
    layout: Layout,
    loss: Loss,
    growth: Growth,
    seed: int,
    after: Additive | None = None,
) -> tuple[Forest, Floats]:
    """Also gives the loss and error on the rows set aside, before any round and after every `CHECKED_EVERY`.

    With `after`, the trees learn what that model has left.
    """
    import xgboost

    binning, bins = fit_binning(examples, layout, loss, growth.bins, seed)
    start = loss.start(examples.truth)
    options = _options(loss, growth, float(loss.curvature(start[None])[0]), seed)
    starts = [after.margins(rows.features) if after else np.tile(start, (len(rows), 1)) for rows in (examples, aside)]
    shared: dict[str, Any] = {"missing": 0, "nthread": 1}
    # Given a row for each bin, XGBoost does not search all rows for their quantiles again.
    every_bin = np.minimum.outer(np.arange(1, growth.bins + 1), np.diff(binning.starts) + 1).astype(np.uint8)
    known = xgboost.QuantileDMatrix(every_bin, **shared) if len(bins) > 20 * len(every_bin) else None
    learned = xgboost.QuantileDMatrix(bins, examples.truth, base_margin=starts[0], ref=known, **shared)
    tested = xgboost.DMatrix(binning.bins(aside.features), base_margin=starts[1], **shared)
    booster = xgboost.Booster(options, [learned, tested])

    def measured(margins: Array) -> tuple[float, float]:
        margins = margins.reshape(len(aside), -1).astype(np.float64)
        total = loss.total(margins, aside.truth)
        return total, total / len(aside) if loss.classes else loss.error(margins, aside.truth)

    curve = [measured(starts[1])]
    for done in range(1, growth.rounds + 1):
        booster.update(learned, done - 1)
        if done % CHECKED_EVERY == 0 or done == growth.rounds:
            curve.append(measured(booster.predict(tested, output_margin=True, validate_features=False)))
            if done - curve.index(min(curve)) * CHECKED_EVERY >= growth.patience:
                break
    trees = from_json(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    return _forest(trees, binning, np.zeros_like(start) if after else start), np.array(curve)


def _options(loss: Loss, growth: Growth, curvature: float, seed: int) -> dict[str, Any]:
    if loss.outputs > 1:
        objective: dict[str, Any] = {"objective": "multi:softprob", "num_class": loss.classes}
    elif loss.name in ("log", "squared"):
        objective = {"objective": "binary:logistic" if loss.classes else "reg:squarederror"}
    else:
        objective = {"objective": "reg:tweedie", "tweedie_variance_power": loss.power}
    return objective | {
        "eta": growth.learning_rate,
        "max_depth": growth.depth,
        "min_child_weight": growth.leaf_rows * curvature,
        "lambda": growth.shrinkage * curvature,
        # Where the loss is nearly flat, as it is for a rare class, a Newton step overshoots.
        "max_delta_step": 0 if loss.name == "squared" else 3,
        "subsample": growth.row_share,
        "colsample_bynode": growth.column_share,
        "base_score": 0.5,
        "seed": seed % 2**31,
        # Otherwise the generator is the thread's own, and depends on what it did before.
        "seed_per_iteration": True,
        "nthread": 1,
        "verbosity": 0,
    }


def _forest(trees: list[dict[str, Any]], binning: Binning, start: Floats) -> Forest:
    def joined(name: str, kind: type) -> Array:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), kind)

    roots = np.cumsum([0, *(len(tree["left_children"]) for tree in trees)])
    left, values = joined("left_children", int), joined("split_conditions", float)
    leaves = left < 0
    children = np.where(leaves, np.arange(len(left)), left + np.repeat(roots[:-1], np.diff(roots))).astype(np.uint32)
    tests = (2 * joined("split_indices", int) + joined("default_left", int)).astype(np.uint32)
    limits = np.where(leaves, 255, (np.ceil(values) - 1).clip(0, 254)).astype(np.uint8)
    depths = average_leaves(children, joined("sum_hessian", float), values, roots[:-1])
    return Forest(binning, roots, depths, tests, limits, children, values.astype(np.float32), start)
