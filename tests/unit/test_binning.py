from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pithead.data.preparation import fit_bins, quantiles
from pithead.data.preparation.binning import cut
from pithead.data.preparation.measures import Measure


def bins_of(values, bins, method):
    return cut(quantiles.Sketch.of(np.array(values, float)), bins, method, Measure("x"))


def test_equal_widths_include_their_upper_edge():
    bins = bins_of(np.arange(10) / 10, 3, "width")
    assert bins.labels == ("up to 0.3", "over 0.3 to 0.6", "over 0.6")
    assert bins.codes(np.array([-5, 0.3, 0.31, 99, np.nan])).tolist() == [0, 0, 1, 2, -1]


def test_equal_counts_share_out_what_a_tie_leaves():
    values = np.array([0] * 70 + list(range(1, 31)), float)
    assert np.bincount(bins_of(values, 4, "frequency").codes(values)).tolist() == [70, 10, 10, 10]


def test_few_values_are_their_own_bins_with_distinct_labels():
    assert bins_of([1.00001, 1.00002, 1234567], 3, "width").labels == ("1.00001", "1.00002", "1234567")


@given(st.lists(st.integers(-50, 50), min_size=5, max_size=10, unique=True), st.integers(2, 4))
def test_natural_breaks_have_the_least_sum_of_squares(numbers, bins):
    values = np.sort([*numbers, *numbers[:3]]).astype(float)

    def squares(edges):
        codes = np.searchsorted(edges, values)
        return sum(values[codes == code].var() * (codes == code).sum() for code in set(codes))

    best = min(squares(edges) for edges in combinations(sorted(numbers), bins - 1))
    assert squares(bins_of(values, bins, "kmeans").edges) == pytest.approx(best)


@pytest.mark.parametrize("method", ["frequency", "kmeans"])
def test_large_columns_are_binned_from_a_sketch(bench, method):
    values = np.random.default_rng(0).normal(np.repeat([0, 20, 40], 20_000))
    bins = fit_bins(bench.runner, bench.dataset(pd.DataFrame({"x": values}), 9000), ["x"], 3, method)["x"]
    assert np.bincount(bins.codes(values)) == pytest.approx([20_000] * 3, rel=0.003)


@pytest.mark.parametrize("seed", range(12))
def test_medians_are_exact_however_coarse_the_sketch(bench, monkeypatch, seed):
    monkeypatch.setattr(quantiles, "_POINTS", 8)
    random = np.random.default_rng(seed)
    values = random.standard_cauchy(1000 + seed).round(seed % 4)
    values[random.random(len(values)) < seed % 3 * 0.3] = 0.25
    data = bench.dataset(pd.DataFrame({"x": np.append(np.sort(values) if seed > 5 else values, np.nan)}), 170)
    assert quantiles.medians(bench.runner, data.partitions, {Measure("x"): len(values)}) == {
        Measure("x"): np.median(values)
    }
