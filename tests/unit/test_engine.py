import json
import operator
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from pithead.data.rows import Rows
from pithead.engine import codec
from pithead.engine.cache import BoundedCache
from pithead.engine.codec import record
from pithead.engine.duck import duck
from pithead.engine.kernels import kernel
from pithead.engine.runner import LocalRunner, step, whole_fit
from pithead.errors import PitheadError
from pithead.mining.plain import json_chunks, plain
from pithead.mining.results import beside
from tests.support import Bench, through_codec


@record
class Point:
    x: float
    tags: tuple = ()


@step
def spell(space, item, suffix=""):
    return f"{item}{suffix}"


@whole_fit
def spell_up_to(runner, last):
    return runner.fold(spell, operator.add, range(last + 1))


@kernel
def total(values):
    return values.sum()


@pytest.mark.parametrize(
    "value", [(1, [2, (3,)]), {1: "a"}, -(2**90), Fraction(7, 25), np.float32(0.1), Point(0.1, ("a",)), pa.array(["a"])]
)
def test_values_arrive_unchanged(value):
    assert (through_codec(value), type(through_codec(value))) == (value, type(value))


def test_arrays_arrive_writable():
    array = through_codec(np.arange(6, dtype=np.int16).reshape(2, 3).T)
    assert (array.tolist(), array.dtype, array.flags.writeable) == ([[0, 3], [1, 4], [2, 5]], np.int16, True)
    assert through_codec(csr_array(np.eye(2))).toarray().tolist() == [[1, 0], [0, 1]]


def test_what_is_not_registered_cannot_travel(bench):
    with pytest.raises(TypeError, match="cannot be sent"):
        codec.encode({1, 2})
    with pytest.raises(TypeError, match="@step"):
        bench.runner.map(lambda space, item: item, [1])


def test_a_newer_format_is_refused(bench):
    bench.storage.write("later", codec.encode({"format": 99, "value": b""}))
    with pytest.raises(PitheadError, match="newer Pithead"):
        bench.storage.load("later")


def test_a_failed_write_leaves_nothing(bench):
    with pytest.raises(OSError, match="full"), bench.storage.writing("a/b") as path:
        path.write_text("half")
        raise OSError("full")
    assert bench.storage.sizes("a") == {}


@pytest.mark.parametrize("threads", [1, 4])
def test_results_merge_in_item_order(tmp_path, threads):
    runner = Bench(tmp_path, threads).runner
    assert runner.fold(spell, operator.add, range(100), suffix=",") == "".join(f"{n}," for n in range(100))
    assert runner.fits(spell_up_to, [1, 2], True) == runner.fits(spell_up_to, [1, 2], False) == ["01", "012"]


def test_stages_nest(bench):
    seen = []
    runner = LocalRunner(bench.space, on_progress=lambda *progress: seen.append(progress))
    with runner.stage("outer", 0.5, 1), runner.stage("inner", 0, 0.5):
        runner.advance(0.5)
    assert ("inner", 0.625) in seen
    assert seen[-1] == ("outer", 1)


def test_a_memo_is_intact_only_after_a_clean_step(bench):
    with bench.space.memo("bounds", 8) as memo:
        assert not memo.intact
        memo.buffer[:] = 7
    with pytest.raises(RuntimeError), bench.space.memo("bounds", 8) as memo:
        assert memo.intact and memo.buffer.tolist() == [7] * 8
        with bench.space.memo("bounds", 8) as late:
            assert not late.intact and not np.shares_memory(late.buffer, memo.buffer)
        raise RuntimeError
    with bench.space.memo("bounds", 8) as memo:
        assert not memo.intact


def test_a_kernel_reads_a_mapped_array(bench):
    assert total(bench.space.array(bench.space.put_array(np.arange(5.0)))) == 10
    assert bench.space.array(bench.space.put_array(np.empty((0, 3)))).shape == (0, 3)


def test_the_cache_drops_what_was_used_longest_ago():
    cache = BoundedCache(max_bytes=8, max_entries=10)
    for name in "abac":
        cache.get(name, lambda: "kept", len)
    assert [cache.get(name, lambda: "built") for name in "acb"] == ["kept", "kept", "built"]


def test_duckdb_reads_only_the_files_it_was_given(tmp_path):
    given, other = tmp_path / "given.csv", tmp_path / "other.csv"
    for path in (given, other):
        path.write_text("a\n1\n")
    with duck([given]) as connection:
        assert connection.execute("FROM read_csv(?)", [str(given)]).fetchall() == [(1,)]
        with pytest.raises(Exception, match="Permission"):
            connection.execute("FROM read_csv(?)", [str(other)])


def test_a_view_keeps_its_row_numbers(bench):
    data = bench.dataset(pd.DataFrame({"x": np.arange(8) / 2, "kind": list("abababab")}), partition_rows=4)
    view = data.partitions[1].where(bench.space, np.array([False, True, True, True]))
    rows = Rows.of(bench.space, view.where(bench.space, np.array([True, False, True])))
    assert rows.positions.tolist() == [5, 7]
    assert (rows.number("x").tolist(), rows.text("kind").to_pylist()) == ([2.5, 3.5], ["b", "b"])


def test_a_clashing_column_gets_a_free_name():
    assert beside(["row", "cluster"], ["Cluster", "row", "row_input"]) == [
        "Cluster_input",
        "row_input_input",
        "row_input",
    ]


def test_json_in_chunks_is_the_whole_json():
    value = {"é": Point(np.nan, (np.arange(9000).reshape(-1, 2), csr_array(np.eye(2)))), 1: np.arange(9000.0), 2: {}}
    assert json.loads("".join(json_chunks(value))) == plain(value)
