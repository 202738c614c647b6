import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pithead.data.derive import trailing_window, with_labels
from pithead.errors import InputError
from tests.support import Bench, ForgetfulRunner
from tests.unit.reading.files import columns_of, receipt_of

TEXT = "id,Cluster,spend\n" + "".join(f"00{n},old,{n}.50\n" for n in range(7))


def test_labels_join_by_row_and_only_they_are_written(tmp_path):
    bench = Bench(tmp_path, runner=ForgetfulRunner)
    data = bench.dataset(TEXT, partition_rows=2)
    result = pa.table({"row": [0, 1, 2, 3, 6], "cluster": [1, 0, 1, -1, 1]})
    parts = [bench.space.write_part(part) for part in (result[:3], result[:0], result[3:])]
    labelled = with_labels(bench.new_runner(), data, parts, ["cluster"])
    expected = columns_of(bench, data) | {"cluster_2": ["1", "0", "1", "-1", None, None, "1"]}

    assert data.files < labelled.files
    assert columns_of(bench, labelled) == expected
    added = labelled.columns[-1]
    assert (added.type, added.gaps, added.distinct, added.histogram[0]) == ("category", 2, 3, ("1", 3))


def test_labels_on_a_view_follow_the_original_row_numbers(bench):
    data = bench.dataset("day,n\n2024-01-01,1\n2024-03-01,2\n2024-01-02,3\n2024-03-02,4\n", partition_rows=1)
    part = bench.space.write_part(pa.table({"row": np.arange(4), "label": list("abcd")}))
    labelled = with_labels(bench.runner, trailing_window(bench.runner, data, "day", 7), [part], ["label"])
    assert columns_of(bench, labelled)["label"] == ["b", "d"]


def test_a_missing_label_column_is_named(bench):
    part = bench.space.write_part(pa.table({"row": [0]}))
    with pytest.raises(InputError, match='no column "cluster"'):
        with_labels(bench.runner, bench.dataset(TEXT), [part], ["cluster"])


def test_a_window_keeps_the_latest_days(bench):
    days = [*pd.date_range("2024-01-01", periods=20), None]
    data = bench.dataset(pd.DataFrame({"day": days, "n": np.arange(21.0)}), partition_rows=6)
    window = trailing_window(bench.runner, data, "day", 3)
    assert columns_of(bench, window)["n"] == [16, 17, 18, 19]
    assert window.column("n").minimum == 16
    assert receipt_of(window) == {
        "Rows more than 3 days before 2024-01-20 were left out": 16,
        'Rows with no date in "day" were left out': 1,
    }


def test_a_window_needs_dates(bench):
    with pytest.raises(InputError, match="holds no dates"):
        trailing_window(bench.runner, bench.dataset(TEXT), "Cluster", 3)
