"""Tracing the front between two goals.

One goal is optimised while the other, the *level*, must reach a bound. A point is on the front
once the next bound up makes the first goal strictly worse. The widest unexplored stretch of
levels is searched first, so the front fills in evenly however early it is stopped.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from ..model.ensemble import Model
from ..model.expressions import Expression
from ..model.query import Goal, Query, formula_of
from ..search.links import just_past, linked_outputs
from ..search.obstacles import conflict_in
from ..search.options import Run
from ..search.progress import Progress
from ..search.results import SearchResult, Status
from ..search.solving import search
from ..search.worst_case import guaranteed_prediction
from ..support.errors import ConstraintError
from ..support.numbers import round_numbers
from .estimating import expected_at

_TIE = 1e-9
# Levels of a formula over features run on without steps; this share of their range is one step.
_FINEST_SHARE = 1e-6
# What the data supports is given at about this many levels, for as long as each is this likely.
_ROUND_LEVELS, _LIKELY = 16, 0.7


def goals_of(query: Query) -> list[tuple[str, Goal]]:
    """A checked trade-off's two formulas and directions."""
    assert query.against
    return [(query.objective or str(query.output), query.goal), query.against]


class _Goal(NamedTuple):
    """One goal, turned so that higher is better."""

    text: str
    goal: Goal
    formula: Expression
    output: str | None  # If the formula is one output, times a number, plus a number.

    @property
    def sign(self) -> int:
        return 1 if self.goal == "max" else -1


class _Point(NamedTuple):
    found: SearchResult
    merit: float
    level: float


class _Stretch(NamedTuple):
    """Levels from an unconfirmed point's up to ``ceiling``, below a known point of the front."""

    priority: float
    order: int
    low: _Point
    ceiling: float
    above: _Point
    halve: bool


class _Stopped(Exception):
    """A search ended before its proof."""


