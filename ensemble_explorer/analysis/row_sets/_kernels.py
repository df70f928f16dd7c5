"""Compiled steps on sets of rows. Row ``r`` is bit ``r % 64`` of word ``r // 64``.

The intrinsics are single operations of LLVM that numba has no name for. Written as loops over
64 rows, they take several times as long.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import boolean, extending, int64, uint64, void
from numpy.typing import NDArray

from ...model.trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees
from ...support.compiling import lean_kernel

Bits = NDArray[np.uint64]

WORD = 64
ONE = np.uint64(1)

# Callers leave out the first argument, which numba's own annotations do not say.
intrinsic: Any = extending.intrinsic


def padded_columns(cells: Ints) -> Ints:
    """Cells as an array (features, words, 64), filled up with segment 0."""
    columns = np.zeros((cells.shape[1], -(-len(cells) // WORD) * WORD), np.int32)
    columns[:, : len(cells)] = cells.T
    return columns.reshape(len(columns), -1, WORD)


@intrinsic
def count_ones(_context: Any, word: Any) -> Any:
    """The number of rows in a word."""
    return int64(word), lambda _context, builder, _signature, given: builder.ctpop(given[0])


@intrinsic
def lowest_one(_context: Any, word: Any) -> Any:
    """The first row in a word. It is unsigned, which spares numba's test for negative indices."""

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return builder.cttz(given[0], context.get_constant(boolean, False))

    return uint64(word), generate


def _vector(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """The first 64 entries of a contiguous array, as a pointer to one value."""
    vector = ir.VectorType(context.get_data_type(kind.dtype), WORD)
    return builder.bitcast(
        context.make_array(kind)(context, builder, array).data, vector.as_pointer()
    )


@intrinsic
def _rows_under(_context: Any, segments: Any, _bound: Any) -> Any:
    """The word of the rows with ``segments[row] < bound``."""

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        values = builder.load(_vector(context, builder, segments, given[0]), align=1)
        bound = builder.insert_element(values, given[1], ir.IntType(32)(0))
        bounds = builder.shuffle_vector(bound, bound, values.type([0] * WORD))
        return builder.bitcast(builder.icmp_signed("<", values, bounds), ir.IntType(WORD))

    return uint64(segments, segments.dtype), generate


@intrinsic
def choose(_context: Any, word: Any, inside: Any, outside: Any, chosen: Any) -> Any:
    """Set ``chosen[row]`` to ``inside[row]`` for the rows in a word, else to ``outside[row]``."""

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        *sources, target = (_vector(context, builder, chosen, array) for array in given[1:])
        flags = builder.bitcast(given[0], ir.VectorType(ir.IntType(1), WORD))
        values = builder.select(flags, *(builder.load(source, align=1) for source in sources))
        builder.store(values, target, align=1)

    return void(word, inside, outside, chosen), generate


@lean_kernel
def fill_lefts(trees: Trees, first: int, stop: int, columns: Ints, lefts: Bits) -> None:
    """Set ``lefts[n - first]`` to the rows for which `goes_left` holds at split ``n``.

    That is for ``first <= n < stop``, and the rows of some `padded_columns`.
    """
    for node in range(first, stop):
        feature, split = trees.feature[node], trees.split[node]
        if feature == LEAF:
            continue
        missing = trees.offsets[feature + 1] - trees.offsets[feature] - 1
        for word in range(columns.shape[1]):
            segments, rows = columns[feature, word], np.uint64(0)
            if trees.kind[node] == IN_SET:
                for row in range(WORD):
                    byte = trees.sets[np.uint64(split + (segments[row] >> 3))]
                    rows |= np.uint64((byte >> (segments[row] & 7)) & 1) << np.uint64(row)
            else:
                bound = missing + (trees.kind[node] != MISSING_LEFT)
                rows = _rows_under(segments, split) | ~_rows_under(segments, bound)
            lefts[node - first, word] = rows


@lean_kernel
def fill_rows_below(cells: Ints, offsets: Ints, below: Bits) -> None:
    """Make ``below[a] ^ below[b]`` the rows in one feature's segments ``a <= s < b``.

    ``below`` (segments + 1, words) starts as zeros. Each line then differs from the one before
    by the rows of one segment.
    """
    for row in range(len(cells)):
        word, bit = row // WORD, ONE << np.uint64(row % WORD)
        for feature in range(cells.shape[1]):
            below[offsets[feature] + cells[row, feature] + 1, word] |= bit
    for segment in range(1, len(below)):
        line, before = below[segment], below[segment - 1]
        for word in range(len(line)):
            line[word] ^= before[word]
