"""The one task that local threads and Dask workers run: search some partitions for a while."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from .climbing import Climber
from .kernels.descent import descend
from .kernels.layout import FINISHED, FULL, LOWEST, NONE, PAUSED, PROPOSED
from .memory import enter, new_space, open_domains
from .problem import Candidate, Partition, Problem

# Edge updates between looks at the clock: a millisecond or two.
_WORK = 25_000
# The search's proposals make far better starts for an ascent than random cells do. A task spends
# this share of its first updates on such ascents, while a better cell prunes most and a user may
# be waiting for one, and the smaller share throughout.
_EARLY_WORK, _EARLY_SHARE, _SHARE = 500_000, 0.15, 0.02


@dataclass(frozen=True)
class Slice:
    """A task's result: a better candidate if it found one, and what it left, largest first."""

    best: Candidate | None
    open: list[Partition]
    nodes: int


def explore(
    problem: Problem,
    partitions: list[Partition],
    best_score: float,
    seconds: float,
    stop: Callable[[], bool] | None = None,
) -> Slice:
    """Search partitions depth-first and in order, until time is up or ``stop`` says so.

    Some progress is made however short the time.
    """
    trees, goal, deadline = problem.trees, problem.goal, time.monotonic() + seconds
    climber, waiting = Climber(problem, best_score), partitions[::-1]
    space, room, ascent_work, over = new_space(trees, goal), 1, 0.0, False
    status = space.status[0]
    while waiting and not over:
        partition = waiting.pop()
        if partition.bound <= climber.score:
            continue
        enter(trees, goal, space, partition.domain, partition.bound)
        reason = PAUSED
        while reason in (PAUSED, PROPOSED) and not over:
            status["best"] = max(climber.score, LOWEST)
            reason = descend(trees, goal, space, _WORK)
            earned = _EARLY_SHARE * min(status["work"], _EARLY_WORK) + _SHARE * status["work"]
            if reason == PROPOSED or (reason == PAUSED and status["depth"] and ascent_work < earned):
                climber.offer(space.cell)
                ascent_work += climber.pass_work / 3
            if time.monotonic() >= deadline or (stop and stop()):
                # Handing back a partition that has not been split would be no progress.
                splits = space.levels["feature"][: status["depth"] + 1]
                over = reason == FINISHED or bool((splits != NONE).any())
        if reason != FINISHED:
            left = [Partition(*child) for child in open_domains(space, trees.offsets)]
            waiting += left[::-1] if over else left
            if reason == FULL and len(left) < 4:
                room *= 2
                space = new_space(trees, goal, room)._replace(status=space.status)
    unfinished = [partition for partition in waiting[::-1] if partition.bound > climber.score]
    return Slice(climber.best, unfinished, int(status["nodes"]))
