"""One tree's leaves as one vector, selected by the bits of an integer mask.

numba does not vectorise a masked maximum by itself, so these few operations name LLVM's
portable vector instructions, which become whatever the processor has. That takes numba's
``cgutils`` and ``make_array``, which are private; tests/search/test_lanes.py fails if they move.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Measured against 16 and 64: most trees have far fewer live leaves than this in most nodes.
LANES = 32

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):
    elements: Any


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.elements)


def vector_type(name: str, elements: Any) -> Any:
    """numba's type for an LLVM vector."""
    kind = _VectorType(name)
    kind.elements = elements
    return kind


LANES_TYPE = _lanes = vector_type("Lanes", _VECTOR)
_mask, _number = types.int64, types.float64


def instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make ``emit(builder, *operands)`` callable from kernels as ``name(*operands)``."""

    def register(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, operands: Any) -> Any:
            return emit(builder, *operands)

        typers = (
            lambda _, a: (signature, generate),
            lambda _, a, b: (signature, generate),
            lambda _, a, b, c: (signature, generate),
        )
        return intrinsic(typers[len(signature.args) - 1])

    return register


def call(builder: Any, name: str, result: Any, *operands: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, operands, **flags)


def broadcast(builder: Any, number: Any) -> Any:
    single = builder.insert_element(
        ir.VectorType(number.type, LANES)(ir.Undefined), number, _INT32(0)
    )
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, LANES)(None))


def bits_of(builder: Any, mask: Any) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(LANES)), _BITS)


filled = instruction(_lanes(_number))(broadcast)


@instruction(_number(_lanes, _mask))
def highest(builder: Any, lanes: Any, mask: Any) -> Any:
    """The largest of the selected lanes."""
    chosen = builder.select(bits_of(builder, mask), lanes, _VECTOR([-1e300] * LANES))
    name = f"llvm.vector.reduce.fmax.v{LANES}f64"
    # Margins are never NaN, and saying so makes a maximum one instruction.
    return call(builder, name, ir.DoubleType(), chosen, fastmath=("nnan", "nsz"))


@instruction(_lanes(_lanes, _mask, _number))
def raised(builder: Any, lanes: Any, mask: Any, number: Any) -> Any:
    """The lanes, with the selected ones raised to at least ``number``."""
    floor = broadcast(builder, number)
    larger = builder.select(builder.fcmp_ordered(">", lanes, floor), lanes, floor)
    return builder.select(bits_of(builder, mask), larger, lanes)


@instruction(_mask(_lanes, _number))
def at_least(builder: Any, lanes: Any, number: Any) -> Any:
    """The mask of the lanes that reach ``number``."""
    reached = builder.fcmp_ordered(">=", lanes, broadcast(builder, number))
    return builder.zext(builder.bitcast(reached, ir.IntType(LANES)), _INT64)


@instruction(_mask(_mask))
def count_bits(builder: Any, mask: Any) -> Any:
    return builder.ctpop(mask)


@instruction(_mask(_mask))
def lowest_bit(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, ir.IntType(1)(0))


@instruction(_mask(_mask))
def highest_bit(builder: Any, mask: Any) -> Any:
    return builder.sub(_INT64(63), builder.ctlz(mask, ir.IntType(1)(0)))


_add = instruction(_lanes(_lanes, _lanes))(lambda builder, a, b: builder.fadd(a, b))
_subtract = instruction(_lanes(_lanes, _lanes))(lambda builder, a, b: builder.fsub(a, b))
overload(operator.add)(lambda a, b: (lambda a, b: _add(a, b)) if a == b == _lanes else None)
overload(operator.sub)(lambda a, b: (lambda a, b: _subtract(a, b)) if a == b == _lanes else None)


# Its first parameter is numba's own, which callers do not pass and type checkers do not know.
_intrinsic: Any = intrinsic


def table_access(kind: Any) -> tuple[Any, Any]:
    """``load(table, index)`` and ``store(table, index, lanes)``, for ``LANES`` columns."""

    def pointer(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        table = context.make_array(signature.args[0])(context, builder, operands[0])
        return builder.gep(builder.bitcast(table.data, kind.elements.as_pointer()), [operands[1]])

    def read(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(pointer(context, builder, signature, operands), align=4)

    def write(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        builder.store(operands[2], pointer(context, builder, signature, operands), align=4)

    return (
        _intrinsic(lambda _, table, index: (kind(table, types.int64), read)),
        _intrinsic(lambda _, table, index, lanes: (types.void(table, types.int64, kind), write)),
    )


load, store = table_access(_lanes)
