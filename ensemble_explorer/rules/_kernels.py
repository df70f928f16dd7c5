"""Compiled loops over sets of rows, which are stored 64 to a word."""

import numpy as np
from numpy.typing import NDArray

from ..analysis.row_sets._kernels import ONE, WORD, Bits, count_ones, lowest_one
from ..model.trees import Ints
from ..support.compiling import lean_kernel
from ..support.numbers import Floats

Flags = NDArray[np.bool_]

# Above this many categories, only some are tried as the dividing one.
_PIVOTS = 32
_TILE = 32


@lean_kernel
def fill_boxes(
    below: Bits, members: Ints, starts: Ints, edges: Ints, scratch: Bits, inside: Bits
) -> None:
    """Narrow each row of ``inside`` to the rows that meet one box's conditions.

    ``inside[box] &= xor(below[edges of c])`` for each of its conditions ``c``; see `rows_below`.
    A condition's edges come in pairs, so the other features' rows cancel.
    """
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
    """Set ``counts[i, j]`` to the number of rows in both ``first[i]`` and ``second[j]``.

    Loading is slower than counting, so two sets meet four at a time. At an edge, the last set
    stands in for those beyond it, and its counts are written more than once.
    """
    last, end = len(first) - 1, len(second) - 1
    # A tile of the first sets stays in the cache while all the second ones pass.
    for tile in range(0, len(first), _TILE):
        for j0 in range(0, len(second), 4):
            j1, j2, j3 = min(j0 + 1, end), min(j0 + 2, end), min(j0 + 3, end)
            b0, b1, b2, b3 = second[j0], second[j1], second[j2], second[j3]
            for i0 in range(tile, min(tile + _TILE, len(first)), 2):
                i1 = min(i0 + 1, last)
                a0, a1 = first[i0], first[i1]
                n0 = n1 = n2 = n3 = m0 = m1 = m2 = m3 = 0
                for w in range(len(a0)):
                    n0, m0 = n0 + count_ones(a0[w] & b0[w]), m0 + count_ones(a1[w] & b0[w])
                    n1, m1 = n1 + count_ones(a0[w] & b1[w]), m1 + count_ones(a1[w] & b1[w])
                    n2, m2 = n2 + count_ones(a0[w] & b2[w]), m2 + count_ones(a1[w] & b2[w])
                    n3, m3 = n3 + count_ones(a0[w] & b3[w]), m3 + count_ones(a1[w] & b3[w])
                counts[i0, j0], counts[i0, j1], counts[i0, j2], counts[i0, j3] = n0, n1, n2, n3
                counts[i1, j0], counts[i1, j1], counts[i1, j2], counts[i1, j3] = m0, m1, m2, m3


@lean_kernel
def add_values(inside: Bits, values: Floats, margins: Floats) -> None:
    """Add each box's ``values`` (boxes, outputs) to the ``margins`` of the rows inside it.

    With the sets as a matrix of flags, ``margins += inside.T @ values``.
    """
    for box in range(len(inside)):
        for word in range(inside.shape[1]):
            rest = inside[box, word]
            while rest:
                row, rest = np.uint64(word * WORD) + lowest_one(rest), rest & (rest - ONE)
                for output in range(values.shape[1]):
                    margins[row, output] += values[box, output]


@lean_kernel
def add_sums(inside: Bits, margins: Floats, sums: Floats) -> None:
    """With the sets as a matrix of flags, ``sums += inside @ margins``."""
    for box in range(len(inside)):
        for word in range(inside.shape[1]):
            rest = inside[box, word]
            while rest:
                row, rest = np.uint64(word * WORD) + lowest_one(rest), rest & (rest - ONE)
                for output in range(margins.shape[1]):
                    sums[box, output] += margins[row, output]


@lean_kernel
def tally(
    inside: Bits, segments: NDArray[np.uint32], errors: Floats, totals: NDArray[np.complex128]
) -> None:
    """Add to ``totals[box, segment]`` the errors and the number of the box's rows there.

    They are its real and imaginary parts, so that one instruction adds both. ``segments`` (rows,
    features) are numbered through all features, so each feature's totals have the same sum.
    """
    for box in range(len(inside)):
        total = totals[box]
        for word in range(inside.shape[1]):
            rest = inside[box, word]
            while rest:
                row, rest = np.uint64(word * WORD) + lowest_one(rest), rest & (rest - ONE)
                entry = complex(errors[row], 1.0)
                for column in range(segments.shape[1]):
                    total[segments[row, column]] += entry


@lean_kernel
def _gain(error: float, count: float, all_error: float, all_count: float) -> float:
    """The fall in squared error when some rows, and the rest, each get their own mean.

    For errors that sum to ``e`` over ``n`` of them, and ``E`` over all ``N``, it is
    ``e² / n + (E - e)² / (N - n) - E² / N``; and 0 if either side is empty.
    """
    if count < 0.5 or count > all_count - 0.5:
        return 0.0
    excess = error * all_count - all_error * count
    return excess * excess / (all_count * count * (all_count - count))


@lean_kernel
def best_splits(
    totals: Floats, offsets: Ints, ordered: Flags, gains: Floats, chosen: Flags
) -> None:
    """For each box and feature, mark one side of the split that removes most squared error.

    ``totals`` (boxes, segments, 2) is from `tally`. ``gains[box, feature]`` is the `_gain` of the
    side marked in ``chosen``, which starts unmarked. An ``ordered`` feature's side is its lowest
    segments, with or without "missing"; it is the best such. So is a set of categories, if there
    are at most `_PIVOTS`.
    """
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
    """Change which segments a rule of fixed ``value`` covers, to leave the least error.

    With the rule taken out, a segment's ``n`` rows have errors that sum to ``e``, and covering it
    saves ``2 * value * e - value² * n``. ``total`` has ``e`` and ``n`` with the rule still in.
    An ``ordered`` feature keeps to one run of segments, and "missing" is decided apart.
    """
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
    """The most that each candidate gains by replacing a rule; see `Selection._swap_in`.

    Removing the rule in a slot, of values ``v``, costs ``|v|² / pivot`` and refunds its price.
    With ``shift = slope / pivot``, the candidate then gains
    ``|pull + shift * v|² / (novelty + shift * slope)``. ``reach`` is ``|pull|²``, ``agreement``
    is ``v · pull`` and ``sizes`` is ``|v|²``. ``gains`` only rises, and a slot without a positive
    pivot is left alone.
    """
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
