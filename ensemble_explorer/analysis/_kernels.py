"""Compiled walks that move some features of a cell while the others stay."""

import numpy as np

from ..model._kernels import goes_left, put_left_first
from ..model.trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees
from ..support.compiling import inner_kernel, lean_kernel
from ..support.numbers import Floats


@lean_kernel
def _run_around(
    trees: Trees, node: int, segment: int, first: int, stop: int
) -> tuple[int, int, int]:
    """The child that ``segment`` takes, and the run of ``first <= i < stop`` that goes with it."""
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

    A running sum of ``steps`` (segments, outputs) over one feature's rows is the change in margin.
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

    ``margins`` (segments, outputs) starts as zeros and ``current`` as the base.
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

    ``chosen[side]`` starts with that feature's segments. ``stack`` has a row per level of depth:
    a node, then the first and stop along each side of the block of ``margins`` that reaches it.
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


@inner_kernel
def _push(
    stack: Ints, top: int, node: int, first: int, stop: int, decided: int, feature: int, side: int
) -> int:
    stack[top, 0], stack[top, 1], stack[top, 2] = node, first, stop
    stack[top, 3], stack[top, 4], stack[top, 5] = decided, feature, side
    return top + (first < stop)


@lean_kernel
def add_contributions(
    trees: Trees,
    cell: Ints,
    columns: Ints,
    rows: Ints,
    sides: Ints,
    path: Ints,
    stack: Ints,
    factors: Floats,
    totals: Floats,
    margins: Floats,
) -> None:
    """Add to ``totals`` (features, outputs) the Shapley values of ``cell`` against each reference.

    A leaf is reached when some features are taken from the cell and some from the reference, and
    its value is shared among just those. References that agree so far travel together.

    The references are ``columns`` and ``rows``, as `put_left_first` takes them, and ``margins``
    receives the sum of their leaves. ``sides`` starts as a zero per feature. Per level of depth,
    ``path`` has an entry and ``stack`` two rows of six. Unless ``factors`` (outputs, references)
    is empty, each reference's values are multiplied by its own.
    """
    # ``path`` lists the features whose side is decided: 1 for the cell, -1 for the reference.
    decided = 0
    for tree in range(len(trees.output)):
        output = trees.output[tree]
        stack[0, 0], stack[0, 1], stack[0, 2] = trees.roots[tree], 0, columns.shape[1]
        stack[0, 3], stack[0, 5], top = 0, 0, 1
        while top:
            top -= 1
            node, first, stop = stack[top, 0], np.int64(stack[top, 1]), np.int64(stack[top, 2])
            while decided > stack[top, 3]:
                decided -= 1
                sides[path[decided]] = 0
            if stack[top, 5]:
                path[decided], sides[stack[top, 4]] = stack[top, 4], stack[top, 5]
                decided += 1
            while trees.feature[node] != LEAF:
                feature = trees.feature[node]
                left = goes_left(trees, node, cell[feature])
                ours = node + 1 if left else trees.right[node]
                theirs = trees.right[node] if left else node + 1
                if sides[feature] <= 0:
                    middle = put_left_first(trees, node, columns, rows, first, stop)
                    low, high = (middle, stop) if left else (first, middle)
                    first, stop = (first, middle) if left else (middle, stop)
                    is_open = 1 + sides[feature]
                    top = _push(stack, top, theirs, low, high, decided, feature, -is_open)
                    if is_open:
                        top = _push(stack, top, ours, low, high, decided, feature, is_open)
                    if first == stop:
                        break
                node = ours
            if first == stop:
                continue
            from_cell, from_reference, weight = 0, 0, 1.0
            for index in range(decided):
                taken = sides[path[index]] > 0
                from_cell, from_reference = from_cell + taken, from_reference + (not taken)
                weight *= (from_cell if taken else from_reference) / (index + 1)
            for k in range(trees.width[tree]):
                value, count = weight * trees.value[node, k], float(stop - first)
                if not from_cell:
                    margins[output + k] += value * count
                if len(factors):
                    count = 0.0
                    for place in range(first, stop):
                        count += factors[output + k, rows[0, place]]
                value *= count
                for index in range(decided):
                    among = from_cell if sides[path[index]] > 0 else -from_reference
                    totals[path[index], output + k] += value / among
