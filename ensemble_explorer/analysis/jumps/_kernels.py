"""Compiled sums of what moving each feature does to the predictions of up to 64 rows.

As a feature rises from segment ``s - 1`` to ``s``, a tree changes only at the one split where the
two segments part ways. For a row that reaches that split by its other features, the margin
**jumps** from the leaf that ``s - 1`` leads to, to the one that ``s`` leads to.

Which jumps a tree has does not depend on the rows, so they are planned once. A **slot** holds a
leaf for each row, counted from the tree's root. The first slots are constant: slot ``i`` holds
``i``. Each later one is a **choice** between two earlier slots, by the way that rows go at a split.
"""

import numpy as np
from numpy.typing import NDArray

from ...model._kernels import goes_left
from ...model.trees import IN_SET, LEAF, Ints, Trees
from ...support.compiling import lean_kernel
from ...support.numbers import Floats
from ..row_sets._kernels import ONE, WORD, Bits, choose, count_ones, fill_lefts, lowest_one

Places = NDArray[np.uint32]


@lean_kernel
def _child(trees: Trees, node: int, segment: int) -> int:
    return node + 1 if goes_left(trees, node, segment) else trees.right[node]


@lean_kernel
def _both_arrive(trees: Trees, parents: Ints, node: int, segment: int) -> bool:
    """Whether the splits above a node on its feature send a segment and the one before to it."""
    feature = trees.feature[node]
    while parents[node] >= 0:
        child, node = node, parents[node]
        if trees.feature[node] == feature and not (
            _child(trees, node, segment - 1) == child == _child(trees, node, segment)
        ):
            return False
    return True


@lean_kernel
def _add_choice(choices: Ints, counts: Ints, node: int, left: int, right: int) -> int:
    choice = choices[min(counts[0], len(choices) - 1)]
    choice[0], choice[1], choice[2] = node, left, right
    counts[0], counts[2] = counts[0] + 1, counts[2] + 1
    return counts[2] - 1


@lean_kernel
def _held_slot(
    trees: Trees, root: int, split: int, segment: int, work: Ints, choices: Ints, counts: Ints
) -> int:
    """The slot of the leaves that rows reach from ``split``, its feature held at ``segment``.

    Only the nodes above another split on that feature need choices of their own.
    """
    plain, held, nodes, feature = work[0], work[1], work[2], trees.feature[split]
    nodes[0], done, found = split, 0, 1
    while done < found:  # Parents come before their children.
        node, done = nodes[done], done + 1
        if trees.feature[node] == feature:
            nodes[found], found = _child(trees, node, segment), found + 1
        elif trees.feature[node] != LEAF:
            nodes[found], nodes[found + 1], found = node + 1, trees.right[node], found + 2
    for index in range(found - 1, -1, -1):
        node = nodes[index]
        own, right = node - root, trees.right[node] - root
        held[own] = plain[own]
        if trees.feature[node] == feature:
            held[own] = held[_child(trees, node, segment) - root]
        elif trees.feature[node] != LEAF and (
            held[own + 1] != plain[own + 1] or held[right] != plain[right]
        ):
            held[own] = _add_choice(choices, counts, node, held[own + 1], held[right])
    return held[split - root]


@lean_kernel
def plan_jumps(
    trees: Trees, parents: Ints, work: Ints, choices: Ints, jumps: Ints, ends: Ints
) -> bool:
    """List every tree's choices and jumps, or return False if either array fills up.

    A row of ``choices`` defines the tree's next slot: a split, and the slots that its left and
    right rows take. A row of ``jumps`` is a split, a segment ``s`` that it parts from ``s - 1``,
    and the slots reached from there with its feature held at ``s - 1`` and at ``s``.
    ``ends[t + 1]`` is the number of choices and of jumps up to tree ``t``, that tree's number of
    slots, and its root's slot. ``work`` has three rows as long as the largest tree, which is also
    the number of constant slots.
    """
    plain = work[0]  # The slot of the leaves that rows reach from each node.
    for tree in range(len(trees.output)):
        root, counts = trees.roots[tree], ends[tree + 1]
        counts[0], counts[1], counts[2] = ends[tree, 0], ends[tree, 1], len(plain)
        for node in range(trees.roots[tree + 1] - 1, root - 1, -1):
            feature, own = trees.feature[node], node - root
            if feature == LEAF:
                plain[own] = own
                continue
            right = trees.right[node] - root
            plain[own] = _add_choice(choices, counts, node, plain[own + 1], plain[right])
            segment, missing = 0, trees.offsets[feature + 1] - trees.offsets[feature] - 1
            while segment < missing:
                segment += 1
                if trees.kind[node] != IN_SET:  # It parts only at its threshold and at "missing".
                    segment = trees.split[node] if segment <= trees.split[node] else missing
                    segment = min(segment, missing)
                parts = _child(trees, node, segment - 1) != _child(trees, node, segment)
                if parts and _both_arrive(trees, parents, node, segment):
                    jump, counts[1] = jumps[counts[1]], counts[1] + 1
                    jump[0], jump[1] = node, segment
                    for side in range(2):
                        held = segment - 1 + side
                        jump[2 + side] = _held_slot(trees, root, node, held, work, choices, counts)
                if counts[0] >= len(choices) or counts[1] >= len(jumps):
                    return False
        counts[3] = plain[0]
    return True


