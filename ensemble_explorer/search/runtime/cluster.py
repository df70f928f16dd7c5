"""Workers on a Dask cluster.

All talk with the cluster happens on the client's own event loop, so a slow or dead scheduler
never holds up a time limit or Cancel.
"""

import asyncio
import pickle
import time
import uuid
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import dask
from distributed import Client, KilledWorker, Security, comm

from ... import __version__
from ...support.errors import ClusterError
from ..compile.problem import Partition
from .walk import Slice, Walk
from .workers import NewWalk, WorkLost

T = TypeVar("T")

CONNECT_SECONDS = 5
# How long a search waits on a cluster that has no workers, or whose scheduler does not answer.
PATIENCE_SECONDS = 60.0
_ROLL_CALL_SECONDS = 0.25
# What one task costs the client or the scheduler, whichever is slower, with room to spare.
_SECONDS_PER_TASK = 0.004
_DISCONNECTED = "the connection to the Dask scheduler closed"


def connect(address: str) -> Client:
    """A client of the scheduler at ``address``, which the caller closes."""
    try:
        # A Client that fails to start can stall or print tracebacks when it is collected, so
        # knock first; in a thread, because the caller's may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _knock(address)).result()
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError, RuntimeError:
        raise ClusterError(
            f"No Dask scheduler answers at {address!r}; check that it is running, and that the "
            "address looks like tcp://host:8786."
        ) from None


async def _knock(address: str) -> None:
    settings = Security().get_connection_args("client")
    connection = await asyncio.wait_for(comm.connect(address, **settings), CONNECT_SECONDS)
    await connection.close()


def check_client(client: Any) -> None:
    """Refuse what could never run a search."""
    if not isinstance(client, Client):
        raise ClusterError(f"client must be a dask.distributed.Client, not {client!r}.")
    if client.status != "running":
        raise ClusterError("The Dask client is not connected; make a new one, or search without.")
    if client.asynchronous:
        raise ClusterError("A search would block this Dask client's loop; use asyncio.to_thread.")


class Cluster:
    """One search's use of a Dask client, which other searches may share."""

    def __init__(self, new_walk: NewWalk, client: Client) -> None:
        self._client = client
        # Keys are unique, because cancelling a shared key would end another visitor's task.
        self._name = uuid.uuid4().hex
        self._threads: dict[str, int] = {}
        self._busy: Counter[str] = Counter()
        self._running: set[Future[Any]] = set()
        self._last_seen = time.monotonic()
        self._has_answered = False
        self._model = self._start(self._send(new_walk))
        self._start(self._call_the_roll())

    def count_slots(self) -> int:
        if self._client.status != "running":
            raise WorkLost(_DISCONNECTED)
        if time.monotonic() - self._last_seen > PATIENCE_SECONDS:
            silence = f"the Dask cluster has had no workers for {PATIENCE_SECONDS:g} s"
            if self._has_answered:
                raise WorkLost(silence)
            raise ClusterError(f"Cannot search: {silence}; start some, or search without it.")
        # With no workers one task still waits, which makes an adaptive cluster start some.
        return max(1, sum(self._threads.values()))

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
        job = pickle.dumps(partial(_work, __version__, partitions, score, seconds))
        return self._start(self._run(job))

    def tell(self, score: float, idle: int) -> None:
        """Dask cannot reach a running task."""

    def close(self) -> None:
        for future in list(self._running):
            future.cancel()
        if self._model.done() and not self._model.cancelled() and not self._model.exception():
            self._model.result().release()

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        loop: Any = self._client.loop
        if loop is None or self._client.status != "running":
            work.close()
            raise WorkLost(_DISCONNECTED)
        future = asyncio.run_coroutine_threadsafe(work, loop.asyncio_loop)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    async def _send(self, new_walk: NewWalk) -> Any:
        # Scattered data dies with its worker, while a task's result is made again.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._client.submit(bytes, pickle.dumps(new_walk), key=f"model-{self._name}")

    async def _call_the_roll(self) -> None:
        while True:
            self._threads = await self._client.nthreads()
            if self._threads:
                self._last_seen = time.monotonic()
            await asyncio.sleep(_ROLL_CALL_SECONDS)

    async def _run(self, job: bytes) -> Slice:
        try:
            result = await self._run_on_idlest_worker(job)
        except KilledWorker:
            raise WorkLost("every worker that tried it died") from None
        except ImportError as error:
            raise ClusterError(
                f"A Dask worker cannot search ({error}); "
                f"install ensemble-explorer {__version__} on every worker."
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise WorkLost("the Dask scheduler dropped it or went away") from None
            raise
        self._has_answered = True
        return pickle.loads(result)

    async def _run_on_idlest_worker(self, job: bytes) -> bytes:
        model = await asyncio.shield(asyncio.wrap_future(self._model))
        # Left alone, the scheduler queues tasks at the workers that already hold the model.
        worker = max(self._threads, key=lambda w: self._threads[w] - self._busy[w], default="")
        future: Any = self._client.submit(
            _entry_point(),
            job,
            model,
            key=f"search-{uuid.uuid4().hex}",
            workers=[worker] if worker else None,
            allow_other_workers=bool(worker),
        )
        self._busy[worker] += 1
        try:
            return await future.result()
        finally:
            self._busy[worker] -= 1
            future.release()


def _entry_point() -> Callable[[bytes, bytes], bytes]:
    # A nested function travels by value and the rest as bytes. So the scheduler needs nothing
    # installed, and a worker without the package fails with an ordinary ImportError.
    def search(job: bytes, model: bytes) -> bytes:
        return pickle.loads(job)(model)

    return search


def _work(
    version: str, partitions: list[Partition], score: float, seconds: float, model: bytes
) -> bytes:
    if version != __version__:
        raise ClusterError(
            f"A Dask worker has ensemble-explorer {__version__}; install {version} on every worker."
        )
    walk = pickle.loads(model)(partitions, score)
    walk.work(seconds)
    return pickle.dumps(walk.result())
