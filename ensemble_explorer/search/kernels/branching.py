"""Where to split a node, and which of its cells to try."""

from ...model.trees import Trees
from ...support.compiling import inner_kernel
from .lanes import at_least, count_bits, highest, load
from .layout import LOWEST, NONE, Goal, Space

# Keeps a split that lowers one side's bound ahead of one that lowers neither.
_LEAST_FALL = 1e-6
# A lane is among its factor's best within this many times the slack per factor, and losing all
# of every factor's best counts as this many slacks. Both were tuned; neither is delicate.
_NEAR_BEST, _LANE_WEIGHT = 3.0, 10.0


@inner_kernel
def clear_votes(goal: Goal, space: Space, depth: int) -> None:
    for feature, span in enumerate(space.spans[depth]):
        for vote in space.votes[span.first : span.stop]:
            vote.loss = vote.up = vote.down = 0.0
            vote.cuttable = goal.verified[feature]


@inner_kernel
def vote_losses(space: Space, row: int, unit: float) -> None:
    """Add how far each segment would lower a row's bound, in that unit."""
    n_features = len(space.cell)
    for block in space.blocks[row * n_features : (row + 1) * n_features]:
        for slot in space.slots[block.slot : block.slot_stop]:
            space.votes[slot.start].cuttable = True
            for segment in range(slot.start, slot.stop):
                space.votes[segment].loss += (block.peak - slot.total) / unit


@inner_kernel
def vote_falls(space: Space, depth: int, row: int, slack: float) -> None:
    """Add how much each factor gives up on either side of each boundary, as a share of the slack.

    That is the fall of its best leaf without the messages, which hide the very disagreements that
    a split should settle, and the share of its best lanes with them that it loses.
    """
    first, n_factors = row * len(space.cell), len(space.degrees)
    edges = space.edges[space.blocks[first].first : space.blocks[first + len(space.cell) - 1].stop]
    for edge in edges:
        if space.degrees[edge.factor] == 1:
            continue
        lanes, runs = load(space.lane_values, edge.lanes), space.runs[edge.first : edge.stop]
        best = at_least(load(space.shifted, edge.factor), -_NEAR_BEST * slack / n_factors)
        best &= space.outcomes[depth, edge.factor].live
        per_lane = _LANE_WEIGHT / (n_factors * max(count_bits(best), 1))
        high, unseen = highest(lanes, runs[0].mask) / slack, best & ~runs[0].mask
        runs[0].reach = high
        for place in range(1, len(runs)):
            run = runs[place]
            run.reach = highest(lanes, run.mask) / slack
            fall = max(run.reach - high, 0.0) + per_lane * count_bits(run.mask & unseen)
            space.votes[run.start].up += fall
            high, unseen = max(high, run.reach), unseen & ~run.mask
        high, unseen = runs[len(runs) - 1].reach, best & ~runs[len(runs) - 1].mask
        for place in range(len(runs) - 1, 0, -1):
            run = runs[place - 1]
            fall = max(run.reach - high, 0.0) + per_lane * count_bits(run.mask & unseen)
            space.votes[runs[place].start].down += fall
            high, unseen = max(high, run.reach), unseen & ~run.mask


@inner_kernel
def choose(trees: Trees, goal: Goal, space: Space, depth: int) -> None:
    """Propose the cell that loses least, and split where the product of the falls is largest.

    Where changes are counted, a feature is first split into staying at home and leaving.
    """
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
        fall_at_home, merit, start, stop = 0.0, 0.0, span.first, span.stop
        for segment in range(span.first + 1, span.stop):
            vote = votes[segment]
            fall_above += vote.down
            fall_at_home += vote.down if segment <= home else vote.up
            product = (max(fall_below, 0.0) + _LEAST_FALL) * (fall_above + _LEAST_FALL)
            fall_below -= vote.up
            if vote.cuttable and product > merit and space.following[segment] == segment:
                merit, start = product, segment
        if home != NONE and span.count > 1 and space.removed[home] > depth:
            merit, start, stop = max(merit, 2 * fall_at_home**2), home, home + 1
        if merit > best:
            best, level.feature, level.start, level.stop = merit, feature, start, stop
            level.inside_first, level.untried = start <= favourite < stop, 2
