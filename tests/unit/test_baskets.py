from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pithead.engine.options import validate
from pithead.errors import InputError
from pithead.mining.contract import Task
from pithead.mining.patterns.baskets import BasketParams, read_baskets
from pithead.mining.patterns.baskets.blocks import NO_DATE
from tests.support import baskets


def read(bench, data, date=None, **params):
    return read_baskets(Task(data, validate(BasketParams, params), bench.runner), date)


def contents(bench, found):
    names, by_label = found.names.to_pylist(), {}
    for block in found.blocks:
        offsets, items = block.arrays(bench.space)
        assert (offsets.dtype, items.dtype) == (np.int64, np.int32)
        for at, label in enumerate(block.labels(bench.space).to_pylist()):
            assert label not in by_label
            by_label[label] = sorted(names[item] for item in items[offsets[at] : offsets[at + 1]])
    assert len(by_label) == found.count
    return by_label


def counts(found):
    return dict(zip(found.names.to_pylist(), found.counts.tolist(), strict=True))


def noted(found, words):
    [note] = [note for note in found.receipt if words in note.reason]
    return note


def test_lines_lose_repeats_and_padding_and_items_are_ranked(bench):
    found = read(bench, bench.dataset(baskets([["b", "a", "a "], ["c", ""], ["c", "b"], ["c"]]), partition_rows=3))
    assert contents(bench, found) == {"0": ["a", "b"], "1": ["c"], "2": ["b", "c"], "3": ["c"]}
    assert list(counts(found).items()) == [("c", 3), ("b", 2), ("a", 1)]


def test_an_excluded_item_goes_but_its_basket_still_counts(bench):
    found = read(bench, bench.dataset(baskets([["bag", "tea"], ["bag"]])), exclude=["bag", "bga"])
    assert contents(bench, found) == {"0": ["tea"], "1": []}
    assert (noted(found, "as asked").count, noted(found, "in no basket").examples) == (2, ("bga",))


def test_a_view_keeps_its_row_numbers(bench):
    data = bench.dataset(baskets(["ab", "c", "bd", "e"]), partition_rows=2)
    masks = [np.array([False, True]), np.array([False, False])]
    views = tuple(partition.where(bench.space, mask) for partition, mask in zip(data.partitions, masks, strict=True))
    found = read(bench, replace(data, partitions=views))
    assert (contents(bench, found), counts(found)) == ({"1": ["c"]}, {"c": 1})


def test_a_baskets_rows_may_be_anywhere_in_a_long_table(bench):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"order": random.integers(40, size=300), "sku": random.integers(12, size=300)}).astype(str)
    frame["units"] = random.integers(-1, 4, 300)
    found = read(bench, bench.dataset(frame, partition_rows=50), basket="order", item="sku", quantity="units")
    sold = frame[frame["units"] > 0]
    assert len(found.blocks) > 1
    assert contents(bench, found) == {order: sorted(set(skus)) for order, skus in sold.groupby("order")["sku"]}
    assert counts(found) == sold.groupby("sku")["order"].nunique().to_dict()
    assert noted(found, "0 or less").count == len(frame) - len(sold)
    assert noted(found, "Repeats").count == sold.duplicated(["order", "sku"]).sum()


def test_two_codes_with_one_name_stay_apart(bench):
    rows = [("A", "Mug"), ("A", "Mug"), ("A", "damaged"), ("B", "Mug"), ("C", "Jug"), ("D", None), ("E", "C")]
    frame = pd.DataFrame(rows, columns=["sku", "title"]).assign(order="1")
    found = read(bench, bench.dataset(frame, partition_rows=2), basket="order", item="sku", item_name="title")
    assert found.keys.to_pylist() == list("ABCDE")
    assert found.names.to_pylist() == ["Mug (A)", "Mug (B)", "Jug", "D", "C (E)"]


def test_a_basket_has_its_earliest_date(bench):
    days = pd.to_datetime(["2024-03-02", None, "2024-03-01", None])
    frame = pd.DataFrame({"order": list("aaab"), "sku": list("wxyz"), "day": days})
    [block] = read(bench, bench.dataset(frame), "day", basket="order", item="sku").blocks
    assert block.dates(bench.space).tolist() == [days[2].value // 1000, NO_DATE]


def test_nothing_left_names_the_cause(bench):
    frame = pd.DataFrame({"order": ["a", "a"], "sku": ["x", "y"], "units": [0, -2]})
    with pytest.raises(InputError, match='"units" of 0 or less'):
        read(bench, bench.dataset(frame), basket="order", item="sku", quantity="units")
