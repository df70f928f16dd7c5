"""Sharing a block's open rows among threads or Dask workers, in tasks of a fraction of a second."""

import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .advisers import Adviser, Answer, advise_on_worker
from .blocks import Block
from .reading import Starts

# Long enough to dwarf a round trip, and short enough for progress and Cancel.
TASK_SECONDS = 0.4
_FIRST_ROWS, _FEWEST_ROWS, _MOST_ROWS = 64, 8, 5_000
_POLL_SECONDS = 0.05

type Answers = Future[dict[int, Answer]]


class Crew:
    """The threads, or with a client the Dask workers, that advise one table."""

    def __init__(self, adviser: Adviser, client: Any, threads: int | None) -> None:
        self._adviser, self._client = adviser, client
        self._threads = threads or os.process_cpu_count() or 1
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="rows")
        self._stop = threading.Event()
        self._dispatcher: Any = None
        self._size = _FIRST_ROWS

    def advise(self, block: Block, goes_on: Callable[[], bool]) -> None:
        """Answer a block's open rows, for as long as ``goes_on``, which is asked between tasks."""
        waiting = np.flatnonzero(block.status == "")
        running: dict[Answers, tuple[NDArray[np.intp], float]] = {}
        try:
            while (len(waiting) or running) and goes_on():
                slots = self._count_slots(len(waiting))
                while len(waiting) and len(running) < slots:
                    # Tasks shrink towards the end, so that all workers finish together.
                    size = min(self._size, max(_FEWEST_ROWS, math.ceil(len(waiting) / slots / 2)))
                    rows, waiting = waiting[:size], waiting[size:]
                    running[self._submit(block.starts.take(rows))] = rows, time.monotonic()
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    rows, started = running[future]
                    _record(block, rows, future.result())
                    left = rows[block.status[rows] == ""]
                    self._resize(len(rows) - len(left), time.monotonic() - started)
                    waiting = np.concatenate([left, waiting])
                    del running[future]
        finally:
            if running and not self._dispatcher:
                self._stop.set()
                for future, (rows, _) in running.items():
                    _record(block, rows, future.result())

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown()
        if self._dispatcher:
            self._dispatcher.close()

    def _count_slots(self, rows: int) -> int:
        if self._client is None:
            return self._threads
        if self._dispatcher is None:
            from ...search.runtime.dispatch import Dispatcher

            self._dispatcher = Dispatcher(self._adviser, self._client)
        self._dispatcher.demand = rows // self._size
        # A second task waits at each thread, which then never waits for a round trip.
        return 2 * self._dispatcher.count_slots()

    def _submit(self, starts: Starts) -> Answers:
        if self._dispatcher is None:
            return self._pool.submit(self._adviser.advise, starts, TASK_SECONDS, self._stop)
        task = partial(advise_on_worker, starts, TASK_SECONDS)
        return self._dispatcher.submit(task, 2 * TASK_SECONDS)

    def _resize(self, answered: int, seconds: float) -> None:
        # A task hands back what it does not reach, so too many rows cost only their transfer.
        rows = int(2 * answered * TASK_SECONDS / max(seconds, 1e-3))
        self._size = max(_FEWEST_ROWS, min(rows, 4 * self._size, _MOST_ROWS))


def _record(block: Block, rows: NDArray[np.intp], answers: dict[int, Answer]) -> None:
    for place, answer in answers.items():
        block.record(rows.item(place), answer)
