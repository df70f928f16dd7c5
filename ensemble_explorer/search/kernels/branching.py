"""Where to split a node, and which of its cells to try."""

from ...model.trees import Trees
from ...support.compiling import lean_kernel
from .lanes import at_least, count_bits, highest, load
from .layout import LOWEST, NONE, Program, Workspace

# Keeps a split that lowers one side's bound ahead of one that lowers neither.
_LEAST_FALL = 1e-6
# A lane is among its factor's best within this many times the slack per factor, and losing all
# of every factor's best counts as this many slacks. Both were tuned; neither is delicate.
_NEAR_BEST, _LANE_WEIGHT = 3.0, 10.0


@lean_kernel
def clear_falls(program: Program, workspace: Workspace, depth: int) -> None:
    for feature, span in enumerate(workspace.spans[depth]):
        for here in workspace.falls[span.first : span.stop]:
            here.loss = here.up = here.down = 0.0
            here.cuttable = program.verified[feature]


@lean_kernel
def add_losses(workspace: Workspace, form: int, unit: float) -> None:
    """Add how far each segment would lower a form's bound, in that unit."""
    n_features = len(workspace.cell)
    for block in workspace.blocks[form * n_features : (form + 1) * n_features]:
        for slot in workspace.slots[block.slot : block.slot_stop]:
            workspace.falls[slot.start].cuttable = True
            for segment in range(slot.start, slot.stop):
                workspace.falls[segment].loss += (block.peak - slot.total) / unit


@lean_kernel
def add_falls(workspace: Workspace, depth: int, form: int, slack: float) -> None:
    """Add how much each factor gives up on either side of each boundary, as a share of the slack.

    That is the fall of its best leaf without the messages, which hide the very disagreements that
    a split should settle, and the share of its best lanes with them that it loses.
    """
    first, n_factors = form * len(workspace.cell), len(workspace.degrees)
    edges = workspace.edges[
        workspace.blocks[first].first : workspace.blocks[first + len(workspace.cell) - 1].stop
    ]
    for edge in edges:
        if workspace.degrees[edge.factor] == 1:
            continue
        lanes, runs = (
            load(workspace.lane_values, edge.lanes),
            workspace.runs[edge.first : edge.stop],
        )
        best = at_least(load(workspace.shifted, edge.factor), -_NEAR_BEST * slack / n_factors)
        best &= workspace.outcomes[depth, edge.factor].live
        per_lane = _LANE_WEIGHT / (n_factors * max(count_bits(best), 1))
        high, unseen = highest(lanes, runs[0].mask) / slack, best & ~runs[0].mask
        runs[0].reach = high
        for place in range(1, len(runs)):
            run = runs[place]
            run.reach = highest(lanes, run.mask) / slack
            fall = max(run.reach - high, 0.0) + per_lane * count_bits(run.mask & unseen)
            workspace.falls[run.start].up += fall
            high, unseen = max(high, run.reach), unseen & ~run.mask
        high, unseen = runs[len(runs) - 1].reach, best & ~runs[len(runs) - 1].mask
        for place in range(len(runs) - 1, 0, -1):
            run = runs[place - 1]
            fall = max(run.reach - high, 0.0) + per_lane * count_bits(run.mask & unseen)
            workspace.falls[runs[place].start].down += fall
            high, unseen = max(high, run.reach), unseen & ~run.mask


@lean_kernel
def choose(trees: Trees, program: Program, workspace: Workspace, depth: int) -> None:
    """Propose the cell that loses least, and split where the product of the falls is largest.

    Where changes are counted, a feature is first split into staying at home and leaving.
    """
    frame, falls, best = workspace.frames[depth], workspace.falls, 0.0
    frame.feature, frame.untried = NONE, 0
    for feature, span in enumerate(workspace.spans[depth]):
        least, favourite, fall_below, fall_above = -LOWEST, span.first, 0.0, 0.0
        for segment in range(span.first, span.stop):
            fall_below += falls[segment].up
            if workspace.removed[segment] > depth and falls[segment].loss < least:
                least, favourite = falls[segment].loss, segment
        workspace.cell[feature] = favourite - trees.offsets[feature]
        home = program.home[feature] if len(program.home) else NONE
        fall_at_home, merit, start, stop = 0.0, 0.0, span.first, span.stop
        for segment in range(span.first + 1, span.stop):
            here = falls[segment]
            fall_above += here.down
            fall_at_home += here.down if segment <= home else here.up
            product = (max(fall_below, 0.0) + _LEAST_FALL) * (fall_above + _LEAST_FALL)
            fall_below -= here.up
            if here.cuttable and product > merit and workspace.following[segment] == segment:
                merit, start = product, segment
        if home != NONE and span.count > 1 and workspace.removed[home] > depth:
            merit, start, stop = max(merit, 2 * fall_at_home**2), home, home + 1
        if merit > best:
            best, frame.feature, frame.start, frame.stop = merit, feature, start, stop
            frame.inside_first, frame.untried = start <= favourite < stop, 2
