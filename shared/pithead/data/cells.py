"""Numbers and dates from the text of cells."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.arrays import Floats


def parse_numbers(text: pa.Array) -> Floats:
    """NaN where a cell is a gap or no number."""
    text = pc.utf8_trim_whitespace(text)
    numeric = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    values = pc.if_else(numeric, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def parse_dates(text: pa.Array) -> pa.Array:
    """Timestamps in microseconds; null where a cell is a gap or no date."""
    spellings = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d")
    return pc.coalesce(*(pc.strptime(text, spelling, "us", error_is_null=True) for spelling in spellings))


def is_gap(text: pa.Array) -> pa.Array:
    """Marks the cells that, in a column of numbers or dates, say that there is no value."""
    return pc.is_in(pc.utf8_trim_whitespace(text), pa.array([None, "", "NA", "?", "nan", "NaN"]))
