"""Keeps a step's memory bounded."""

import mmap
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np

from pithead.engine.arrays import Array

PRIVATE_BYTES = 2**27


def spans_of(sizes: Array, size: int) -> list[slice]:
    """Cuts a sequence into runs whose sizes add up to about `size`."""
    _, starts = np.unique((sizes.cumsum() - sizes) // size, return_index=True)
    return [slice(int(start), int(end)) for start, end in pairwise([*starts, len(sizes)])]


def scratch(size: int, dtype: type[np.generic]) -> Array:
    """Room to work in. If large, it is backed by a file, which the system can page out."""
    size_in_bytes = size * np.dtype(dtype).itemsize
    if size_in_bytes <= PRIVATE_BYTES:
        return np.empty(size, dtype)
    with TemporaryFile() as file:
        file.truncate(size_in_bytes)
        return np.frombuffer(mmap.mmap(file.fileno(), size_in_bytes), dtype)
