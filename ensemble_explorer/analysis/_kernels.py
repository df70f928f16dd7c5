"""Compiled walks that move some features of a cell while the others stay."""

import numpy as np

from ..model._kernels import goes_left
from ..model.trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees
from ..support.compiling import lean_kernel
from ..support.numbers import Floats
from .row_sets._kernels import ONE, WORD, Bits, count_ones, fill_lefts, lowest_one

# The columns of a path in `add_contributions`. The first four describe the way to a level's node:
# its range of groups, and how many features the cell must borrow from the reference to get there.
PATH_COLUMNS = 6
_NODE, _FIRST, _STOP, _BORROWED, _FEATURE, _SOURCE = range(PATH_COLUMNS)
# Who can pass the path's splits on a level's feature so far: the cell; from this level on only
# the reference; or only the reference, as a level above has already counted.
_CELL, _REFERENCE, _COUNTED = range(3)


@lean_kernel
def _run_around(
    trees: Trees, node: int, segment: int, first: int, stop: int
) -> tuple[int, int, int]:
    """The child that ``segment`` takes, and a run of ``first <= i < stop`` that goes with it.

    The run holds ``segment``, and `goes_left` is the same throughout it.
    """
    left = goes_left(trees, node, segment)
    if trees.kind[node] == IN_SET:
        low, high = segment, segment + 1
        while low > first and goes_left(trees, node, low - 1) == left:
            low -= 1
        while high < stop and goes_left(trees, node, high) == left:
            high += 1
        first, stop = low, high
    elif left and segment < trees.split[node]:
        stop = min(stop, trees.split[node])
    elif left:  # Only "missing" goes left from above the threshold.
        first = segment
    else:
        feature = trees.feature[node]
        missing = trees.offsets[feature + 1] - trees.offsets[feature] - 1
        first = max(first, min(trees.split[node], missing))
        if trees.kind[node] == MISSING_LEFT:
            stop = min(stop, missing)
    return (node + 1 if left else trees.right[node]), first, stop


@lean_kernel
def add_steps(trees: Trees, cells: Ints, scratch: Ints, steps: Floats, current: Floats) -> None:
    """For each cell, add its margin to ``current``, and to ``steps`` what moving a feature does.

    Feature ``f``'s sum of ``steps`` up to ``s`` gains ``margin(cell with f at s) - margin(cell)``.
    A tree is walked once along the cell's path, and once more for each run of segments that leaves
    it. The runs of one feature never overlap, so each segment gets one leaf of each tree.
    ``scratch`` has three columns, a row per feature, and three rows per level of depth.
    """
    offsets, features = trees.offsets, cells.shape[1]
    # Per feature: the walk that last met it, and the run of segments still on that walk's path.
    # After those, a stack of runs that left the path: their node, first and stop.
    for feature in range(features):
        scratch[feature, 0] = -1
    for tree in range(len(trees.output)):
        for row in range(len(cells)):
            cell, walk = cells[row], tree * len(cells) + row
            node, top = trees.roots[tree], features
            while trees.feature[node] != LEAF:
                feature = trees.feature[node]
                first, stop = scratch[feature, 1], scratch[feature, 2]
                if scratch[feature, 0] != walk:
                    first, stop = 0, offsets[feature + 1] - offsets[feature]
                child, low, high = _run_around(trees, node, cell[feature], first, stop)
                scratch[feature, 0], scratch[feature, 1], scratch[feature, 2] = walk, low, high
                scratch[top, 0], scratch[top, 1], scratch[top, 2] = node, first, low
                top += first < low
                scratch[top, 0], scratch[top, 1], scratch[top, 2] = node, high, stop
                top += high < stop
                node = child
            reached, output = node, trees.output[tree]
            for k in range(trees.width[tree]):
                current[output + k] += trees.value[reached, k]
            while top > features:
                top -= 1
                node, first, stop = scratch[top, 0], scratch[top, 1], scratch[top, 2]
                free = trees.feature[node]
                while trees.feature[node] != LEAF:
                    if trees.feature[node] == free:
                        child, _, high = _run_around(trees, node, first, first, stop)
                        scratch[top, 0], scratch[top, 1], scratch[top, 2] = node, high, stop
                        top += high < stop
                        node, stop = child, high
                    else:
                        left = goes_left(trees, node, cell[trees.feature[node]])
                        node = node + 1 if left else trees.right[node]
                for k in range(trees.width[tree]):
                    change = trees.value[node, k] - trees.value[reached, k]
                    steps[offsets[free] + first, output + k] += change
                    if offsets[free] + stop < offsets[free + 1]:
                        steps[offsets[free] + stop, output + k] -= change


