"""Compiled loops over baskets."""

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel


@kernel(_nrt=False)
def recode_distinct(
    offsets: Array, codes: Array, recode: Array, last_basket: Array, counts: Array, new_offsets: Array, new_codes: Array
) -> int:
    """Copies each basket's items, once each, as `recode[code]` unless that is -1. Returns the number of repeats."""
    size = repeats = 0
    for basket in range(len(offsets) - 1):
        for code in codes[offsets[basket] : offsets[basket + 1]]:
            # An unsigned index spares Numba its test for a negative one.
            if recode[np.uint64(code)] < 0:
                continue
            item = np.uint64(recode[np.uint64(code)])
            if last_basket[item] == basket:
                repeats += 1
                continue
            last_basket[item] = basket
            counts[item] += 1
            new_codes[np.uint64(size)] = item
            size += 1
        new_offsets[basket + 1] = size
    return repeats
