"""One column of a partition as text, and what its cells could be. Each reading is made once, when it is asked for."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from pithead.data import column_kernels as spelling
from pithead.data.cells import Numbers, is_gap, read_numbers
from pithead.data.strings import as_codes, bytes_of, cleaned, compact_cleaned, counts_of
from pithead.engine.arrays import Bools, Ints
from pithead.engine.codec import fields_of


class ColumnText:
    """A kernel reads the everyday numbers. The *other* cells are judged by their distinct values."""

    def __init__(self, text: pa.Array) -> None:
        self.text = text
        size = len(text)
        self._values, self._styles, self._spellings = np.empty(size), np.empty(size, np.int8), np.empty(size, np.int8)
        spelling.scan_numbers(*bytes_of(text), self._values, self._styles, self._spellings)
        other = self._spellings == spelling.OTHER
        self.scanned = int(np.count_nonzero(self._spellings) - np.count_nonzero(other))
        self.other_rows: Ints = np.flatnonzero(other)

    @property
    def zero_led(self) -> int:
        return int(np.count_nonzero(self._spellings == spelling.ZERO_LED))

    @cached_property
    def compact(self) -> pa.Array:
        return compact_cleaned(self.text)

    @cached_property
    def _others(self) -> tuple[pa.DictionaryArray, Ints]:
        """Those that hold more than space, and their rows."""
        rows = self.other_rows
        others = as_codes(compact_cleaned(self.text.take(rows)) if self.scanned else self.compact)
        if others.null_count:
            rows = (rows if self.scanned else np.arange(len(others)))[np.asarray(others.is_valid())]
        return others.drop_null(), rows

    @property
    def distinct(self) -> pa.Array:
        return self._others[0].dictionary

    @cached_property
    def counts(self) -> Ints:
        return counts_of(self._others[0])

    @cached_property
    def is_filled(self) -> Bools:
        filled: Bools = (self._spellings != spelling.EMPTY) & (self._spellings != spelling.OTHER)
        if len(self.other_rows):
            filled[self._others[1]] = True
        return filled

    @property
    def filled(self) -> int:
        return int(np.count_nonzero(self.is_filled))

    @property
    def padded_rows(self) -> Ints:
        """Those whose number has a needless zero or sign, as 1.50 does."""
        return np.flatnonzero(self._spellings == spelling.PADDED)

    @cached_property
    def distinct_numbers(self) -> Numbers:
        return read_numbers(self.distinct)

    @cached_property
    def distinct_gaps(self) -> Bools:
        return np.asarray(is_gap(self.distinct))

    @cached_property
    def numbers(self) -> Numbers:
        """Of every row."""
        values, spellings = self._values, self._spellings
        if (long := (spellings == spelling.LONG) | (spellings == spelling.LONG_SHORTEST)).any():
            values[long] = _cast(self.text, long)
        plain = (spellings != spelling.EMPTY) & (spellings <= spelling.LONG)
        numbers = Numbers(values, self._styles, plain, np.zeros(len(values), bool))
        if len(self.other_rows) and not np.isnan(self.distinct_numbers.values).all():
            others, rows = self._others
            for name, found in fields_of(self.distinct_numbers).items():
                getattr(numbers, name)[rows] = found[others.indices.to_numpy()]
        return numbers

    def rows_with(self, marked: Bools) -> Ints:
        """The rows of the marked distinct values."""
        others, rows = self._others
        return rows[marked[others.indices.to_numpy()]] if marked.any() else rows[:0]

    def unprintable(self, changed: Bools) -> pa.Array | None:
        """The cells whose number does not print back as they are typed, with null in the other rows."""
        shortest = (self._spellings == spelling.SHORTEST) | (self._spellings == spelling.LONG_SHORTEST)
        kept = changed | (self.is_filled & ~shortest)
        if not kept.any():
            return None
        offsets, data = bytes_of(cleaned(self.text if kept.all() else self.text.filter(kept)))
        kept_before = np.zeros(len(kept) + 1, np.int32)
        np.cumsum(kept, out=kept_before[1:])
        buffers = np.packbits(kept, bitorder="little"), offsets.take(kept_before), data
        return pa.Array.from_buffers(pa.string(), len(kept), list(map(pa.py_buffer, buffers)))


def _cast(text: pa.Array, wanted: Bools) -> pa.Array:
    return cleaned(text if wanted.all() else text.filter(wanted)).cast(pa.float64()).to_numpy()
