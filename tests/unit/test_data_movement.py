"""The shuffle, ranged reads of originals, and the freeing of scratch."""

import io
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pithead.data.reading import parquet
from pithead.data.rows import Rows
from pithead.engine import codec, shuffle
from pithead.engine.runner import LocalRunner, step, whole_fit
from pithead.engine.storage import FolderStorage
from pithead.engine.workspace import Workspace
from pithead.mining.classification import study
from pithead.mining.patterns.itemsets import depth_first
from pithead_worker.affinity import Affinity
from tests.support import Bench, baskets


class MeteredStorage(FolderStorage):
    """Gives out only the ranges asked for, as an object store does, and notes the size of each."""

    def __init__(self, root):
        super().__init__(root)
        self.fetched = []

    def read_range(self, key, start, end):
        self.fetched.append(len(content := super().read_range(key, start, end)))
        return content

    @contextmanager
    def path_with(self, key, ranges):
        with (self.root / "sparse").open("wb") as file:
            file.truncate(self.size(key))
            for start, end in ranges:
                file.seek(start)
                file.write(self.read_range(key, start, end))
        yield self.root / "sparse"


@pytest.fixture
def metered(tmp_path):
    bench = Bench(tmp_path / "metered")
    bench.storage = bench.space.storage = MeteredStorage(bench.storage.root)
    return bench


def scratch_of(space):
    return list(space.storage.sizes(f"{space.root}/scratch"))


@pytest.mark.parametrize("axis", [0, -1])
def test_a_bucket_has_its_rows_in_order_and_fetches_no_others(metered, axis):
    random, space = np.random.default_rng(0), metered.space
    points, buckets = random.random((3000, 3)), random.choice([0, 1, 3, 299], 3000)
    arrays = {"row": np.arange(3000, dtype=np.int16), "points": points.T if axis else points}
    files = [
        shuffle.scatter(space, {name: arrays[name].take(rows, axis) for name in arrays}, buckets[rows], 300, axis)
        for rows in np.split(np.arange(3000), [1000, 1000])
    ]
    for bucket in (0, 2, 3, 299):
        metered.storage.fetched.clear()
        found = shuffle.gather(space, files, bucket, axis)
        for name, array in arrays.items():
            np.testing.assert_array_equal(found[name], array.compress(buckets == bucket, axis), strict=True)
        assert sum(metered.storage.fetched) < sum(array.nbytes for array in found.values()) + 200


def test_a_bucket_holds_whole_baskets_and_only_their_text(bench):
    parts = [[f"b{n}" for n in numbers] for numbers in ([5, 1, 5, 2, 9], [], [2, 7, 1, 1, 3, 8])]
    tables = [pa.record_batch({"basket": pa.array(part, pa.string()).dictionary_encode()}) for part in parts]
    files = [shuffle.scatter_table(bench.space, rows, shuffle.buckets_by_hash(rows[0], 4), 4) for rows in tables]
    buckets = [shuffle.gather_table(bench.space, files, bucket)[0] for bucket in range(4)]
    assert sorted(key for keys in buckets for key in keys.dictionary.to_pylist()) == sorted({*parts[0], *parts[2]})
    for keys in buckets:
        assert keys.to_pylist() == [key for part in parts for key in part if key in keys.dictionary.to_pylist()]
        assert keys.dictionary.to_pylist() == list(dict.fromkeys(keys.to_pylist()))
    middle = shuffle.gather_table(bench.space, files, 1, count=2)[0]
    assert sorted(middle.to_pylist()) == sorted(buckets[1].to_pylist() + buckets[2].to_pylist())


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_itemsets_are_the_same_when_baskets_are_shuffled(bench, monkeypatch, kind):
    random = np.random.default_rng(0)
    data = bench.dataset(baskets(random.choice(40, random.integers(1, 8)) for _ in range(4000)), partition_rows=1500)
    direct = bench.arrow(bench.run("itemsets", data, min_support=0.002, kind=kind), "itemsets")
    monkeypatch.setattr(LocalRunner, "caching_machines", lambda _: 64)
    # The groups must now do without the partitions.
    monkeypatch.setattr(depth_first, "_indexed_rows", without_partitions(depth_first._indexed_rows))
    assert bench.arrow(bench.run("itemsets", data, min_support=0.002, kind=kind), "itemsets").equals(direct)


