"""What the runner needs from workers, and the local ones: threads."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Protocol

from ..compile.problem import Partition
from .walk import Slice, Walk

# `Walk` with its problem filled in.
NewWalk = Callable[[list[Partition], float], Walk]


class WorkLost(Exception):
    """Work will never finish, through no fault of the search. The message says why."""


class Workers(Protocol):
    """Somewhere to run tasks."""

    def count_slots(self) -> int:
        """How many tasks can run at once, at least 1; `WorkLost` if none ever will again."""

    def shortest_slice(self, tasks: int) -> float:
        """The seconds below which a task is not worth starting, with that many running."""

    def take_over(self, walk: Walk, seconds: float) -> Future[Slice]:
        """Make a task of a walk that began in the calling thread."""

    def submit(
        self, partitions: list[Partition], score: float, seconds: float, *, apart: bool = False
    ) -> Future[Slice]:
        """Start a task; one that works ``apart`` shares nothing. It may fail with `WorkLost`."""

    def tell(self, score: float, idle: int, open_count: int) -> None:
        """Let running tasks, if they can be reached, know the best score and who lacks work.

        ``open_count`` is how many tasks the open partitions could keep busy.
        """

    def close(self) -> None:
        """End or abandon the running tasks, at once."""


class Threads:
    """Workers in this process. The engine releases the GIL.

    Between steps a walk swaps scores with the others and feeds idle threads. It passes better
    candidates and donated partitions to ``post``, and goes on from its own stack.
    """

    def __init__(self, new_walk: NewWalk, count: int, post: Callable[[Slice], None]) -> None:
        self._new_walk, self._count, self._post = new_walk, count, post
        self._pool = ThreadPoolExecutor(count, thread_name_prefix="search")
        # Threads race on these, which at worst delays a score or donates once too often.
        self._score, self._idle, self._closed = -math.inf, 0, False

    def count_slots(self) -> int:
        return self._count

    def shortest_slice(self, tasks: int) -> float:
        return 0.5

    def take_over(self, walk: Walk, seconds: float) -> Future[Slice]:
        return self._pool.submit(self._work, lambda: walk, seconds, False)

    def submit(
        self, partitions: list[Partition], score: float, seconds: float, *, apart: bool = False
    ) -> Future[Slice]:
        start = partial(self._new_walk, partitions, score)
        return self._pool.submit(self._work, start, seconds, apart)

    def tell(self, score: float, idle: int, open_count: int) -> None:
        self._score, self._idle = max(self._score, score), idle

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown()

    def _work(self, start: Callable[[], Walk], seconds: float, apart: bool) -> Slice:
        walk = start()

        def stop() -> bool:
            if not apart:
                self._share(walk)
            return self._closed

        walk.work(seconds, stop)
        return walk.result()

    def _share(self, walk: Walk) -> None:
        if walk.incumbent and walk.incumbent.score > self._score:
            self._post(Slice(walk.incumbent, [], 0))
            self._score = walk.incumbent.score
        walk.learn(self._score)
        if self._idle > 0 and (partition := walk.donate()):
            self._idle -= 1
            self._post(Slice(None, [partition], 0))
