"""Decision trees: split the rows by the test that best separates the classes, repeat in each part, then prune.

ID3 chooses tests by information gain and does not prune. C4.5 chooses by gain ratio and prunes by estimated
errors. Both give each category a branch, and send a row with a gap down all branches in fractions. SLIQ, SPRINT,
RainForest and MIND grow one and the same binary tree by the Gini index, pruned by description length, and differ
in how they count: see `trees.counting`. What runs where is in `trees.growing`.

Where one class leads in every leaf, no test saves errors and C4.5 prunes them all. The probability tree is pruned by
likelihood instead, so it keeps the tests that tell a 1% risk from a 20% one.

A regression tree predicts a number: its tests remove the most variance, and each leaf answers with its mean.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import model_validator

from pithead.data.dataset import Dataset
from pithead.data.preparation import Preparation
from pithead.data.rows import Rows
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.options import option
from pithead.engine.runner import Runner, whole_fit
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.classification.attributes import Attribute, codes_of, find_attributes, store_codes
from pithead.mining.classification.evaluation import Method
from pithead.mining.classification.parameters import ClassifierParams, TaskName
from pithead.mining.classification.predictor import MODEL_TAB, Explanation, Predictor, Training
from pithead.mining.classification.rules.tables import explain_rules, rules_text
from pithead.mining.classification.target import task_of
from pithead.mining.classification.trees.drawing import draw
from pithead.mining.classification.trees.growing import grow
from pithead.mining.classification.trees.layout import DEPTH, MEAN, leaf_shares
from pithead.mining.classification.trees.pruning import credences
from pithead.mining.classification.trees.splitting import Growth
from pithead.mining.classification.trees.sql import tree_sql
from pithead.mining.classification.trees.structure import Tree
from pithead.mining.classification.trees.wording import Wording
from pithead.mining.results import Fact, Facts, Text

_GINI_METHODS = ["sliq", "sprint", "rainforest", "mind"]
_DOMINANT = 0.8
"""With this share of the rows in one class, or in one leaf of C4.5's tree, `auto` grows a probability tree."""
_TASKS: tuple[TaskName, ...] = ("classes", "number")
_LEAST_LEAF = {"id3": 1, "regression": 5}
_OUTLINE_LINES = 60
_MOST_SQL_TERMS = 100_000


class TreeParams(ClassifierParams):
    method: Literal["auto", "c45", "probability", "regression", "id3", "rainforest", "sliq", "sprint", "mind"] = option(
        "auto",
        "Method",
        "How tests are chosen. The four Gini methods grow the same tree, each counting in its own way.",
        labels={
            "auto": "C4.5; a probability tree for a rare outcome; regression for a number",
            "c45": "C4.5: gain ratio, pruned",
            "probability": "Probability tree: information gain, pruned by likelihood",
            "regression": "Regression tree: variance, for a number",
            "id3": "ID3: information gain, unpruned",
            "rainforest": "RainForest: Gini, from counts for each partition",
            "sliq": "SLIQ: Gini, from presorted lists",
            "sprint": "SPRINT: Gini, from lists split among nodes",
            "mind": "MIND: Gini, counted in SQL",
        },
    )
    max_depth: int = option(64, "Depth", "The most tests on the way to a leaf. 3 or 4 is easy to read.", ge=1, le=100)
    min_leaf: int | None = option(
        None,
        "Rows a leaf",
        "A test needs two branches with at least this many rows. By default 2 (1 for ID3, 5 for a number), "
        "or one for each million rows if that is more.",
        advanced=True,
        ge=1,
        le=10**12,
    )
    prune: bool = option(
        True,
        "Prune",
        "Cuts back the branches that fit only noise.",
        advanced=True,
        only_if={"method": ["auto", "c45", "probability", "regression", *_GINI_METHODS]},
    )
    confidence: float = option(
        0.25,
        "Pruning confidence",
        "Lower values prune C4.5's tree more.",
        advanced=True,
        only_if={"method": ["auto", "c45"]},
        ge=1e-6,
        le=0.5,
    )
    raise_subtrees: bool = option(
        True,
        "Raise subtrees",
        "Lets C4.5's pruning replace a test by its largest branch.",
        advanced=True,
        only_if={"method": ["auto", "c45"]},
    )

    @model_validator(mode="before")
    @classmethod
    def _regression_means_a_number(cls, given: Any) -> Any:
        unsaid = isinstance(given, dict) and given.get("method") == "regression" and not given.get("task")
        return given | {"task": "number"} if unsaid else given


