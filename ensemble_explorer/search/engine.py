"""The one task that local threads and Dask workers run: search some partitions for a while."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from .climbing import Climber
from .kernels.descent import descend
from .kernels.layout import FINISHED, FULL, LOWEST, PROPOSED
from .memory import enter, new_space, open_domains
from .problem import Candidate, Partition, Problem

# Edge updates between looks at the clock: a millisecond or two.
_WORK = 25_000
# Restarted ascents get this share of the time early in a task that starts from the root, where
# a better cell prunes most and a user is waiting for it, and the smaller share otherwise.
_EARLY_SHARE, _LATER_SHARE, _EARLY_SECONDS = 0.2, 0.02, 0.1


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
    trees, goal, started = problem.trees, problem.goal, time.monotonic()
    climber, waiting = Climber(problem, best_score), partitions[::-1]
    from_root = any(partition.bound == math.inf for partition in partitions)
    room, nodes, climbing, over = 1, 0, 0.0, False
    space = new_space(trees, goal)
    while waiting and not over:
        partition = waiting.pop()
        if partition.bound <= climber.score:
            continue
        enter(trees, goal, space, partition.domain, partition.bound)
        space.status["nodes"], reason = 0, None
        while reason not in (FINISHED, FULL) and not over:
            space.status["best"] = max(climber.score, LOWEST)
            reason = descend(trees, goal, space, _WORK)
            if reason == PROPOSED:
                climber.offer(space.cell)
            elapsed = time.monotonic() - started
            share = _EARLY_SHARE if from_root and elapsed < _EARLY_SECONDS else _LATER_SHARE
            if reason not in (FINISHED, FULL) and space.status["depth"][0]:
                while climbing < share * (elapsed - 0.002):
                    before = time.monotonic()
                    climber.restart(space.cell)
                    climbing += time.monotonic() - before
            over = elapsed >= seconds or bool(stop and stop())
            # Handing back a partition that has not been split would be no progress.
            over &= reason == FINISHED or space.levels["feature"][space.status["depth"][0]] >= 0
        nodes += int(space.status["nodes"][0])
        if reason != FINISHED:
            left = [Partition(*child) for child in open_domains(space, trees.offsets)]
            waiting += left[::-1] if over else left
            if reason == FULL and len(left) < 4:
                room *= 2
                space = new_space(trees, goal, room)
    unfinished = [partition for partition in waiting[::-1] if partition.bound > climber.score]
    return Slice(climber.best, unfinished, nodes)
