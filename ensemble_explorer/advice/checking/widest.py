"""The record of a search for a gap, over all the queries that it takes."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from ...model.constraints import Range
from ...model.features import Point
from ...model.query import Goal
from ...search.options import Run
from ...search.progress import Progress
from ...search.results import SearchResult
from ...support.errors import ConstraintError
from .pairs import Pair, Side

type Scale = Literal["margin", "prediction"]
type Status = Literal["optimal", "bounded", "time_limit", "cancelled"]

# After a link, gaps within this share of each other count as equal.
TIE = 1e-7


class Widest:
    """The widest gap so far, and the point and pair that show it."""

    def __init__(self, pairs: Sequence[Pair], scale: Scale, run: Run, across: float | None) -> None:
        self.scale, self.run, self.across = scale, run, across
        self.size, self.bound, self.pair = 0.0, math.inf, pairs[0]
        self.is_alone = len(pairs) == 1
        self.point: Point | None = None
        self.stopped: Status | None = None
        self.waiting = 0  # Loops that have no bound yet, and share the time that is left.

    def can_beat(self, bound: Any) -> Any:
        return bound > self.size * (1 + TIE) + 1e-13

    def ask(
        self,
        pair: Pair,
        objective: Side,
        *bounds: tuple[Side, Range],
        goal: Goal = "max",
        plus: tuple[Side, float] | None = None,
    ) -> SearchResult | None:
        """The answer to one query, or None if nothing is within its bounds."""
        if self.across is not None:
            under = math.nextafter(self.across, -math.inf)
            bounds += (pair.low, (None, under)), (pair.high, (self.across, None))
        options = self.run.rest(progress=None)
        if (seconds := options.get("time_limit")) is not None:
            options["time_limit"] = (
                0 if self.stopped == "cancelled" else seconds / (self.waiting or 1)
            )
        if self.run.options.get("progress"):
            options["progress"] = lambda progress: self._report(pair, not bounds, progress)
        found = pair.ask(objective, bounds, Run(options), goal, plus)
        if self.run.is_spent:
            self.stopped = "cancelled" if self.run.is_cancelled else self.stopped or "time_limit"
        if found is None and not bounds:
            raise ConstraintError("No input obeys all the limits together; loosen one of them.")
        if found is None:
            return None
        if found.status in ("time_limit", "cancelled") and self.stopped != "cancelled":
            self.stopped = found.status
        self._offer(pair, found.point)
        return found

    def _offer(self, pair: Pair, point: Point | None) -> None:
        if point is None:
            return
        low, high = (side.at(point)[self.scale != "margin"] for side in (pair.low, pair.high))
        is_real = high - low > 1e-12 * max(abs(low), abs(high)) and pair.is_in_order(point)
        size = high - low if is_real else 0.0
        if self.point is None or size > self.size:
            self.size, self.point, self.pair = size, point, pair

    def _report(self, pair: Pair, is_unbounded: bool, now: Progress) -> None:
        self._offer(pair, now.point)
        is_whole = is_unbounded and self.is_alone
        is_gap = self.scale == "margin" or pair.is_plain_sum
        bound = max(now.bound, self.size) if is_whole and is_gap else self.bound
        self.run.report(
            lambda: Progress(None, self.size, bound, bound - self.size, self.run.seconds)
        )
