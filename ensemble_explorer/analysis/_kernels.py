"""Compiled walks that move some features of a cell while the others stay."""

from ..model._kernels import goes_left
from ..model.compiling import lean_kernel
from ..model.numbers import Floats
from ..model.trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees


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
def fill_segment_margins(
    trees: Trees, cell: Ints, scratch: Ints, margins: Floats, current: Floats
) -> None:
    """Write the margin with each feature in turn moved to each of its segments.

    ``margins`` (segments, outputs) starts as zeros and ``current`` as the base.
    ``scratch`` has three columns, a row per feature, and three rows per level of depth.
    """
    offsets, features = trees.offsets, len(cell)
    # Per feature: the tree last seen, and the run of segments that still follows the cell in it.
    # After those, a stack of runs that left the cell's path: their node, first and stop.
    for feature in range(features):
        scratch[feature, 0] = -1
    for tree in range(len(trees.output)):
        node, top = trees.roots[tree], features
        while trees.feature[node] != LEAF:
            feature = trees.feature[node]
            first, stop = scratch[feature, 1], scratch[feature, 2]
            if scratch[feature, 0] != tree:
                first, stop = 0, offsets[feature + 1] - offsets[feature]
            child, low, high = _run_around(trees, node, cell[feature], first, stop)
            scratch[feature, 0], scratch[feature, 1], scratch[feature, 2] = tree, low, high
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
                feature = trees.feature[node]
                if feature == free:
                    child, _, high = _run_around(trees, node, first, first, stop)
                    scratch[top, 0], scratch[top, 1], scratch[top, 2] = node, high, stop
                    top += high < stop
                    node, stop = child, high
                else:
                    node = node + 1 if goes_left(trees, node, cell[feature]) else trees.right[node]
            for k in range(trees.width[tree]):
                change = trees.value[node, k] - trees.value[reached, k]
                # The step from a segment to its neighbour on the far side from the cell.
                if first > cell[free]:
                    margins[offsets[free] + first, output + k] += change
                    if offsets[free] + stop < offsets[free + 1]:
                        margins[offsets[free] + stop, output + k] -= change
                else:
                    margins[offsets[free] + stop - 1, output + k] += change
                    if first > 0:
                        margins[offsets[free] + first - 1, output + k] -= change
    # Summing outward keeps the cell's own segment, and the flat stretch around it, exact.
    for feature in range(features):
        here = offsets[feature] + cell[feature]
        for k in range(len(current)):
            total = current[k]
            for row in range(here, offsets[feature + 1]):
                total += margins[row, k]
                margins[row, k] = total
            total = current[k]
            for row in range(here - 1, offsets[feature] - 1, -1):
                total += margins[row, k]
                margins[row, k] = total


@lean_kernel
def fill_many_segment_margins(
    trees: Trees, cells: Ints, scratch: Ints, margins: Floats, current: Floats
) -> None:
    """`fill_segment_margins` for each of ``cells``, whose index leads in both results."""
    for row in range(len(cells)):
        fill_segment_margins(trees, cells[row], scratch, margins[row], current[row])


@lean_kernel
def add_contributions(
    trees: Trees, cell: Ints, references: Ints, sides: Ints, scratch: Ints, totals: Floats
) -> None:
    """Add to ``totals`` (features, outputs) the Shapley values of ``cell`` against each reference.

    A leaf is reached when some features are taken from the cell and some from the reference, and
    its value is shared among just those. ``sides`` starts as a zero per feature, and ``scratch``
    has three columns and a row per level of depth.
    """
    # Column 0 lists the features whose side is decided. The others stack the branches that the
    # reference takes: their node, and how many features were decided above them.
    for tree in range(len(trees.output)):
        for row in range(len(references)):
            node, decided, top = trees.roots[tree], 0, 0
            while True:
                feature = trees.feature[node]
                if feature != LEAF:
                    ours = goes_left(trees, node, cell[feature])
                    theirs = goes_left(trees, node, references[row, feature])
                    if ours != theirs and not sides[feature]:
                        scratch[top, 1] = node + 1 if theirs else trees.right[node]
                        scratch[top, 2] = decided
                        scratch[decided, 0], sides[feature] = feature, 1
                        top, decided = top + 1, decided + 1
                    left = theirs if sides[feature] < 0 else ours
                    node = node + 1 if left else trees.right[node]
                    continue
                from_cell, from_reference, weight = 0, 0, 1.0
                for index in range(decided):
                    taken = sides[scratch[index, 0]] > 0
                    from_cell, from_reference = from_cell + taken, from_reference + (not taken)
                    weight *= (from_cell if taken else from_reference) / (index + 1)
                for index in range(decided):
                    feature = scratch[index, 0]
                    share = weight / (from_cell if sides[feature] > 0 else -from_reference)
                    for k in range(trees.width[tree]):
                        totals[feature, trees.output[tree] + k] += share * trees.value[node, k]
                for index in range(scratch[top - 1, 2] if top else 0, decided):
                    sides[scratch[index, 0]] = 0
                if not top:
                    break
                top -= 1
                node, decided = scratch[top, 1], scratch[top, 2] + 1
                sides[scratch[decided - 1, 0]] = -1
