"""Compiled loops over baskets."""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel


@kernel
def recode_distinct(
    offsets: Array, codes: Array, recode: Array, last_basket: Array, counts: Array, new_offsets: Array, new_codes: Array
) -> int:
    """Copies each basket's items, once each, as `recode[code]` unless that is -1. Returns the number of repeats."""
    size = repeats = 0
    for basket in range(len(offsets) - 1):
        for at in range(offsets[basket], offsets[basket + 1]):
            item = recode[codes[at]]
            if item < 0:
                continue
            if last_basket[item] == basket:
                repeats += 1
                continue
            last_basket[item] = basket
            counts[item] += 1
            new_codes[size] = item
            size += 1
        new_offsets[basket + 1] = size
    return repeats
