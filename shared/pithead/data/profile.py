"""What each column holds: gaps, distinct values, range and histogram, in two rounds over the partitions."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Column, Partition
from pithead.data.dates import TIMESTAMP, spell_dates
from pithead.data.rows import Rows
from pithead.data.strings import as_codes, bytes_of, compact, counts_of
from pithead.engine.arrays import Array, Floats, Ints, read_only
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace

BARS = 20
_CANDIDATES = 200
_LABEL_LENGTH = 200
_DAY = 86_400


@record
class Summary:
    gaps: int
    hashes: Array
    """The smallest hashes of the distinct values. If there are more, their spacing tells how many."""
    capacity: int
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    frequent: tuple[tuple[str, int], ...] = ()


def profiled(runner: Runner, partitions: Sequence[Partition], columns: Sequence[Column]) -> tuple[Column, ...]:
    runner.expect(0.6)
    summaries = runner.fold(summarize, _merge_each, partitions, list(columns))
    return described(runner, partitions, columns, summaries)


def described(
    runner: Runner, partitions: Sequence[Partition], columns: Sequence[Column], summaries: Sequence[Summary]
) -> tuple[Column, ...]:
    """The second round, which counts the bars that the summaries call for."""
    bars = [_bars(column, summary) for column, summary in zip(columns, summaries, strict=True)]
    counts = runner.fold(count_bars, _add_counts, partitions, list(columns), bars)
    return tuple(map(_described, columns, summaries, bars, counts))


def _is_measured(column: Column) -> bool:
    return column.type in ("number", "date")


def _measures(rows: Rows, column: Column) -> Floats:
    """Numbers, or seconds since 1970, with NaN for a gap."""
    if column.type == "date":
        seconds: Floats = rows.date(column.name).cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
        return seconds
    return rows.number(column.name)


def _labels(rows: Rows, column: Column) -> pa.DictionaryArray:
    """A column's cells, or the items in its lists."""
    if column.name in rows.as_typed and column.name not in rows.typed:
        return as_codes(compact(rows.as_typed[column.name]()))
    if column.name not in rows.typed or not pa.types.is_list((values := rows.lists(column.name)).type):
        return as_codes(compact(rows.text(column.name)))
    while pa.types.is_list(values.type):
        values = values.flatten()
    return values.dictionary_encode()


@step
def summarize(space: Workspace, partition: Partition, columns: list[Column]) -> list[Summary]:
    rows = Rows.of(space, partition, once=True)
    return [summary_of(rows, column, len(columns)) for column in columns]


