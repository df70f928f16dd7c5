"""One tree's leaves as one vector, selected by the bits of an integer mask.

numba does not vectorise a masked maximum by itself, so these few operations name LLVM's
portable vector instructions, which become whatever the processor has.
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


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


_lanes, _mask, _number = _LanesType("Lanes"), types.int64, types.float64


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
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


def _call(builder: Any, name: str, result: Any, *operands: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, operands, **flags)


def _broadcast(builder: Any, number: Any) -> Any:
    single = builder.insert_element(_VECTOR(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, LANES)(None))


def _bits(builder: Any, mask: Any) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(LANES)), _BITS)


filled = _instruction(_lanes(_number))(_broadcast)


@_instruction(_number(_lanes, _mask))
def highest(builder: Any, lanes: Any, mask: Any) -> Any:
    """The largest of the selected lanes."""
    chosen = builder.select(_bits(builder, mask), lanes, _VECTOR([-1e300] * LANES))
    name = f"llvm.vector.reduce.fmax.v{LANES}f64"
    # Margins are never NaN, and saying so makes a maximum one instruction.
    return _call(builder, name, ir.DoubleType(), chosen, fastmath=("nnan", "nsz"))


@_instruction(_lanes(_lanes, _mask, _number))
def raised(builder: Any, lanes: Any, mask: Any, number: Any) -> Any:
    """The lanes, with the selected ones raised to at least ``number``."""
    floor = _broadcast(builder, number)
    larger = builder.select(builder.fcmp_ordered(">", lanes, floor), lanes, floor)
    return builder.select(_bits(builder, mask), larger, lanes)


@_instruction(_mask(_lanes, _number))
def at_least(builder: Any, lanes: Any, number: Any) -> Any:
    """The mask of the lanes that reach ``number``."""
    reached = builder.fcmp_ordered(">=", lanes, _broadcast(builder, number))
    return builder.zext(builder.bitcast(reached, ir.IntType(LANES)), _INT64)


@_instruction(_mask(_mask))
def count_bits(builder: Any, mask: Any) -> Any:
    return builder.ctpop(mask)


@_instruction(_mask(_mask))
def lowest_bit(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, ir.IntType(1)(0))


@_instruction(_mask(_mask))
def highest_bit(builder: Any, mask: Any) -> Any:
    return builder.sub(_INT64(63), builder.ctlz(mask, ir.IntType(1)(0)))


_add = _instruction(_lanes(_lanes, _lanes))(lambda builder, a, b: builder.fadd(a, b))
_subtract = _instruction(_lanes(_lanes, _lanes))(lambda builder, a, b: builder.fsub(a, b))
overload(operator.add)(lambda a, b: (lambda a, b: _add(a, b)) if a == b == _lanes else None)
overload(operator.sub)(lambda a, b: (lambda a, b: _subtract(a, b)) if a == b == _lanes else None)


# Its first parameter is numba's own, which callers do not pass and type checkers do not know.
_intrinsic: Any = intrinsic


def _row_pointer(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, operands[0])
    return builder.gep(builder.bitcast(table.data, _VECTOR.as_pointer()), [operands[1]])


@_intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """Row ``row`` of a contiguous float64 table with ``LANES`` columns."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, operands), align=8)

    return _lanes(table, types.int64), generate


@_intrinsic
def store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        builder.store(operands[2], _row_pointer(context, builder, signature, operands), align=8)

    return types.void(table, types.int64, _lanes), generate
