"""One visitor's background work, within limits that the whole process shares."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import panel as pn

from ..support.errors import ExplorerError

JOBS_PER_PROCESS = max(6, os.cpu_count() or 1)
JOBS_PER_VISITOR = 2
TIME_LIMIT = 60.0

_log = logging.getLogger(__name__)
_slots = threading.BoundedSemaphore(JOBS_PER_PROCESS)


@dataclass(eq=False)
class Job:
    """What running work sees of itself.

    Attributes
    ----------
    cancel : threading.Event
        Set when the work should return as soon as it can.
    report : callable
        Hands a value to the job's ``progress`` callback. A busy page gets only the newest.
    """

    cancel: threading.Event = field(default_factory=threading.Event)
    report: Callable[[Any], None] = field(init=False)


class Jobs:
    """Runs work on threads, and its callbacks where they may touch the visitor's page.

    Parameters
    ----------
    on_error : callable
        Given a one-line message when work fails.
    time_limit : float
        The seconds that a search may take.
    """

    def __init__(self, on_error: Callable[[str], None], time_limit: float = TIME_LIMIT) -> None:
        self.time_limit = time_limit
        self.closed = False
        self._on_error = on_error
        self._changed = threading.Condition()
        self._current: dict[str, Job] = {}
        self._waiting: dict[str, Callable[[], None]] = {}
        self._workers = 0
        self._post = self._route_to_page()

    def _route_to_page(self) -> Callable[[Callable[[], None]], Any]:
        document = pn.state.curdoc
        if document is not None and document.session_context is not None:
            document.on_session_destroyed(lambda _: self.close())
            return document.add_next_tick_callback
        if "ipykernel" in sys.modules:
            with suppress(RuntimeError):  # No loop runs, so this is not a notebook after all.
                return asyncio.get_running_loop().call_soon_threadsafe
        return lambda callback: callback()

    def run(
        self,
        key: str,
        work: Callable[[Job], Any],
        done: Callable[[Any], object],
        *,
        progress: Callable[[Any], object] | None = None,
        failed: Callable[[str], None] | None = None,
    ) -> None:
        """Call ``work(job)`` in the background, then ``done`` with its result.

        An earlier job with the same ``key`` is cancelled and never heard of again. If the work
        raises, ``failed`` (by default ``on_error``) gets a one-line message.
        """
        job = Job()
        job.report = self._reporter(key, job, progress)

        def perform() -> None:
            outcome: Callable[[], object]
            try:
                outcome = partial(done, work(job))
            except ExplorerError as error:
                outcome = partial(failed or self._on_error, str(error))
            except Exception:
                _log.exception("The background job %r failed", key)
                message = "Something went wrong on our side; the server's log has the details."
                outcome = partial(failed or self._on_error, message)
            self._deliver(key, job, outcome, last=True)

        with self._changed:
            if self.closed:
                return
            self.drop(key)
            self._current[key] = job
            self._waiting[key] = perform
            if self._workers < JOBS_PER_VISITOR:
                self._workers += 1
                # A daemon, so that Ctrl-C need not wait for a search to end.
                threading.Thread(target=self._drain, name="explorer-job", daemon=True).start()

    def _drain(self) -> None:
        while True:
            with _slots:
                with self._changed:
                    if not self._waiting:
                        self._workers -= 1
                        self._changed.notify_all()
                        return
                    perform = self._waiting.pop(next(iter(self._waiting)))
                perform()

    def _reporter(
        self, key: str, job: Job, progress: Callable[[Any], object] | None
    ) -> Callable[[Any], None]:
        unread: list[Any] = []

        def show_newest() -> None:
            with self._changed:
                newest = unread.pop()
            if progress:
                progress(newest)

        def report(value: Any) -> None:
            with self._changed:
                already_posted = bool(unread)
                unread[:] = [value]
            if not already_posted:
                self._deliver(key, job, show_newest)

        return report

    def _deliver(
        self, key: str, job: Job, callback: Callable[[], object], *, last: bool = False
    ) -> None:
        def call_if_wanted() -> None:
            with self._changed:
                if self._current.get(key) is not job:
                    return
                if last:
                    del self._current[key]
            try:
                callback()
            except Exception:
                _log.exception("Showing the outcome of %r failed", key)

        with self._changed:
            post = self._post if self._current.get(key) is job else None
        if post:
            post(call_if_wanted)

    def is_running(self, key: str) -> bool:
        """Whether a job has yet to hand over its result."""
        return key in self._current

    def stop(self, key: str) -> None:
        """Ask a job to finish early; what it returns is still delivered."""
        if job := self._current.get(key):
            job.cancel.set()

    def drop(self, key: str) -> None:
        """Cancel a job and ignore its outcome."""
        with self._changed:
            self.stop(key)
            self._current.pop(key, None)
            self._waiting.pop(key, None)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until no work is left, and say whether that happened in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._workers, timeout)

    def close(self) -> None:
        """Drop all work and accept no more. A served tab does this when it goes."""
        with self._changed:
            self.closed = True
            for key in list(self._current):
                self.drop(key)
