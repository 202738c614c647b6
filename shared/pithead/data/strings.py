"""Arrow's strings as bytes for kernels, and as codes into their distinct values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import matches, tidy, trimmed
from pithead.engine.arrays import Array, Ints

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


def cleaned(text: pa.Array) -> pa.Array:
    """Cells tidied and trimmed; null if nothing is left."""
    data = bytes_of(text)[1]
    if data.max(initial=1) > 127 or not data.all():
        untidy = matches(text, _UNTIDY)
        text = pc.replace_with_mask(text, untidy, pa.array(map(tidy, text.filter(untidy).to_pylist()), pa.string()))
    return trimmed(text)


def encoded(text: pa.Array) -> pa.DictionaryArray:
    """Cleaned cells as codes. Each distinct value is cleaned once."""
    codes = text if pa.types.is_dictionary(text.type) else text.dictionary_encode()
    values = cleaned(codes.dictionary)
    if (bytes_of(values)[1] == ord("\r")).any():
        values = pc.replace_substring_regex(values, "\r\n?", "\n")
    return codes if values.equals(codes.dictionary) else values.dictionary_encode().take(codes.indices)


def counts_of(codes: pa.DictionaryArray) -> Ints:
    """How often each value of the dictionary occurs."""
    return np.bincount(codes.indices.drop_null().to_numpy(), minlength=len(codes.dictionary))
