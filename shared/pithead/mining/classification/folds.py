"""Deals rows into folds, and into the tenth that scheduled runs hold out, by a hash of their values.

Copies of a row hash alike and so stay together: split up, each would be predicted by a model that had seen it.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import xxhash

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation.measures import Measure
from pithead.data.rows import Rows
from pithead.engine.arrays import Array, Bools, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.excerpt import Excerpt
from pithead.mining.classification.target import Target

_MOST_DEALT = 300_000
"""Rows dealt one by one, smallest classes first. In larger classes, the hash alone is even enough."""
_TWINS_AMONG_CODES = 10


@record
class RowHash:
    columns: tuple[Measure | str, ...]
    by_position: bool
    """Whether rows repeat by nature. Equal rows are then different cases, and hash differently."""

    @property
    def names(self) -> list[str]:
        return [column if isinstance(column, str) else column.name for column in self.columns]

    def of(self, rows: Rows, seed: int = 0) -> Array:
        hashes: Array = np.full(len(rows), seed, np.uint64)
        if self.by_position:
            hashes = _mixed(hashes) ^ rows.positions.astype(np.uint64)
        for column in self.columns:
            hashes = _mixed(hashes) ^ identities(rows, column)
        return _mixed(_mixed(hashes))

    def holds_out(self, rows: Rows) -> Bools:
        held: Bools = self.of(rows) % 10 == 0
        return held


@record
class Folds:
    count: int
    row_hash: RowHash
    seed: int
    hashes: Array
    """Sorted."""
    dealt: Ints
    """The fold of each of those hashes."""

    def of(self, hashes: Array) -> Ints:
        folds = (hashes % self.count).astype(np.int16)
        if len(self.hashes):
            places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
            folds = np.where(self.hashes[places] == hashes, self.dealt[places], folds)
        return folds


def identities(rows: Rows, column: Measure | str) -> Array:
    """64 bits for each cell, equal where the values are."""
    if isinstance(column, Measure):
        values = column.original(rows)
        return np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    text = rows.text(column).fill_null("").dictionary_encode()
    hashes = [xxhash.xxh3_64_intdigest(value) for value in text.dictionary.cast(pa.large_binary()).to_pylist()]
    found: Array = np.array(hashes, np.uint64)[text.indices.to_numpy()]
    return found


def hash_for(excerpt: Excerpt, data: Dataset) -> RowHash:
    """Repeats are natural if a typical row would have a twin by chance, were the columns independent."""
    columns = [Measure(name, pa.types.is_timestamp(values.type)) for name, values in excerpt.measured.items()]
    every: list[Measure | str] = [*columns, *excerpt.texts]
    twins, needed, size = float(data.rows), 1, len(excerpt.labels)
    for column in every:
        counts = np.unique(identities(excerpt.rows, column), return_counts=True)[1]
        chance = float((counts**2).sum()) / size**2
        if chance < 0.01:
            # Fine measurements and free text do not agree by chance, however few the sample makes them look.
            # Codes, such as stores, do; but a file pasted in a few times looks the same, so it takes many twins.
            is_code = isinstance(column, str) and data.column(column).type != "text"
            chance, needed = chance - 1 / size if is_code else 0, _TWINS_AMONG_CODES
        twins *= chance
    return RowHash(tuple(every), by_position=twins >= needed)


def hold_out(runner: Runner, data: Dataset, hashes: list[RowHash]) -> tuple[Dataset, Dataset]:
    """Views of the other rows, and of those that every one of the hashes holds out."""
    return _views(data, runner.map(split_held_out, data.partitions, hashes))


def deal_folds(
    runner: Runner, data: Dataset, target: Target, row_hash: RowHash, count: int, seed: int
) -> tuple[Folds, list[str], int]:
    """Stratified folds, the key of each partition's array of them, and how many rows are copies of another."""
    by_size = np.argsort(target.counts, kind="stable")
    small = by_size[np.cumsum(np.array(target.counts)[by_size]) <= _MOST_DEALT]
    keys, hashes, labels = zip(*runner.map(hash_rows, data.partitions, target, row_hash, seed, small), strict=True)
    distinct, first, sizes = np.unique(np.concatenate(hashes), return_index=True, return_counts=True)
    if len(small) == len(by_size):
        count = min(count, len(distinct))
    dealt = np.empty(len(distinct), np.int16)
    dealt[np.lexsort([-sizes, np.concatenate(labels)[first]])] = np.arange(len(distinct)) % count
    folds = Folds(count, row_hash, seed, distinct, dealt)
    return folds, runner.map(store_folds, keys, folds), int((sizes - 1).sum())


def fold_views(runner: Runner, data: Dataset, keys: list[str], fold: int) -> tuple[Dataset, Dataset]:
    """Views of the rows outside a fold, and of those in it."""
    return _views(data, runner.map(split_fold, list(zip(data.partitions, keys, strict=True)), fold))


@step
def hash_rows(
    space: Workspace, partition: Partition, target: Target, row_hash: RowHash, seed: int, small: Ints
) -> tuple[str, Array, Ints]:
    rows = Rows.of(space, partition)
    hashes, labels = row_hash.of(rows, seed), target.labels(rows)
    dealt = np.isin(labels, small)
    return space.put_array(hashes), hashes[dealt], labels[dealt]


@step
def store_folds(space: Workspace, key: str, folds: Folds) -> str:
    return space.put_array(folds.of(space.array(key)))


@step
def split_fold(space: Workspace, item: tuple[Partition, str], fold: int) -> tuple[Partition, Partition]:
    partition, inside = item[0], space.array(item[1]) == fold
    return partition.where(space, ~inside), partition.where(space, inside)


@step
def split_held_out(space: Workspace, partition: Partition, hashes: list[RowHash]) -> tuple[Partition, Partition]:
    rows = Rows.of(space, partition)
    held = np.logical_and.reduce([row_hash.holds_out(rows) for row_hash in hashes])
    return partition.where(space, ~held), partition.where(space, held)


def _views(data: Dataset, pairs: list[tuple[Partition, Partition]]) -> tuple[Dataset, Dataset]:
    outside, inside = zip(*pairs, strict=True)
    return replace(data, partitions=outside), replace(data, partitions=inside)


def _mixed(hashes: Array) -> Array:
    hashes = (hashes ^ hashes >> 32) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(0x9E3779B97F4A7C15)
    mixed: Array = hashes ^ hashes >> 29
    return mixed
