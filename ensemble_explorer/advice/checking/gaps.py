"""The widest gap between the two sides of a pair: one query on the margin, a loop after a link."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ...model.constraints import Range
from ...model.features import Point
from ...model.outputs import JOINT_LINKS, Output
from ...model.query import Goal
from ...search.options import Run
from ...search.progress import Progress
from ...search.results import SearchResult
from ...support.errors import ConstraintError
from ...support.numbers import Floats
from .pairs import Pair, Side, margin_of

type Scale = Literal["margin", "prediction"]
type Status = Literal["optimal", "bounded", "time_limit", "cancelled"]
# Given the widest gap so far and the bound: is that all that the caller needs to know?
type Enough = Callable[[float, float], bool]

# Some gaps stay open however long one waits, and a question without a limit must still end.
USUAL_SECONDS = 60.0
# After a link, gaps within this share of each other count as equal.
_TIE = 1e-7
_PIECES = 128
_CHANCE = Output("chance", "sigmoid")


@dataclass(frozen=True)
class Gap:
    """``size`` is reached at ``point``, as a point of ``pair``, and nothing exceeds ``bound``."""

    size: float
    bound: float
    status: Status
    scale: Scale
    point: Point | None
    pair: Pair


def widest_gap(
    pairs: Sequence[Pair],
    scale: Scale | None,
    run: Run,
    enough: Enough | None = None,
    across: float | None = None,
) -> Gap:
    """The most that any pair's high side exceeds its low side; 0 if it never does.

    With ``across``, the low side must be under that prediction, and the high side not.
    """
    search = _Search(pairs, _checked_scale(pairs[0], scale), run, across)
    is_one_query = search.scale == "margin" or _is_plain_sum(pairs[0])
    if len(pairs) > 1 or not is_one_query:
        run.refuse_checkpoint("This proof")
    follow = _by_lead if is_one_query else _by_intervals if _has_margin(pairs[0]) else _by_front
    # Each pair's loop yields a lower bound after each query, and ends with its last.
    loops = {follow(search, pair): math.inf for pair in pairs}
    ended = 0.0
    while True:
        loops = {loop: bound for loop, bound in loops.items() if search.can_beat(bound)}
        search.bound = max(ended, search.size, *loops.values())
        search.waiting = sum(map(math.isinf, loops.values()))
        if not loops or (enough and enough(search.size, search.bound)):
            break
        loop = max(loops, key=loops.__getitem__)
        if (bound := next(loop, None)) is None:
            ended = max(ended, loops.pop(loop))
        else:
            loops[loop] = min(loops[loop], bound)
    bound, status = search.bound, search.stopped or "bounded"
    if not search.can_beat(bound):
        bound, status = search.size, "optimal"
    elif search.scale == "prediction" and pairs[0].low.info.probability:
        bound = min(bound, 1.0)
    return Gap(search.size, bound, status, search.scale, search.point, search.pair)


def _is_plain_sum(pair: Pair) -> bool:
    return pair.low.info.link == pair.high.info.link == "identity"


def _has_margin(pair: Pair) -> bool:
    """Whether both predictions are the same rising function of one margin each."""
    return bool(pair.leads) and pair.low.info.link not in JOINT_LINKS


def _checked_scale(pair: Pair, scale: Scale | None) -> Scale:
    if scale not in ("margin", "prediction", None):
        raise ConstraintError(f"scale must be 'margin' or 'prediction', not {scale!r}.")
    if _has_margin(pair):
        return "prediction" if _is_plain_sum(pair) else scale or "margin"
    if scale == "margin":
        raise ConstraintError("No one margin decides these predictions; leave out the scale.")
    return "prediction"


class _Search:
    """The widest gap so far, over all the queries that it takes."""

    def __init__(self, pairs: Sequence[Pair], scale: Scale, run: Run, across: float | None) -> None:
        self.scale, self.run, self.across = scale, run, across
        self.size, self.bound, self.pair = 0.0, math.inf, pairs[0]
        self.is_alone = len(pairs) == 1
        self.point: Point | None = None
        self.stopped: Status | None = None
        self.waiting = 0  # Loops that have no bound yet, and share the time that is left.

    def can_beat(self, bound: Any) -> Any:
        return bound > self.size * (1 + _TIE) + 1e-13

    def ask(
        self, pair: Pair, objective: Side, *bounds: tuple[Side, Range], goal: Goal = "max"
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
        found = pair.ask(objective, bounds, Run(options), goal)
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
        is_gap = self.scale == "margin" or _is_plain_sum(pair)
        bound = max(now.bound, self.size) if is_whole and is_gap else self.bound
        self.run.report(
            lambda: Progress(None, self.size, bound, bound - self.size, self.run.seconds)
        )


def _reach(found: SearchResult | None) -> float:
    return -math.inf if found is None else found.bound


def _by_lead(search: _Search, pair: Pair) -> Iterator[float]:
    yield _reach(search.ask(pair, Side(pair.leads[0], 0)))


def _peak(link: Output, first: Floats, last: Floats, lead: Floats | float) -> Floats:
    """The most that ``link(m + lead) - link(m)`` is for ``first <= m <= last``.

    For every plain link that is at an end, or where the two margins lie evenly around 0.
    """
    margins = np.array(np.broadcast_arrays(first, last, np.clip(-lead / 2, first, last)))
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = link.apply_link(margins + lead) - link.apply_link(margins)
    return np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(axis=0)


def _by_intervals(search: _Search, pair: Pair) -> Iterator[float]:
    """Bisect the low side's margin. The largest lead within an interval bounds its gap."""
    link, lead, margin = pair.low.info, Side(pair.leads[0], 0), margin_of(pair.low)
    heap: list[tuple[float, float, float, float, bool]] = []

    def keep(first: float, last: float, reach: float, *, halve: bool) -> None:
        edges = np.linspace(first, last, _PIECES + 1)
        peaks = _peak(link, edges[:-1], edges[1:], reach)
        if first <= last and len(kept := np.flatnonzero(search.can_beat(peaks))):
            first, last = edges[kept[0]], edges[kept[-1] + 1]
            heapq.heappush(heap, (-float(peaks.max()), first, last, reach, halve))

    def divide(first: float, last: float, reach: float, found: SearchResult | None) -> None:
        if found is None or found.bound <= 0:
            return
        ends = [(first, last)]
        if found.status == "optimal" and found.point is not None:
            # Nothing with the margin just found has a larger lead, so that margin is settled.
            settled = margin.at(found.point)[0]
            beside = 1e-10 * (1 + abs(settled))
            ends = [(first, min(last, settled - beside)), (max(first, settled + beside), last)]
        for start, stop in ends:
            keep(start, stop, min(reach, found.bound), halve=True)

    first, last = _margin_range(margin)
    divide(first, last, math.inf, search.ask(pair, lead))
    while heap:
        yield -heap[0][0]
        if search.stopped:
            return
        _, first, last, reach, halve = heapq.heappop(heap)
        if halve:  # Otherwise each answer could lie just beside the last.
            middle = first / 2 + last / 2
            halves = np.array([(first, middle), (middle, last)])
            order = np.argsort(-_peak(link, halves[:, 0], halves[:, 1], reach))
            (first, last), (start, stop) = halves[order]
            keep(start, stop, reach, halve=False)
        leads = np.linspace(0, min(reach, 1e3), _PIECES)
        too_small = leads[~search.can_beat(_peak(link, np.array(first), np.array(last), leads))]
        if len(too_small) < _PIECES:
            needed = lead, (too_small.max(initial=0), None)
            divide(first, last, reach, search.ask(pair, lead, (margin, (first, last)), needed))
    yield 0.0


