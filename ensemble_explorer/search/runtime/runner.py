"""The loop that runs a search to its end, on local threads or on a Dask cluster."""

import logging
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

from ...support.errors import ConstraintError
from ..compile.problem import Incumbent, Partition, Problem
from .checkpoints import Checkpoint
from .frontier import Frontier
from .neighbourhoods import NeighbourhoodSearch
from .probes import Prober
from .walk import Slice, Walk
from .workers import NewWalk, Threads, Workers, WorkLost

logger = logging.getLogger(__name__)

# How long the calling thread searches alone, before workers are worth their cost.
ALONE_BEFORE_THREADS = 0.003
ALONE_BEFORE_CLUSTER = 0.25
CHECKPOINT_SECONDS = 10.0
_FIRST_PROGRESS_SECONDS, _PROGRESS_SECONDS = 0.025, 0.1
_POLL_SECONDS = 0.02

Status = Literal["optimal", "time_limit", "cancelled"]
OnProgress = Callable[[Incumbent | None, float], None]


@dataclass(frozen=True)
class Outcome:
    """How a run ended. No score exceeds ``bound``; ``"optimal"`` means that nothing is open."""

    incumbent: Incumbent | None
    bound: float
    status: Status
    nodes: int


def run(
    problem: Problem,
    partitions: list[Partition],
    incumbent: Incumbent | None,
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
    incumbent : Incumbent or None
        The incumbent to beat. It is replaced only by a strictly better one.
    deadline : float, optional
        On the clock of `time.monotonic`.
    client : distributed.Client or its scheduler's address, optional
    threads : int, optional
        Used without a client; by default, one per core.
    cancel : threading.Event, optional
        Ends the run as ``"cancelled"``, as do Ctrl-C and work lost on a cluster.
    on_progress : callable, optional
        Given the incumbent and the bound, in the calling thread, ten times a second.
    checkpoint : path, optional
        Resumed from if it exists, and rewritten from time to time and at the end.
    """
    check_workers(client, threads)
    frontier = Frontier(partitions, incumbent)
    file = None if checkpoint is None else Checkpoint(checkpoint, problem, partitions)
    if file:
        frontier = file.resume(frontier)
    limit = math.inf if deadline is None else deadline
    search = _Run(
        problem, frontier, partitions, limit, cancel or threading.Event(), on_progress, file
    )
    with suppress(KeyboardInterrupt):
        search.carry_out(partial(Walk, problem), client, threads)
    found = frontier.incumbent
    if search.was_shared and found and found is not incumbent and frontier.bound <= found.score:
        frontier.incumbent = _ties(problem.fingerprint, found.score).setdefault("first", found)
    if file:
        file.write(frontier)
    return search.outcome()


@lru_cache(maxsize=256)
def _ties(fingerprint: str, score: float) -> dict[str, Incumbent]:
    # Which of several equal optima the workers meet first is a race, and settling it by a rule
    # would take a second proof. So a question that is asked again keeps its first answer.
    return {}


def check_workers(client: Any, threads: int | None) -> None:
    """Refuse a client or a number of threads that could never search."""
    if threads is not None and not (hasattr(threads, "__index__") and threads >= 1):
        raise ConstraintError(f"threads must be a whole number from 1 up, not {threads!r}.")
    if client is not None:
        from .connecting import check_client

        check_client(client)


def _usable_cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return len(usable) or os.cpu_count() or 1


class _Run:
    def __init__(
        self,
        problem: Problem,
        frontier: Frontier,
        roots: list[Partition],
        deadline: float,
        cancel: threading.Event,
        on_progress: OnProgress | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.frontier, self.roots, self.prober = frontier, roots, Prober(frontier)
        self.improver = NeighbourhoodSearch(problem, frontier)
        self.deadline, self.cancel = deadline, cancel
        self.on_progress, self.checkpoint = on_progress, checkpoint
        self.started = self.saved = time.monotonic()
        self.next_report = self.started + _FIRST_PROGRESS_SECONDS
        # Other threads leave calls here, so that only the calling thread touches the frontier.
        self.inbox: deque[Callable[[], None]] = deque()
        self.bell = threading.Event()
        self.loss, self.was_shared = "", False

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def goes_on(self) -> bool:
        frontier = self.frontier
        has_work = bool(frontier.queue or frontier.lent) and frontier.bound > frontier.score
        return has_work and not self.cancel.is_set() and self.seconds_left() > 0

    def carry_out(self, new_walk: NewWalk, client: Any, threads: int | None) -> None:
        frontier = self.frontier
        if frontier.bound <= frontier.score:
            return
        # The first step is taken however late it is, because it gives the first bound.
        walk = new_walk(frontier.lend(self, slots=1), frontier.score)
        alone = ALONE_BEFORE_THREADS if client is None else ALONE_BEFORE_CLUSTER
        walk.work(min(alone, self.seconds_left()), self.cancel.is_set)
        if (walk.is_over and not frontier.queue) or not self.goes_on():
            frontier.settle(self, walk.result())
            return
        self.was_shared = True
        frontier.cap(max([walk.bound, *(partition.bound for partition in frontier.queue)]))
        try:
            with closing(self.start_workers(new_walk, client, threads)) as workers:
                seconds = self.slice_seconds(workers, workers.count_slots())
                self.expect(workers.take_over(walk, seconds), self)
                self.share_work(workers)
        except WorkLost as loss:
            self.loss = str(loss)
        except KeyboardInterrupt:
            pass
        # Threads hand back their work as they close, and it may hold a better incumbent.
        self.read_inbox()

    def start_workers(self, new_walk: NewWalk, client: Any, threads: int | None) -> Workers:
        if client is None:
            news = partial(self.post, self.frontier.receive)
            return Threads(new_walk, threads or _usable_cores(), news)
        from .cluster import Cluster

        return Cluster(new_walk, client)

    def share_work(self, workers: Workers) -> None:
        while self.goes_on():
            self.hand_out(workers)
            self.bell.wait(min(_POLL_SECONDS, self.seconds_left()))
            self.bell.clear()
            self.read_inbox()
            self.report()

    def slice_seconds(self, workers: Workers, slots: int) -> float:
        seconds = self.frontier.slice_seconds(self.elapsed(), slots, workers.shortest_slice)
        # On a cluster, a task that ends after the deadline has worked for nothing.
        return min(seconds, 0.6 * self.seconds_left())

    def hand_out(self, workers: Workers) -> None:
        frontier, slots = self.frontier, workers.count_slots()
        idle = slots - len(frontier.lent) - self.prober.is_running - self.improver.is_running
        if idle > 0 and (nearby := self.improver.start(self.elapsed(), slots)):
            partition, seconds = nearby
            seconds = min(seconds, 0.6 * self.seconds_left())
            task = workers.submit([partition], frontier.score, seconds, apart=True)
            self.expect(task, self.improver)
            idle -= 1
        if idle > 0 and (probe := self.prober.start(self.elapsed(), slots)):
            ceiling, seconds = probe
            seconds = min(seconds, 0.6 * self.seconds_left())
            self.expect(workers.submit(self.roots, ceiling, seconds, apart=True), self.prober)
            idle -= 1
        seconds = self.slice_seconds(workers, slots)
        while frontier.queue and idle > 0:
            partitions = frontier.lend(ticket := object(), slots)
            self.expect(workers.submit(partitions, frontier.score, seconds), ticket)
            idle -= 1
        workers.tell(frontier.score, idle, len(frontier.queue) + len(frontier.lent))

    def expect(self, future: Future[Slice], ticket: object) -> None:
        future.add_done_callback(partial(self.post, self.take_in, ticket))

    def post(self, call: Callable[..., None], *arguments: Any) -> None:
        self.inbox.append(partial(call, *arguments))
        self.bell.set()

    def read_inbox(self) -> None:
        while self.inbox:
            # Removed only afterwards: Ctrl-C may repeat a call, which is harmless, but lose none.
            self.inbox[0]()
            self.inbox.popleft()

    def take_in(self, ticket: object, future: Future[Slice]) -> None:
        try:
            result = future.result()
        except (WorkLost, CancelledError) as loss:
            self.loss = str(loss) or self.loss  # Closing a cluster cancels its tasks.
            self.frontier.lose(ticket)
            if isinstance(ticket, Prober | NeighbourhoodSearch):
                ticket.give_up()
            return
        if isinstance(ticket, Prober | NeighbourhoodSearch):
            ticket.settle(result, self.elapsed())
        else:
            self.frontier.settle(ticket, result)

    def report(self) -> None:
        now = time.monotonic()
        if self.on_progress and now >= self.next_report:
            self.next_report = now + _PROGRESS_SECONDS
            self.on_progress(self.frontier.incumbent, self.frontier.bound)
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
        return Outcome(frontier.incumbent, frontier.bound, status, frontier.nodes)
