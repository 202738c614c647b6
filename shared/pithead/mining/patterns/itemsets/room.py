"""Keeps a step's memory bounded."""

import mmap
from itertools import pairwise
from tempfile import TemporaryFile
from threading import get_ident

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.workspace import Workspace

PRIVATE_BYTES = 2**27


def spans_of(sizes: Array, size: int) -> list[slice]:
    """Cuts a sequence into runs whose sizes add up to about `size`."""
    _, starts = np.unique((sizes.cumsum() - sizes) // size, return_index=True)
    return [slice(int(start), int(end)) for start, end in pairwise([*starts, len(sizes)])]


def scratch(size: int, dtype: type[np.generic]) -> Array:
    """Room to work in. If large, it is backed by a file, which the system can page out."""
    needed = size * np.dtype(dtype).itemsize
    if needed <= PRIVATE_BYTES:
        return np.empty(size, dtype)
    with TemporaryFile() as file:
        file.truncate(needed)
        return np.frombuffer(mmap.mmap(file.fileno(), needed), dtype)


def reused_scratch(space: Workspace, purpose: str, size: int, dtype: type[np.generic]) -> Array:
    """Kept for this thread's next call with that purpose, since fresh pages take longer to clear than to fill."""
    needed = size * np.dtype(dtype).itemsize
    if needed > PRIVATE_BYTES // 2:
        return scratch(size, dtype)
    rounded = 1 << (needed - 1).bit_length()
    kept = space.cached(f"{purpose} {rounded} {get_ident()}", lambda: np.empty(rounded, np.uint8), len)
    return kept[:needed].view(dtype)
