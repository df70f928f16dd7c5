"""Good cells without a proof: coordinate ascent."""

import math

import numpy as np

from ...model.features import Segments
from ..compile.problem import Candidate, Problem
from ..kernels.ascent import climb
from ..kernels.layout import Goal
from .memory import new_slope

# An ascent ends after looking at about this many segments and trees: some milliseconds.
_WORK = 2_000_000
_TREE_WORK = 50


class Climber:
    """Improves cells, and keeps the best one that obeys every limit and beats ``score``."""

    def __init__(self, problem: Problem, score: float = -math.inf) -> None:
        self.problem, self.score = problem, score
        self.best: Candidate | None = None
        self._slope = new_slope(problem.goal)
        segments = len(problem.goal.allowed) * len(problem.goal.weights)
        self.pass_work = segments + _TREE_WORK * len(problem.trees.output)
        self._passes = max(1, _WORK // self.pass_work)

    def offer(self, cell: Segments, anchor: Segments | None = None) -> None:
        """Climb from an allowed cell, preferring ``anchor``'s side of every tie."""
        problem = self.problem
        self._slope.anchor[:] = cell if anchor is None else anchor
        if self._consider(cell, problem.goal):
            # The ascent knows the relations only roughly; try again without moving their features.
            pinned = np.repeat(problem.goal.verified, np.diff(problem.trees.offsets))
            allowed = problem.goal.allowed & ~pinned
            allowed.flags.writeable = False
            self._consider(cell, problem.goal._replace(allowed=allowed))

    def _consider(self, cell: Segments, goal: Goal) -> bool:
        """Keep the summit above a cell if it is the best; return whether relations spoilt it."""
        problem, summit = self.problem, cell.copy()
        shortfall, score = climb(problem.trees, goal, self._slope, summit, self._passes)
        if shortfall or score <= self.score:
            return False
        penalty = problem.relations.penalty(summit) if problem.relations else 0.0
        if score - penalty > self.score:
            self.score = score - penalty
            self.best = Candidate(self.score, summit)
        return penalty > 0
