"""The setting of some features at which the rows' mean prediction is best.

A plain sum of trees averages to a plain sum of trees, which is one query. With a link, each row's
prediction is bounded by a plane in its margins. The planes average to a sum of trees, so one query
bounds the mean over a box and proposes a point. Boxes are split until none can beat the best point.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import numpy as np

from ...model.averaging.boxes import Bits, Boxes
from ...model.averaging.rows import FixedRows, RowSums
from ...model.ensemble import Model
from ...model.features import Point, Segments
from ...model.outputs import Output
from ...model.query import Query
from ...search.compile.scores import score_of
from ...search.options import Run
from ...search.progress import Progress
from ...search.results import SearchResult, Status
from ...search.solving import search, solve
from ...support.errors import ConstraintError
from ...support.numbers import Floats
from .envelopes import merit, planes_above

# Means closer than this share of their size are ties.
_TIE = 1e-10


@dataclass(frozen=True)
class BestMean:
    """A point of the free features, or None, and a mean that nothing beats."""

    point: Point | None
    bound: float
    status: Status


def best_mean(model: Model, cells: Segments, query: Query, run: Run) -> BestMean:
    """Answer a query on the mean over rows. Its limits name the free features, and no others."""
    rows = FixedRows(model, cells, [model.feature_index(name) for name in query.limits.free or ()])
    output, domain = model.output_index(query.output), _allowed(rows.boxes, query)
    sums = [index for index, info in enumerate(model.output_info) if info.link == "identity"]
    for name in query.limits.outputs:
        if not {output, model.output_index(name)} <= set(sums):
            raise ConstraintError(
                f"A policy can bound the mean of {name!r} only if it and the goal are plain sums "
                "of trees, which a probability is not; leave the bound out."
            )
    if output not in sums:
        return _LinkedSearch(rows, query, run).best(domain)
    found = solve(rows.averaged(sums), query, **run.rest())
    return BestMean(found.point, found.bound, found.status)


def _allowed(boxes: Boxes, query: Query) -> Bits:
    """A box that holds all that the limits allow; the smaller, the tighter the planes."""
    limits, members = query.limits, []
    for feature in boxes.features:
        name, own = feature.name, np.zeros(feature.n_segments, np.bool_)
        if listed := [limits.locked[name]] if name in limits.locked else limits.levels.get(name):
            own[[feature.segment(value) for value in listed]] = True
        elif feature.levels:
            own[: feature.n_values] = True
        else:
            own[:-1] = np.less_equal(*feature.spans(*limits.range_of(feature)))
        own[-1] |= name in limits.allow_missing
        members.append(own)
    return boxes.pack(members)


@dataclass(order=True)
class _Box:
    """Part of the grid. The highest bound sorts first, with minus that as its ``priority``."""

    priority: float
    number: int
    domain: Bits = field(compare=False)
    near: Floats | None = field(compare=False)


class _LinkedSearch:
    def __init__(self, rows: FixedRows, query: Query, run: Run) -> None:
        self.rows, self.query, self.run = rows, query, run
        self.score = score_of(rows.model, rows.model.output_index(query.output), query.sign)
        self.sums = RowSums(rows, self.score.weights)
        self.point: Point | None = None
        self.merit = -math.inf
        self.is_interrupted = False
        self._checked: Query | None = None

    def best(self, domain: Bits) -> BestMean:
        numbers, run = count(), self.run
        waiting = [_Box(-math.inf, next(numbers), domain, None)]
        # Ctrl-C may come between any two lines, so a box leaves only once its parts have come.
        with suppress(KeyboardInterrupt):
            while waiting and self._may_beat(-waiting[0].priority):
                box = waiting[0]
                bound, near, parts = self._explore(box)
                boxes = [_Box(-bound, next(numbers), part, near) for part in parts]
                waiting = sorted([*waiting[1:], *boxes])
                run.report(partial(self._progress, waiting))
                if run.is_spent or self.is_interrupted:
                    break
        bound = self._bound(waiting)
        stopped: Status = "time_limit" if run.is_spent and not run.is_cancelled else "cancelled"
        status = stopped if self._may_beat(bound) else "optimal"
        return BestMean(
            self.point, self.query.sign * (bound if status == stopped else self.merit), status
        )

    def _bound(self, waiting: list[_Box]) -> float:
        return max([self.merit, *(-box.priority for box in waiting[:1])])

    def _may_beat(self, bound: float) -> bool:
        return self.point is None or bound > self.merit + _TIE * abs(self.merit)

    def _progress(self, waiting: list[_Box]) -> Progress:
        mean, bound = (self.query.sign * one for one in (self.merit, self._bound(waiting)))
        mean = math.nan if self.point is None else mean
        return Progress.at(self.point, mean, mean, bound, self.run.seconds)

    def _explore(self, box: _Box) -> tuple[float, Floats | None, list[Bits]]:
        """Bound a box and try its most promising point; return that point's sums, and its parts."""
        sums, shares, domain = self.sums, self.rows.shares, box.domain
        high = sums.extreme(domain, 1)
        bound = min(-box.priority, float(shares @ merit(self.score, high)))
        if not self._may_beat(bound):
            return bound, None, []
        low = sums.extreme(domain, -1)
        near = high if box.near is None else box.near.clip(low, high)
        slopes, heights = planes_above(self.score, low, near, high)
        weights = shares[:, None] * slopes
        base = shares @ heights + (weights * (sums.base - near)).sum()
        found = self._maximise(sums.weighted(weights), base, domain)
        self.is_interrupted = found.status == "cancelled"
        is_proved = found.status in ("optimal", "infeasible")
        cell = self._cell(found.point) if found.point else None
        if cell is None or (cell & ~domain).any():
            return bound, box.near, [] if is_proved else [domain]
        near = sums.extreme(cell, 1)
        if (mean := float(shares @ merit(self.score, near))) > self.merit:
            self.point, self.merit = found.point, mean
        bound = min(bound, found.bound)
        if not self._may_beat(bound):
            return bound, None, []
        # Rows under a level plane need tighter bounds too.
        weights += 1e-6 * shares[:, None] * (weights.sum() or 1)
        return bound, near, self._halves(domain, sums.shortfalls(weights, domain))

    def _maximise(self, values: Floats, base: float, domain: Bits) -> SearchResult:
        output = Output(str(self.query.output))
        model = self.rows.summed(values[:, None], np.array([base]), [output], domain)
        quiet = self.run.changed(progress=None)
        if self._checked:
            return search(model, self._checked, quiet)
        # The first query explains limits that leave no point at all.
        found = solve(model, replace(self.query, goal="max"), **quiet.rest())
        self._checked = found.query
        return found

    def _cell(self, point: Point) -> Bits:
        boxes = self.rows.boxes
        return boxes.pack(
            [np.arange(f.n_segments) == f.segment(point[f.name]) for f in boxes.features]
        )

    def _halves(self, domain: Bits, shortfalls: Floats) -> list[Bits]:
        """Split where the rows' bounds are loosest; not at all if every row's sums are constant."""
        boxes = self.rows.boxes
        is_live = boxes.meeting(domain)
        members = [boxes.members(domain, index) for index in range(len(boxes.features))]
        bits, weights, jumps = boxes.bits[is_live], shortfalls[is_live], []
        for index, own in enumerate(members):
            inside = boxes.members(bits, index)[:, own]
            jumps.append(weights @ (inside[:, 1:] != inside[:, :-1]))
        index = int(np.argmax([jump.sum() for jump in jumps]))
        if not jumps[index].sum() > 0:
            return []
        totals, own = jumps[index].cumsum(), members[index]
        lower = np.arange(len(own)) <= own.nonzero()[0][totals.searchsorted(totals[-1] / 2)]
        halves = own & lower, own & ~lower
        return [boxes.pack([*members[:index], half, *members[index + 1 :]]) for half in halves]
