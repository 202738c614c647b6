"""Arrow's strings as bytes for kernels, and as codes into their distinct values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import matches, tidy, trimmed
from pithead.engine.arrays import Array, Ints

_PROBE = 4096
_UNTIDY = r"[\pM\x{a0}\x{feff}\x{200b}\x00\x{1100}-\x{11ff}]"


def bytes_of(text: pa.Array) -> tuple[Array, Array]:
    """Offsets and data. Both are read-only, so that a kernel is compiled once."""
    _, offsets, data = text.buffers()
    found = (
        np.frombuffer(offsets or bytes(4), np.int32)[text.offset :][: len(text) + 1],
        np.frombuffer(data or b"", "u1"),
    )
    for array in found:
        array.flags.writeable = False
    return found


def tidied(text: pa.Array) -> pa.Array:
    """`tidy` for each cell. Only NUL and bytes beyond ASCII can need it."""
    if bytes_of(text)[1].view(np.int8).min(initial=1) > 0 or not (untidy := matches(text, _UNTIDY)).any():
        return text
    return pc.replace_with_mask(text, untidy, pa.array(map(tidy, text.filter(untidy).to_pylist()), pa.string()))


def cleaned(text: pa.Array) -> pa.Array:
    """Cells tidied and trimmed; null if nothing is left."""
    offsets, data = bytes_of(text)
    # As signed bytes, all that is not ASCII lies below a space, with the control characters.
    lowest = data[offsets[0] : offsets[-1]].view(np.int8).min(initial=127)
    if lowest > ord(" ") and np.count_nonzero(offsets[1:] == offsets[:-1]) == text.null_count:
        return text
    text = tidied(text)
    if lowest <= ord("\r") and (data == ord("\r")).any():
        text = pc.replace_substring_regex(text, "\r\n?", "\n")
    return trimmed(text)


def compact(text: pa.Array) -> pa.Array:
    """As codes into the distinct values, unless nearly all cells differ, as ids do."""
    if pa.types.is_dictionary(text.type):
        return text
    return text if len(text[:_PROBE].unique()) > 0.99 * _PROBE else text.dictionary_encode()


def compact_cleaned(text: pa.Array) -> pa.Array:
    """Each distinct value is cleaned once."""
    if not pa.types.is_dictionary((codes := compact(text)).type):
        return cleaned(text)
    values = cleaned(codes.dictionary)
    return codes if values.equals(codes.dictionary) else values.dictionary_encode().take(codes.indices)


def as_codes(text: pa.Array) -> pa.DictionaryArray:
    """Compact text as codes in either case. The few cells of an id column that are equal get codes of their own."""
    if pa.types.is_dictionary(text.type):
        return text
    if not text.null_count:
        return pa.DictionaryArray.from_arrays(np.arange(len(text), dtype=np.int32), text, safe=False)
    filled = np.asarray(text.is_valid())
    return pa.DictionaryArray.from_arrays(np.cumsum(filled, dtype=np.int32) - 1, text.drop_null(), ~filled, safe=False)


def counts_of(codes: pa.DictionaryArray) -> Ints:
    """How often each value of the dictionary occurs."""
    return np.bincount(codes.indices.drop_null().to_numpy(), minlength=len(codes.dictionary))