class Tracer:
    """Finds the points of a checked trade-off, one after another."""

    def __init__(self, model: Model, query: Query, run: Run) -> None:
        self.model, self.query, self.run = model, query, run
        self.plain = replace(query.without_target(), against=None, basis="model")
        if query.basis == "data":
            self.plain = replace(self.plain, limits=replace(self.plain.limits, lawful=True))
        goals = [self._goal(text, goal) for text, goal in goals_of(query)]
        if goals[0].formula.weights.keys() == goals[1].formula.weights.keys() == {goals[0].output}:
            raise ConstraintError("Both goals are about the same prediction; change one of them.")
        # A bound on an output is the quickest, and the only one that a link or a tolerance allows.
        self.is_swapped = not goals[1].output and (goals[0].output or not self._can_bound(goals[1]))
        self.merit, self.level = goals[::-1] if self.is_swapped else goals
        if not self._can_bound(self.level):
            raise ConstraintError(
                "Both goals mix predictions with other terms, and neither can be bounded exactly; "
                "make one of them a single output, or a formula over features alone."
            )
        self.points: list[_Point] = []
        self.status: Status = "optimal"
        self.is_complete, self.step = False, 0.0

    def _goal(self, text: str, goal: Goal) -> _Goal:
        formula = formula_of(text, self.model)
        term, *others = formula.weights
        is_output = not others and isinstance(term, str) and term not in self.model.names
        return _Goal(text, goal, formula, str(term) if is_output else None)

    def _can_bound(self, goal: _Goal) -> bool:
        query = replace(self.plain, objective=goal.text)
        uncertain = query.tolerances and query.names_outputs(self.model)
        return bool(goal.output) or not (uncertain or linked_outputs(self.model, query))

    def trace(self, max_points: int) -> Iterator[float]:
        """Find one point after another, yielding the share of the levels that is unexplored."""
        try:
            by_data = self.query.basis == "data" and self._has_outcomes()
            yield from self._at_round_levels(max_points) if by_data else self._trace(max_points)
        except _Stopped as stop:
            self.status = stop.args[0]

    def _has_outcomes(self) -> bool:
        name, start = self.level.output, self.query.start
        return bool(name and expected_at(self.model, start, self.model.output_index(name)))

    def _at_round_levels(self, max_points: int) -> Iterator[float]:
        """A recommendation for each round level that the data supports reaching."""
        from .recommending import advise

        level, name = self.level, str(self.level.output)
        way = 1 if level.sign * level.formula.weights[name] > 0 else -1
        query = replace(self.plain, objective=self.merit.text, goal=self.merit.goal, output=name)
        query = replace(query, basis="data")
        top = replace(query, objective=None, goal="max" if way > 0 else "min")
        ends = [advise(self.model, one, self.run) for one in (query, top)]
        if not all(end.status == "optimal" and end.expected for end in ends):
            raise _Stopped("cancelled" if self.run.is_cancelled else "time_limit")
        low, high = sorted(end.expected.value for end in ends if end.expected)
        levels = round_numbers(low, high, min(max_points, _ROUND_LEVELS))[::way]
        for done, end in enumerate(levels, 1):
            target = {"at_least" if way > 0 else "at_most": end}
            found = advise(self.model, replace(query, **target), self.run)  # type: ignore[arg-type]
            if found.status not in ("optimal", "infeasible"):
                raise _Stopped(found.status)
            if found.status == "infeasible" or (found.chance or 0) < _LIKELY:
                break
            value = level.sign * level.formula.value({name: end})
            point = _Point(found, self.merit.sign * found.objective, value)
            self.points = [*(one for one in self.points if not _is_as_good(point, one)), point]
            yield 1 - done / len(levels)

    def _trace(self, max_points: int) -> Iterator[float]:
        lowest = self._best(self.merit)
        if lowest is None:
            raise ConstraintError(conflict_in(self.model, self.plain, self.run))
        highest = self._best(self.level) or lowest
        width, order = highest.level - lowest.level, count()
        self.step = 0.0 if self.level.output else _FINEST_SHARE * width
        top = self._best(self.merit, self.level, highest.level, highest) or highest
        self.points.append(top)
        stretches = [_Stretch(-width, next(order), lowest, top.level, top, halve=False)]
        while stretches:
            yield -sum(one.priority for one in stretches) / width if width > 0 else 0.0
            _, _, low, ceiling, above, halve = heapq.heappop(stretches)
            if _is_covered(low, above):
                continue
            if len(self.points) == max_points:
                return
            middle, parts = low.level / 2 + ceiling / 2, []
            halve &= middle > just_past(low.level)
            point = (self._best(self.merit, self.level, middle, above) or above) if halve else low
            if _is_covered(point, above):
                # The upper half is empty, and so the lower may be: only its very end can tell.
                parts.append((low, middle, above, False))
            else:
                point, following = self._confirmed(point, above)
                self.points.append(point)
                parts += [(low, middle, point, True)] if halve else []
                parts += [(following, ceiling, above, True)] if following else []
            for first, end, upper, again in parts:
                if not _is_covered(first, upper):
                    stretch = _Stretch(
                        min(first.level - end, 0), next(order), first, end, upper, again
                    )
                    heapq.heappush(stretches, stretch)
        self.is_complete = True
        yield 0.0

    def _confirmed(self, point: _Point, above: _Point) -> tuple[_Point, _Point | None]:
        """The point of the front with this merit, and the best one at a higher level."""
        while True:
            past = just_past(point.level) + self.step
            following = self._best(self.merit, self.level, past, above)
            if following is None or not _is_as_good(following, point):
                return point, following
            point = following
            if self._can_bound(self.merit):
                top = self._best(self.level, self.merit, point.merit, point)
                if top and top.level > just_past(point.level) + self.step:
                    point = self._best(self.merit, self.level, top.level, top) or top

    def _best(
        self,
        goal: _Goal,
        other: _Goal | None = None,
        least: float = 0.0,
        hint: _Point | None = None,
    ) -> _Point | None:
        """The best point for one goal at which the other is at least some value."""
        query = replace(self.plain, objective=goal.text, goal=goal.goal)
        # The value that a point has exactly must pass, however it was rounded.
        least -= 1e-12 * abs(least)
        if other and other.output:
            weight = other.sign * other.formula.weights[other.output]
            end = (least - other.sign * other.formula.constant) / weight
            query = query.bounded(other.output, *((end, None) if weight > 0 else (None, end)))
        elif other:
            relation = f"{other.sign} * ({other.formula}) >= {least!r}"
            limits = replace(query.limits, relations=[*query.limits.relations, relation])
            query = replace(query, limits=limits)
        try:
            hints = [hint.found.point] if hint and hint.found.point else []
            found = search(self.model, query, self.run, hints=hints)
        except ConstraintError:
            if other is None or other.output:
                raise
            return None  # The relation alone cannot hold.
        if found.status not in ("optimal", "infeasible") or self.run.is_cancelled:
            raise _Stopped("cancelled" if self.run.is_cancelled else found.status)
        if self.run.is_spent and self.points:
            raise _Stopped("time_limit")
        if found.point is None:
            return None
        merit, level = (
            one.sign * (found.objective if one is goal else self._value(one, found))
            for one in (self.merit, self.level)
        )
        return _Point(found, merit, level)

    def _value(self, goal: _Goal, found: SearchResult) -> float:
        assert found.point
        query = replace(self.plain, objective=goal.text)
        if not (goal.output and query.tolerances):
            return query.value_at(self.model, found.point, found.prediction)
        way = 1 if goal.sign * goal.formula.weights[goal.output] > 0 else -1
        worst = guaranteed_prediction(self.model, query, found.point, goal.output, way)
        return goal.formula.value({goal.output: worst})

    def found(self) -> list[tuple[tuple[float, float], SearchResult]]:
        """The points so far with their values of the two goals, by rising first goal."""
        rows = []
        for found, merit, level in self.points:
            values = self.merit.sign * merit, self.level.sign * level
            rows.append((values[::-1] if self.is_swapped else values, found))
        return sorted(rows, key=lambda row: row[0])

    def progress(self, unexplored: float) -> Progress:
        last = self.points[-1].found
        return Progress(last.point, last.prediction, math.nan, unexplored, self.run.seconds)


def _is_as_good(point: _Point, other: _Point) -> bool:
    return point.merit >= other.merit - _TIE * abs(other.merit)


def _is_covered(point: _Point, above: _Point) -> bool:
    """Whether a point adds nothing to the next one up."""
    return just_past(point.level) > above.level or _is_as_good(above, point)
