"""Parquet, frames and folders arrive with their types."""

from datetime import date, datetime, time
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pithead
from pithead.frames import as_records, open_files
from tests.unit.reading.files import columns_of, read, read_files, receipt_of, zipped
from tests.unit.reading.test_forms import parquet


def opened(bench, data):
    [(name, file)] = open_files(data)
    with file:
        return read_files(bench, {name: file.read()})


def types_of(data):
    return {column.name: column.type for column in data.columns}


@pytest.mark.parametrize("kind", [pa.decimal128(38, 0), pa.decimal128(38, 10), pa.decimal256(50, 2), pa.uint64()])
def test_wide_whole_numbers_keep_every_digit(bench, kind):
    orders = [1234567890123456700, 1234567890123456701, 0, None]
    content = parquet(pa.table({"order": pa.array(orders, kind)}))
    assert read(bench, content) == {"order": ["1234567890123456700", "1234567890123456701", "0", None]}


def test_a_wide_id_may_come_late(bench):
    content = parquet(pa.table({"order": [1, 2, 2**60, 2**60 + 1]}), row_group_size=2)
    assert read(bench, content) == {"order": ["1", "2", str(2**60), str(2**60 + 1)]}


def test_far_dates(bench):
    days = [datetime(1, 1, 1), datetime(2020, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)]
    spark = parquet(pa.table({"ends": days}), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(bench, spark) == {"ends": days}
    endless = {"day": pa.array([0, 2**31 - 1], pa.date32()), "at": pa.array([0, 2**63 - 1], pa.timestamp("ms"))}
    data = bench.dataset(parquet(pa.table(endless)))
    assert columns_of(bench, data) == {name: [datetime(1970, 1, 1), None] for name in endless}
    assert receipt_of(data) == {"Dates outside the years 1 to 9999 became gaps": 2}


@pytest.mark.parametrize("kind", ["float16", "float32", "Float32"])
def test_short_floats_are_the_numbers_they_show(bench, kind):
    frame = pd.DataFrame({"x": [0.1, 0.3, None]}).astype(kind)
    assert read(bench, frame) == {"x": [0.1, 0.3, None]}
    assert as_records(frame) == [{"x": 0.1}, {"x": 0.3}, {"x": None}]


def test_a_stored_index_is_no_feature(bench):
    frame = pd.DataFrame({"x": [1.5, 2.5, 4.0], "who": [7, 3, 90]}, index=[5, 1, 9])
    assert types_of(bench.dataset(frame.to_parquet())) == {"x": "number", "who": "number"}
    for data in bench.dataset(frame.set_index("who").to_parquet()), opened(bench, frame.set_index("who")):
        assert list(types_of(data).items()) == [("who", "identifier"), ("x", "number")]
    assert opened(bench, frame.set_index("who", drop=False)).names == ["x", "who"]


def test_a_frame_of_odd_types(bench):
    frame = pd.DataFrame(
        {
            "mixed": [1.5, "n/a", 2],
            "amounts": pd.Series([1, 2.5, pd.NA], dtype=object),
            "huge": [10**30, 1, 2],
            "band": pd.cut([1, 5, np.nan], [0, 2, 6]),
            "grade": pd.Categorical([1, "b", None]),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "sparse": pd.arrays.SparseArray([0, 0, 3]),
            "wait": pd.to_timedelta([1.5, 60, None], "s"),
            "opens": [time(9, 30), time(10), None],
            "day": [date(2024, 1, 2), None, pd.NaT],
            "key": [UUID(int=1), UUID(int=2), None],
            "tags": [{"b", "a"}, ("c",), np.nan],
            ("sum", "x"): pd.array([1, None, 3], "Int64"),
        }
    )
    assert columns_of(bench, opened(bench, frame)) == {
        "mixed": [1.5, None, 2],
        "amounts": [1, 2.5, None],
        "huge": [str(10**30), "1", "2"],
        "band": ["(0, 2]", "(2, 6]", None],
        "grade": ["1", "b", None],
        "month": [datetime(2024, month, 1) for month in (1, 2, 3)],
        "sparse": [0, 0, 3],
        "wait": [1.5, 60, None],
        "opens": ["09:30:00", "10:00:00", None],
        "day": [datetime(2024, 1, 2), None, None],
        "key": [str(UUID(int=1)), str(UUID(int=2)), None],
        "tags": ['["a", "b"]', '["c"]', None],
        "sum x": [1, None, 3],
    }


def test_a_partitioned_folder_keeps_its_keys(bench, tmp_path):
    sales = pd.DataFrame({"x": [1.5, 2.5, 3.5], "year": [2023, 2024, 2024], "region": ["a/b c", "North", None]})
    sales.to_parquet(folder := tmp_path / "sales", partition_cols=["year", "region"])
    for marker in "_SUCCESS", "_common_metadata", "_committed_12":
        (folder / marker).write_text("{}")
    files = {str(path.relative_to(tmp_path)): path.read_bytes() for path in sorted(folder.rglob("*.parquet"))}
    for data in opened(bench, folder), bench.dataset(zipped(files)), read_files(bench, files):
        assert columns_of(bench, data) == {
            "x": [1.5, 2.5, 3.5],
            "year": [2023, 2024, 2024],
            "region": ["a/b c", "North", None],
        }


def test_text_files_in_a_partitioned_folder(bench):
    files = {"day=2024-01-31/a.csv": "x,y\n1.5,a\n", "day=2024-02-01/b.json": '{"x": 2.5, "y": "b"}\n'}
    days = [datetime(2024, 1, 31), datetime(2024, 2, 1)]
    assert read(bench, zipped(files)) == {"x": [1.5, 2.5], "y": ["a", "b"], "day": days}


ORDERS = pd.DataFrame({"order_id": [1, 2, 3, 4], "items": [["milk", "o's, big"], ["o's, big"], ["milk"], []]})


@pytest.mark.parametrize(
    "saved",
    [
        ORDERS.to_parquet(),
        ORDERS.assign(total=2.5).to_parquet(),
        ORDERS.to_csv(index=False).encode(),
        ORDERS.assign(items=ORDERS["items"].map(np.array)).to_csv(index=False).encode(),
    ],
    ids=["beside an id", "beside more", "python lists", "numpy arrays"],
)
def test_a_column_of_lists_is_baskets(tmp_path, saved):
    (tmp_path / "orders").write_bytes(saved)
    found = pithead.run("itemsets", tmp_path / "orders", min_count=1).tables["itemsets"]
    counts = {tuple(sorted(items)): count for items, count in zip(found["items"], found["count"], strict=True)}
    assert counts == {("milk",): 2, ("o's, big",): 2, ("milk", "o's, big"): 1}