@lean_kernel
def fill_segment_margins(
    trees: Trees, cell: Ints, scratch: Ints, margins: Floats, current: Floats
) -> None:
    """Write the margin with each feature in turn moved to each of its segments.

    ``margins[offsets[f] + s] = margin(cell with f at s)``, which at the cell's own segment is
    exactly ``current``. ``margins`` (segments, outputs) starts as zeros, ``current`` as the base.
    """
    add_steps(trees, cell[None], scratch, margins, current)
    # Summing outward keeps the cell's own segment, and the flat stretch around it, exact.
    for feature in range(len(cell)):
        here = trees.offsets[feature] + cell[feature]
        for k in range(len(current)):
            total = current[k]
            for row in range(here + 1, trees.offsets[feature + 1]):
                total += margins[row, k]
                margins[row, k] = total
            total = current[k]
            for row in range(here, trees.offsets[feature] - 1, -1):
                margins[row, k], total = total, total - margins[row, k]


@lean_kernel
def fill_many_segment_margins(
    trees: Trees, cells: Ints, scratch: Ints, margins: Floats, current: Floats
) -> None:
    """`fill_segment_margins` for each of ``cells``, whose index leads in both results."""
    for row in range(len(cells)):
        fill_segment_margins(trees, cells[row], scratch, margins[row], current[row])


@lean_kernel
def add_pair_margins(
    trees: Trees, cell: Ints, free: Ints, chosen: Ints, stack: Ints, margins: Floats
) -> None:
    """Add to ``margins`` (outputs, first's, second's) the trees with two features ``free``.

    ``margins[:, i, j]`` gains each tree's leaf for the cell with ``free[0]`` at ``chosen[0, i]``
    and ``free[1]`` at ``chosen[1, j]``. ``stack`` has a row per level of depth: a node, then the
    first and stop along each side of a block of ``margins`` that reaches it. Its blocks never
    overlap, and cover all that the tree has yet to add to.
    """
    for tree in range(len(trees.output)):
        top = 0
        stack[0, 0], stack[0, 1], stack[0, 3] = trees.roots[tree], 0, 0
        stack[0, 2], stack[0, 4] = margins.shape[1], margins.shape[2]
        while top >= 0:
            node = stack[top, 0]
            feature = trees.feature[node]
            if feature == LEAF:
                for k in range(trees.width[tree]):
                    value = trees.value[node, k]
                    for row in range(stack[top, 1], stack[top, 2]):
                        block = margins[trees.output[tree] + k, row, stack[top, 3] : stack[top, 4]]
                        for column in range(len(block)):
                            block[column] += value
                top -= 1
                continue
            if feature == free[0] or feature == free[1]:
                side = int(feature == free[1])
                end, stop = stack[top, 1 + 2 * side], stack[top, 2 + 2 * side]
                left = goes_left(trees, node, chosen[side, end])
                while end < stop and goes_left(trees, node, chosen[side, end]) == left:
                    end += 1
                if end < stop:  # The rest of the block waits at this node.
                    for column in range(5):
                        stack[top + 1, column] = stack[top, column]
                    stack[top, 1 + 2 * side] = stack[top + 1, 2 + 2 * side] = end
                    top += 1
            else:
                left = goes_left(trees, node, cell[feature])
            stack[top, 0] = node + 1 if left else trees.right[node]


@lean_kernel
def _weight_of(first: Bits, second: Bits, factors: Floats) -> float:
    """The sum of ``factors`` over the rows in both sets; their number if there are no factors."""
    count, total = 0, 0.0
    if not len(factors):
        for word in range(len(first)):
            count += count_ones(first[word] & second[word])
        return float(count)
    for word in range(len(first)):
        rows, some = first[word] & second[word], factors[word * WORD :]
        while rows:
            total, rows = total + some[lowest_one(rows)], rows & (rows - ONE)
    return total


