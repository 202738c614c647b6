"""Loops over a partition of itemsets on its way to a file. Each stands for several passes of NumPy's."""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.rows import HASH_FACTOR, at, bucket_of


@kernel(_nrt=False)
def clear_starts(offsets: Array, bits: Array) -> None:
    """Clears the bit at which each list starts."""
    for row in range(len(offsets) - 1):
        bits[at(offsets[row] >> 3)] &= ~(1 << (offsets[row] & 7))


@kernel(_nrt=False)
def code_counts(offsets: Array, counts: Array, table: Array, distinct: Array, codes: Array, by_length: Array) -> int:
    """Numbers the distinct counts, and tallies the itemsets' lengths. Returns how many counts there are.

    `table` is all zeros, and has more buckets than there can be distinct counts.
    """
    size = 0
    for row in range(len(counts)):
        count = counts[row]
        bucket = bucket_of(count * HASH_FACTOR, len(table))
        while table[at(bucket)] and distinct[at(table[at(bucket)] - 1)] != count:
            bucket = bucket + 1 if bucket + 1 < len(table) else 0
        if not table[at(bucket)]:
            distinct[size] = count
            size += 1
            table[bucket] = size
        codes[row] = table[at(bucket)] - 1
        by_length[at(offsets[row + 1] - offsets[row])] += 1
    return size
