"""Short names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def random_for(seed: int, *path: int) -> np.random.Generator:
    """A generator fixed by the job's seed and a place in the job (round, item), never by who runs it."""
    # The length is mixed in because NumPy ignores trailing zeros in a seed.
    return np.random.default_rng([seed, len(path), *path])


def read_only(values: Floats) -> Floats:
    """A view like a stored column, so that a kernel is compiled once."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
