"""Lagrange multipliers on budgets, so that a form's bound knows that its features compete for them.

Wherever a budget holds, adding ``multiplier * (budget - its floor)`` to a form cannot lower it.
Every multiplier from 0 up therefore gives a true bound, and a good one gives a much lower bound.
"""

from ...model.trees import Trees
from ...support.compiling import lean_kernel
from .constraints import needed_value
from .layout import LOWEST, NONE, Program, Workspace

_STEP = 1.2
_MOST_STEPS = 3


@lean_kernel
def multiplier_offset(program: Program, workspace: Workspace, depth: int, form: int) -> float:
    """The part of the relaxation that does not depend on the cell: ``-multipliers @ floors``."""
    offset = 0.0
    for budget, index in enumerate(program.budgets):
        if workspace.multipliers[depth, form, budget]:
            floor = needed_value(program, program.constraints[index], workspace.status[0].cutoff)
            offset -= workspace.multipliers[depth, form, budget] * floor
    return offset


@lean_kernel
def _budget_at(
    trees: Trees, program: Program, workspace: Workspace, depth: int, source: int, change: float
) -> float:
    """A budget's value if each feature went where the priced form would then be highest."""
    value = 0.0
    for feature, span in enumerate(workspace.spans[depth]):
        first = program.terms_at[source, feature]
        if first != NONE:
            best, chosen = LOWEST, 0.0
            for segment in range(span.first, span.stop):
                term = program.terms[first + segment - trees.offsets[feature]]
                worth = change * term - workspace.falls[segment].loss
                if workspace.removed[segment] > depth and worth > best:
                    best, chosen = worth, term
            value += chosen
    return value


@lean_kernel
def update_multipliers(
    trees: Trees, program: Program, workspace: Workspace, depth: int, form: int, slack: float
) -> bool:
    """Move a form's multipliers for the node's children, given its losses in ``workspace.falls``.

    Returns whether one has moved as far as it may at once.
    """
    hurried = False
    for budget, index in enumerate(program.budgets):
        source = program.constraints[index].first
        floor = needed_value(program, program.constraints[index], workspace.status[0].cutoff)
        old = multiplier = workspace.multipliers[depth, form, budget]
        shortfall = floor - _budget_at(trees, program, workspace, depth, source, -1e-6 * old)
        if shortfall > 0 and not old:
            multiplier, hurried = 0.1 * slack / shortfall, True
        elif old:
            factor, steps = _STEP if shortfall > 0 else 1 / _STEP, 0
            while steps < _MOST_STEPS:
                value = _budget_at(
                    trees, program, workspace, depth, source, multiplier * factor - old
                )
                if (value < floor) != (shortfall > 0):
                    break
                multiplier, steps = multiplier * factor, steps + 1
            if steps == _MOST_STEPS:
                hurried = True
                # A multiplier on a budget that no longer binds only loosens the bound.
                multiplier = 0.0 if -shortfall * multiplier > 2 * slack else multiplier
        workspace.multipliers[depth, form, budget] = multiplier
    return hurried
