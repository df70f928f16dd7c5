"""Coordinate ascent: a good cell at once, with no proof."""

from typing import NamedTuple

from ...analysis._kernels import fill_segment_margins
from ...model.trees import Ints, Trees
from ...support.compiling import lean_kernel
from ...support.numbers import Floats
from .constraints import TIE, assess, evaluate
from .layout import NONE, Program


class Neighbourhood(NamedTuple):
    """The memory of an ascent.

    Attributes
    ----------
    around : (segments, outputs)
        The margins one move away.
    values, moved : (forms,)
        The forms at the cell, and one move away.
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


@lean_kernel
def _beats(
    program: Program, new: tuple[float, float], old: tuple[float, float], nearer: bool
) -> bool:
    """Whether a verdict falls less short of the limits, scores higher, or ties and is nearer."""
    if new[0] or old[0]:
        return new[0] < old[0] * (1 - TIE)
    return new[1] > old[1] + TIE * (abs(old[1]) + program.scale) or (nearer and new[1] >= old[1])


@lean_kernel
def _find_moves(trees: Trees, program: Program, neighbourhood: Neighbourhood, cell: Ints) -> int:
    """Fill in each feature's best move; return the feature with the best of all, or ``NONE``."""
    here = best = assess(program, neighbourhood.values)
    for segment in range(len(neighbourhood.around)):
        for output in range(len(program.base)):
            neighbourhood.around[segment, output] = 0.0
    for output in range(len(program.base)):
        neighbourhood.margins[output] = 0.0
    fill_segment_margins(
        trees, cell, neighbourhood.scratch, neighbourhood.around, neighbourhood.margins
    )
    winner = NONE
    for feature in range(len(cell)):
        offset, anchor, own_best = trees.offsets[feature], neighbourhood.anchor[feature], here
        neighbourhood.favourites[feature] = cell[feature]
        for segment in range(trees.offsets[feature + 1] - offset):
            if not program.allowed[offset + segment]:
                continue
            for form in range(len(neighbourhood.values)):
                value, first = neighbourhood.values[form], program.terms_at[form, feature]
                for output in range(len(program.base)):
                    change = (
                        neighbourhood.around[offset + segment, output]
                        - neighbourhood.margins[output]
                    )
                    value += program.weights[form, output] * change
                if first != NONE:
                    value += program.terms[first + segment] - program.terms[first + cell[feature]]
                neighbourhood.moved[form] = value
            verdict = assess(program, neighbourhood.moved)
            nearer = abs(segment - anchor) < abs(neighbourhood.favourites[feature] - anchor)
            if _beats(program, verdict, own_best, nearer):
                own_best, neighbourhood.favourites[feature] = verdict, segment
        if neighbourhood.favourites[feature] != cell[feature] and _beats(
            program, own_best, best, winner == NONE
        ):
            best, winner = own_best, feature
    return winner


@lean_kernel
def climb(
    trees: Trees, program: Program, neighbourhood: Neighbourhood, cell: Ints, passes: int
) -> tuple[float, float]:
    """Improve a cell in place, and return its shortfall and score.

    Each pass makes the best move, then every other feature's best one that still helps. The
    verdict is that of `evaluate`, and never worsens. Unless the passes run out, no move helps.
    """
    verdict = evaluate(trees, program, cell, neighbourhood.margins, neighbourhood.values)
    for _ in range(passes):
        winner, moved = _find_moves(trees, program, neighbourhood, cell), False
        for step in range(len(cell) if winner != NONE else 0):
            feature = (winner + step) % len(cell)
            kept, cell[feature] = cell[feature], neighbourhood.favourites[feature]
            if kept != cell[feature]:
                tried = evaluate(trees, program, cell, neighbourhood.margins, neighbourhood.moved)
                anchor = neighbourhood.anchor[feature]
                if _beats(
                    program, tried, verdict, abs(cell[feature] - anchor) < abs(kept - anchor)
                ):
                    verdict, moved = tried, True
                    for form in range(len(neighbourhood.values)):
                        neighbourhood.values[form] = neighbourhood.moved[form]
                else:
                    cell[feature] = kept
        if not moved:
            break
    return verdict
