"""Prices on budgets, so that a row's bound knows that its features compete for them.

Wherever a budget holds, adding ``price * (budget - its floor)`` to a row cannot lower it. Every
price from 0 up therefore gives a true bound, and a good one gives a much lower bound.
"""

from ...model.trees import Trees
from ...support.compiling import inner_kernel
from .criteria import needed_value
from .layout import LOWEST, NONE, Goal, Space

_STEP = 1.2
_MOST_STEPS = 3


@inner_kernel
def price_offset(goal: Goal, space: Space, depth: int, row: int) -> float:
    """The part of a row's prices that does not depend on the cell."""
    offset = 0.0
    for budget, index in enumerate(goal.budgets):
        if space.prices[depth, row, budget]:
            floor = needed_value(goal, goal.criteria[index], space.status[0].best)
            offset -= space.prices[depth, row, budget] * floor
    return offset


@inner_kernel
def _budget_at(
    trees: Trees, goal: Goal, space: Space, depth: int, source: int, change: float
) -> float:
    """A budget's value if each feature went where the priced row would then be highest."""
    value = 0.0
    for feature, span in enumerate(space.spans[depth]):
        first = goal.terms_at[source, feature]
        if first != NONE:
            best, chosen = LOWEST, 0.0
            for segment in range(span.first, span.stop):
                term = goal.terms[first + segment - trees.offsets[feature]]
                worth = change * term - space.votes[segment].loss
                if space.removed[segment] > depth and worth > best:
                    best, chosen = worth, term
            value += chosen
    return value


@inner_kernel
def reprice(trees: Trees, goal: Goal, space: Space, depth: int, row: int, slack: float) -> bool:
    """Move a row's prices for the node's children, given its losses in ``space.votes``.

    Returns whether one has moved as far as it may at once.
    """
    hurried = False
    for budget, index in enumerate(goal.budgets):
        source = goal.criteria[index].first
        floor = needed_value(goal, goal.criteria[index], space.status[0].best)
        old = price = space.prices[depth, row, budget]
        shortfall = floor - _budget_at(trees, goal, space, depth, source, -1e-6 * old)
        if shortfall > 0 and not old:
            price, hurried = 0.1 * slack / shortfall, True
        elif old:
            factor, steps = _STEP if shortfall > 0 else 1 / _STEP, 0
            while steps < _MOST_STEPS:
                value = _budget_at(trees, goal, space, depth, source, price * factor - old)
                if (value < floor) != (shortfall > 0):
                    break
                price, steps = price * factor, steps + 1
            if steps == _MOST_STEPS:
                hurried = True
                # A price on a budget that no longer binds only loosens the bound.
                price = 0.0 if -shortfall * price > 2 * slack else price
        space.prices[depth, row, budget] = price
    return hurried
