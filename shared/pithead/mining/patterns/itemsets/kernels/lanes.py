"""A vector operation that Numba cannot derive from a loop. LLVM finds the instructions for each machine."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16


def _copy_while_below(_: Any, source: Any, start: Any, target: Any, place: Any, below: Any) -> Any:
    """Copies `LANES` int32 cells at once, and returns how many of them, from the first, are from 0 up to `below`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell, word = ir.IntType(32), ir.IntType(64)
        lanes = ir.VectorType(cell, LANES)

        def address(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, arguments[argument])
            return builder.bitcast(builder.gep(array.data, [arguments[argument + 1]]), lanes.as_pointer())

        cells = builder.load(address(0), align=4)
        builder.store(cells, address(2), align=4)
        limit = builder.insert_element(lanes(None), builder.trunc(arguments[4], cell), cell(0))
        limits = builder.shuffle_vector(limit, limit, lanes(None))
        stops = builder.bitcast(builder.icmp_unsigned(">=", cells, limits), ir.IntType(LANES))
        return builder.cttz(builder.or_(builder.zext(stops, word), word(1 << LANES)), ir.IntType(1)(0))

    return types.int64(source, types.int64, target, types.int64, types.int64), generate


copy_while_below = intrinsic(_copy_while_below)
