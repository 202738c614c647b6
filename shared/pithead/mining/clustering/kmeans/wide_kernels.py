"""Finds the nearest center of each wide row, with the answers of `nearest_kernels`.

1. A row has an upper bound on the distance to its own center, and a lower bound for each group of other centers
   (Ding et al. 2015). A group that the bounds rule out is skipped.
2. The other groups are scored in 16-bit integers, which a processor multiplies twice as fast as float32.
3. If several centers lie within that rounding of the best, those alone are measured in float64.

About an origin, |x - c|² is |x|² + |c|² - 2 |x| |c| cos. The integers give the cosine, to within `_cosine_error`.
"""

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.kernels import kernel
from pithead.mining.clustering.kmeans.lanes import (
    LANES,
    add_pair_products,
    as_floats,
    least,
    load,
    multiply_add,
    spread,
    store,
    zeros,
)
from pithead.mining.clustering.kmeans.nearest_kernels import HUGE, MARGIN, TINY, squared_distance

Coded = tuple[Floats, Ints, Floats]
"""Points, with their codes and lengths from `quantize`."""

_UNIT = 32_000.0
"""The length of every code. So each value fits 16 bits, and each dot product 32."""
_BATCH = 128
_NONE = 9 * HUGE
"""The floor of a lane that holds no rival: above any real one."""


@kernel(fastmath={"reassoc", "contract"})
def quantize(points: Floats, origin: Floats, codes: Ints, lengths: Floats) -> None:
    """Each point's distance from `origin`, and its direction in an even number of int16 values."""
    offsets = np.empty(len(origin))
    for point in range(len(points)):
        for column in range(len(origin)):
            offsets[column] = points[point, column] - origin[column]
        square = 0.0
        for column in range(len(origin)):
            square += offsets[column] * offsets[column]
        lengths[point] = np.sqrt(square)
        scale = _UNIT / lengths[point] if square > TINY**2 else 0.0
        codes[point, -1] = 0
        for column in range(len(origin)):
            codes[point, column] = np.int32(np.rint(offsets[column] * scale))


