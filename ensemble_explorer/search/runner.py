"""The loop that runs a search to its end, on local threads or on a Dask cluster."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Literal

from ..errors import ConstraintError
from .checkpoints import Checkpoint
from .engine import Slice, explore
from .frontier import Frontier
from .problem import Candidate, Partition, Problem
from .workers import Task, Threads, Workers, WorkLost

logger = logging.getLogger(__name__)

# How long the calling thread searches alone, before workers are worth their cost.
ALONE_BEFORE_THREADS = 0.02
ALONE_BEFORE_CLUSTER = 0.25
CHECKPOINT_SECONDS = 10.0
_PROGRESS_SECONDS = 0.1
_POLL_SECONDS = 0.02

Status = Literal["optimal", "time_limit", "cancelled"]
OnProgress = Callable[[Candidate | None, float], None]


@dataclass(frozen=True)
class Outcome:
    """How a run ended. No score exceeds ``bound``; ``"optimal"`` means that nothing is open."""

    best: Candidate | None
    bound: float
    status: Status
    nodes: int


def run(
    problem: Problem,
    partitions: list[Partition],
    best: Candidate | None,
    *,
    deadline: float | None = None,
    client: Any = None,
    threads: int | None = None,
    cancel: threading.Event | None = None,
    on_progress: OnProgress | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Outcome:
    """Search partitions for the highest score.

    Parameters
    ----------
    best : Candidate or None
        The candidate to beat. It is replaced only by a strictly better one.
    deadline : float, optional
        On the clock of `time.monotonic`.
    client : distributed.Client, optional
    threads : int, optional
        Used without a client; by default, one per core.
    cancel : threading.Event, optional
        Ends the run as ``"cancelled"``, as do Ctrl-C and work lost on a cluster.
    on_progress : callable, optional
        Given the best candidate and the bound, in the calling thread, ten times a second.
    checkpoint : path, optional
        Resumed from if it exists, and rewritten from time to time and at the end.
    """
    _check_workers(client, threads)
    frontier = Frontier(partitions, best)
    file = None if checkpoint is None else Checkpoint(checkpoint, problem, partitions)
    if file:
        frontier = file.resume(frontier)
        file.write(frontier)  # A place that cannot be written should fail now, not in an hour.
    search = _Run(
        frontier,
        math.inf if deadline is None else deadline,
        cancel or threading.Event(),
        on_progress,
        file,
    )
    task = partial(explore, problem)
    with suppress(KeyboardInterrupt):
        search.work_alone(task, ALONE_BEFORE_THREADS if client is None else ALONE_BEFORE_CLUSTER)
        if search.goes_on():
            search.share_work(partial(_workers, task, client, threads))
    if file:
        file.write(frontier)
    return search.outcome()


def _check_workers(client: Any, threads: int | None) -> None:
    if threads is not None and not (hasattr(threads, "__index__") and threads >= 1):
        raise ConstraintError(f"threads must be a whole number from 1 up, not {threads!r}.")
    if client is not None:
        from .cluster import check_client

        check_client(client)


def _workers(task: Task, client: Any, threads: int | None) -> Workers:
    if client is not None:
        from .cluster import Cluster

        return Cluster(task, client)
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return Threads(task, threads or len(usable) or os.cpu_count() or 1)


class _Run:
    def __init__(
        self,
        frontier: Frontier,
        deadline: float,
        cancel: threading.Event,
        on_progress: OnProgress | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.frontier = frontier
        self.deadline = deadline
        self.cancel = cancel
        self.on_progress = on_progress
        self.checkpoint = checkpoint
        self.started = self.reported = self.saved = time.monotonic()
        self.finished: SimpleQueue[tuple[object, Future[Slice]]] = SimpleQueue()
        self.loss = ""

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def goes_on(self) -> bool:
        has_work = bool(self.frontier.waiting or self.frontier.lent)
        return has_work and not self.cancel.is_set() and self.seconds_left() > 0

    def work_alone(self, task: Task, seconds: float) -> None:
        until = min(time.monotonic() + seconds, self.deadline)
        while self.goes_on() and (left := until - time.monotonic()) > 0:
            partitions = self.frontier.lend(self, slots=1)
            result = task(partitions, self.frontier.score, left, self.cancel.is_set)
            self.frontier.settle(self, result)

    def share_work(self, start_workers: Callable[[], Workers]) -> None:
        try:
            with closing(start_workers()) as workers:
                while self.goes_on():
                    self.hand_out(workers)
                    with suppress(Empty):
                        wait = max(0, min(_POLL_SECONDS, self.seconds_left()))
                        self.take_in(*self.finished.get(timeout=wait))
                    self.report()
        except WorkLost as loss:
            self.loss = str(loss)
        finally:
            # Threads hand back their work as they close, and it may hold a better candidate.
            while not self.finished.empty():
                ticket, future = self.finished.get()
                if not future.cancelled() and not future.exception():
                    self.frontier.settle(ticket, future.result())

    def hand_out(self, workers: Workers) -> None:
        frontier, slots = self.frontier, workers.count_slots()
        elapsed = time.monotonic() - self.started
        seconds = frontier.slice_seconds(elapsed, slots, workers.shortest_slice(slots))
        # A task that ends after the deadline has worked for nothing.
        seconds = min(seconds, 0.9 * self.seconds_left())
        if not frontier.waiting and len(frontier.lent) < slots:
            workers.hurry()
        while frontier.waiting and len(frontier.lent) < slots:
            self.start_task(workers, slots, seconds)

    def start_task(self, workers: Workers, slots: int, seconds: float) -> None:
        ticket = object()
        future = workers.submit(self.frontier.lend(ticket, slots), self.frontier.score, seconds)
        future.add_done_callback(lambda done: self.finished.put((ticket, done)))

    def take_in(self, ticket: object, future: Future[Slice]) -> None:
        try:
            if future.cancelled():
                raise WorkLost("Dask cancelled it")
            self.frontier.settle(ticket, future.result())
        except WorkLost as loss:
            self.loss = str(loss)
            self.frontier.lose(ticket)

    def report(self) -> None:
        now = time.monotonic()
        if self.on_progress and now - self.reported >= _PROGRESS_SECONDS:
            self.reported = now
            self.on_progress(self.frontier.best, self.frontier.bound)
        if self.checkpoint and now - self.saved >= CHECKPOINT_SECONDS:
            self.checkpoint.write(self.frontier)
            self.saved = time.monotonic()

    def outcome(self) -> Outcome:
        frontier = self.frontier
        status: Status = "optimal"
        if frontier.bound > frontier.score:
            timed_out = self.seconds_left() <= 0 and not self.cancel.is_set()
            status = "time_limit" if timed_out else "cancelled"
            if self.loss:
                logger.warning("Part of the search is unfinished, because %s.", self.loss)
        return Outcome(frontier.best, frontier.bound, status, frontier.nodes)
