"""From the forms' values, or bounds on them, to a score; and back from a score to a form."""

import math
from typing import Any

from ...model._kernels import find_leaf
from ...model.trees import Ints, Trees
from ...support.compiling import lean_kernel
from ...support.numbers import Floats
from .layout import LOWEST, NONE, PLAIN, RANKED, SOFT_MAX, Program

# Scores closer than this share of their usual size are ties.
TIE = 1e-10


@lean_kernel
def value_of(constraint: Any, values: Floats) -> float:
    """A constraint's value, given all forms' values.

    Its one form; ``log(sum(exp(v)))``; ``-log(sum(exp(-v)))``; or the ``rank``-th highest of ``v``.
    """
    own = values[constraint.first : constraint.stop]
    if constraint.kind == PLAIN:
        return own[0]
    if constraint.kind == RANKED:
        chosen = LOWEST
        for value in own:
            reaching = 0
            for other in own:
                reaching += other >= value
            chosen = max(chosen, value) if reaching >= constraint.rank else chosen
        return chosen
    sign, peak, total = 1.0 if constraint.kind == SOFT_MAX else -1.0, LOWEST, 0.0
    for value in own:
        peak = max(peak, sign * value)
    for value in own:
        total += math.exp(sign * value - peak)
    return sign * (peak + math.log(total))


@lean_kernel
def assess(program: Program, values: Floats) -> tuple[float, float]:
    """By how much the forms' values fall short of the limits, and their score.

    With ``excess = value - rhs``: the sum of ``max(-excess, 0)`` over the constraints without a
    weight, and the least ``excess / weight`` among the others. Raising a form worsens neither.
    """
    shortfall, score = 0.0, -LOWEST
    for constraint in program.constraints:
        excess = value_of(constraint, values) - constraint.rhs
        if constraint.weight:
            score = min(score, excess / constraint.weight)
        else:
            shortfall -= min(excess, 0.0)
    return shortfall, score


@lean_kernel
def needed_value(program: Program, constraint: Any, cutoff: float) -> float:
    """What a constraint must reach in a cell that beats the best score."""
    return constraint.rhs + constraint.weight * (cutoff + TIE * (abs(cutoff) + program.scale))


@lean_kernel
def form_floor(constraint: Any, needed: float, bounds: Floats, form: int) -> float:
    """What one form must reach for its constraint to, were the other forms at their bounds."""
    if constraint.kind == PLAIN or needed < LOWEST / 2:
        return needed
    sign, others = 1.0 if constraint.kind == SOFT_MAX else -1.0, 0.0
    for other in range(constraint.first, constraint.stop):
        if other != form and constraint.kind == RANKED:
            others += bounds[other] >= needed
        elif other != form:
            others += math.exp(sign * (bounds[other] - needed))
    if constraint.kind == RANKED:
        return LOWEST if others >= constraint.rank else needed
    # Rounding must not raise the floor, and it would most where the others nearly suffice.
    rest = 1 - others - sign * 1e-14 * (1 + abs(needed))
    return needed + sign * math.log(rest) if rest > 0 else sign * LOWEST


@lean_kernel
def form_slack(constraint: Any, needed: float, bounds: Floats, form: int) -> float:
    """Roughly how far one form must fall for its constraint to fail, by its share in that."""
    value = value_of(constraint, bounds)
    if constraint.kind == RANKED:
        return bounds[form] - needed if bounds[form] >= needed else 1e250
    return min(value - needed, 1e250) * math.exp(min(abs(bounds[form] - value), 15.0))


@lean_kernel
def evaluate(
    trees: Trees, program: Program, cell: Ints, margins: Floats, values: Floats
) -> tuple[float, float]:
    """`assess` a cell, leaving its margins and its forms' values in the arrays given.

    ``margins = base + sum(leaves)`` and ``values = weights @ margins + sum(terms)``.
    """
    for output in range(len(margins)):
        margins[output] = program.base[output]
    for tree in range(len(trees.output)):
        leaf = find_leaf(trees, trees.roots[tree], cell)
        for k in range(trees.width[tree]):
            margins[trees.output[tree] + k] += trees.value[leaf, k]
    for form in range(len(values)):
        value = 0.0
        for output in range(len(margins)):
            value += program.weights[form, output] * margins[output]
        for feature in range(len(cell)):
            if program.terms_at[form, feature] != NONE:
                value += program.terms[program.terms_at[form, feature] + cell[feature]]
        values[form] = value
    return assess(program, values)
