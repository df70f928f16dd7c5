"""How long, where and how visibly a question is searched."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from ..model.features import Point, Segments
from ..support.errors import ConstraintError
from .compile.problem import Candidate, Problem
from .progress import Progress, progress_bar
from .runtime.climbing import Climber
from .runtime.runner import OnProgress, Outcome, run

ProgressOption = Callable[[Progress], None] | bool | None


@dataclass(frozen=True)
class Effort:
    """One call's options, shared by all the searches that it needs."""

    time_limit: float | None = None
    client: Any = None
    threads: int | None = None
    progress: Callable[[Progress], None] | None = None
    cancel: threading.Event | None = None
    checkpoint: str | os.PathLike[str] | None = None
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        limit = self.time_limit
        if limit is not None and not (hasattr(limit, "__float__") and limit >= 0):
            raise ConstraintError(f"time_limit must be seconds from 0 up, or None, not {limit!r}.")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def is_spent(self) -> bool:
        out_of_time = self.time_limit is not None and self.seconds >= self.time_limit
        return out_of_time or bool(self.cancel and self.cancel.is_set())

    def report(self, point: Point | None, prediction: float, bound: float) -> None:
        if self.progress:
            gap = abs(bound - prediction)
            gap = math.inf if math.isnan(gap) else gap
            self.progress(Progress(point, prediction, bound, gap, self.seconds))

    def solve(
        self,
        problem: Problem,
        seeds: Iterable[Segments],
        on_progress: OnProgress | None = None,
        to_beat: Candidate | None = None,
    ) -> Outcome:
        """Climb from some allowed cells, then prove or improve the best summit."""
        climber = Climber(problem, to_beat.score if to_beat else -math.inf)
        on_progress = on_progress if self.progress else None
        for cell in seeds:
            climber.offer(cell)
        best = climber.best or to_beat
        if on_progress:
            on_progress(best, math.inf)
        return run(
            problem,
            [problem.root()],
            best,
            deadline=None if self.time_limit is None else self.started + self.time_limit,
            client=self.client,
            threads=self.threads,
            cancel=self.cancel,
            on_progress=on_progress,
            checkpoint=self.checkpoint,
        )


@contextmanager
def spending(progress: ProgressOption = None, **options: Any) -> Iterator[Effort]:
    """An `Effort`, with a progress bar for as long as it lasts if ``progress`` is True."""
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise ConstraintError(f"progress must be True or a function, not {progress!r}.")
    with progress_bar() if progress is True else nullcontext(progress or None) as callback:
        yield Effort(progress=callback, **options)
