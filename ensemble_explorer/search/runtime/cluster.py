"""A search's workers on a Dask cluster."""

import pickle
from concurrent.futures import Future
from functools import partial

from distributed import Client

from ..compile.problem import Partition
from .dispatch import Dispatcher
from .walk import Slice, Walk
from .workers import NewWalk

# What one task costs the client or the scheduler, whichever is slower, with room to spare.
_SECONDS_PER_TASK = 0.004


class Cluster:
    """Runs walks as Dask tasks; see `Workers` for the methods."""

    def __init__(self, new_walk: NewWalk, client: Client | str) -> None:
        self._dispatcher = Dispatcher(new_walk, client)

    def count_slots(self) -> int:
        return self._dispatcher.count_slots()

    @staticmethod
    def shortest_slice(tasks: int) -> float:
        # Long enough to dwarf a round trip, and for the scheduler to keep up with all workers.
        return max(0.1, tasks * _SECONDS_PER_TASK)

    def take_over(self, walk: Walk, seconds: float) -> Future[Slice]:
        # A stack cannot travel, so it is handed back as partitions.
        handed_back: Future[Slice] = Future()
        handed_back.set_result(walk.result())
        return handed_back

    def submit(
        self, partitions: list[Partition], score: float, seconds: float, *, apart: bool = False
    ) -> Future[Slice]:
        # The score travels as an argument: Dask's shared variables have no compare-and-set.
        return self._dispatcher.submit(partial(_work, partitions, score, seconds), seconds)

    def tell(self, score: float, idle: int, open_count: int) -> None:
        # Dask cannot reach a running task.
        self._dispatcher.demand = open_count

    def close(self) -> None:
        self._dispatcher.close()


def _work(partitions: list[Partition], score: float, seconds: float, new_walk: bytes) -> Slice:
    walk = pickle.loads(new_walk)(partitions, score)
    walk.work(seconds)
    return walk.result()
