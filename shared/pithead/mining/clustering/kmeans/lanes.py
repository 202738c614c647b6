"""Vectors for kernels, held in registers: `LANES` float32 or int32 values, or `SQUARE` float64 ones.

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

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WHOLES = ir.VectorType(_INT, LANES)
_CELLS = ir.VectorType(ir.DoubleType(), SQUARE)


class _Vector(types.Type):  # type: ignore[misc]
    pass


_lanes, _wholes, _cells = _Vector("lanes"), _Vector("wholes"), _Vector("cells")
_HELD_AS = {_lanes: _VECTOR, _wholes: _WHOLES, _cells: _CELLS}
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _HELD_AS[kind]))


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


def _repeat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), ir.Undefined), value, _INT(0))
    return _shuffle(builder, first, first, [0] * count)


def _call(builder: Any, name: str, returns: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@_operation(_lanes)
def load(builder: Any, cells: Any, offset: Any) -> Any:
    return builder.load(_address(builder, cells, offset, _VECTOR), align=4)


@_operation(types.none)
def store(builder: Any, cells: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, cells, offset, _VECTOR), align=4)


@_operation(_lanes)
def spread(builder: Any, value: Any) -> Any:
    """One float32 in every lane."""
    return _repeat(builder, value, LANES)


@_operation(_lanes)
def multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), total, flags=["contract"])


@_operation(_lanes)
def if_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@_operation(types.float32)
def least(builder: Any, vector: Any) -> Any:
    while half := vector.type.count // 2:
        low, high = (_shuffle(builder, vector, vector, list(range(start, start + half))) for start in (0, half))
        vector = builder.select(builder.fcmp_ordered("<", low, high), low, high)
    return builder.extract_element(vector, _INT(0))


@_operation(_wholes)
def zeros(builder: Any) -> Any:
    return ir.Constant(_WHOLES, None)


@_operation(_wholes)
def add_pair_products(builder: Any, pairs: Any, offset: Any, pair: Any, total: Any) -> Any:
    """Each int32 here holds two int16. Adds to each lane the dot product of `pair` and one of `pairs[offset:]`."""
    halves, wide = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(_INT, 2 * LANES)
    sides = builder.load(_address(builder, pairs, offset, _WHOLES), align=4), _repeat(builder, pair, LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(side, halves), wide) for side in sides))
    even, odd = (_shuffle(builder, products, products, list(range(start, 2 * LANES, 2))) for start in (0, 1))
    # Without the freeze, LLVM regroups the two additions, and misses the one instruction that does the first.
    both = ir.instructions.Instruction(builder.block, _WHOLES, "freeze", [builder.add(even, odd)])
    builder._insert(both)
    return builder.add(total, both)


@_operation(_lanes)
def as_floats(builder: Any, wholes: Any) -> Any:
    return builder.sitofp(wholes, _VECTOR)


@_operation(types.none)
def prefetch(builder: Any, cells: Any, offset: Any) -> None:
    address = _address(builder, cells, offset, ir.IntType(8))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INT(0), _INT(2), _INT(1)])


def _load_cells(builder: Any, cells: Any, offset: Any, count: Any) -> Any:
    """`SQUARE` float64 values. Those past `count` are zero, and are not read."""
    places = ir.Constant(ir.VectorType(count.type, SQUARE), list(range(SQUARE)))
    mask = builder.icmp_signed("<", places, _repeat(builder, count, SQUARE))
    arguments = [_address(builder, cells, offset, _CELLS), _INT(8), mask, ir.Constant(_CELLS, None)]
    return _call(builder, f"llvm.masked.load.v{SQUARE}f64.p0", _CELLS, arguments)


@_operation(types.none)
def transpose_square(
    builder: Any, rows: Any, width: Any, picks: Any, at: Any, origin: Any, column: Any, tile: Any, lane: Any
) -> None:
    """`tile[column + j, lane + i] = rows[picks[at + i], column + j] - origin[column + j]`, or zero past the width."""
    narrow, count = ir.VectorType(ir.FloatType(), SQUARE), builder.sub(width, column)
    shift = _load_cells(builder, origin, column, count)
    lines = []
    for i in range(SQUARE):
        start = builder.mul(builder.load(builder.gep(picks, [builder.add(at, at.type(i))])), width)
        line = _load_cells(builder, rows, builder.add(start, column), count)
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


@_operation(_cells)
def load_cells(builder: Any, cells: Any, offset: Any, count: Any, scale: Any) -> Any:
    """Up to `SQUARE` float64 values, times `scale`."""
    return builder.fmul(_load_cells(builder, cells, offset, count), _repeat(builder, scale, SQUARE))


@_operation(_cells)
def move_digit(builder: Any, values: Any, base: Any, weight: Any, digits: Any, source: Any, target: Any) -> Any:
    """Moves `weight` times the rounded values, all under 2⁵¹, from `digits[source:]` to `digits[target:]`.

    Returns the fractions that remain, times `base`.
    """
    # Beside this number a float has no fraction, and its last bits are the integer. Few processors convert faster.
    shift, wholes = ir.Constant(_CELLS, [1.5 * 2**52] * SQUARE), ir.VectorType(weight.type, SQUARE)
    shifted = builder.fadd(values, shift)
    whole = builder.sub(builder.bitcast(shifted, wholes), builder.bitcast(shift, wholes))
    amount = builder.mul(whole, _repeat(builder, weight, SQUARE))
    for offset, change in ((source, builder.sub), (target, builder.add)):
        address = _address(builder, digits, offset, whole.type)
        builder.store(change(builder.load(address, align=8), amount), address, align=8)
    return builder.fmul(builder.fsub(values, builder.fsub(shifted, shift)), _repeat(builder, base, SQUARE))