@lean_kernel
def _descend(path: Ints, level: int, agrees: bool, turned: Bits, groups: Bits) -> None:
    """Fill in the level below ``level``, given whether the cell goes that way.

    ``turned[level]`` comes as the references that do not. Of ``path``'s columns, only the node is
    left to the caller.
    """
    here, below, away = path[level], path[level + 1], turned[level]
    was_borrowed, is_borrowed = False, not agrees
    for above in range(level):
        if path[above, _FEATURE] == here[_FEATURE]:
            was_borrowed |= path[above, _SOURCE] != _CELL
            is_borrowed |= was_borrowed
            for word in range(len(away)):
                earlier = turned[above, word]
                away[word] = away[word] | earlier if is_borrowed else away[word] & ~earlier
    here[_SOURCE] = _COUNTED if was_borrowed else _REFERENCE if is_borrowed else _CELL
    below[_BORROWED] = here[_BORROWED] + (here[_SOURCE] == _REFERENCE)
    first, stop = here[_FIRST], here[_STOP]
    below[_FIRST], below[_STOP] = stop + 1, 0
    for taken in range(first, stop + (not is_borrowed)):
        staying, rising = groups[level, min(taken, stop - 1)], groups[level, max(taken - 1, first)]
        may_stay = np.uint64(-np.int64(taken < stop))
        may_rise = np.uint64(-np.int64((taken > first) & (not is_borrowed)))
        group, anyone = groups[level + 1, taken], np.uint64(0)
        for word in range(len(away)):
            rows = staying[word] & ~away[word] & may_stay | rising[word] & away[word] & may_rise
            group[word], anyone = rows, anyone | rows
        if anyone:
            below[_FIRST], below[_STOP] = min(below[_FIRST], taken), taken + 1


@lean_kernel
def add_contributions(
    trees: Trees,
    cell: Ints,
    columns: Ints,
    factors: Floats,
    weights: Floats,
    path: Ints,
    lefts: Bits,
    turned: Bits,
    groups: Bits,
    totals: Floats,
    margins: Floats,
) -> None:
    """Add to ``totals`` (features, outputs) the Shapley values of ``cell`` against each reference.

    A mix of the two reaches a leaf if it has from the cell the ``a`` features on which the
    reference fails the leaf's conditions, and from the reference the ``b`` on which the cell does.
    With ``weights[a, b] = a! b! / (a + b)!``, each of the former earns ``value * weight / a``,
    and each of the latter ``-value * weight / b``. If both fail on one feature, no mix reaches it.

    ``b`` is the same for all references, so they travel as sets: ``groups[level, a]`` holds those
    that need ``a`` features of the cell to reach the path's node at that level, and is read only
    for ``first <= a < stop``. The references are `padded_columns`, and ``groups[0, 0]`` starts as
    all of them. It has room for one more group than ``weights`` has rows. ``path``, ``lefts`` and
    ``turned`` also have a row per level.

    ``margins`` receives the sum of the references' leaves. Unless ``factors`` (outputs,
    references) has no columns, each reference's values are multiplied by its own.
    """
    path[0, _FIRST], path[0, _STOP], path[0, _BORROWED] = 0, 1, 0
    for tree in range(len(trees.output)):
        level, path[0, _NODE] = 0, trees.roots[tree]
        while True:
            node, first, stop = path[level, _NODE], path[level, _FIRST], path[level, _STOP]
            if first < stop and trees.feature[node] != LEAF:
                path[level, _FEATURE], is_left = trees.feature[node], True
                fill_lefts(trees, node, node + 1, columns, lefts[level:])
            else:
                borrowed = path[level, _BORROWED]
                for k in range(trees.width[tree] * (first < stop)):
                    value, output, lost = trees.value[node, k], trees.output[tree] + k, 0.0
                    own = factors[output]
                    if first == 0:
                        group = groups[level, 0]
                        margins[output] += value * _weight_of(group, group, own[:0])
                    for taken in range(first, stop if borrowed else first):
                        group = groups[level, taken]
                        lost += weights[taken, borrowed] * _weight_of(group, group, own) / borrowed
                    for above in range(level):
                        share = -lost if path[above, _SOURCE] == _REFERENCE else 0.0
                        for taken in range(max(first, 1), stop * (path[above, _SOURCE] == _CELL)):
                            needing = _weight_of(groups[level, taken], turned[above], own)
                            share += weights[taken, borrowed] * needing / taken
                        totals[path[above, _FEATURE], output] += value * share
                while level and path[level, _NODE] != path[level - 1, _NODE] + 1:
                    level -= 1
                if not level:
                    break
                level, is_left = level - 1, False
                node = path[level, _NODE]
            for word in range(turned.shape[1]):
                turned[level, word] = ~lefts[level, word] if is_left else lefts[level, word]
            agrees = goes_left(trees, node, cell[trees.feature[node]]) == is_left
            _descend(path, level, agrees, turned, groups)
            level += 1
            path[level, _NODE] = node + 1 if is_left else trees.right[node]
