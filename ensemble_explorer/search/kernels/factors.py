"""Turning a tree into lanes, edges and runs, for the current domain."""

from ...model._kernels import goes_left
from ...model.trees import IN_SET, LEAF, Trees
from ...support.compiling import lean_kernel
from .lanes import LANES, at_least, filled, highest, load, lowest_bit, store
from .layout import NONE, Program, Workspace


@lean_kernel
def _open_sides(trees: Trees, workspace: Workspace, depth: int, node: int) -> tuple[bool, bool]:
    """Whether the domain holds segments that go left, and ones that go right."""
    feature = trees.feature[node]
    span, offset = workspace.spans[depth, feature], trees.offsets[feature]
    if trees.kind[node] != IN_SET and span.stop < trees.offsets[feature + 1]:
        cut = offset + trees.split[node]
        return span.first < cut, span.stop > cut
    left = right = False
    for segment in range(span.first, span.stop):
        if workspace.removed[segment] > depth:
            side = goes_left(trees, node, segment - offset)
            left, right = left or side, right or not side
            if left and right:
                break
    return left, right


@lean_kernel
def _settle(
    trees: Trees, program: Program, workspace: Workspace, depth: int, factor: int, node: int
) -> tuple[int, float]:
    """Descend while the domain leaves no choice; return that node and its highest value."""
    while trees.feature[node] != LEAF:
        left, right = _open_sides(trees, workspace, depth, node)
        if left and right:
            break
        node = node + 1 if left else trees.right[node]
    form, tree = program.factors[factor].form, program.factors[factor].tree
    value = 0.0
    for k in range(trees.width[tree]):
        weight = program.weights[form, trees.output[tree] + k]
        # Without extremes, every subtree is unfolded before its value is used.
        leaf = program.extremes[node, k, int(weight > 0)] if len(program.extremes) else node
        value += weight * trees.value[leaf, k]
    return node, value


@lean_kernel
def _unfold(trees: Trees, program: Program, workspace: Workspace, depth: int, factor: int) -> None:
    """Replace a factor's live lanes by finer ones, unfolding the highest first."""
    outcomes, frame = workspace.outcomes[depth, factor], workspace.frames[depth]
    nodes, values = workspace.lane_nodes[frame.lanes], workspace.lane_values[frame.lanes]
    store(workspace.lane_values, frame.lanes, filled(0))
    count, live, folded = 0, outcomes.live, 0
    while live:
        node = trees.roots[program.factors[factor].tree]
        if outcomes.lanes != NONE:
            node = int(workspace.lane_nodes[outcomes.lanes, lowest_bit(live)])
        node, values[count] = _settle(trees, program, workspace, depth, factor, node)
        nodes[count], folded = node, folded | int(trees.feature[node] != LEAF) << count
        count += 1
        live &= live - 1
    while folded and count < LANES:
        lane = lowest_bit(folded)
        if len(program.extremes):
            lanes = load(workspace.lane_values, frame.lanes)
            lane = lowest_bit(folded & at_least(lanes, highest(lanes, folded)))
        folded ^= 1 << lane
        parent = int(nodes[lane])
        for side in range(2):
            child, place = (trees.right[parent], count) if side else (parent + 1, lane)
            node, values[place] = _settle(trees, program, workspace, depth, factor, child)
            nodes[place], folded = node, folded | int(trees.feature[node] != LEAF) << place
        count += 1
    workspace.folded[frame.lanes] = folded
    outcomes.lanes, outcomes.live = frame.lanes, ((1 << count) - 1)
    frame.lanes += 1


@lean_kernel
def _list_splits(
    trees: Trees, workspace: Workspace, depth: int, root: int, lanes: int, live: int
) -> int:
    """Fill ``workspace.splits`` with the open splits above lanes: node, left and right lanes."""
    splits, nodes = workspace.splits, workspace.lane_nodes[lanes]
    positions, top = load(workspace.lane_nodes, lanes), len(splits) - 1
    splits[top, 0], splits[top, 1] = root, live
    count = 0
    while top < len(splits):
        node, below = splits[top, 0], splits[top, 1]
        top += 1
        while nodes[lowest_bit(below)] != node:
            # In preorder, the right subtree is the nodes from the right child on.
            right = below & at_least(positions, trees.right[node])
            left = below & ~right
            if (left and right) or _open_sides(trees, workspace, depth, node)[int(left != 0)]:
                splits[count, 0], splits[count, 1], splits[count, 2] = node, left, right
                count += 1
            if left and right:
                top -= 1
                splits[top, 0], splits[top, 1] = trees.right[node], right
            node, below = (node + 1, left) if left else (trees.right[node], right)
    return count


@lean_kernel
def _push_runs(trees: Trees, workspace: Workspace, depth: int, first: int, stop: int) -> int:
    """Push the runs that some listed splits of one feature make; return the lanes in any run."""
    frame, splits, runs = workspace.frames[depth], workspace.splits, workspace.runs
    feature = trees.feature[splits[first, 0]]
    span, offset = workspace.spans[depth, feature], trees.offsets[feature]
    missing = trees.offsets[feature + 1] - 1
    start, previous, supported = span.first, 1 << LANES, 0
    while start < span.stop:
        mask, end = -1, min(max(missing, start + 1), span.stop)
        for split in range(first, stop):
            node = splits[split, 0]
            mask &= ~splits[split, 2 if goes_left(trees, node, start - offset) else 1]
            change = start + 1 if trees.kind[node] == IN_SET else offset + trees.split[node]
            end = min(end, change) if change > start else end
        if workspace.following[start] < end:
            if mask != previous:
                run = runs[frame.runs]
                run.mask, run.message, run.start = mask, 0.0, start
                frame.runs += 1
            runs[frame.runs - 1].stop = end
            previous, supported = mask, supported | mask
        start = end
    return supported


@lean_kernel
def build_factor(
    trees: Trees, program: Program, workspace: Workspace, depth: int, factor: int
) -> bool:
    """Unfold a factor and push its edges, without messages. False if memory is short.

    A cell of the domain reaches the one lane that is in the masks of all its runs.
    """
    frame, splits, outcomes = (
        workspace.frames[depth],
        workspace.splits,
        workspace.outcomes[depth, factor],
    )
    if frame.lanes == len(workspace.folded):
        return False
    _unfold(trees, program, workspace, depth, factor)
    root = trees.roots[program.factors[factor].tree]
    count = _list_splits(trees, workspace, depth, root, outcomes.lanes, outcomes.live)
    done = 0
    while done < count:
        feature, first, most_runs = trees.feature[splits[done, 0]], done, 2
        for other in range(first, count):
            if trees.feature[splits[other, 0]] == feature:
                by_set = trees.kind[splits[other, 0]] == IN_SET
                most_runs = max(most_runs + 1, by_set * workspace.spans[depth, feature].count)
                for column in range(3):
                    kept = splits[done, column]
                    splits[done, column], splits[other, column] = splits[other, column], kept
                done += 1
        if frame.edges == len(workspace.edges) or frame.runs + most_runs > len(workspace.runs):
            return False
        edge = workspace.edges[frame.edges]
        edge.factor, edge.feature, edge.lanes = factor, feature, outcomes.lanes
        edge.first = frame.runs
        # A lane whose own conditions contradict each other is in no run.
        outcomes.live &= _push_runs(trees, workspace, depth, first, done)
        edge.stop = frame.runs
        frame.edges += 1
    return True
