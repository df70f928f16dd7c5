"""What the runner needs from workers, and the local ones: threads."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from .engine import Slice
from .problem import Partition

# `engine.explore` with its problem filled in.
Task = Callable[..., Slice]


class WorkLost(Exception):
    """Work will never finish, through no fault of the search. The message says why."""


class Workers(Protocol):
    """Somewhere to run tasks."""

    def count_slots(self) -> int:
        """How many tasks can run at once, at least 1; `WorkLost` if none ever will again."""

    def shortest_slice(self, slots: int) -> float:
        """The seconds below which a task is not worth sending."""

    def submit(self, partitions: list[Partition], score: float, seconds: float) -> Future[Slice]:
        """Start a task. Its future may fail with `WorkLost`."""

    def hurry(self) -> None:
        """Ask the running tasks, if they can be reached, to hand back what is left."""

    def close(self) -> None:
        """End or abandon the running tasks, at once."""


class Threads:
    """Workers in this process. The engine releases the GIL."""

    def __init__(self, task: Task, count: int) -> None:
        self._count = count
        self._task = task
        self._pool = ThreadPoolExecutor(count, thread_name_prefix="search")
        self._stop = threading.Event()

    def count_slots(self) -> int:
        return self._count

    def shortest_slice(self, slots: int) -> float:
        return 0.02

    def submit(self, partitions: list[Partition], score: float, seconds: float) -> Future[Slice]:
        return self._pool.submit(self._task, partitions, score, seconds, self._stop.is_set)

    def hurry(self) -> None:
        self._stop.set()
        self._stop = threading.Event()

    def close(self) -> None:
        self.hurry()
        self._pool.shutdown()
