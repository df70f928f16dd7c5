"""Good cells without a proof: coordinate ascent, restarted from disturbed summits."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.features import Segments
from .kernels.ascent import climb
from .memory import new_slope
from .problem import Candidate, Problem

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
        self._passes = max(1, _WORK // (segments + _TREE_WORK * len(problem.trees.output)))
        self._summit: tuple[tuple[float, float], Segments] | None = None

    def offer(self, cell: Segments, anchor: Segments | None = None) -> None:
        """Climb from an allowed cell, preferring ``anchor``'s side of every tie."""
        problem = self.problem
        self._slope.anchor[:] = cell if anchor is None else anchor
        if self._consider(cell, problem.goal, self._passes):
            # The ascent knows the relations only roughly; try again without moving their features.
            pinned = np.repeat(problem.goal.verified, np.diff(problem.trees.offsets))
            allowed = problem.goal.allowed & ~pinned
            allowed.flags.writeable = False
            self._consider(cell, problem.goal._replace(allowed=allowed), self._passes)

    def _consider(self, cell: Segments, goal: Any, passes: int) -> bool:
        """Keep the summit above a cell if it is the best; return whether relations spoilt it."""
        problem, summit = self.problem, cell.copy()
        shortfall, score = climb(problem.trees, goal, self._slope, summit, passes)
        if self._summit is None or (-shortfall, score) >= self._summit[0]:
            self._summit = (-shortfall, score), summit
        if shortfall or score <= self.score:
            return False
        penalty = problem.placer.penalty(summit) if problem.placer else 0.0
        if score - penalty > self.score:
            self.score = score - penalty
            self.best = Candidate(self.score, summit)
        return penalty > 0

    def restart(self, fallback: Segments) -> None:
        """Throw a few features of the highest summit elsewhere, and climb again."""
        cell = (fallback if self._summit is None else self._summit[1]).copy()
        random, features, segments, starts, counts = self._choices
        if len(features):
            thrown = random.integers(len(features), size=random.integers(2, 4 + len(features) // 4))
            picked = segments[starts[thrown] + random.integers(counts[thrown])]
            cell[features[thrown]] = picked - self.problem.trees.offsets[features[thrown]]
        self.offer(cell)

    @cached_property
    def _choices(
        self,
    ) -> tuple[np.random.Generator, NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The free features, all allowed segments, and where each free feature's lie in those."""
        segments = np.flatnonzero(self.problem.goal.allowed)
        ends = segments.searchsorted(self.problem.trees.offsets)
        counts = np.diff(ends)
        free = np.flatnonzero(counts > 1)
        return np.random.default_rng(0), free, segments, ends[free], counts[free]
