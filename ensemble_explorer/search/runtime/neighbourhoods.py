"""Raising the incumbent of a long search, by large neighbourhood search.

A weak incumbent multiplies the nodes of a proof, and depth-first work may meet the optimum late.
Holding some features where the incumbent has them leaves a far easier problem, whose solution
can move many features at once, as the ascent cannot. Only its incumbent is kept.
"""

import math
from random import Random

from ..compile.problem import Partition, Problem
from .frontier import Frontier
from .walk import Slice

# Shorter searches need no help. Longer ones give this share of their time up to twice the moment
# of the latest new incumbent, and the smaller share throughout.
_FIRST_SECONDS, _EARLY_SHARE, _SHARE = 0.3, 0.08, 0.01
_SHORTEST, _LONGEST = 0.02, 1.0
_FIRST_HELD, _MOST_HELD, _STEP = 0.3, 0.9, 1.15


class NeighbourhoodSearch:
    """Decides when to search around the incumbent, where, and for how long. One runs at a time."""

    def __init__(self, problem: Problem, frontier: Frontier) -> None:
        self.is_running = False
        self._problem, self._frontier = problem, frontier
        self._held = _FIRST_HELD  # The chance that a feature is held; about half get solved.
        self._score, self._improved = frontier.score, _FIRST_SECONDS
        self._spent = self._started = 0.0

    def start(self, elapsed: float, slots: int) -> tuple[Partition, float] | None:
        """A neighbourhood and the seconds for it, if one is due."""
        incumbent = self._frontier.incumbent
        if self.is_running or elapsed < _FIRST_SECONDS or incumbent is None:
            return None
        if incumbent.score > self._score:
            self._score, self._improved = incumbent.score, elapsed
        earned = _EARLY_SHARE * min(elapsed, 2 * self._improved) + _SHARE * elapsed
        if self._spent >= earned * slots:
            return None
        self.is_running, self._started = True, elapsed
        random = Random(elapsed)  # Not the global one, whose sequence is the user's.
        held = [random.random() < self._held for _ in incumbent.cell]
        seconds = min(max(elapsed / 50, _SHORTEST), _LONGEST)
        return self._problem.around(incumbent.cell, held), seconds

    def settle(self, result: Slice, elapsed: float) -> None:
        """Take in the running neighbourhood's result."""
        self._frontier.receive(Slice(result.incumbent, [], result.nodes))
        self._held = min(self._held * _STEP, _MOST_HELD) if result.open else self._held / _STEP
        self._spent += elapsed - self._started
        self.is_running = False

    def give_up(self) -> None:
        """The running neighbourhood was lost; try no other."""
        self.is_running, self._spent = False, math.inf
