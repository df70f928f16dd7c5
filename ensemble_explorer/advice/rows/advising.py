"""Advice for every row of a table."""

import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from ...model.constraints import NO_LIMITS, Constraints
from ...model.ensemble import Model
from ...model.query import Goal, Query
from ...search.options import Run, running
from ...search.runtime.runner import check_workers
from ...search.runtime.workers import WorkLost
from ...support.errors import ConstraintError
from ...support.progress import open_bar
from ..recommending import prepare
from .advisers import Adviser
from .blocks import Block
from .relative import Relative, reaches_of
from .results import RowAdvice
from .sharing import Crew
from .stores import Folder, Part, Source, Store, open_source

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 10.0
_PROGRESS_SECONDS, _QUIET_SECONDS = 0.1, 0.3


@dataclass(frozen=True)
class RowProgress:
    """How many rows have their verdict, of how many; None for a Dask DataFrame."""

    done: int
    total: int | None
    seconds: float


type Listener = Callable[[RowProgress], None]


def advise_rows(
    model: Model,
    rows: Any,
    limits: Constraints | None = None,
    goal: Goal | None = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    output: Hashable | None = None,
    objective: str | None = None,
    prices: Mapping[str, Any] | None = None,
    costs: Mapping[str, float] | None = None,
    tolerances: Mapping[str, float | str] | None = None,
    relative: Relative | None = None,
    row_time_limit: float | None = 10.0,
    time_limit: float | None = None,
    client: Any = None,
    threads: int | None = None,
    progress: Listener | bool | None = None,
    cancel: threading.Event | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> RowAdvice:
    """Give every row of a table the advice that `recommend` gives it.

    Parameters
    ----------
    model : Model
    rows : DataFrame, Dask DataFrame, or the path of a Parquet file or folder
        The last two stream through, so memory does not grow with their length.
    limits : Constraints, optional
        ``free`` names what may change.
    goal : {"max", "min"}, optional
        Without a target, each row gets its best setting; by default the highest.
    at_least, at_most, output, objective, prices, costs, tolerances
        As for `recommend`.
    relative : mapping of feature to (lowest, highest) change, optional
        Each is an amount, a share of the row's own value, or None for no limit:
        ``{"price": ("-20%", 0)}`` allows at most 20% off.
    row_time_limit : float or None
        Seconds for one row, so that a hard one cannot hold up the rest.
    time_limit, cancel
        For the whole table. Like Ctrl-C, they return with the rows that are done.
    client, threads
        See `RunOptions`.
    progress : True or callable, optional
        True shows a bar. A callable is given a `RowProgress` ten times a second.
    checkpoint : path, optional
        A folder in which the advice is kept as it comes, and from which it is resumed.

    Returns
    -------
    RowAdvice

    Examples
    --------
    >>> model = ee.demo()
    >>> limits = ee.Constraints(free=["cement", "water"])
    >>> advice = ee.advise_rows(model, model.data.head(5), limits, at_least=45)
    >>> list(advice.results.columns[:5])
    ['status', 'before', 'prediction', 'changes', 'cost']
    >>> advice.points.shape
    (5, 8)
    """
    query = Query(
        goal=goal or "max",
        at_least=at_least,
        at_most=at_most,
        output=output,
        objective=objective,
        limits=limits or NO_LIMITS,
        prices=prices,
        costs=costs,
        tolerances=tolerances,
        basis="data",
    ).checked(model)
    if query.minimises_change:
        query = replace(query, goal="max" if at_most is None else "min")
    if row_time_limit is not None and not (
        hasattr(row_time_limit, "__float__") and row_time_limit >= 0
    ):
        raise ConstraintError(f"row_time_limit must be seconds, or None, not {row_time_limit!r}.")
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise ConstraintError(f"progress must be True or a function, not {progress!r}.")
    check_workers(client, threads)
    reaches, source = reaches_of(model, query.limits, relative), open_source(model, rows, client)
    adviser = Adviser(model, query, reaches, row_time_limit)
    folder = None
    if checkpoint is not None or source.is_streamed:
        folder = Folder(checkpoint, _question(adviser))
    store = Store(folder, source.is_streamed)
    with (
        running(time_limit=time_limit, cancel=cancel) as run,
        _progress_bar() if progress is True else nullcontext(progress or None) as listener,
        closing(Crew(adviser, client, threads)) as crew,
    ):
        _TableRun(adviser, source, store, run, listener).carry_out(crew)
        return RowAdvice(adviser, store, run.seconds)


def _question(adviser: Adviser) -> str:
    """All that decides the advice for a row."""
    model = adviser.model
    data = None if model.data is None else int(pd.util.hash_pandas_object(model.data).sum())
    reaches = [(reach.feature.name, reach.amounts, reach.shares) for reach in adviser.reaches]
    features = [(feature.limits, feature.whole) for feature in model.features]
    return repr((model.fingerprint, features, data, adviser.query, reaches))


class _Stopped(Exception):
    pass


class _TableRun:
    def __init__(
        self, adviser: Adviser, source: Source, store: Store, run: Run, listener: Listener | None
    ) -> None:
        self.adviser, self.source, self.store = adviser, source, store
        self.run, self.listener = run, listener
        self.done, self.is_interrupted = 0, False
        self.reported, self.saved = -math.inf, time.monotonic()

    @property
    def is_over(self) -> bool:
        return self.is_interrupted or self.run.is_spent

    def carry_out(self, crew: Crew) -> None:
        with _noting_ctrl_c(self.interrupt):
            is_prepared = self.prepare()
            for rows in self.source.blocks:
                earlier = self.store.earlier(rows)
                is_read = bool(earlier) or (is_prepared and not (self.is_over and len(self.store)))
                block = Block(self.adviser, rows, is_read=is_read)
                if earlier:
                    block.restore(earlier.points, earlier.results)
                try:
                    crew.advise(block, partial(self.goes_on, block))
                except WorkLost as loss:
                    logger.warning("Some rows have no advice, because %s.", loss)
                    self.interrupt()
                self.store.add(self.part(block))
                self.done += int((block.status != "").sum())
                self.report(self.done)

    def prepare(self) -> bool:
        """Weigh the real outcomes, unless the run is stopped first."""
        adviser, caller = self.adviser, threading.current_thread()

        def tick() -> None:
            if threading.current_thread() is caller and self.is_report_due:
                self.report(0)
            if self.is_over:
                raise _Stopped

        with suppress(_Stopped):
            adviser.prepared = prepare(adviser.model, adviser.query, tick)
            return True
        return False

    @property
    def is_report_due(self) -> bool:
        return bool(self.listener) and time.monotonic() - self.reported >= _PROGRESS_SECONDS

    def interrupt(self) -> None:
        self.is_interrupted = True

    def goes_on(self, block: Block) -> bool:
        now = time.monotonic()
        if self.is_report_due:
            self.report(self.done + int((block.status != "").sum()))
        if self.store.folder and now - self.saved >= CHECKPOINT_SECONDS:
            self.store.save(self.part(block))
            self.saved = time.monotonic()
        return not self.is_over

    def report(self, done: int) -> None:
        self.reported = time.monotonic()
        try:
            if self.listener:
                self.listener(RowProgress(done, self.source.length, self.run.seconds))
        except KeyboardInterrupt:
            self.interrupt()

    def part(self, block: Block) -> Part:
        is_late = self.run.is_spent and not (self.run.is_cancelled or self.is_interrupted)
        results = block.results("time_limit" if is_late else "cancelled")
        return Part(block.rows, block.points(), results)


@contextmanager
def _noting_ctrl_c(note: Callable[[], None]) -> Iterator[None]:
    """Turn the first Ctrl-C into a call, so that it cannot land in the middle of a block."""
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not (is_ours and threading.current_thread() is threading.main_thread()):
        yield
        return

    def handle(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        note()

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def _progress_bar() -> Iterator[Listener]:
    with open_bar() as draw:

        def show(progress: RowProgress) -> None:
            done, total, seconds = progress.done, progress.total, progress.seconds
            of_total = f" of {total:,}" if total else ""
            if seconds >= _QUIET_SECONDS:
                draw(done / total if total else 0, f"{done:,}{of_total} rows, {seconds:.0f} s")

        yield show
