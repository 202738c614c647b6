"""Replaces a subtree by a leaf wherever the leaf costs no more, from the bottom up."""

import math
from statistics import NormalDist

import numpy as np

from pithead.engine.arrays import Floats
from pithead.mining.classification.trees.layout import ATTRIBUTE, LIST_END, LIST_START, SQUARES
from pithead.mining.classification.trees.splitting import Growth
from pithead.mining.classification.trees.structure import Tree

ALLOWANCE = 0.1
"""C4.5 gives the simpler tree the benefit of a tenth of a row."""


def pruned(tree: Tree, growth: Growth, roots: int = 1) -> Tree:
    leaves = tree.is_leaf
    if not growth.prune or growth.method == "id3":
        return tree.cut(leaves, roots)
    if growth.method == "c45":
        as_leaf, as_test, allowance = estimated_errors(tree.totals, growth.confidence), np.zeros(len(tree)), ALLOWANCE
    elif growth.method == "probability":
        as_leaf, as_test, allowance = _class_bits(tree), _prices(tree, growth), 1e-9
    elif growth.regression:
        as_leaf, as_test, allowance = tree.totals[:, SQUARES], _prices_in_squares(tree, growth), 0.0
    else:
        as_leaf, as_test, allowance = *_description_lengths(tree, growth), 1e-9
    costs = as_leaf.copy()
    for level in reversed(tree.levels(roots)):
        inner = level[~leaves[level]]
        children, parents = tree.children(inner)
        as_subtree = as_test[inner] + np.bincount(parents, costs[children], len(inner))
        leaves[inner] = as_leaf[inner] <= as_subtree + allowance
        costs[inner] = np.where(leaves[inner], as_leaf[inner], as_subtree)
    return tree.cut(leaves, roots)


def credences(tree: Tree, growth: Growth) -> Floats:
    """How far each node's own shares count against its parent's: nearly 1 after a test worth many prices."""
    inner, bits = np.flatnonzero(~tree.is_leaf), _class_bits(tree)
    children, parents = tree.children(inner)
    gains = (bits[inner] - np.bincount(parents, bits[children], len(inner))).clip(0)
    weights = np.ones(len(tree))
    weights[children] = (gains / (gains + _prices(tree, growth)[inner] / 2))[parents]
    return weights


def _class_bits(tree: Tree) -> Floats:
    bits: Floats = (tree.totals * np.log2(tree.sizes[:, None] / tree.totals.clip(1e-9))).sum(axis=1)
    return bits


def _prices(tree: Tree, growth: Growth) -> Floats:
    attributes, categories = tree.nodes[:, ATTRIBUTE], tree.nodes[:, LIST_END] - tree.nodes[:, LIST_START]
    values = np.where(growth.ordered[attributes], growth.widths[attributes] - 1, categories)
    return growth.price(attributes, values, tree.totals)


def _prices_in_squares(tree: Tree, growth: Growth) -> Floats:
    """As in Mallows's Cp, a nat is worth twice the variance of the noise: here, that left within the branches."""
    children, parents = tree.children(np.arange(len(tree)))
    noise = np.bincount(parents, tree.totals[children, SQUARES], len(tree)) / (tree.sizes - 2).clip(1)
    prices: Floats = 2 * math.log(2) * noise * _prices(tree, growth)
    return prices


def estimated_errors(totals: Floats, confidence: float) -> Floats:
    """C4.5's pessimistic count of a leaf's errors: the upper confidence limit of the binomial, times its size."""
    sizes = totals.sum(axis=1)
    errors, z = sizes - totals.max(axis=1), NormalDist().inv_cdf(1 - confidence)

    def upper_limit(wrong: Floats) -> Floats:
        rate = ((wrong + 0.5) / sizes).clip(max=1)
        spread = z * np.sqrt(rate * (1 - rate) / sizes + z**2 / (4 * sizes**2))
        limit: Floats = sizes * (rate + z**2 / (2 * sizes) + spread) / (1 + z**2 / sizes)
        return limit

    # The normal approximation fails below one error, where the exact limit for none is known.
    for_none = sizes * (1 - confidence ** (1 / sizes))
    return np.where(errors < 1, for_none + errors * (upper_limit(np.ones(len(sizes))) - for_none), upper_limit(errors))


def _description_lengths(tree: Tree, growth: Growth) -> tuple[Floats, Floats]:
    """The bits that encode each node as a leaf with its rows' classes, and as a test (Mehta et al., 1995)."""
    totals, sizes = tree.totals, tree.sizes
    present = np.count_nonzero(totals, axis=1)
    constants = [0.0] + [
        (k / 2 * math.log(math.pi) - math.lgamma(k / 2)) / math.log(2) for k in range(1, present.max() + 1)
    ]
    as_leaf = 1 + _class_bits(tree) + (present - 1) / 2 * np.log2(sizes / 2) + np.array(constants)[present]

    categories = tree.nodes[:, LIST_END] - tree.nodes[:, LIST_START]
    thresholds = np.minimum(growth.widths[tree.nodes[:, ATTRIBUTE]] - 2, sizes - 1).clip(1)
    return as_leaf, 1 + math.log2(len(growth.attributes)) + np.where(
        categories > 0, categories - 1, np.log2(thresholds)
    )