@record
class DecisionTree(Predictor):
    attributes: list[Attribute]
    tree: Tree
    credences: Floats | None = None
    """In a probability tree, how far each node's shares are its own. The rest is its parent's."""

    @cached_property
    def shares(self) -> Floats:
        """Each node's mean or classes. Half a row more in its parent's proportions keeps a small leaf uncertain."""
        if self.tree.regression:
            return self.tree.totals[:, [MEAN]]
        shares, sizes = self.tree.totals / self.tree.sizes[:, None], self.tree.sizes
        for level in self.tree.levels():
            children, parents = self.tree.children(level)
            borrowed = shares[level[parents]] / 2
            shares[children] = (self.tree.totals[children] + borrowed) / (sizes[children, None] + 0.5)
            if self.credences is not None:
                own = self.credences[children, None]
                shares[children] = own * shares[children] + (1 - own) * shares[level[parents]]
        return shares

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.tree, self.shares, self.attributes, self.target, self.preparation)

    def votes(self, rows: Rows) -> Floats:
        return self.explained(rows)[0]

    def explained(self, rows: Rows) -> tuple[Floats, Callable[[Ints], Floats]]:
        codes = codes_of(rows, self.preparation, self.attributes)
        votes = leaf_shares(self.tree.nodes, self.tree.listed, self.tree.sizes, self.shares, codes)
        return votes, lambda toward: self.tree.pushes(codes, self._scores, toward, self._column_of)

    @cached_property
    def _scores(self) -> Floats:
        if self.tree.regression:
            return self.shares
        shares = self.shares.clip(1e-6, 1 - 1e-6)
        log_odds: Floats = np.log(shares / (1 - shares))
        return log_odds

    @cached_property
    def _column_of(self) -> Ints:
        places = {name: place for place, name in enumerate(self.preparation.columns)}
        return np.array([places[attribute.column] for attribute in self.attributes])

    def explain(self, space: Workspace) -> Explanation:
        leaves, depth = int(self.tree.is_leaf.sum()), int(self.tree.nodes[:, DEPTH].max())
        facts = Fact("Leaves", f"{leaves:,}", "one rule each"), Fact("Depth", f"{depth}", "tests on the longest path")
        rules = explain_rules(space, self._rules(), "A rule for each leaf, those with the most rows first.")
        sections = [Facts(facts, MODEL_TAB), draw(self.wording), *rules.sections]
        if len(outline := list(islice(self.wording.outline(), _OUTLINE_LINES + 1))) <= _OUTLINE_LINES:
            title = "As text: mean ± deviation (rows)" if self.tree.regression else "As text, with rows/errors"
            sections.append(Text("\n".join(outline), title, preformatted=True, tab=MODEL_TAB))
        summary = {"leaves": leaves, "nodes": len(self.tree), "depth": depth}
        return Explanation(tuple(sections), rules.tables, summary | {"probability_tree": self.credences is not None})

    def exports(self) -> dict[str, str]:
        files = {"rules.txt": rules_text(self._rules()), "tree.txt": "\n".join(self.wording.outline()) + "\n"}
        tested = [self.wording.attribute(node) for node in np.flatnonzero(~self.tree.is_leaf).tolist()]
        if self.tree.totals.size <= _MOST_SQL_TERMS and all(attribute.kind != "word" for attribute in tested):
            files["model.sql"] = tree_sql(self.wording)
        return files

    def _rules(self) -> pa.Table:
        sizes = self.wording.sizes
        leaves, conditions = map(
            list, zip(*sorted(self.wording.rules(), key=lambda rule: -sizes[rule[0]]), strict=True)
        )
        rows, columns = self.tree.sizes[leaves], {"conditions": [" and ".join(path) or "always" for path in conditions]}
        if self.tree.regression:
            means, deviations = self.shares[leaves, 0], self.wording.deviations[leaves]
            return pa.table(columns | {"mean": means, "rows": rows.astype(np.int64), "deviation": deviations})
        labels, right = [self.wording.labels[leaf] for leaf in leaves], self.wording.right[leaves]
        return pa.table(columns | {"class": labels, "rows": rows.round(2), "confidence": right / rows})


@whole_fit
def learn(runner: Runner, training: Training, params: TreeParams) -> DecisionTree:
    preparation = training.prepare(runner, params, "codes")
    if training.target.is_number:
        return _grown(runner, training, preparation, params, "regression")
    if params.method != "auto":
        return _grown(runner, training, preparation, params, params.method)
    if max(training.target.counts) < _DOMINANT * sum(training.target.counts):
        model = _grown(runner, training, preparation, params, "c45")
        if model.tree.sizes[model.tree.is_leaf].max() < _DOMINANT * model.tree.sizes[0]:
            return model
    return _grown(runner, training, preparation, params, "probability")


def _grown(
    runner: Runner, training: Training, preparation: Preparation, params: TreeParams, method: str
) -> DecisionTree:
    # C4.5's thresholds are values that occur in the data.
    attributes = find_attributes(runner, training, preparation, midpoints=method != "c45")
    min_leaf = params.min_leaf or max(_LEAST_LEAF.get(method, 2), math.ceil(preparation.rows / 10**6))
    growth = Growth(
        method, attributes, min_leaf, params.max_depth, params.prune, params.confidence, params.raise_subtrees
    )
    tree = grow(runner, store_codes(runner, training, preparation, attributes), growth)
    weights = credences(tree, growth) if method == "probability" else None
    return DecisionTree(preparation, training.target, attributes, tree, weights)


def limits(data: Dataset, params: TreeParams) -> None:
    number = task_of(data, params, _TASKS) == "number"
    if params.method != "auto" and number != (params.method == "regression"):
        has, predicts = ("a number", "classes") if number else ("classes", "a number")
        raise InputError(
            f'"{params.target}" is taken as {has}, and the method {params.method} predicts only {predicts}. '
            "Set method to auto, or change task.",
            "method",
        )


METHOD = Method(
    "tree",
    "Decision tree",
    "For rules that anyone can read, from any mix of columns and gaps.",
    "Quinlan (1986, 1993); Mehta, Agrawal and Rissanen (1996); Shafer, Agrawal and Mehta (1996); "
    "Gehrke, Ramakrishnan and Ganti (1998); Wang, Iyer and Vitter (1998)",
    TreeParams,
    learn,
    limits,
    _TASKS,
)
ALGORITHM = METHOD.algorithm()
