"""A sheet's rows as XML, made by Arrow's kernels."""

import re
from collections import defaultdict
from datetime import datetime
from functools import cache
from itertools import chain, product
from string import ascii_uppercase
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

HEADER_STYLE, DATE_STYLE = 1, 2
MARKUP_BYTES = 80
"""The most that a cell or a row adds to its text."""
ESCAPE_BYTES = 7
"""The most that one byte of text becomes."""

_UNIX_EPOCH_DAY = 25_569
_DAY_MICROSECONDS = 86_400e6
# What XML cannot hold is written as `_x001F_`, and so text that already has this shape is escaped too.
_UNWRITABLE = "[\\x00-\\x08\\x0b-\\x1f\ufffe\uffff]"
_TO_ENCODE = re.compile(f"{_UNWRITABLE}|_(?=x[0-9A-Fa-f]{{4}}_)")


def rows_xml(columns: list[pa.Array], first_row: int, text_style: int = 0) -> pa.Buffer:
    """Takes flat columns. Rows count from 1."""
    height = len(columns[0])
    numbers = pa.array(np.arange(height) + first_row).cast(pa.string())
    # Columns of one type go end to end, so that a wide table takes no more calls than a long one.
    by_type = defaultdict(list)
    for at, values in enumerate(columns):
        by_type[values.type].append(at)
    cells = [pc.binary_join_element_wise('<row r="', numbers, '">', ""), pa.repeat("</row>", height)]
    for alike in by_type.values():
        column, row = np.divmod(np.arange(len(alike) * height), height)
        opening = _cell_openings().take(alike).take(column), numbers.take(row)
        cells.append(_cells(pa.concat_arrays([columns[at] for at in alike]), opening, text_style))
    along_a_row = np.argsort([-1, len(columns), *chain(*by_type.values())])
    xml = pa.concat_arrays(cells).take((along_a_row * height + np.arange(height)[:, None]).ravel())
    return xml.buffers()[2][: pc.sum(pc.binary_length(xml)).as_py()]


@cache
def _cell_openings() -> pa.Array:
    """Up to the column's letters: A to Z, AA to ZZ, and so on."""
    letters = (spelled for length in (1, 2, 3) for spelled in product(ascii_uppercase, repeat=length))
    return pa.array([f'<c r="{"".join(spelled)}' for spelled in letters])


def _cells(values: pa.Array, opening: tuple[pa.Array, pa.Array], text_style: int) -> pa.Array:
    """Null for a gap."""

    def cell(before: str, content: pa.Array, after: str) -> pa.Array:
        return pc.binary_join_element_wise(*opening, before, content.cast(pa.string()), after, "")

    def as_text() -> pa.Array:
        style = f' s="{text_style}"' if text_style else ""
        text = _escaped(values.cast(pa.string()))
        return cell(f'"{style} t="inlineStr"><is><t xml:space="preserve">', text, "</t></is></c>")

    # A sheet keeps 15 digits, no infinity and no date before 1900; as text they stay whole.
    kind = values.type
    if pa.types.is_boolean(kind):
        return cell('" t="b"><v>', values.cast(pa.int8()), "</v></c>")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        fits = pc.less(pc.abs(values.cast(pa.float64(), safe=False)), 1e15 if pa.types.is_integer(kind) else np.inf)
        typed = cell('"><v>', values, "</v></c>")
    elif pa.types.is_temporal(kind):
        times = values.cast(pa.timestamp("us"), safe=False)
        fits = pc.and_(pc.greater_equal(times, datetime(1901, 1, 1)), pc.less_equal(times, datetime.max))
        days = pc.divide(times.cast(pa.int64()).cast(pa.float64(), safe=False), _DAY_MICROSECONDS)
        typed = cell(f'" s="{DATE_STYLE}"><v>', pc.add(days, _UNIX_EPOCH_DAY), "</v></c>")
        if fits.false_count:
            values = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    else:
        return as_text()
    return pc.if_else(fits, typed, as_text()) if fits.false_count else typed


def _escaped(text: pa.Array) -> pa.Array:
    special = pc.match_substring_regex(text, f"[&<>]|{_UNWRITABLE}|_x[0-9A-Fa-f]{{4}}_").fill_null(False)
    if not special.true_count:
        return text
    cells = text.filter(special).to_pylist()
    escaped = [escape(_TO_ENCODE.sub(lambda found: f"_x{ord(found[0]):04X}_", cell)) for cell in cells]
    return pc.replace_with_mask(text, special, pa.array(escaped, pa.string()))
