"""Good cells without a proof: coordinate ascent."""

import math

import numpy as np

from ...model.features import Segments
from ..compile.problem import Incumbent, Problem
from ..kernels.ascent import climb
from ..kernels.layout import Program
from .memory import new_neighbourhood

# An ascent ends after looking at about this many segments and trees: some milliseconds.
_WORK = 2_000_000
_TREE_WORK = 50


class Climber:
    """Improves cells, and keeps the best one that obeys every limit and beats ``score``."""

    def __init__(self, problem: Problem, score: float = -math.inf) -> None:
        self.problem, self.score = problem, score
        self.incumbent: Incumbent | None = None
        self._neighbourhood = new_neighbourhood(problem.program)
        segments = len(problem.program.allowed) * len(problem.program.weights)
        self.pass_work = segments + _TREE_WORK * len(problem.trees.output)
        self._passes = max(1, _WORK // self.pass_work)

    def offer(self, cell: Segments, anchor: Segments | None = None) -> None:
        """Climb from an allowed cell, preferring ``anchor``'s side of every tie."""
        problem = self.problem
        self._neighbourhood.anchor[:] = cell if anchor is None else anchor
        if self._consider(cell, problem.program):
            # The ascent knows the relations only roughly; try again without moving their features.
            pinned = np.repeat(problem.program.verified, np.diff(problem.trees.offsets))
            allowed = problem.program.allowed & ~pinned
            allowed.flags.writeable = False
            self._consider(cell, problem.program._replace(allowed=allowed))

    def _consider(self, cell: Segments, program: Program) -> bool:
        """Keep the summit above a cell if it is the best; return whether relations spoilt it."""
        problem, summit = self.problem, cell.copy()
        shortfall, score = climb(problem.trees, program, self._neighbourhood, summit, self._passes)
        if shortfall or score <= self.score:
            return False
        penalty = problem.relations.penalty(summit) if problem.relations else 0.0
        if score - penalty > self.score:
            self.score = score - penalty
            self.incumbent = Incumbent(self.score, summit)
        return penalty > 0