def without_partitions(indexed_rows):
    def checked(space, group, search):
        assert search.shuffled
        return indexed_rows(space, group, search)

    return checked


@pytest.mark.parametrize("filename", ["data.csv", "data.parquet"])
def test_each_step_fetches_only_its_part_of_an_original(metered, monkeypatch, filename):
    monkeypatch.setattr(parquet, "_RANGE_CELLS", 20_000)
    numbers, file = np.random.default_rng(0).integers(10**9, size=80_000), io.BytesIO()
    frame = pd.DataFrame({"amount": numbers, "kind": np.array(["a", "b"])[numbers % 2]})
    if filename == "data.csv":
        frame.to_csv(file, index=False)
    else:
        pq.write_table(pa.table(frame), file, row_group_size=10_000)
    data = metered.dataset(file.getvalue(), partition_rows=10_000, filename=filename)
    read = np.concatenate([Rows.of(metered.space, partition).number("amount") for partition in data.partitions])
    np.testing.assert_array_equal(read, numbers)
    fetched, size = metered.storage.fetched, len(file.getvalue())
    assert max(fetched) < size / 3
    assert 0.95 * size < sum(fetched) < 1.1 * size


@step
def store_ones(space, count):
    return space.put_array(np.ones(count))


@whole_fit
def add_ones(runner, count):
    [key] = runner.map(store_ones, [count])
    return runner.space.array(key).sum()


@whole_fit
def hand_over(runner, as_outcome):
    runner.map(store_ones, [5])
    return (runner.space.outcomes if as_outcome else runner.space).put_array(np.ones(2))


@pytest.mark.parametrize("small", [True, False])
def test_a_fit_frees_its_scratch_but_not_the_same_bytes_of_another(bench, small):
    shared = store_ones(bench.space, 3)
    assert bench.runner.fits(add_ones, [3, 3, 4], small) == [3, 3, 4]
    assert scratch_of(bench.space) == [shared]


@pytest.mark.parametrize(("as_outcome", "files"), [(True, 1), (False, 2)])
def test_scratch_that_a_result_names_stays(bench, as_outcome, files):
    key = bench.runner.scoped(hand_over, as_outcome)
    assert (bench.space.array(key).tolist(), len(scratch_of(bench.space))) == ([1, 1], files)


def test_a_worker_lets_go_of_a_fits_mapped_files(bench):
    fit = bench.space.within(f"{bench.space.scope}/fit")
    own, shared = store_ones(fit, 2), store_ones(bench.space, 2)
    mapped = {key: fit.array(key) for key in (own, shared)}
    later = fit.moved_to(f"{bench.space.scope}/next")
    assert [later.array(key) is mapped[key] for key in (own, shared)] == [False, True]


def test_folds_hold_one_prepared_copy_at_a_time(bench, monkeypatch):
    values = np.random.default_rng(0).normal(size=(4000, 20))
    data = bench.dataset(pd.DataFrame(values).add_prefix("x").assign(kind=np.where(values[:, 0] > 0, "up", "down")))
    held, free = [], Workspace.free

    def measure_and_free(space):
        held.append(sum(space.storage.sizes(f"{space.root}/scratch").values()))
        free(space)

    monkeypatch.setattr(study, "SMALL_CELLS", 0)
    monkeypatch.setattr(Workspace, "free", measure_and_free)
    bench.run("logistic", data, target="kind", folds=10)
    assert len(held) == 11
    assert max(held) < 1.6 * values.nbytes


def test_an_item_is_offered_to_the_slot_that_has_its_file(bench):
    read, written, unseen = (store_ones(bench.space, count) for count in (1, 2, 3))
    affinity = Affinity(by_file=True)
    affinity.note("a/0", codec.encode([read, 0]), codec.encode(written))
    affinity.note("b/0", codec.encode([read, 1]), codec.encode(None))
    items = [[read, 0], [read, 2], [written], [unseen, written]]
    assert [affinity.slot_for(codec.encode(item)) for item in items] == ["a/0", "b/0", "a/0", ""]
