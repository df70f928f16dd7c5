"""The queries that prove a gap, by link.

Each loop yields a bound on the gaps that it has not yet ruled out, which falls as it goes on.
"""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...model.constraints import Range
from ...model.outputs import Output
from ...search.results import SearchResult
from ...support.numbers import Floats
from .pairs import Pair, Side, margin_of
from .widest import TIE, Widest

_PIECES = 128
_CHANCE = Output("chance", "sigmoid")


def _reach(found: SearchResult | None) -> float:
    return -math.inf if found is None else found.bound


def by_lead(search: Widest, pair: Pair) -> Iterator[float]:
    yield _reach(search.ask(pair, Side(pair.leads[0], 0)))


def _peak(link: Output, first: Floats, last: Floats, lead: Floats | float) -> Floats:
    """The most that ``link(m + lead) - link(m)`` is for ``first <= m <= last``.

    For every plain link that is at an end, or where the two margins lie evenly around 0.
    """
    margins = np.array(np.broadcast_arrays(first, last, np.clip(-lead / 2, first, last)))
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = link.apply_link(margins + lead) - link.apply_link(margins)
    return np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(axis=0)


def by_intervals(search: Widest, pair: Pair) -> Iterator[float]:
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


def by_tangents(search: Widest, pair: Pair) -> Iterator[float]:
    """For an exponential link, where ``log(gap) = margin + log(exp(lead) - 1)``.

    That is concave in the lead, so each tangent is a linear objective whose optimum bounds it.
    """
    lead, margin = Side(pair.leads[0], 0), margin_of(pair.low)
    first, last = 1e-11, _reach(search.ask(pair, lead))
    touch, tangents = last, []
    while first <= last:
        weight = -math.expm1(-touch)
        found = search.ask(pair, lead, (lead, (first, last)), plus=(margin, weight))
        if found is None:
            break
        tangents.append((touch, weight, found.bound))
        if found.status == "optimal":  # Further from the tangent's touch, nothing is wider.
            if found.prediction >= touch:
                last = found.prediction * (1 - 1e-10)
            if found.prediction <= touch:
                first = found.prediction * (1 + 1e-10)
        edges = np.linspace(first, last, _PIECES + 1)
        touches, weights, optima = np.array(tangents).T[..., None]
        leads = touches.clip(edges[:-1], edges[1:])
        with np.errstate(over="ignore"):
            logs = (optima - leads) / weights + leads + np.log(-np.expm1(-leads))
            peaks = np.exp(logs.min(axis=0))
        if first > last or not len(kept := np.flatnonzero(search.can_beat(peaks))):
            break
        yield float(peaks.max())
        if search.stopped:
            return
        first, last = edges[kept[0]], edges[kept[-1] + 1]
        touch = edges[peaks.argmax() : peaks.argmax() + 2].mean()
    yield 0.0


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


def by_front(search: Widest, pair: Pair) -> Iterator[float]:
    """Bisect the low side. The highest high side under a ceiling bounds the gaps below that.

    A wide gap needs one of the leads to be large, so each lead has stretches of its own.
    """
    is_chance = bool(pair.leads) and pair.low.info.link == "softmax"
    leads = [Side(model, 0) for model in pair.leads]

    def bound(one: _Stretch) -> float:
        if one.first > min(one.last, one.top - search.size * (1 + TIE)):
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
        last = min(one.last, one.top - search.size * (1 + TIE))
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