def _margin_range(side: Side) -> tuple[float, float]:
    """Bounds on a margin, from each tree's largest leaf."""
    trees = side.model.trees
    sizes = np.abs(trees.value).max(axis=1, initial=0)
    reach = np.maximum.reduceat(sizes, trees.roots[:-1]).sum() * (1 + 1e-9) + 1e-9
    return side.model.base[side.output] - reach, side.model.base[side.output] + reach


class _Stretch(NamedTuple):
    """The low side lies from ``first`` to ``last``, the high side is at most ``top``, and it is
    the lead at ``place`` that makes the gap, with at most ``reach``.
    """

    first: float
    last: float
    top: float
    place: int | None = None
    reach: float = math.inf
    halve: bool = False


def _by_front(search: _Search, pair: Pair) -> Iterator[float]:
    """Bisect the low side. The highest high side under a ceiling bounds the gaps below that.

    A wide gap needs one of the leads to be large, so each lead has stretches of its own.
    """
    is_chance = bool(pair.leads) and pair.low.info.link == "softmax"
    leads = [Side(model, 0) for model in pair.leads]

    def bound(one: _Stretch) -> float:
        if one.first > min(one.last, one.top - search.size * (1 + _TIE)):
            return 0.0
        most = one.reach
        if is_chance:  # A class's log-odds gain no more than its largest lead over a rival.
            chances = np.clip([one.first, one.last], 1e-300, 1 - 1e-16)
            first, last = np.log(chances / (1 - chances))
            most = float(_peak(_CHANCE, first, last, one.reach))
        return min(most, one.top - one.first)

    reaches = {place: _reach(search.ask(pair, lead)) for place, lead in enumerate(leads)}
    if reaches and max(reaches.values()) <= 0:
        yield 0.0
        return
    whole = _Stretch(0.0, 1.0, 1.0, halve=True)
    if not is_chance:
        lowest = search.ask(pair, pair.low, goal="min")
        whole = _Stretch(lowest.bound if lowest else math.inf, math.inf, math.inf)
    stretches = [whole._replace(place=p, reach=reach) for p, reach in reaches.items()] or [whole]
    while stretches := [one for one in stretches if search.can_beat(bound(one))]:
        one = max(stretches, key=bound)
        if one.halve or math.isfinite(bound(one)):  # Even a stopped search gets one bound.
            yield bound(one)
            if search.stopped:
                return
        stretches.remove(one)
        last = min(one.last, one.top - search.size * (1 + _TIE))
        if one.halve:  # Otherwise each answer could lie just beside the last.
            middle = one.first / 2 + last / 2
            stretches.append(one._replace(first=middle, last=last, halve=False))
            if not search.can_beat(bound(one := one._replace(last=middle))):
                continue
            last = middle
        bounds: list[tuple[Side, Range]] = [(pair.low, (None, last))] if last < math.inf else []
        if one.place is not None:
            needed = 4 * math.atanh(min(search.size, 1 - 1e-15)) if is_chance else search.size
            bounds.append((leads[one.place], (needed + 1e-10, None)))
        if found := search.ask(pair, pair.high, *bounds):
            top = min(one.top, found.bound)
            if found.status == "optimal" and found.point:  # All from its low side up is settled.
                last = pair.low.at(found.point)[1]
                last -= 1e-10 * abs(last) + 1e-13
            stretches.append(one._replace(last=last, top=top, halve=True))
    yield 0.0
