"""Where to split a node, and which of its cells to try."""

from ...model.compiling import inner_kernel
from ...model.trees import Trees
from .lanes import highest, load
from .layout import LOWEST, NONE, Goal, Space

# Keeps a split that lowers one side's bound ahead of one that lowers neither.
_LEAST_FALL = 1e-6


@inner_kernel
def clear_votes(goal: Goal, space: Space, depth: int) -> None:
    for feature, span in enumerate(space.spans[depth]):
        for vote in space.votes[span.first : span.stop]:
            vote.loss = vote.up = vote.down = 0.0
            vote.cuttable = goal.verified[feature]


@inner_kernel
def vote_losses(space: Space, row: int, weight: float) -> None:
    """Add how far each segment would lower a row's bound."""
    n_features = len(space.cell)
    for block in space.blocks[row * n_features : (row + 1) * n_features]:
        for slot in space.slots[block.slot : block.slot_stop]:
            space.votes[slot.start].cuttable = True
            for segment in range(slot.start, slot.stop):
                space.votes[segment].loss += weight * (block.peak - slot.total)


@inner_kernel
def vote_falls(space: Space, row: int, weight: float) -> None:
    """Add how far each factor's best leaf falls on either side of each boundary.

    This looks at the leaves without their messages, which hide the very disagreements that a
    split should settle.
    """
    runs, first = space.runs, row * len(space.cell)
    for edge in space.edges[
        space.blocks[first].first : space.blocks[first + len(space.cell) - 1].stop
    ]:
        if space.degrees[edge.factor] > 1:
            lanes, own = load(space.lane_values, edge.lanes), runs[edge.first : edge.stop]
            high = own[0].reach = highest(lanes, own[0].mask)
            for place in range(1, len(own)):
                reach = own[place].reach = highest(lanes, own[place].mask)
                space.votes[own[place].start].up += weight * max(reach - high, 0.0)
                high = max(high, reach)
            high = own[len(own) - 1].reach
            for place in range(len(own) - 1, 0, -1):
                reach = own[place - 1].reach
                space.votes[own[place].start].down += weight * max(reach - high, 0.0)
                high = max(high, reach)


@inner_kernel
def choose(trees: Trees, goal: Goal, space: Space, depth: int) -> None:
    """Propose the cell that loses least, and split where the product of the falls is largest."""
    level, votes, best = space.levels[depth], space.votes, 0.0
    level.feature, level.untried = NONE, 0
    for feature, span in enumerate(space.spans[depth]):
        least, favourite, fall_below, fall_above = -LOWEST, span.first, 0.0, 0.0
        for segment in range(span.first, span.stop):
            fall_below += votes[segment].up
            if space.removed[segment] > depth and votes[segment].loss < least:
                least, favourite = votes[segment].loss, segment
        space.cell[feature] = favourite - trees.offsets[feature]
        home = goal.home[feature] if len(goal.home) else NONE
        undecided = home != NONE and span.count > 1 and space.removed[home] > depth
        fall_at_home, chosen = 0.0, False
        for segment in range(span.first + 1, span.stop):
            vote = votes[segment]
            fall_above += vote.down
            fall_at_home += vote.down if segment <= home else vote.up
            merit = (max(fall_below, 0.0) + _LEAST_FALL) * (fall_above + _LEAST_FALL)
            fall_below -= vote.up
            if vote.cuttable and merit > best and space.following[segment] == segment:
                best, chosen = merit, True
                level.feature, level.start, level.stop = feature, segment, span.stop
        if undecided and space.tune[2] * fall_at_home**2 > best:
            best, chosen, level.feature = space.tune[2] * fall_at_home**2, True, feature
        if chosen:
            if undecided and space.tune[3]:
                level.start, level.stop = home, home + 1
            level.inside_first, level.untried = level.start <= favourite < level.stop, 2
