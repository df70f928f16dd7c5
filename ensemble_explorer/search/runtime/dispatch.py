"""Calling a function on Dask workers, many times, with one large argument that travels once.

All talk with the cluster happens on the client's own event loop, so a slow or dead scheduler
never holds up a time limit or Cancel.
"""

import asyncio
import operator
import pickle
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any

import dask
from dask.task_spec import Task
from distributed import Client, KilledWorker

from ... import __version__
from ...support.errors import ClusterError
from .connecting import connect
from .workers import WorkLost

# How long work waits on a cluster that has no workers, or whose scheduler does not answer.
PATIENCE_SECONDS = 60.0
# A worker whose heartbeat is this far behind the others' is taken to be frozen.
SILENCE_SECONDS = 3.0
# A task that is this late is also given to another worker.
LATE_SECONDS = 5.0
# Shorter work than this asks for no more workers, which would come too late.
GROW_AFTER_SECONDS = 1.0
_ROLL_CALL_SECONDS = 0.25
# An adaptive cluster wants a thread for each 5 s of work, and counts an unknown task as 0.5 s.
_MARKERS_PER_THREAD, _MOST_MARKERS = 10, 2_000
_DISCONNECTED = "the connection to the Dask scheduler closed"

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Dispatcher:
    """One job's use of a Dask cluster, which other jobs may share.

    Given an address, it connects for as long as it lasts, so no job inherits a dead connection.

    Attributes
    ----------
    demand : int
        How many tasks could run now, given the workers. The caller keeps it up to date.
    """

    def __init__(self, shared: object, client: Client | str) -> None:
        self._owns_client = isinstance(client, str)
        self._client = connect(client) if isinstance(client, str) else client
        self._shared = pickle.dumps(shared)
        self.demand = 0
        self._threads: dict[str, int] = {}
        self._frozen: set[str] = set()
        self._busy: Counter[str] = Counter()
        # Attempts whose result came from another worker, and that still hold a thread.
        self._overtaken: dict[asyncio.Task[bytes], str] = {}
        self._model: Any = None
        self._homes: list[str] = []
        self._markers: list[Any] = []
        self._is_ready = asyncio.Event()
        self._running: set[Future[Any]] = set()
        self._started = self._last_seen = time.monotonic()
        self._has_answered = self._is_closed = False
        self._start(self._watch_workers())

    def count_slots(self) -> int:
        """How many tasks can run at once, at least 1; `WorkLost` if none ever will again."""
        if self._client.status != "running":
            raise WorkLost(_DISCONNECTED)
        if time.monotonic() - self._last_seen > PATIENCE_SECONDS:
            silence = f"the Dask cluster has had no workers for {PATIENCE_SECONDS:g} s"
            if self._has_answered:
                raise WorkLost(silence)
            raise ClusterError(f"Cannot search: {silence}; start some, or search without it.")
        threads = self._threads
        held = sum(worker in threads for worker in list(self._overtaken.values()))
        # With no workers one task still waits, which makes an adaptive cluster start some.
        return max(1, sum(threads.values()) - held)

    def submit[T](self, function: Callable[[bytes], T], seconds: float) -> Future[T]:
        """Start ``function(pickled shared argument)``, which should take about ``seconds``.

        It may run more than once. The future fails with `WorkLost` if it never finishes.
        """
        job = pickle.dumps(partial(_call, PYTHON, __version__, pickle.dumps(function)))
        return self._start(self._run(job, seconds))

    def close(self) -> None:
        """Abandon all tasks, at once."""
        self._is_closed = True
        for future in list(self._running):
            future.cancel()
        if self._owns_client:
            threading.Thread(target=self._client.close, name="explorer-disconnect").start()

    def _start[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        loop: Any = self._client.loop
        if loop is None or self._client.status != "running":
            work.close()
            raise WorkLost(_DISCONNECTED)
        future = asyncio.run_coroutine_threadsafe(work, loop.asyncio_loop)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    async def _watch_workers(self) -> None:
        scheduler: Any = self._client.scheduler
        heartbeat = 0.0
        try:
            while True:
                # What `Client.scheduler_info` returns, but that is stale inside the event loop.
                workers = (await scheduler.identity(n_workers=-1))["workers"]
                latest = max((worker["last_seen"] for worker in workers.values()), default=0.0)
                if latest > heartbeat:
                    heartbeat, self._last_seen = latest, time.monotonic()
                self._take_roll(workers, latest)
                self._show_demand()
                await asyncio.sleep(_ROLL_CALL_SECONDS)
        finally:
            for attempt in list(self._overtaken):
                attempt.cancel()
            for future in filter(None, [self._model, *self._markers]):
                future.release()

    def _take_roll(self, workers: dict[str, Any], latest: float) -> None:
        # Dask spaces heartbeats out on large clusters.
        oldest = latest - max(SILENCE_SECONDS, len(workers) / 15)
        frozen = {address for address, worker in workers.items() if worker["last_seen"] < oldest}
        self._threads = {
            address: worker["nthreads"]
            for address, worker in workers.items()
            if address not in frozen and worker["status"] == "running"
        }
        # Whoever fetches the model from a frozen worker waits for good. So does a task whose
        # preferred workers have all gone, because Dask does not offer it to those that join.
        is_stranded = self._homes and workers.keys().isdisjoint(self._homes)
        if self._model is None or frozen - self._frozen or is_stranded:
            self._homes = list(self._threads) if frozen else []
            # Scattered data dies with its worker, while a task's result is made again.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                self._model = self._submit("model", self._homes, bytes, self._shared)
            self._is_ready.set()
        self._frozen = frozen

    def _show_demand(self) -> None:
        """Make an adaptive cluster double, for as long as there is work for more threads.

        It grows with the tasks that wait. Real ones would wait with a stale best score, and keep
        their partitions from idle workers. So markers wait instead, which no worker can run.
        """
        if time.monotonic() - self._started < GROW_AFTER_SECONDS:
            return
        threads = min(self.demand, 2 * sum(self._threads.values()))
        wanted = min(threads * _MARKERS_PER_THREAD, _MOST_MARKERS)
        if (lacking := wanted - len(self._markers)) > 0:
            keys = [f"waiting-{uuid.uuid4().hex}" for _ in range(lacking)]
            self._markers += self._client.map(int, range(lacking), key=keys, resources={"more": 1})
        elif wanted < len(self._markers) / 2:
            del self._markers[wanted:]

    def _submit(self, kind: str, preferred: list[str], *call: Any) -> Any:
        return self._client.submit(
            *call,
            # Keys are unique, because cancelling a shared key would end another visitor's task.
            key=f"{kind}-{uuid.uuid4().hex}",
            workers=preferred or None,
            allow_other_workers=bool(preferred),
        )

    async def _run(self, job: bytes, seconds: float) -> Any:
        try:
            result = await self._first_answer(job, seconds + LATE_SECONDS)
        except KilledWorker:
            raise WorkLost("every worker that tried it died") from None
        except (ImportError, SyntaxError) as error:
            cause = error if isinstance(error, ImportError) else "its Python is too old"
            raise ClusterError(
                f"A Dask worker cannot search ({cause}); "
                f"install Python {PYTHON} and ensemble-explorer {__version__} on every worker."
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise WorkLost("the Dask scheduler dropped it or went away") from None
            raise
        self._has_answered = True
        return pickle.loads(result)

    async def _first_answer(self, job: bytes, patience: float) -> bytes:
        """Try one worker, and one more each time that all of them are late."""
        await self._is_ready.wait()
        attempts: dict[asyncio.Task[bytes], str] = {}
        done: set[asyncio.Task[bytes]] = set()
        try:
            while not done:
                worker = self._idlest_worker(set(attempts.values()))
                attempt = asyncio.create_task(self._attempt(job, worker), eager_start=True)
                attempts[attempt] = worker
                done, _ = await asyncio.wait(
                    attempts, timeout=patience, return_when=asyncio.FIRST_COMPLETED
                )
                patience *= 2
            return next(iter(done)).result()
        finally:
            for attempt in attempts.keys() - done:
                self._overtaken[attempt] = attempts[attempt]
                attempt.add_done_callback(self._forget)
                if self._is_closed:
                    attempt.cancel()

    def _idlest_worker(self, tried: set[str]) -> str:
        # Left alone, the scheduler queues tasks at the workers that already hold the model.
        threads = self._threads
        return max(threads, key=lambda w: (w not in tried, threads[w] - self._busy[w]), default="")

    async def _attempt(self, job: bytes, worker: str) -> bytes:
        # Only bytes and names from the standard library travel, never code, which would crash
        # another Python. So the scheduler needs nothing installed, and a worker can say what
        # it lacks.
        unpack = Task(None, pickle.loads, job)
        future = self._submit("search", [worker] * bool(worker), operator.call, unpack, self._model)
        self._busy[worker] += 1
        try:
            return await future.result()
        finally:
            self._busy[worker] -= 1
            future.release()

    def _forget(self, attempt: asyncio.Task[bytes]) -> None:
        del self._overtaken[attempt]
        if not attempt.cancelled():
            attempt.exception()  # Otherwise asyncio logs it as unread.


def _call(python: str, version: str, function: bytes, shared: bytes) -> bytes:
    if (python, version) != (PYTHON, __version__):
        raise ClusterError(
            f"A Dask worker has Python {PYTHON} and ensemble-explorer {__version__}; "
            f"install Python {python} and ensemble-explorer {version} on every worker."
        )
    return pickle.dumps(pickle.loads(function)(shared))