@kernel
def reassign_wide(
    rows: Coded, centers: Coded, panels: Ints, moves: Floats, labels: Ints, uppers: Floats, lowers: Array
) -> None:
    """Updates `labels` and the bounds, after the centers' `moves`. A row's upper bound is 0 until it has a label.

    `panels[group, pair, lane]` are the centers' codes again, two to an int32 and a center to a lane.
    """
    (count, groups), k, error = lowers.shape, len(centers[0]), _cosine_error(rows[0].shape[1])
    group_moves = np.zeros(groups, np.float32)
    terms = np.zeros((2, groups * LANES), np.float32)
    terms[0] = _NONE
    for center in range(k):
        group_moves[center // LANES] = max(group_moves[center // LANES], moves[center] * (1 + MARGIN) + TINY)
        terms[0, center], terms[1, center] = _terms(centers[2][center])

    # For the rows of a batch: the least that the squared distance can be, to each center and to each group.
    floors, group_floors = np.empty((_BATCH, groups * LANES), np.float32), np.empty((_BATCH, groups), np.float32)
    doubts, picks = np.empty((_BATCH, groups), np.bool_), np.zeros(_BATCH + 4, np.int64)
    batch, row_terms = np.empty(_BATCH, np.int64), np.empty((_BATCH, 2), np.float32)
    row, pairs = 0, rows[1].view(np.int32)
    while row < count:
        row, size = _fill_batch(rows, centers, moves, group_moves, labels, uppers, lowers, row, batch, doubts)
        for place in range(size):
            row_terms[place, 0], row_terms[place, 1] = _terms(rows[2][batch[place]])
        for group in range(groups):
            picked = 0
            for place in range(size):
                picks[picked] = place
                picked += doubts[place, group]
                group_floors[place, group] = np.inf
            if picked:
                picks[picked] = picks[picked + 1] = picks[picked + 2] = picks[picked - 1]
                _score(pairs, batch, picks, picked, panels, group, row_terms, terms, error, floors, group_floors)
        _settle(rows, centers, batch[:size], doubts, floors, group_floors, labels, uppers, lowers)


# These two allocate nothing, and counting references to the rows' slices would take longer than their work.
@kernel(_nrt=False)
def _fill_batch(
    rows: Coded,
    centers: Coded,
    moves: Floats,
    group_moves: Array,
    labels: Ints,
    uppers: Floats,
    lowers: Array,
    start: int,
    batch: Ints,
    doubts: Array,
) -> tuple[int, int]:
    """Loosens the bounds from row `start` on, until a batch of rows is in doubt. Returns the next row and the size."""
    row, size = start, 0
    while row < len(labels) and size < len(batch):
        own, lower = min(labels[row], len(centers[0]) - 1), lowers[row]
        upper = uppers[row] + moves[own] * (1 + MARGIN) if uppers[row] != 0 else np.inf
        lowest = _loosen(lower, group_moves)
        if upper < np.inf and moves[own] > 0 and not lowest > upper:
            upper = np.sqrt(_ceiling(rows, row, centers, own))
        if not lowest > upper:
            for group in range(len(lower)):
                doubts[size, group] = not lower[group] > upper
            doubts[size, own // LANES], batch[size] = True, row
            size += 1
        uppers[row] = upper
        row += 1
    return row, size


@kernel(_nrt=False)
def _settle(
    rows: Coded,
    centers: Coded,
    batch: Ints,
    doubts: Array,
    floors: Array,
    group_floors: Array,
    labels: Ints,
    uppers: Floats,
    lowers: Array,
) -> None:
    """A row goes to the center with the lowest floor, unless another's floor is under that one's ceiling."""
    k = len(centers[0])
    for place in range(len(batch)):
        row, floor, group_floor, scored = batch[place], floors[place], group_floors[place], doubts[place]
        first = _lowest(group_floor) * LANES
        best = min(first + _lowest(floor[first : first + LANES]), k - 1)
        ceiling, own_floor, square = (
            _ceiling(rows, row, centers, best),
            _set_floor(floor, group_floor, best, _NONE),
            -1.0,
        )
        for group in range(len(scored)):
            if not group_floor[group] > ceiling and scored[group]:
                for center in range(group * LANES, min((group + 1) * LANES, k)):
                    if not floor[center] > ceiling:
                        if square < 0:
                            square = squared_distance(rows[0], row, centers[0], best)
                        rival = squared_distance(rows[0], row, centers[0], center)
                        if rival < square or (rival == square and center < best):
                            _set_floor(floor, group_floor, best, own_floor)
                            best, square, own_floor = center, rival, _set_floor(floor, group_floor, center, _NONE)
        labels[row], uppers[row], lower = best, np.sqrt(ceiling), lowers[row]
        for group in range(len(lower)):
            found, kept = np.sqrt(max(group_floor[group], np.float32(0))), lower[group]
            lower[group] = found if scored[group] else kept


@kernel(fastmath={"reassoc", "contract"})
def try_wide_centers(rows: Coded, weights: Floats, trials: Ints, squares: Floats, after: Floats, costs: Floats) -> None:
    """`try_centers` for up to `LANES` trials, which measures only the rows that a trial may be nearer to."""
    points, codes, lengths, error = rows[0], rows[1].view(np.int32), rows[2], _cosine_error(rows[0].shape[1])
    panel, terms = np.zeros((1, codes.shape[1], LANES), np.int32), np.zeros((2, LANES), np.float32)
    for lane, trial in enumerate(trials):
        for pair in range(codes.shape[1]):
            panel[0, pair, lane] = codes[trial, pair]
        terms[0, lane], terms[1, lane] = _terms(lengths[trial])
    floors, group_floors = np.empty((_BATCH, LANES), np.float32), np.empty((_BATCH, 1), np.float32)
    batch, picks, row_terms = np.empty(_BATCH, np.int64), np.arange(_BATCH), np.zeros((_BATCH, 2), np.float32)
    for start in range(0, len(points), _BATCH):
        for place in range(_BATCH):
            batch[place] = min(start + place, len(points) - 1)
            row_terms[place, 0], row_terms[place, 1] = _terms(lengths[batch[place]])
        size = min(_BATCH, len(points) - start)
        _score(codes, batch, picks, size, panel, len(panel) - 1, row_terms, terms, error, floors, group_floors)
        for row in range(start, start + size):
            for lane, trial in enumerate(trials):
                square = squares[row]
                if not floors[row - start, lane] > square:
                    square = min(square, squared_distance(points, row, points, trial))
                after[lane, row] = square
                costs[lane] += square * weights[row]


@kernel(inline="always")
def _cosine_error(width: int) -> float:
    """Rounding moves a code by at most half of √width. The margin covers the float32 arithmetic on a cosine."""
    share: float = np.sqrt(width) / 2 / _UNIT
    return 2 * share + share * share + MARGIN


@kernel(inline="always")
def _terms(length: float) -> tuple[float, float]:
    """A little under the square, and the length. Beyond float32, what rules nothing out."""
    return (length * length * (1 - MARGIN) - TINY, length) if length * length < HUGE else (-np.inf, 0.0)


@kernel(inline="always")
def _loosen(lowers: Array, moves: Array) -> float:
    """Takes the groups' moves from a row's lower bounds, and returns the lowest."""
    # Floats from zero up are ordered as their bits are, and a minimum of integers is vectorized.
    lowest = np.float32(np.inf).view(np.int32)
    for group in range(len(lowers)):
        lower = np.float32((lowers[group] - moves[group]) * np.float32(1 - MARGIN))
        lowers[group] = lower = np.float32(lower if lower > 0 else np.float32(0))
        lowest = min(lowest, lower.view(np.int32))
    return float(np.int32(lowest).view(np.float32))


@kernel(inline="always")
def _lowest(values: Array) -> int:
    """Where the lowest is. Of those that are not above zero, any one."""
    lowest = np.int64(np.iinfo(np.int64).max)
    for place in range(len(values)):
        lowest = min(lowest, np.int64(np.float32(values[place]).view(np.int32)) << 32 | place)
    return int(lowest & 0xFFFFFFFF)


@kernel(inline="always")
def _set_floor(floor: Array, group_floor: Array, center: int, value: float) -> float:
    """Returns what it was."""
    was, floor[center] = floor[center], value
    group_floor[center // LANES] = least(load(floor, center // LANES * LANES))
    return float(was)


@kernel(inline="always")
def _ceiling(rows: Coded, row: int, centers: Coded, center: int) -> float:
    """The most that their squared distance can be."""
    code, other_code, product = rows[1][row], centers[1][center], np.int32(0)
    for column in range(len(code)):
        product = np.int32(product + np.int32(code[column]) * np.int32(other_code[column]))
    length, other_length = rows[2][row], centers[2][center]
    cosine = product * _UNIT**-2 - _cosine_error(rows[0].shape[1])
    return float((length**2 + other_length**2) * (1 + MARGIN) + TINY - 2 * length * other_length * cosine)


@kernel
def _score(
    codes: Ints,
    batch: Ints,
    picks: Ints,
    picked: int,
    panels: Ints,
    group: int,
    row_terms: Array,
    terms: Array,
    error: float,
    floors: Array,
    group_floors: Array,
) -> None:
    """Fills in one group's floors for the picked places of a batch, four at a time."""
    pairs = codes.shape[1]
    squares, lengths = load(terms, group * LANES), load(terms, terms.shape[1] + group * LANES)
    slope, slack, one = spread(np.float32(-2 / _UNIT**2)), spread(np.float32(-2 * error)), spread(np.float32(1))
    for first in range(0, picked, 4):
        w, x = np.uint64(batch[picks[first]]), np.uint64(batch[picks[first + 1]])
        y, z = np.uint64(batch[picks[first + 2]]), np.uint64(batch[picks[first + 3]])
        a = b = c = d = zeros()
        for pair in range(pairs):
            offset = (group * pairs + pair) * LANES
            a = add_pair_products(panels, offset, codes[w, np.uint64(pair)], a)
            b = add_pair_products(panels, offset, codes[x, np.uint64(pair)], b)
            c = add_pair_products(panels, offset, codes[y, np.uint64(pair)], c)
            d = add_pair_products(panels, offset, codes[z, np.uint64(pair)], d)
        for place, products in ((picks[first], a), (picks[first + 1], b), (picks[first + 2], c), (picks[first + 3], d)):
            both = multiply_add(lengths, spread(row_terms[place, 1]), spread(np.float32(0)))
            floor = multiply_add(spread(row_terms[place, 0]), one, squares)
            floor = multiply_add(multiply_add(as_floats(products), slope, slack), both, floor)
            store(floors, place * floors.shape[1] + group * LANES, floor)
            group_floors[place, group] = least(floor)
