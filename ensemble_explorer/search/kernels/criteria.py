"""From the rows' values, or bounds on them, to a score; and back from a score to a row."""

import math
from typing import Any

from ...model._kernels import find_leaf
from ...model.trees import Ints, Trees
from ...support.compiling import inner_kernel
from ...support.numbers import Floats
from .layout import LOWEST, NONE, PLAIN, RANKED, SOFT_MAX, Goal

# Scores closer than this share of their usual size are ties.
TIE = 1e-10


@inner_kernel
def value_of(criterion: Any, values: Floats) -> float:
    """A criterion's value, given all rows' values."""
    own = values[criterion.first : criterion.stop]
    if criterion.kind == PLAIN:
        return own[0]
    if criterion.kind == RANKED:
        chosen = LOWEST
        for value in own:
            reaching = 0
            for other in own:
                reaching += other >= value
            chosen = max(chosen, value) if reaching >= criterion.rank else chosen
        return chosen
    sign, peak, total = 1.0 if criterion.kind == SOFT_MAX else -1.0, LOWEST, 0.0
    for value in own:
        peak = max(peak, sign * value)
    for value in own:
        total += math.exp(sign * value - peak)
    return sign * (peak + math.log(total))


@inner_kernel
def judge(goal: Goal, values: Floats) -> tuple[float, float]:
    """By how much the rows' values fall short of the limits, and their score."""
    shortfall, score = 0.0, -LOWEST
    for criterion in goal.criteria:
        excess = value_of(criterion, values) - criterion.level
        if criterion.weight:
            score = min(score, excess / criterion.weight)
        else:
            shortfall -= min(excess, 0.0)
    return shortfall, score


@inner_kernel
def needed_value(goal: Goal, criterion: Any, best: float) -> float:
    """What a criterion must reach in a cell that beats the best score."""
    return criterion.level + criterion.weight * (best + TIE * (abs(best) + goal.scale))


@inner_kernel
def row_floor(criterion: Any, needed: float, bounds: Floats, row: int) -> float:
    """What one row must reach for its criterion to, were the other rows at their bounds."""
    if criterion.kind == PLAIN or needed < LOWEST / 2:
        return needed
    sign, others = 1.0 if criterion.kind == SOFT_MAX else -1.0, 0.0
    for other in range(criterion.first, criterion.stop):
        if other != row and criterion.kind == RANKED:
            others += bounds[other] >= needed
        elif other != row:
            others += math.exp(sign * (bounds[other] - needed))
    if criterion.kind == RANKED:
        return LOWEST if others >= criterion.rank else needed
    # Rounding must not raise the floor, and it would most where the others nearly suffice.
    rest = 1 - others - sign * 1e-14 * (1 + abs(needed))
    return needed + sign * math.log(rest) if rest > 0 else sign * LOWEST


@inner_kernel
def row_slack(criterion: Any, needed: float, bounds: Floats, row: int) -> float:
    """Roughly how far one row must fall for its criterion to fail, by its share in that."""
    value = value_of(criterion, bounds)
    if criterion.kind == RANKED:
        return bounds[row] - needed if bounds[row] >= needed else 1e250
    return min(value - needed, 1e250) * math.exp(min(abs(bounds[row] - value), 15.0))


@inner_kernel
def evaluate(
    trees: Trees, goal: Goal, cell: Ints, margins: Floats, values: Floats
) -> tuple[float, float]:
    """`judge` a cell, leaving its margins and its rows' values in the arrays given."""
    for output in range(len(margins)):
        margins[output] = goal.base[output]
    for tree in range(len(trees.output)):
        leaf = find_leaf(trees, trees.roots[tree], cell)
        for k in range(trees.width[tree]):
            margins[trees.output[tree] + k] += trees.value[leaf, k]
    for row in range(len(values)):
        value = 0.0
        for output in range(len(margins)):
            value += goal.weights[row, output] * margins[output]
        for feature in range(len(cell)):
            if goal.terms_at[row, feature] != NONE:
                value += goal.terms[goal.terms_at[row, feature] + cell[feature]]
        values[row] = value
    return judge(goal, values)
