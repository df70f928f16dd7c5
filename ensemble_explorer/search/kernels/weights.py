"""A factor's lanes in float32, for the softmax weights of `smoothing`; see `lanes`."""

from typing import Any

from llvmlite import ir
from numba import types

from .lanes import (
    LANES,
    LANES_TYPE,
    bits_of,
    broadcast,
    call,
    instruction,
    table_access,
    vector_type,
)

_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ANY_ORDER = ("nnan", "nsz", "reassoc")
_weights, _number, _mask = vector_type("Weights", _VECTOR), types.float32, types.int64

load_weights, store_weights = table_access(_weights)


@instruction(_weights(LANES_TYPE, _mask, types.float64))
def scaled(builder: Any, lanes: Any, mask: Any, factor: Any) -> Any:
    """``where(mask, lanes * factor, -1e30)``, in float32."""
    product = builder.fptrunc(builder.fmul(lanes, broadcast(builder, factor)), _VECTOR)
    return builder.select(bits_of(builder, mask), product, _VECTOR(-1e30))


@instruction(_weights(_weights, _mask, _number))
def lowered(builder: Any, lanes: Any, mask: Any, number: Any) -> Any:
    """``where(mask, lanes - number, lanes)``."""
    less = builder.fsub(lanes, broadcast(builder, number))
    return builder.select(bits_of(builder, mask), less, lanes)


def _sum(builder: Any, lanes: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    return call(builder, name, _FLOAT, _FLOAT(-0.0), lanes, fastmath=_ANY_ORDER)


@instruction(_number(_weights, _mask))
def total(builder: Any, lanes: Any, mask: Any) -> Any:
    """The sum of the selected lanes."""
    return _sum(builder, builder.select(bits_of(builder, mask), lanes, _VECTOR(0.0)))


def _power_of_two(builder: Any, exponent: Any) -> Any:
    """``2 ** max(exponent, -40)`` up to 0: exact for whole exponents, and linear in between."""
    kind = exponent.type
    words = ir.VectorType(ir.IntType(32), LANES) if kind == _VECTOR else ir.IntType(32)
    exponent = builder.select(
        builder.fcmp_ordered(">", exponent, kind(-40.0)), exponent, kind(-40.0)
    )
    bits = builder.fmul(builder.fadd(exponent, kind(127.0)), kind(2.0**23))
    return builder.bitcast(builder.fptosi(bits, words), kind)


power_of_two = instruction(_number(_number))(_power_of_two)


@instruction(_weights(_weights))
def softmax(builder: Any, lanes: Any) -> Any:
    """``p / sum(p)``, where ``p = power_of_two(lanes - max(lanes))``."""
    top = call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", _FLOAT, lanes, fastmath=_ANY_ORDER)
    powers = _power_of_two(builder, builder.fsub(lanes, broadcast(builder, top)))
    return builder.fmul(powers, broadcast(builder, builder.fdiv(_FLOAT(1), _sum(builder, powers))))
