"""What makes each tree method itself: C4.5's subtree raising, and SLIQ's and SPRINT's sorting once."""

import numpy as np
import pytest

from pithead.data.rows import Rows
from pithead.engine.arrays import read_only
from pithead.mining.classification.attributes import Attribute, codes_of
from pithead.mining.classification.attributes_kernels import range_codes
from pithead.mining.classification.trees import attribute_lists, growing
from pithead.mining.classification.trees.layout import ATTRIBUTE, BRANCHES, CUT, DEPTH, FIRST, LEAF
from pithead.mining.classification.trees.pruning import estimated_errors
from tests.support import Bench, ForgetfulRunner
from tests.unit.test_trees import grown, mixed, outline


def nested(nodes, node=0):
    """None for a leaf; else attribute, cut and branches."""
    if nodes[node, ATTRIBUTE] == LEAF:
        return None
    branches = [nested(nodes, nodes[node, FIRST] + n) for n in range(nodes[node, BRANCHES])]
    return nodes[node, ATTRIBUTE], nodes[node, CUT], branches


def parts(test, rows):
    return rows[rows[:, test[0]] <= test[1]], rows[rows[:, test[0]] > test[1]]


def errors(test, rows):
    if test is None:
        return estimated_errors(np.bincount(rows[:, -1])[None].astype(float), 0.25)[0]
    return sum(map(errors, test[2], parts(test, rows)))


def pruned_as_in_the_book(test, rows):
    if test is None:
        return None
    left, right = parts(test, rows)
    test = *test[:2], list(map(pruned_as_in_the_book, test[2], (left, right)))
    largest = test[2][len(right) >= len(left)]
    if errors(None, rows) <= min(errors(test, rows), errors(largest, rows)) + 0.1:
        return None
    return pruned_as_in_the_book(largest, rows) if errors(largest, rows) <= errors(test, rows) + 0.1 else test


@pytest.mark.parametrize("seed", range(2))
def test_subtrees_are_raised_as_plain_recursion_raises_them(bench, seed):
    frame = mixed(800, seed, gaps=0).drop(columns=["shape", "town"])
    data = bench.dataset(frame, partition_rows=300)
    full, replaced, raised = (
        grown(bench, data, "c45", **params).model.predictor
        for params in ({"prune": False}, {"raise_subtrees": False}, {})
    )
    cells = Rows.from_records(frame.to_dict("records"))
    rows = np.c_[codes_of(cells, full.preparation, full.attributes).T, full.target.labels(cells)]
    assert nested(raised.tree.nodes) == pruned_as_in_the_book(nested(full.tree.nodes), rows)
    assert nested(raised.tree.nodes) != nested(replaced.tree.nodes)


def test_a_raised_tree_keeps_its_counts_and_depths_through_gaps(bench):
    tree = grown(bench, bench.dataset(mixed(800, gaps=0.3)), "c45").model.predictor.tree
    assert tree.totals[tree.is_leaf].sum(axis=0) == pytest.approx(tree.totals[0], rel=1e-3)
    assert all((tree.nodes[level, DEPTH] == depth).all() for depth, level in enumerate(tree.levels()))


@pytest.mark.parametrize(("method", "runner"), [("sliq", None), ("sprint", None), ("sprint", ForgetfulRunner)])
def test_a_partition_is_sorted_once_for_all_its_levels(bench, monkeypatch, method, runner):
    data, sorts, sort = bench.dataset(mixed(), partition_rows=150), [], attribute_lists.sorted_lists
    expected = outline(grown(bench, data, "rainforest", prune=False))
    monkeypatch.setattr(attribute_lists, "sorted_lists", lambda *arrays: sorts.append(1) or sort(*arrays))
    monkeypatch.setattr(growing, "GROUP_CELLS", 200)
    monkeypatch.setattr(growing, "_ROUND_COUNTS", 2000)
    assert (
        outline(grown(Bench(bench.folder, runner=runner) if runner else bench, data, method, prune=False)) == expected
    )
    assert len(sorts) == len(data.partitions)


@pytest.mark.parametrize("count", [0, 1, 2, 7, 8, 1024])
def test_a_number_is_coded_by_the_edges_below_it(count):
    edges = np.arange(count) / 4
    values, codes = np.r_[edges, edges + 0.1, -1, -np.inf, np.inf, np.nan], np.empty(2 * count + 4, np.uint16)
    range_codes(read_only(values), Attribute("x", "number", (), tuple(edges)).padded_edges, codes)
    assert codes.tolist() == [*(np.searchsorted(edges, values[:-1]) + 1), 0]
