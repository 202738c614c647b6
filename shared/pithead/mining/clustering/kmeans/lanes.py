"""A vector of float32 values for kernels, held in registers.

Numba vectorizes a loop, but cannot keep several running sums in registers across one. These few operations
are portable LLVM, and compile to whatever vectors the processor has. None checks its bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# Two registers wide, so that four sums keep eight multiply-adds in flight.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
SQUARE = 8
"""The side of the squares that `transpose_square` moves."""

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *arguments)` callable in kernels. An array arrives as the address of its first cell."""

    def declare(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True)
            ]
            return emit(builder, *arguments) or context.get_dummy_value()

        def typed(context: Any, *arguments: Any) -> Any:
            return returns(types.StarArgTuple.from_types(arguments)), generate

        typed.__name__ = emit.__name__
        return intrinsic(typed)

    return declare


def _address(builder: Any, cells: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(cells, [offset]), kind.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(order)), order))


@_operation(_lanes)
def load(builder: Any, cells: Any, offset: Any) -> Any:
    return builder.load(_address(builder, cells, offset, _VECTOR), align=4)


@_operation(types.none)
def store(builder: Any, cells: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, cells, offset, _VECTOR), align=4)


@_operation(_lanes)
def spread(builder: Any, value: Any) -> Any:
    """One float32 in every lane."""
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), value, _INT(0))
    return _shuffle(builder, first, first, [0] * LANES)


@_operation(_lanes)
def multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), total, flags=["contract"])


@_operation(_lanes)
def if_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@_operation(types.none)
def prefetch(builder: Any, cells: Any, offset: Any) -> None:
    address = _address(builder, cells, offset, ir.IntType(8))
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(2), _INT(1)])


@_operation(types.none)
def transpose_square(
    builder: Any, rows: Any, width: Any, picks: Any, at: Any, origin: Any, column: Any, tile: Any, lane: Any
) -> None:
    """`tile[column + j, lane + i] = rows[picks[at + i], column + j] - origin[column + j]`, for a square."""
    wide, narrow = ir.VectorType(ir.DoubleType(), SQUARE), ir.VectorType(ir.FloatType(), SQUARE)
    shift = builder.load(_address(builder, origin, column, wide), align=8)
    lines = []
    for i in range(SQUARE):
        start = builder.mul(builder.load(builder.gep(picks, [builder.add(at, at.type(i))])), width)
        line = builder.load(_address(builder, rows, builder.add(start, column), wide), align=8)
        lines.append(builder.fptrunc(builder.fsub(line, shift), narrow))
    # Interleaving the first half with the second, three times over, transposes eight lines.
    half = SQUARE // 2
    zipped = [i // 2 + SQUARE * (i % 2) for i in range(SQUARE)]
    for _ in range(3):
        lines = [
            _shuffle(builder, lines[i], lines[i + half], [place + skip for place in zipped])
            for i in range(half)
            for skip in (0, half)
        ]
    for j, line in enumerate(lines):
        offset = builder.add(builder.mul(builder.add(column, column.type(j)), column.type(LANES)), lane)
        builder.store(line, _address(builder, tile, offset, narrow), align=4)
