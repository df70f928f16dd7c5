"""The one task that local threads and Dask workers run: search some partitions for a while."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ...support.compiling import Elsewhere
from ..compile.problem import Incumbent, Partition, Problem
from ..kernels.descent import descend
from ..kernels.layout import FULL, LOWEST, NONE, PAUSED, PROPOSED
from .climbing import Climber
from .memory import child_domain, enter, new_workspace

# Edge updates between looks at the clock: a millisecond or two.
_WORK = 25_000
# The search's proposals make far better starts for an ascent than random cells do. A task spends
# this share of its first updates on such ascents, while a better cell prunes most and a user may
# be waiting for one, and the smaller share throughout.
_EARLY_WORK, _EARLY_SHARE, _SHARE = 500_000, 0.15, 0.02
# Smoothing pays in a search of this many updates, at nodes with this many edges per factor.
_SMOOTHING_WORK, _SMOOTHING_DEGREE = 200_000, 6.0

DESCENT_COMPILER = Elsewhere(descend)


def start_compiling(problem: Problem) -> None:
    """On the very first search, have the descent compiled while the ascent is compiled here."""
    trees, program = problem.trees, problem.program
    DESCENT_COMPILER.start(lambda: (trees, program, new_workspace(trees, program), _WORK))


@dataclass(frozen=True)
class Slice:
    """A task's result: a better incumbent if it found one, and what it left, largest first."""

    incumbent: Incumbent | None
    open: list[Partition]
    nodes: int


class Walk:
    """A depth-first search of some partitions, in order, that can pause and go on."""

    def __init__(self, problem: Problem, partitions: list[Partition], cutoff: float) -> None:
        self._problem = problem
        self._climber = Climber(problem, cutoff)
        self._queue = partitions[::-1]
        self._workspace = new_workspace(problem.trees, problem.program)
        self._room, self._ascent_work = 1, 0.0
        self._inside = False  # Whether the workspace holds an unfinished partition.

    @property
    def incumbent(self) -> Incumbent | None:
        """The incumbent that this walk has found."""
        return self._climber.incumbent

    @property
    def is_over(self) -> bool:
        return not (self._inside or self._queue)

    @property
    def bound(self) -> float:
        """A score that nothing in its partitions exceeds, unless it was donated."""
        frames = self._frames()
        bounds = frames["bound"][frames["untried"] > 0].tolist()
        return max([self._climber.score, *bounds, *(p.bound for p in self._queue)])

    def learn(self, score: float) -> None:
        """Prune with a score that was reached elsewhere."""
        self._climber.score = max(self._climber.score, score)

    def work(self, seconds: float, stop: Callable[[], bool] | None = None) -> None:
        """Search until time is up or ``stop``, called every millisecond or two, says so.

        Some progress is made however short the time.
        """
        deadline = time.monotonic() + seconds
        while self._inside or self._enter_next():
            self._step()
            due = bool(stop and stop()) or time.monotonic() >= deadline
            # Handing back a partition that has not been split would be no progress.
            if due and (not self._inside or self._has_split()):
                return

    def donate(self) -> Partition | None:
        """Give up the largest part of what is left, unless that is all of it."""
        if self._queue and (self._inside or len(self._queue) > 1):
            return self._queue.pop()
        frames = self._frames()
        untried = frames["untried"] * (frames["bound"] > self._climber.score)
        if untried.sum() < 2:
            return None
        depth = int(untried.nonzero()[0][0])
        frames["untried"][depth] -= 1
        return self._child(depth, int(frames["untried"][depth]))

    def result(self) -> Slice:
        """What it has found, and everything that it has not searched."""
        left = [p for p in self._children() + self._queue[::-1] if p.bound > self._climber.score]
        return Slice(self.incumbent, left, int(self._workspace.status["nodes"][0]))

    def _enter_next(self) -> bool:
        while self._queue and not self._inside:
            partition = self._queue.pop()
            if partition.bound > self._climber.score:
                trees, program = self._problem.trees, self._problem.program
                enter(trees, program, self._workspace, partition.domain, partition.bound)
                self._inside = True
        return self._inside

    def _step(self) -> None:
        trees, program, workspace, climber = (
            self._problem.trees,
            self._problem.program,
            self._workspace,
            self._climber,
        )
        status = workspace.status[0]
        status["cutoff"] = max(climber.score, LOWEST)
        is_long = status["work"] >= _SMOOTHING_WORK
        status["smoothing_degree"] = _SMOOTHING_DEGREE if is_long else math.inf
        reason = descend(trees, program, workspace, _WORK)
        earned = _EARLY_SHARE * min(status["work"], _EARLY_WORK) + _SHARE * status["work"]
        may_climb = reason == PAUSED and status["depth"] and self._ascent_work < earned
        if reason == PROPOSED or may_climb:
            climber.offer(workspace.cell)
            self._ascent_work += climber.pass_work / 3
        if reason == FULL:
            self._queue += self._children()
            if not self._has_split():
                self._room *= 2
                self._workspace = new_workspace(trees, program, self._room)._replace(
                    status=workspace.status
                )
        self._inside = reason in (PAUSED, PROPOSED)

    def _frames(self) -> NDArray[Any]:
        return self._workspace.frames[
            : self._workspace.status["depth"][0] + 1 if self._inside else 0
        ]

    def _has_split(self) -> bool:
        return bool((self._frames()["feature"] != NONE).any())

    def _children(self) -> list[Partition]:
        """Every child on the stack that has not been searched, shallowest first."""
        counts = self._frames()["untried"].tolist()
        return [self._child(depth, turn) for depth, n in enumerate(counts) for turn in range(n)]

    def _child(self, depth: int, turn: int) -> Partition:
        return Partition(*child_domain(self._workspace, self._problem.trees.offsets, depth, turn))


def explore(problem: Problem, partitions: list[Partition], cutoff: float, seconds: float) -> Slice:
    """Search partitions for a while, and hand back what is left."""
    walk = Walk(problem, partitions, cutoff)
    walk.work(seconds)
    return walk.result()
