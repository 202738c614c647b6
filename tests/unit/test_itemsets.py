import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.contract.cases.itemsets import brute_force, listed
from tests.support import Bench, baskets

METHODS = ["eclat", "fp_growth", "apriori", "apriori_tid"]
KINDS = ["all", "closed", "maximal"]


@st.composite
def shops(draw):
    """Sparse or dense, with repeated baskets, and items that always come together."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    items, rows = draw(st.sampled_from([(4, 6), (9, 12), (9, 60), (9, 900), (120, 2500)]))
    popularity = random.dirichlet(np.full(items, 1.5))
    lines = [random.choice(items, random.integers(1, 9), p=popularity) for _ in range(rows)]
    lines += lines[:3] * draw(st.sampled_from([0, 1, 150]))
    everywhere = ["bag"] * draw(st.booleans())
    return [[*map(str, line), *["twin"] * (1 in line), *everywhere] for line in lines]


@pytest.mark.parametrize("kind", KINDS)
@given(lines=shops(), min_count=st.integers(1, 6), max_length=st.sampled_from([None, None, 1, 2, 3]))
def test_every_method_matches_brute_force_row_for_row(tmp_path_factory, kind, lines, min_count, max_length):
    bench = Bench(tmp_path_factory.mktemp("shop"))
    data = bench.dataset(baskets(lines), partition_rows=len(lines) // 2 + 1)
    params = {"min_count": min_count, "kind": kind, "max_length": max_length}
    first, *others = [bench.run("itemsets", data, method=method, **params) for method in METHODS]
    assert listed(bench, first) == brute_force(lines, min_count, kind, max_length)
    for other in others:
        assert bench.arrow(other, "itemsets").equals(bench.arrow(first, "itemsets"))
