"""How long, where and how visibly a question is searched."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypedDict, Unpack

from ..model.features import Segments
from ..support.errors import ConstraintError, suggestion
from .compile.problem import Incumbent, Problem
from .progress import Progress, progress_bar
from .runtime.climbing import Climber
from .runtime.runner import OnProgress, Outcome, run
from .runtime.walk import DESCENT_COMPILER, start_compiling


class RunOptions(TypedDict, total=False):
    """The keyword arguments that every question takes.

    Attributes
    ----------
    time_limit : float
        Seconds after which the best so far is returned, with its bound.
    client : distributed.Client
        Search on this Dask cluster instead of local threads.
    threads : int
        By default, one per core.
    progress : True or callable
        True shows a bar. A callable is given a `Progress` at once and then ten times a second.
    cancel : threading.Event
        Setting it, like Ctrl-C, returns the best so far.
    checkpoint : path
        A question that is one search is saved there as it goes, and resumed from there.
    """

    time_limit: float | None
    client: Any
    threads: int | None
    progress: Callable[[Progress], None] | bool | None
    cancel: threading.Event | None
    checkpoint: str | os.PathLike[str] | None


@dataclass(frozen=True)
class Run:
    """One call's options and its clock, shared by all the searches that it needs."""

    options: RunOptions
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def is_cancelled(self) -> bool:
        return bool((cancel := self.options.get("cancel")) and cancel.is_set())

    @property
    def is_spent(self) -> bool:
        limit = self.options.get("time_limit")
        return self.is_cancelled or (limit is not None and self.seconds >= limit)

    def changed(self, **options: Unpack[RunOptions]) -> Self:
        """This run, on the same clock, with some other options."""
        return replace(self, options=self.options | options)

    def rest(self, **options: Unpack[RunOptions]) -> RunOptions:
        """The options for a further call to `solve`, with the time that is left."""
        limit = self.options.get("time_limit")
        left = None if limit is None else max(0.0, limit - self.seconds)
        return self.options | RunOptions(time_limit=left) | options

    def refuse_checkpoint(self, question: str) -> None:
        if self.options.get("checkpoint") is not None:
            raise ConstraintError(
                f"{question} takes several searches, so it cannot resume from one checkpoint; "
                "leave that out."
            )

    def report(self, progress: Callable[[], Progress]) -> None:
        """Tell whoever listens; nothing is worked out if nobody does."""
        if callable(listener := self.options.get("progress")):
            listener(progress())

    def search(
        self, problem: Problem, seeds: Iterable[Segments], on_progress: OnProgress | None = None
    ) -> Outcome:
        """Climb from some allowed cells, then prove or improve the best summit."""
        options, climber = self.options, Climber(problem, -math.inf)
        on_progress = on_progress if options.get("progress") else None
        start_compiling(problem)
        for cell in seeds:
            climber.offer(cell)
        incumbent: Incumbent | None = climber.incumbent
        if on_progress:
            on_progress(incumbent, math.inf)
        if not DESCENT_COMPILER.wait(options.get("cancel")):
            return Outcome(incumbent, math.inf, "cancelled", 0)
        limit = options.get("time_limit")
        return run(
            problem,
            [problem.root()],
            incumbent,
            deadline=None if limit is None else self.started + limit,
            client=options.get("client"),
            threads=options.get("threads"),
            cancel=options.get("cancel"),
            on_progress=on_progress,
            checkpoint=options.get("checkpoint"),
        )


@contextmanager
def running(**options: Unpack[RunOptions]) -> Iterator[Run]:
    """A `Run`, with a progress bar for as long as it lasts if ``progress`` is True."""
    for key in options.keys() - RunOptions.__optional_keys__:
        hint = suggestion(key, sorted(RunOptions.__optional_keys__))
        raise TypeError(f"Unexpected keyword argument {key!r}; {hint}")
    limit, progress = options.get("time_limit"), options.get("progress")
    if limit is not None and not (hasattr(limit, "__float__") and limit >= 0):
        raise ConstraintError(f"time_limit must be seconds from 0 up, or None, not {limit!r}.")
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise ConstraintError(f"progress must be True or a function, not {progress!r}.")
    if progress is not True:
        yield Run(options)
        return
    with progress_bar() as show:
        yield Run(options).changed(progress=show)
