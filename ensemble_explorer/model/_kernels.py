"""Compiled walks over tree arrays."""

import numpy as np
from numpy.typing import NDArray

from .compiling import kernel, lean_kernel
from .numbers import Floats
from .trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees

BAD_CHILD, REVISITED, TOO_DEEP = -1, -2, -3


@lean_kernel
def goes_left(trees: Trees, node: int, segment: int) -> bool:
    """Whether a split sends one segment of its feature to the left."""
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
    """Add every tree's leaf to ``margins`` (rows, outputs) for ``cells`` (rows, features)."""
    # Blocks keep one tree and its rows in the cache together.
    for block in range(0, len(cells), 1024):
        for tree in range(len(trees.output)):
            for row in range(block, min(block + 1024, len(cells))):
                leaf = find_leaf(trees, trees.roots[tree], cells[row])
                for k in range(trees.width[tree]):
                    margins[row, trees.output[tree] + k] += trees.value[leaf, k]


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
