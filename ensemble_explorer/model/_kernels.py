"""Compiled walks over tree arrays."""

import numpy as np
from numpy.typing import NDArray

from ..support.compiling import kernel, lean_kernel
from ..support.numbers import Floats
from .trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees

BAD_CHILD, REVISITED, TOO_DEEP = -1, -2, -3


@lean_kernel
def goes_left(trees: Trees, node: int, segment: int) -> bool:
    """Whether a split sends one segment to the left: ``Trees.left_segments(node)[segment]``."""
    split = trees.split[node]
    if trees.kind[node] == IN_SET:
        return (trees.sets[split + (segment >> 3)] >> (segment & 7)) & 1 == 1
    if trees.kind[node] == MISSING_LEFT:
        feature = trees.feature[node]
        if segment == trees.offsets[feature + 1] - trees.offsets[feature] - 1:
            return True
    return segment < split


@lean_kernel
def find_leaf(trees: Trees, node: int, cell: Ints) -> int:
    """The leaf that a cell reaches from ``node``."""
    while trees.feature[node] != LEAF:
        left = goes_left(trees, node, cell[trees.feature[node]])
        node = node + 1 if left else trees.right[node]
    return node


@lean_kernel
def add_margins(trees: Trees, cells: Ints, margins: Floats) -> None:
    """Add every tree's leaf to ``margins`` (rows, outputs) for ``cells`` (rows, features).

    ``margins[r, output[t] + k] += value[leaf(t, r), k]``, in the order of the trees, so that a
    row's sum does not depend on the rows beside it.
    """
    for tree in range(len(trees.output)):
        for row in range(len(cells)):
            leaf = find_leaf(trees, trees.roots[tree], cells[row])
            for k in range(trees.width[tree]):
                margins[row, trees.output[tree] + k] += trees.value[leaf, k]


@lean_kernel
def count_visits(trees: Trees, roots: Ints, cells: Ints, visits: Ints) -> None:
    """Add to ``visits[n]`` the rows that reach node ``n``, in the trees that start at ``roots``.

    Afterwards a split's count is the sum of its children's.
    """
    for root in roots:
        for row in range(len(cells)):
            node = root
            visits[node] += 1
            while trees.feature[node] != LEAF:
                left = goes_left(trees, node, cells[row, trees.feature[node]])
                node = node + 1 if left else trees.right[node]
                visits[node] += 1


@lean_kernel
def count_cuts_reached(cuts: Floats, numbers: Floats, counts: Ints) -> None:
    """``counts[i] = sum(cuts <= numbers[i])``, for at least one sorted cut; 0 for NaN.

    The count lies from ``counts[i]`` to ``counts[i] + size``, and each pass halves ``size`` for
    all numbers. No branch depends on a number, which is several times faster than NumPy's search.
    """
    for index in range(len(numbers)):
        counts[index] = 0
    size = len(cuts)
    while size > 1:
        step = size // 2
        for index in range(len(numbers)):
            counts[index] += step * (cuts[np.uint32(counts[index] + step)] <= numbers[index])
        size -= step
    for index in range(len(numbers)):
        counts[index] += cuts[np.uint32(counts[index])] <= numbers[index]


def by_column(cells: Ints) -> tuple[Ints, Ints]:
    """The ``columns`` and ``rows`` of some cells, for `put_left_first`."""
    rows = np.arange(len(cells), dtype=np.int32)
    return np.array(cells.T, np.int32, order="C"), np.stack([rows, rows])


@lean_kernel
def put_left_first(
    trees: Trees, node: int, columns: Ints, rows: Ints, first: int, stop: int
) -> int:
    """Reorder ``rows[0, first:stop]`` so that those which go left lead; return where they end.

    ``columns`` is (features, rows), and ``rows[1]`` is spare. No branch depends on a row, which
    makes this several times faster than walking each row alone.
    """
    split, feature = trees.split[node], trees.feature[node]
    column, group, right = columns[feature], rows[0, first:stop], rows[1]
    is_set, missing, count = trees.kind[node] == IN_SET, -1, 0
    if trees.kind[node] == MISSING_LEFT:
        missing = trees.offsets[feature + 1] - trees.offsets[feature] - 1
    # Unsigned indices spare numba's test for negative ones.
    for index in range(len(group)):
        row = group[index]
        segment = column[np.uint32(row)]
        group[np.uint64(count)] = right[np.uint64(index - count)] = row
        if is_set:
            count += (trees.sets[np.uint64(split + (segment >> 3))] >> (segment & 7)) & 1
        else:
            count += (segment < split) | (segment == missing)
    rest = group[count:]
    for index in range(len(rest)):
        rest[index] = right[index]
    return first + count


@lean_kernel
def add_group_margins(
    trees: Trees, columns: Ints, rows: Ints, stack: Ints, margins: Floats
) -> None:
    """As `add_margins`, for many rows; ``stack`` has two columns and a row per level of depth."""
    for tree in range(len(trees.output)):
        stack[0, 0], stack[0, 1], stop, top = trees.roots[tree], columns.shape[1], 0, 1
        while top:
            top -= 1
            node, first, stop = stack[top, 0], stop, int(stack[top, 1])
            while trees.feature[node] != LEAF and first < stop:
                stack[top, 0], stack[top, 1] = trees.right[node], stop
                stop = put_left_first(trees, node, columns, rows, first, stop)
                node, top = node + 1, top + 1
            for k in range(trees.width[tree]):
                value, totals = trees.value[node, k], margins[:, trees.output[tree] + k]
                for row in rows[0, first:stop]:
                    totals[np.uint32(row)] += value


@kernel
def preorder(
    starts: NDArray[np.int64],
    left: NDArray[np.int64],
    right: NDArray[np.int64],
    max_depth: int,
    order: Ints,
    new_right: Ints,
    roots: Ints,
) -> tuple[int, int]:
    """List reachable nodes in preorder, trusting no child index.

    ``order[i]`` is the old place of new node ``i``; a split's left child is then ``i + 1``, and
    its right child ``new_right[i]``. Each node is listed once, and stays within its own tree.
    Returns the node count, or a negative fault code and the tree at fault.
    """
    seen = np.zeros(len(left), np.bool_)
    waiting = np.empty((max_depth + 1, 3), np.int64)  # Right child, its parent, its depth.
    count = 0
    for tree in range(len(starts) - 1):
        roots[tree] = count
        node, depth, top = 0, 0, 0
        while True:
            if not 0 <= node < starts[tree + 1] - starts[tree]:
                return BAD_CHILD, tree
            source = starts[tree] + node
            if seen[source]:
                return REVISITED, tree
            if depth > max_depth:
                return TOO_DEEP, tree
            seen[source] = True
            order[count] = source
            new_right[count] = LEAF
            count += 1
            if left[source] != LEAF:
                depth += 1
                waiting[top, 0], waiting[top, 1], waiting[top, 2] = right[source], count - 1, depth
                top += 1
                node = left[source]
            elif top:
                top -= 1
                node, depth = waiting[top, 0], waiting[top, 2]
                new_right[waiting[top, 1]] = count
            else:
                break
    roots[len(starts) - 1] = count
    return count, 0
