"""Coordinate ascent: a good cell at once, with no proof."""

from typing import NamedTuple

from ...analysis._kernels import fill_segment_margins
from ...model.trees import Ints, Trees
from ...support.compiling import inner_kernel, lean_kernel
from ...support.numbers import Floats
from .criteria import TIE, evaluate, judge
from .layout import NONE, Goal


class Slope(NamedTuple):
    """The memory of an ascent.

    Attributes
    ----------
    around : (segments, outputs)
        The margins one move away.
    values, moved : (rows,)
        The rows at the cell, and one move away.
    favourites, anchor : (features,)
        Each feature's best move, and the cell that is preferred among equally good ones.
    """

    around: Floats
    margins: Floats
    values: Floats
    moved: Floats
    favourites: Ints
    anchor: Ints
    scratch: Ints


@inner_kernel
def _beats(goal: Goal, new: tuple[float, float], old: tuple[float, float], nearer: bool) -> bool:
    """Whether a verdict falls less short of the limits, scores higher, or ties and is nearer."""
    if new[0] or old[0]:
        return new[0] < old[0] * (1 - TIE)
    return new[1] > old[1] + TIE * (abs(old[1]) + goal.scale) or (nearer and new[1] >= old[1])


@inner_kernel
def _find_moves(trees: Trees, goal: Goal, slope: Slope, cell: Ints) -> int:
    """Fill in each feature's best move; return the feature with the best of all, or ``NONE``."""
    here = best = judge(goal, slope.values)
    for segment in range(len(slope.around)):
        for output in range(len(goal.base)):
            slope.around[segment, output] = 0.0
    for output in range(len(goal.base)):
        slope.margins[output] = 0.0
    fill_segment_margins(trees, cell, slope.scratch, slope.around, slope.margins)
    winner = NONE
    for feature in range(len(cell)):
        offset, anchor, own_best = trees.offsets[feature], slope.anchor[feature], here
        slope.favourites[feature] = cell[feature]
        for segment in range(trees.offsets[feature + 1] - offset):
            if not goal.allowed[offset + segment]:
                continue
            for row in range(len(slope.values)):
                value, first = slope.values[row], goal.terms_at[row, feature]
                for output in range(len(goal.base)):
                    change = slope.around[offset + segment, output] - slope.margins[output]
                    value += goal.weights[row, output] * change
                if first != NONE:
                    value += goal.terms[first + segment] - goal.terms[first + cell[feature]]
                slope.moved[row] = value
            verdict = judge(goal, slope.moved)
            nearer = abs(segment - anchor) < abs(slope.favourites[feature] - anchor)
            if _beats(goal, verdict, own_best, nearer):
                own_best, slope.favourites[feature] = verdict, segment
        if slope.favourites[feature] != cell[feature] and _beats(
            goal, own_best, best, winner == NONE
        ):
            best, winner = own_best, feature
    return winner


@lean_kernel
def climb(trees: Trees, goal: Goal, slope: Slope, cell: Ints, passes: int) -> tuple[float, float]:
    """Improve a cell in place, and return its shortfall and score.

    Each pass makes the best move, then every other feature's best one that still helps.
    """
    verdict = evaluate(trees, goal, cell, slope.margins, slope.values)
    for _ in range(passes):
        winner, moved = _find_moves(trees, goal, slope, cell), False
        for step in range(len(cell) if winner != NONE else 0):
            feature = (winner + step) % len(cell)
            kept, cell[feature] = cell[feature], slope.favourites[feature]
            if kept != cell[feature]:
                tried = evaluate(trees, goal, cell, slope.margins, slope.moved)
                anchor = slope.anchor[feature]
                if _beats(goal, tried, verdict, abs(cell[feature] - anchor) < abs(kept - anchor)):
                    verdict, moved = tried, True
                    for row in range(len(slope.values)):
                        slope.values[row] = slope.moved[row]
                else:
                    cell[feature] = kept
        if not moved:
            break
    return verdict
