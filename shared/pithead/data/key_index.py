"""Finds a few cells among a model's many users or items. Arrow would hash every key again for each request."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.joining import find_keys, plain_spelling
from pithead.engine.arrays import Ints

_KEYS_A_SEARCH = 2000
"""Hashing this many keys takes about as long as one search of the sorted ones."""


class KeyIndex:
    def __init__(self, keys: pa.Array) -> None:
        self._keys = keys

    def places(self, text: pa.Array, exactly: bool = False) -> Ints:
        """What `find_keys` gives, or else only its exact matches, with -1 for a cell that is no key."""
        find = pc.index_in if exactly else find_keys
        if len(self._keys) <= _KEYS_A_SEARCH * max(1, len(text)):
            return _filled(find(text, self._keys))
        near = self._as_they_are(text)
        if None in near and not exactly:
            near |= self._spelled_plainly(plain_spelling(text.cast(pa.string())))
        candidates = np.array(sorted(place for place in near if place is not None), np.int32)
        return np.append(candidates, np.int32(-1))[_filled(find(text, self._keys.take(candidates)))]

    @cached_property
    def _as_they_are(self) -> Callable[[pa.Array], set[int | None]]:
        return _searcher(self._keys)

    @cached_property
    def _spelled_plainly(self) -> Callable[[pa.Array], set[int | None]]:
        return _searcher(plain_spelling(self._keys))


def _searcher(keys: pa.Array) -> Callable[[pa.Array], set[int | None]]:
    """The sort is stable, so of equal keys the first is found."""
    order = pc.sort_indices(keys).to_numpy()[: len(keys) - keys.null_count].astype(np.int32)

    def place_of(cell: str) -> int | None:
        at = bisect_left(order, cell, key=lambda place: keys[place].as_py())
        return int(order[at]) if at < len(order) and keys[order[at]].as_py() == cell else None

    return lambda text: {place_of(cell) for cell in text.to_pylist() if cell is not None}


def _filled(places: pa.Array) -> Ints:
    return np.array(places.fill_null(-1) if places.null_count else places)
