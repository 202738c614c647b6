"""The two halves of an EM step.

Rows go in bands of fixed length, one row to a vector lane, so a row's density does not depend on its neighbors.
A component's matrices are `width` by `width` and lower triangular, or `width` by 1 for a diagonal.
"""

import numpy as np

from pithead.engine.arrays import Floats
from pithead.engine.kernels import kernel

_BAND = 128


@kernel(inline="always")
def _transpose(rows: Floats, start: int, count: int, columns: Floats) -> None:
    for row in range(count):
        for column in range(rows.shape[1]):
            columns[column, row] = rows[start + row, column]


@kernel(inline="always")
def _center(columns: Floats, means: Floats, component: int, gaps: Floats) -> None:
    for column in range(len(columns)):
        mean = means[component, column]
        for row in range(_BAND):
            gaps[column, row] = columns[column, row] - mean


@kernel(fastmath={"contract"})
def fill_log_densities(rows: Floats, means: Floats, whiteners: Floats, constants: Floats, out: Floats) -> None:
    """`out[c, i] = constants[c] - |whiteners[c] (rows[i] - means[c])|² / 2`."""
    width, is_full = rows.shape[1], whiteners.shape[2] > 1
    columns, gaps = np.zeros((width, _BAND)), np.empty((width, _BAND))
    whitened, squares = np.empty(_BAND), np.empty(_BAND)
    for start in range(0, len(rows), _BAND):
        count = min(_BAND, len(rows) - start)
        _transpose(rows, start, count, columns)
        for component in range(len(means)):
            _center(columns, means, component, gaps)
            for row in range(_BAND):
                squares[row] = 0
            for column in range(width):
                factor = whiteners[component, column, column if is_full else 0]
                for row in range(_BAND):
                    whitened[row] = factor * gaps[column, row]
                for earlier in range(column if is_full else 0):
                    factor = whiteners[component, column, earlier]
                    for row in range(_BAND):
                        whitened[row] += factor * gaps[earlier, row]
                for row in range(_BAND):
                    squares[row] += whitened[row] * whitened[row]
            band = out[component, start : start + count]
            for row in range(count):
                band[row] = constants[component] - squares[row] / 2


@kernel(fastmath={"reassoc", "contract"})
def add_moments(rows: Floats, shares: Floats, means: Floats, sums: Floats, products: Floats) -> None:
    """Adds each row's gap from each mean, and the gaps' products, weighted by `shares[component, row]`."""
    width, is_full = rows.shape[1], products.shape[2] > 1
    columns, gaps, weighted = np.zeros((width, _BAND)), np.empty((width, _BAND)), np.empty(_BAND)
    for start in range(0, len(rows), _BAND):
        count = min(_BAND, len(rows) - start)
        _transpose(rows, start, count, columns)
        for component in range(len(means)):
            _center(columns, means, component, gaps)
            band = shares[component, start : start + count]
            for column in range(width):
                total = 0.0
                for row in range(count):
                    weighted[row] = band[row] * gaps[column, row]
                    total += weighted[row]
                sums[component, column] += total
                for place in range(column + 1 if is_full else 1):
                    other, total = np.uint64(place if is_full else column), 0.0
                    for row in range(count):
                        total += weighted[row] * gaps[other, row]
                    products[component, column, place] += total
