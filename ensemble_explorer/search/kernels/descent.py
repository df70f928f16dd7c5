"""Depth-first branch and bound."""

from ...model.trees import Trees
from ...support.compiling import inner_kernel, lean_kernel
from .assembly import assemble
from .branching import choose, clear_votes, vote_falls, vote_losses
from .criteria import evaluate, judge, needed_value, row_floor, row_slack, value_of
from .layout import FINISHED, FULL, LOWEST, NONE, PAUSED, PROPOSED, Goal, Space
from .messages import relax
from .narrowing import narrow
from .prices import price_offset, reprice

# Near a partition's root, a node is bounded again instead of split while its prices are far off.
_PRICING_DEPTH = 8


@inner_kernel
def _bound_rows(goal: Goal, space: Space, depth: int) -> bool:
    """Bound every row of a node. False as soon as a criterion cannot be met."""
    bounds = space.bounds[depth]
    for criterion in goal.criteria:
        needed = needed_value(goal, criterion, space.status[0].best)
        for row in range(criterion.first, criterion.stop):
            floor = space.rows[depth, row].floor = row_floor(criterion, needed, bounds, row)
            gap = row_slack(criterion, needed, bounds, row)
            bound = relax(space, depth, row, price_offset(goal, space, depth, row), gap)
            bounds[row] = min(bounds[row], bound)
            if bounds[row] < floor or value_of(criterion, bounds) < needed:
                return False
        for row in range(criterion.first, criterion.stop):
            slack = min(
                row_slack(criterion, needed, bounds, row),
                bounds[row] - space.rows[depth, row].floor,
            )
            slack = min(slack, goal.sizes[row]) if needed < LOWEST / 2 else slack
            space.rows[depth, row].slack = max(slack, 1e-12 * goal.sizes[row])
    return True


@inner_kernel
def _plan(trees: Trees, goal: Goal, space: Space, depth: int) -> None:
    """Set the prices for a node's children, its split and its proposal."""
    n_rows, n_features, hurried = len(space.values), len(space.cell), False
    for row in range(n_rows if len(goal.budgets) else 0):
        if space.blocks[row * n_features].first < space.blocks[(row + 1) * n_features - 1].stop:
            clear_votes(goal, space, depth)
            vote_losses(space, row, 1.0)
            hurried |= reprice(trees, goal, space, depth, row, space.rows[depth, row].slack)
        else:
            for budget in range(len(goal.budgets)):
                space.prices[depth, row, budget] = 0.0
    clear_votes(goal, space, depth)
    for row in range(n_rows):
        slack = space.rows[depth, row].slack
        vote_falls(space, depth, row, slack)
        vote_losses(space, row, slack)
    choose(trees, goal, space, depth)
    level, unsplit = space.levels[depth], space.levels[depth - 1].feature == NONE
    if hurried and level.untried and unsplit and depth < _PRICING_DEPTH:
        level.feature, level.untried = NONE, 1


@lean_kernel
def descend(trees: Trees, goal: Goal, space: Space, work: int) -> int:
    """Search on for about ``work`` updates of an edge, and return why it stopped.

    After ``PROPOSED``, ``space.cell`` beats ``status.best``; the caller accepts it by raising
    that. After ``FULL`` the search cannot go deeper, and the open levels remain to be searched.
    """
    status, levels = space.status[0], space.levels
    pause = status.work + work
    while status.work < pause:
        while not levels[status.depth].untried or levels[status.depth].bound <= status.best:
            if not status.depth:
                return FINISHED
            status.depth -= 1
        depth = status.depth + 1
        if depth == len(levels):
            return FULL
        status.nodes += 1
        status.work += len(space.degrees) + len(space.removed) // 16
        if not narrow(goal, space, depth):
            continue
        if not assemble(trees, goal, space, depth):
            levels[depth - 1].untried += 1
            return FULL
        if not _bound_rows(goal, space, depth):
            continue
        levels[depth].bound = min(levels[depth - 1].bound, judge(goal, space.bounds[depth])[1])
        _plan(trees, goal, space, depth)
        status.depth = depth
        shortfall, score = evaluate(trees, goal, space.cell, space.margins, space.values)
        if not shortfall and score > status.best:
            return PROPOSED
    return PAUSED