@lean_kernel
def find_jumping(
    trees: Trees,
    parents: Ints,
    jumps: Ints,
    ends: Ints,
    columns: Ints,
    everyone: np.uint64,
    lefts: Bits,
    jumping: Bits,
    counts: NDArray[np.int64],
) -> None:
    """Set ``jumping[j]`` to the rows that no split on another feature turns away from jump ``j``.

    The rows are the word ``everyone`` of some `padded_columns`. ``lefts`` (nodes, 1) is filled by
    `fill_lefts`, and ``counts`` gains the number of changes that `list_changes` has per feature.
    """
    for tree in range(len(trees.output)):
        root = trees.roots[tree]
        fill_lefts(trees, root, trees.roots[tree + 1], columns, lefts[root:])
        for jump in range(ends[tree, 1], ends[tree + 1, 1]):
            node, rows = np.uint32(jumps[jump, 0]), everyone
            feature = trees.feature[node]
            while node != root:
                child, node = node, np.uint32(parents[node])
                passing = lefts[node, 0] if child == node + 1 else ~lefts[node, 0]
                rows &= everyone if trees.feature[node] == feature else passing
            jumping[jump] = rows
            counts[feature] += count_ones(rows) * trees.width[tree]


@lean_kernel
def list_changes(
    trees: Trees,
    choices: Ints,
    jumps: Ints,
    ends: Ints,
    lefts: Bits,
    jumping: Bits,
    slots: NDArray[np.uint16],
    stops: NDArray[np.int64],
    places: Places,
    changes: Floats,
    current: Floats,
) -> None:
    """List ``value[leaf at s] - value[leaf at s - 1]`` for every jump, row and output.

    Each is written to ``changes`` at its feature's entry of ``stops``, which then moves on, with
    ``(s * outputs + output) * 64 + row`` in ``places``. Adding them up at once, in the order of
    the trees, would miss the cache every time. The rows' own leaves are added to ``current``
    (outputs, 64). ``slots`` (slots, 64) starts with the constant ones.
    """
    for tree in range(len(trees.output)):
        shift = ends[tree + 1, 2] - ends[tree + 1, 0]  # From a choice to its slot.
        for choice in range(ends[tree, 0], ends[tree + 1, 0]):
            left, right = slots[choices[choice, 1]], slots[choices[choice, 2]]
            choose(lefts[choices[choice, 0], 0], left, right, slots[choice + shift])
        for k in range(trees.width[tree]):
            value, output = trees.value[trees.roots[tree] :, k], trees.output[tree] + k
            totals, reached = current[output], slots[ends[tree + 1, 3]]
            for row in range(WORD):
                totals[row] += value[reached[row]]
            for jump in range(ends[tree, 1], ends[tree + 1, 1]):
                feature, rows = trees.feature[jumps[jump, 0]], jumping[jump]
                before, after = slots[jumps[jump, 2]], slots[jumps[jump, 3]]
                place = np.uint64((jumps[jump, 1] * len(current) + output) * WORD)
                stop = np.uint64(stops[feature])
                while rows:
                    row, rows = lowest_one(rows), rows & (rows - ONE)
                    changes[stop] = value[after[row]] - value[before[row]]
                    places[stop], stop = place + row, stop + ONE
                stops[feature] = stop


@lean_kernel
def list_margins(
    offsets: Ints,
    columns: Ints,
    everyone: np.uint64,
    stops: NDArray[np.int64],
    places: Places,
    changes: Floats,
    current: Floats,
    steps: Floats,
    moved: Bits,
    margins: Floats,
) -> int:
    """List the rows' margins wherever they change, by segment and row; return how many there are.

    A row's margin at ``s`` is ``current``, plus its changes up to ``s``, less those up to its own
    segment. ``moved[s]`` starts as zero and becomes the rows listed at ``s``, which is ``everyone``
    at a feature's first segment. ``steps`` is zeros before and after, and has an entry for each
    place of the largest feature. ``margins`` is (entries, outputs).
    """
    outputs, listed, start = np.uint32(len(current)), 0, 0
    for feature in range(len(stops)):
        own, movers = columns[feature, 0], moved[offsets[feature] : offsets[feature + 1]]
        # No jump leads to the first segment, so its steps are free to hold the running margins.
        movers[0] = everyone
        for entry in range(start, stops[feature]):
            place, change = places[np.uint64(entry)], changes[np.uint64(entry)]
            mover, line = place & np.uint32(WORD - 1), np.uint32(place // np.uint32(WORD))
            above, column = line // outputs, line % outputs
            movers[above] |= ONE << np.uint64(mover)
            steps[place] += change
            steps[np.uint64(column * WORD + mover)] -= change * (above <= own[mover])
        first, start = listed, stops[feature]
        for output in range(len(current)):
            running, listed = steps[output * WORD : (output + 1) * WORD], first
            for row in range(WORD):
                running[row] += current[output, row]
            for segment in range(len(movers)):
                rows, step = movers[segment], steps[(segment * len(current) + output) * WORD :]
                while rows:
                    row, rows = lowest_one(rows), rows & (rows - ONE)
                    margin = running[row] + step[row] * (segment > 0)
                    step[row] = 0
                    running[row] = margins[np.uint64(listed), output] = margin
                    listed += 1
            for row in range(WORD):
                running[row] = 0
    return listed


@lean_kernel
def add_predictions(moved: Bits, predictions: Floats, latest: Floats, sums: Floats) -> None:
    """Add to ``sums[s]`` each row's last prediction at or below ``s``, in `list_margins`' order.

    ``latest`` has an entry per row. It is summed anew for each segment, since a running total
    would lose small predictions that follow large ones.
    """
    for output in range(sums.shape[1]):
        count, total = 0, 0.0
        for segment in range(len(moved)):
            rows = moved[segment]
            if rows:
                while rows:
                    row, rows = lowest_one(rows), rows & (rows - ONE)
                    latest[row] = predictions[np.uint64(count), output]
                    count += 1
                total = 0.0
                for prediction in latest:
                    total += prediction
            sums[segment, output] += total
