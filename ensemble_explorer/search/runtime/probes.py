"""Lowering the bound of a long search.

Depth-first work leaves the largest partitions, and so the highest bounds, for last. But ruling out
everything above some score is far quicker than a proof, if that score is well above the best. A
probe is a task that tries this from the root; it shares nothing with the search except its result.
"""

import math

from .frontier import Frontier
from .walk import Slice

# Searches shorter than this are not worth slowing, and longer ones give probes this share.
_FIRST_SECONDS, _SHARE = 0.4, 0.1
_SHORTEST, _LONGEST = 0.02, 2.0
_SMALLEST_STEP = 0.005


class Prober:
    """Decides when to probe, at which score, and for how long. One probe runs at a time."""

    def __init__(self, frontier: Frontier) -> None:
        self.is_running = False
        self._frontier = frontier
        self._step = 0.25  # The share of the gap that the next probe tries to rule out.
        self._needed = _SHORTEST
        self._spent = self._started = self._ceiling = 0.0

    def start(self, elapsed: float, slots: int) -> tuple[float, float] | None:
        """The score to beat and the seconds for a probe, if one is due."""
        credit = _SHARE * elapsed * slots - self._spent
        if self.is_running or elapsed < _FIRST_SECONDS or credit < self._needed:
            return None
        gap = self._frontier.bound - self._frontier.score
        if self._step < _SMALLEST_STEP or not math.isfinite(gap):
            return None
        self.is_running, self._started = True, elapsed
        self._ceiling = self._frontier.bound - self._step * gap
        return self._ceiling, min(credit, _LONGEST, elapsed / 2)

    def settle(self, result: Slice, elapsed: float) -> None:
        """Take in the running probe's result."""
        frontier, took = self._frontier, elapsed - self._started
        frontier.receive(Slice(result.incumbent, [], result.nodes))
        frontier.cap(max([self._ceiling, frontier.score, *(p.bound for p in result.open)]))
        self.is_running = False
        self._spent += took
        # Each step down costs a multiple of the one before.
        self._needed = min(max(2 * took, _SHORTEST), _LONGEST)
        if result.open:
            self._step /= 2

    def give_up(self) -> None:
        """The running probe was lost; try no other."""
        self.is_running, self._step = False, 0.0
