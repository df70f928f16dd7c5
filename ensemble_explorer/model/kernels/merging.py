"""Merging two trees into one tree of their differences."""

import numpy as np
from numpy.typing import NDArray

from ...support.compiling import lean_kernel
from ...support.numbers import Floats
from .._kernels import goes_left
from ..trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees

NONE = -1
NO_ROOM, TOO_DEEP = -1, -2
_BOTH, _FIRST, _SECOND = 0, 1, 2

# A node of a merged tree. A split has the kind of node `source`.
NODE = np.dtype([("value", "f8"), *((n, "i4") for n in ("feature", "source", "split", "right"))])
# A split above the node being written: its place, the side taken, and where the walk stood.
# `lead` is how many levels deeper the walk was in the first tree than in the second, and `stays`
# marks a split that is in neither tree.
STEP = np.dtype([(name, "i4") for name in ("node", "left", "first", "second", "lead", "stays")])

type Records = NDArray[np.void]


@lean_kernel
def _interval_sides(
    trees: Trees, nodes: Records, path: Records, kind: int, split: int, feature: int, floor: int
) -> tuple[bool, bool]:
    """Whether a path leaves segments to the left of a threshold, and to the right.

    ``feature`` is never below the feature ``floor``; if there is one, neither is ever missing.
    """
    low, high, missing = 0, 1 << 30, floor == NONE
    for step in path:
        tested, source = nodes[step.node].feature, nodes[step.node].source
        if trees.kind[source] != IN_SET and (tested == feature) | (tested == floor):
            if not step.left:
                low = max(low, nodes[step.node].split)
            elif tested == feature:
                high = min(high, nodes[step.node].split)
            missing &= (trees.kind[source] == MISSING_LEFT) == bool(step.left)
    missing_left = kind == MISSING_LEFT
    left = low < min(split, high) or (missing and missing_left)
    return left, max(low, split) < high or (missing and not missing_left)


@lean_kernel
def _set_sides(
    trees: Trees, nodes: Records, path: Records, node: int, feature: int
) -> tuple[bool, bool]:
    """Whether a path leaves segments inside a split's set, and outside it."""
    for step in path:
        if nodes[step.node].feature == feature and nodes[step.node].source == node:
            return bool(step.left), not step.left
    left = right = False
    own = trees.feature[node]
    for segment in range(trees.offsets[own + 1] - trees.offsets[own]):
        reached = True
        for step in path:
            if nodes[step.node].feature == feature:
                reached &= goes_left(trees, nodes[step.node].source, segment) == bool(step.left)
        if reached:
            side = goes_left(trees, node, segment)
            left, right = left or side, right or not side
            if left and right:
                break
    return left, right


@lean_kernel
def _merge_pair(
    trees: Trees,
    values: Floats,
    twin: Ints,
    earliest: Ints,
    path: Records,
    nodes: Records,
    count: int,
    room: int,
    first: int,
    second: int,
    kept: int,
) -> int:
    """Write one merged tree from ``nodes[count]`` on, and return where it ends, or a fault.

    The walk goes down both trees level by level, the first leading. Once it stands at two
    different nodes, only the trees that ``kept`` names count.
    """
    depth, lead, side = 0, 0, NONE
    while True:
        if lead == 0 and first != second and kept != _BOTH:
            first, second = (first, NONE) if kept == _FIRST else (NONE, second)
        first_splits = first != NONE and trees.feature[first] != LEAF
        second_splits = second != NONE and trees.feature[second] != LEAF
        if count == room:
            return NO_ROOM
        if first_splits or second_splits:
            in_first = first_splits and (lead <= 0 or not second_splits)
            node = first if in_first else second
            if side == NONE:
                feature = trees.feature[node]
                floor = twin[2] if feature == twin[0] else NONE
                feature = twin[1] if feature == twin[0] and not in_first else feature
                kind, split, above, stays = trees.kind[node], trees.split[node], path[:depth], False
                if kind == IN_SET:
                    left, right = _set_sides(trees, nodes, above, node, feature)
                else:
                    left, right = _interval_sides(trees, nodes, above, kind, split, feature, floor)
                    if left and right and floor != NONE and not in_first:
                        cut = earliest[split]
                        far, right = _interval_sides(trees, nodes, above, kind, cut, floor, floor)
                        if far and right:
                            feature, split, stays = floor, cut, True
                side = int(left)
                if left and right:
                    if depth == len(path):
                        return TOO_DEEP
                    written, step = nodes[count], path[depth]
                    written.feature, written.source, written.split = feature, node, split
                    step.node, step.left, step.lead, step.stays = count, 1, lead, stays
                    written.value, step.first, step.second = 0.0, first, second
                    count, depth = count + 1, depth + 1
            child = node + 1 if side else trees.right[node]
            first, second = (child, second) if in_first else (first, child)
            lead, side = lead + (1 if in_first else -1), NONE
            continue
        value = (0.0 if second == NONE else values[second]) - (
            0.0 if first == NONE else values[first]
        )
        while depth and not path[depth - 1].left:
            parent = path[depth - 1].node
            if count != parent + 2 or nodes[parent + 1].value != value:
                break
            count, depth = parent, depth - 1  # Both children are this same leaf.
        leaf = nodes[count]
        leaf.feature, leaf.source, leaf.split, leaf.right, leaf.value = LEAF, 0, 0, LEAF, value
        count += 1
        while depth and not path[depth - 1].left:
            depth -= 1
        if not depth:
            return count
        step = path[depth - 1]
        step.left, nodes[step.node].right = 0, count
        first, second, lead = int(step.first), int(step.second), int(step.lead)
        side = NONE if step.stays else 0


@lean_kernel
def merge_trees(
    trees: Trees,
    values: Floats,
    pairs: Ints,
    twin: Ints,
    earliest: Ints,
    most_nodes: int,
    path: Records,
    nodes: Records,
    roots: Ints,
) -> int:
    """Write trees that add up to ``sum(values[leaf of second] - values[leaf of first])``.

    ``pairs`` has a row of two roots for each term; one may be ``NONE``. Where the first tree reads
    feature ``twin[0]``, the second reads ``twin[1]``. If ``twin[2]`` is ``twin[0]`` too, it reads
    the larger of the two at thresholds, and passes threshold ``t`` only if ``twin[0]`` is in
    segment ``earliest[t]`` or above.

    A pair becomes one tree, or two if one would have over ``most_nodes`` nodes, or none if it is 0
    everywhere. Returns the number of trees, each from ``roots[t]`` to ``roots[t + 1]``, or a fault.
    """
    count = roots[0] = 0
    for first, second in pairs:
        for kept in range(3):
            start = roots[count]
            room = min(len(nodes), start + most_nodes) if kept == _BOTH else len(nodes)
            stop = _merge_pair(
                trees, values, twin, earliest, path, nodes, start, room, first, second, kept
            )
            if (stop < 0 and kept != _BOTH) or (stop == NO_ROOM and room == len(nodes)):
                return stop
            if stop > start + 1 or (stop > start and nodes[start].value != 0):
                count += 1
                roots[count] = stop
            if stop > 0 and kept == _BOTH:
                break
    return count
