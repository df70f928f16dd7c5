"""Compiled loops over sets of rows, which are stored 64 to a word."""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..model.trees import Ints
from ..support.compiling import inner_kernel, lean_kernel
from ..support.numbers import Floats

Bits = NDArray[np.uint64]
Flags = NDArray[np.bool_]

_ONE = np.uint64(1)
# Above this many categories, only some are tried as the dividing one.
_PIVOTS = 32
_TILE = 32


def _count_ones(_context: Any, word: Any) -> Any:
    return int64(word), lambda _context, builder, _signature, given: builder.ctpop(given[0])


_ones: Any = intrinsic(_count_ones)


@lean_kernel
def fill_boxes(
    below: Bits, members: Ints, starts: Ints, edges: Ints, scratch: Bits, inside: Bits
) -> None:
    """Narrow each row of ``inside`` to the rows that meet one box's conditions."""
    for box in range(len(members)):
        for slot in range(members.shape[1]):
            condition = members[box, slot]
            if condition == 0:
                break
            for word in range(len(scratch)):
                scratch[word] = 0
            for edge in range(starts[condition], starts[condition + 1]):
                flips = below[edges[edge]]
                for word in range(len(scratch)):
                    scratch[word] ^= flips[word]
            rows, left = inside[box], np.uint64(0)
            for word in range(len(scratch)):
                rows[word] &= scratch[word]
                left |= rows[word]
            if not left:
                break


@lean_kernel
def count_shared(first: Bits, second: Bits, counts: Floats) -> None:
    """Set ``counts[i, j]`` to the number of rows in both ``first[i]`` and ``second[j]``."""
    # A tile of the first sets stays in the cache while all the second ones pass.
    for tile in range(0, len(first), _TILE):
        for j in range(len(second)):
            right = second[j]
            for i in range(tile, min(tile + _TILE, len(first))):
                left, count = first[i], 0
                for word in range(len(left)):
                    count += _ones(left[word] & right[word])
                counts[i, j] = count


@lean_kernel
def add_values(inside: Bits, values: Floats, margins: Floats) -> None:
    """Add each box's ``values`` (boxes, outputs) to the ``margins`` of the rows inside it."""
    for box in range(len(inside)):
        for word in range(inside.shape[1]):
            rest = inside[box, word]
            while rest:
                row = word * 64 + _ones(~rest & (rest - _ONE))
                rest &= rest - _ONE
                for output in range(values.shape[1]):
                    margins[row, output] += values[box, output]


@lean_kernel
def tally(
    inside: Bits, segments: NDArray[np.uint32], errors: Floats, totals: NDArray[np.complex128]
) -> None:
    """Add to ``totals[box, segment]`` the errors and the number of the box's rows there.

    They are its real and imaginary parts, so that one instruction adds both.
    """
    for box in range(len(inside)):
        total = totals[box]
        for word in range(inside.shape[1]):
            rest = inside[box, word]
            while rest:
                row = np.uint64(word * 64 + _ones(~rest & (rest - _ONE)))
                rest &= rest - _ONE
                entry = complex(errors[row], 1.0)
                for column in range(segments.shape[1]):
                    total[segments[row, column]] += entry


@inner_kernel
def _gain(error: float, count: float, all_error: float, all_count: float) -> float:
    if count < 0.5 or count > all_count - 0.5:
        return 0.0
    excess = error * all_count - all_error * count
    return excess * excess / (all_count * count * (all_count - count))


@lean_kernel
def best_splits(
    totals: Floats, offsets: Ints, ordered: Flags, gains: Floats, chosen: Flags
) -> None:
    """For each box and feature, mark one side of the split that removes most squared error."""
    for box in range(len(totals)):
        total, side = totals[box], chosen[box]
        all_error, all_count = 0.0, 0.0
        for segment in range(offsets[1]):
            all_error += total[segment, 0]
            all_count += total[segment, 1]
        for feature in range(len(ordered)):
            first, missing = offsets[feature], offsets[feature + 1] - 1
            best = 0.0
            if ordered[feature]:
                error, count, best_stop, with_missing = 0.0, 0.0, first, False
                for segment in range(first, missing):
                    if total[segment, 1] == 0:
                        continue
                    error += total[segment, 0]
                    count += total[segment, 1]
                    without = _gain(error, count, all_error, all_count)
                    within = _gain(
                        error + total[missing, 0], count + total[missing, 1], all_error, all_count
                    )
                    if without > best or within > best:
                        with_missing = within > without
                        best, best_stop = within if with_missing else without, segment + 1
                for segment in range(first, best_stop):
                    side[segment] = True
                side[missing] = with_missing
            else:
                # The best set of categories is those whose mean error passes some level.
                for pivot in range(first, missing + 1, 1 + (missing - first) // _PIVOTS):
                    level = total[pivot, 0] / total[pivot, 1] - 1e-12
                    error, count = 0.0, 0.0
                    for segment in range(first, missing + 1):
                        if total[segment, 0] > level * total[segment, 1]:
                            error += total[segment, 0]
                            count += total[segment, 1]
                    gain = _gain(error, count, all_error, all_count)
                    if gain > best:
                        best = gain
                        for segment in range(first, missing + 1):
                            side[segment] = total[segment, 0] > level * total[segment, 1]
            gains[box, feature] = best


@lean_kernel
def best_cover(total: Floats, value: float, ordered: bool, covered: Flags) -> None:
    """Change which segments a rule of fixed ``value`` covers, to leave the least error."""
    run, best, start, best_start, best_stop = 0.0, 0.0, 0, 0, 0
    missing = len(covered) - 1
    for segment in range(len(covered)):
        # The tiny term keeps a segment without rows as it is.
        benefit = 2 * value * total[segment, 0]
        benefit += (value * value * total[segment, 1] + 1e-9) * (1 if covered[segment] else -1)
        covered[segment] = benefit > 0
        if segment < missing:
            if run <= 0:
                run, start = 0.0, segment
            run += benefit
            if run > best:
                best, best_start, best_stop = run, start, segment + 1
    if ordered:
        for segment in range(missing):
            covered[segment] = best_start <= segment < best_stop


@lean_kernel
def subtract_outer(matrix: Floats, left: Floats, right: Floats) -> None:
    """``matrix -= outer(left, right)``, without the temporary."""
    for i in range(len(left)):
        factor, row = left[i], matrix[i]
        if factor != 0:
            for j in range(len(right)):
                row[j] -= factor * right[j]


@lean_kernel
def best_swaps(
    slopes: Floats,
    novelty: Floats,
    reach: Floats,
    agreement: Floats,
    pivots: Floats,
    sizes: Floats,
    refunds: Floats,
    gains: Floats,
) -> None:
    """The most that each candidate gains by replacing a rule; see `Selection._swap_in`."""
    for slot in range(len(pivots)):
        if pivots[slot] <= 0:
            continue
        scale, size = 1 / pivots[slot], sizes[slot]
        rest = refunds[slot] - size * scale
        slope, agrees = slopes[slot], agreement[slot]
        for candidate in range(len(gains)):
            shift = slope[candidate] * scale
            squared = reach[candidate] + shift * (2 * agrees[candidate] + shift * size)
            gain = squared / (novelty[candidate] + shift * slope[candidate]) + rest
            gains[candidate] = gain if gain > gains[candidate] else gains[candidate]