def summary_of(rows: Rows, column: Column, width: int) -> Summary:
    """`width` columns share the room for hashes."""
    capacity = min(max(2**17 // width, 2**9), 2**15)
    if _is_measured(column):
        return _summarize_measures(_measures(rows, column), capacity)
    return _summarize_labels(_labels(rows, column), capacity)


def _summarize_measures(values: Floats, capacity: int) -> Summary:
    from pithead.data.profile_kernels import hashes_below, measure

    values = read_only(values)
    gaps, low, high, whole = measure(values)
    # Only the hashes below a limit are sorted. Repeats may call for a higher one.
    share = 1.3 * capacity / max(1, len(values))
    while len(hashes := _distinct(hashes_below(values, np.uint64(min(int(share * 2**64), 2**64 - 1))))) <= capacity:
        if share >= 1:
            break
        share *= 1.3 * capacity / max(1, len(hashes))
    return Summary(gaps, hashes[: capacity + 1].copy(), capacity, low, high, whole)


def _summarize_labels(labels: pa.DictionaryArray, capacity: int) -> Summary:
    from pithead.data.column_kernels import hash_cells
    from pithead.data.profile_kernels import mixed

    counts = counts_of(labels)
    hashes = mixed(hash_cells(*bytes_of(labels.dictionary))[counts > 0])
    top = np.argsort(-counts, kind="stable")[: min(_CANDIDATES, len(hashes))]
    shown = pc.utf8_slice_codeunits(labels.dictionary.take(top), 0, _LABEL_LENGTH).to_pylist()
    frequent = tuple(dict(zip(shown, counts[top].tolist(), strict=True)).items())
    return Summary(labels.null_count, _smallest(hashes, capacity), capacity, frequent=frequent)


def _smallest(hashes: Array, capacity: int) -> Array:
    if len(hashes) > 4 * capacity:
        # If most values differ, the smallest lie in a part that is far quicker to sort.
        small = _distinct(hashes.compress(hashes < np.uint64(2**64 // len(hashes) * 3 * capacity // 2)))
        if len(small) > capacity:
            return small[: capacity + 1].copy()
    return _distinct(hashes)[: capacity + 1].copy()


def _distinct(hashes: Array) -> Array:
    hashes = np.sort(hashes)
    first = np.ones(len(hashes), bool)
    first[1:] = hashes[1:] != hashes[:-1]
    return hashes[first]


def merge_summaries(one: Summary, other: Summary) -> Summary:
    capacity = min(one.capacity, other.capacity)
    return Summary(
        one.gaps + other.gaps,
        _smallest(np.concatenate([one.hashes, other.hashes]), capacity),
        capacity,
        min(one.low, other.low),
        max(one.high, other.high),
        one.whole and other.whole,
        tuple((Counter(dict(one.frequent)) + Counter(dict(other.frequent))).most_common(_CANDIDATES)),
    )


@merge_step
def _merge_each(first: list[Summary], second: list[Summary]) -> list[Summary]:
    return list(map(merge_summaries, first, second))


def _bars(column: Column, summary: Summary) -> Floats | list[str]:
    """Where each bar of a histogram starts, and where the last ends; or the values that get a bar."""
    if not _is_measured(column):
        return [value for value, _ in summary.frequent[: 2 * BARS]]
    low, high = summary.low, summary.high
    if low >= high:
        return np.array([low, high] if low == high else [], np.float64)
    unit = 1 if column.type == "number" else _DAY if high - low > 2 * _DAY else 60
    rough = (high / BARS - low / BARS) / unit
    if summary.whole or column.type == "date":
        rough = max(rough, 1)
    # Near the limits of floating point, round edges overflow or run together.
    if max(-low, high) > 1e300 or rough * unit < max(max(-low, high) * 1e-13, 1e-300):
        return np.array([low, high])
    power = 10.0 ** math.floor(math.log10(rough))
    width = unit * power * next(factor for factor in (1, 2, 5, 10) if factor * power >= rough)
    edges = np.array([float(f"{at * width:.15g}") for at in range(int(low // width) - 1, int(high // width) + 3)])
    return edges[np.searchsorted(edges, low, "right") - 1 : np.searchsorted(edges, high, "right") + 1]


@step
def count_bars(
    space: Workspace, partition: Partition, columns: list[Column], bars: list[Floats | list[str]]
) -> list[Ints]:
    from pithead.data.profile_kernels import count_between

    rows = Rows.of(space, partition, once=True)
    counted: list[Ints] = []
    for column, wanted in zip(columns, bars, strict=True):
        if isinstance(wanted, list):
            labels = _labels(rows, column)
            values = labels.dictionary
            if np.diff(bytes_of(values)[0]).max(initial=0) > _LABEL_LENGTH:
                values = pc.utf8_slice_codeunits(values, 0, _LABEL_LENGTH)
            at = pc.index_in(values, pa.array(wanted, pa.string())).fill_null(-1).to_numpy()
            counted.append(np.bincount(at + 1, counts_of(labels), len(wanted) + 1)[1:].astype(np.int64))
        else:
            counted.append(count_between(read_only(_measures(rows, column)), wanted))
    return counted


@merge_step
def _add_counts(first: list[Ints], second: list[Ints]) -> list[Ints]:
    return [one + other for one, other in zip(first, second, strict=True)]


def _described(column: Column, summary: Summary, bars: Floats | list[str], counts: Ints) -> Column:
    estimated = len(summary.hashes) > summary.capacity
    distinct = len(summary.hashes)
    if estimated:
        distinct = max(distinct, round(summary.capacity * 2**64 / int(summary.hashes[-1])))
    column = Column(column.name, column.type, summary.gaps, distinct, estimated)
    if isinstance(bars, list):
        frequent = sorted(zip(bars, counts.tolist(), strict=True), key=lambda bar: (-bar[1], bar[0]))
        return replace(column, histogram=tuple(frequent[:BARS]), lookalikes=_lookalikes(summary))
    if not len(bars):
        return column
    histogram = tuple(zip(_range_labels(column, bars, summary.whole), counts.tolist(), strict=True))
    if estimated:
        column = replace(column, distinct=min(distinct, int(counts.sum())))
    return replace(column, minimum=summary.low, maximum=summary.high, histogram=histogram, whole=summary.whole)


def _lookalikes(summary: Summary) -> tuple[tuple[str, str], ...]:
    usual: dict[str, str] = {}
    pairs = [
        (value, usual.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip(".").replace("’", "'"), value))
        for value, _ in summary.frequent
    ]
    return tuple(pair for pair in pairs if pair[0] != pair[1])


def _range_labels(column: Column, edges: Floats, whole: bool) -> list[str]:
    if column.type == "date":
        starts: list[str] = spell_dates(pa.array(np.round(edges[:-1] * 1e6).astype(np.int64), TIMESTAMP)).to_pylist()
        return starts
    ranges = [(low, max(low, high - 1) if whole else high) for low, high in pairwise(edges.tolist())]
    return [f"{low:,.15g}" if low == high else f"{low:,.15g} to {high:,.15g}" for low, high in ranges]
