"""A query restated for a model whose outputs are cautious views of the real outcomes."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from ...model.combining import combine
from ...model.ensemble import Model
from ...model.expressions import Expression, Term
from ...model.features import Point
from ...model.outputs import Output
from ...model.query import Query
from ...support.numbers import Floats
from .axes import numbers_at
from .fitting import opinion_of
from .opinions import Opinion
from .tracing import mixed, traced, with_doubts

# The objective counts an outcome this many deviations worse than expected.
CAUTION = 0.5
_SLACK = 0.2
_SHARE_OF_BAND = 0.35
_NARROWEST_BAND = 0.25


class View(NamedTuple):
    """An output, ``room`` deviations worse than expected; ``side`` is 1 if higher is better."""

    output: int
    side: int
    room: float

    @property
    def name(self) -> str:
        return f"outcome {self.output} {self.side} {self.room:g}"


class Demand(NamedTuple):
    """One end of a target or of a bound: at least ``end`` if ``side`` is 1, else at most."""

    output: int
    side: int
    end: float
    is_target: bool


def demands_of(model: Model, query: Query) -> list[Demand]:
    """A checked query's demands on outputs, the target's first."""
    bounds = [(query.output, (query.at_least, query.at_most), True)]
    bounds += [(name, ends, False) for name, ends in query.limits.outputs.items()]
    return [
        Demand(model.output_index(name), side, end, is_target)
        for name, ends, is_target in bounds
        for side, end in zip((1, -1), ends, strict=True)
        if end is not None and np.isfinite(end)
    ]


def aims_of(model: Model, query: Query) -> dict[int, float]:
    """The weight of each output in a checked query's objective, once that is to be maximised."""
    formula = query.formula(model)
    if formula is None:
        return {} if query.has_target else {model.output_index(query.output): query.sign}
    return {
        model.output_index(term): query.sign * weight
        for term, weight in formula.weights.items()
        if isinstance(term, str) and term not in model.names and weight
    }


def opinions_for(model: Model, query: Query, tick: Callable[[], None]) -> dict[int, Opinion]:
    """The opinions that there are on the outputs which a checked query aims at or bounds."""
    outputs = {*aims_of(model, query), *(demand.output for demand in demands_of(model, query))}
    found = {output: opinion_of(model, output, tick) for output in sorted(outputs)}
    return {output: opinion for output, opinion in found.items() if opinion}


@dataclass(frozen=True, eq=False)
class Outlook:
    """A checked query, with the opinions on its outputs and the room that its demands get."""

    model: Model
    query: Query
    opinions: Mapping[int, Opinion]
    room: float

    @property
    def slack(self) -> float:
        """How much of its room, in deviations, a demand may lack; never more than it has."""
        return min(_SLACK, self.room)

    @cached_property
    def demands(self) -> list[Demand]:
        return [one for one in demands_of(self.model, self.query) if one.output in self.opinions]

    @cached_property
    def aims(self) -> dict[View, float]:
        return {
            View(output, 1 if weight > 0 else -1, CAUTION): weight
            for output, weight in aims_of(self.model, self.query).items()
            if output in self.opinions
        }

    def view_of(self, demand: Demand) -> View:
        # Inside a band, seeking out the surest cell would be a slow search for little gain.
        is_band = any(d.output == demand.output and d.side != demand.side for d in self.demands)
        return View(demand.output, demand.side, 0.0 if is_band else self.room)

    @cached_property
    def views(self) -> tuple[View, ...]:
        return tuple(dict.fromkeys([*self.aims, *map(self.view_of, self.demands)]))

    def margins(self, numbers: Floats) -> Floats:
        """Each view's margin for some rows, shape (rows, views)."""
        found = self._predictions(numbers)
        return np.column_stack(
            [found[v.output][0] - v.side * v.room * found[v.output][1] for v in self.views]
        )

    def _predictions(self, numbers: Floats) -> dict[int, tuple[Floats, Floats]]:
        return {output: one.predict_warily(numbers) for output, one in self.opinions.items()}

    def shortfalls(self, numbers: Floats) -> tuple[Floats, Floats]:
        """The margin that rows lack to have their room, and their deviations, for each demand."""
        found = self._predictions(numbers) if self.demands else {}
        means, deviations = np.reshape(
            [found[d.output] for d in self.demands], (-1, 2, len(numbers))
        ).transpose(1, 2, 0)
        sides = np.array([demand.side for demand in self.demands])
        rooms = np.minimum(self.room * deviations, self._most_room)
        return sides * (self._ends - means) + rooms, np.minimum(deviations, self._most_room)

    def shortfalls_at(self, point: Point) -> tuple[Floats, Floats]:
        """`shortfalls` for one point."""
        shortfalls, deviations = self.shortfalls(numbers_at(self.model.features, [point]))
        return shortfalls[0], deviations[0]

    @cached_property
    def _most_room(self) -> Floats:
        """The ends of a band leave its middle open."""
        pairs = list(zip(self.demands, self._ends, strict=True))
        widths = [
            min(
                (
                    one.side * (far - end)
                    for other, far in pairs
                    if other[:2] == (one.output, -one.side)
                ),
                default=np.inf,
            )
            for one, end in pairs
        ]
        return np.maximum(widths, 1e-12) * _SHARE_OF_BAND

    @cached_property
    def band_rooms(self) -> Floats:
        """The margin that each demand needs beyond its view's: in a band, all of its room."""
        is_band = np.isfinite(self._most_room)
        if not is_band.any():
            return np.zeros(len(is_band))
        deviations = self.shortfalls_at(self.query.start)[1]
        return is_band * np.minimum(self.room * deviations, self._most_room)

    @cached_property
    def _ends(self) -> Floats:
        """Each demand's margin. The data cannot tell places within a very narrow band apart."""
        ends = [self.opinions[d.output].family.margin_of(d.end) for d in self.demands]
        widened = np.array(ends)
        for (i, one), (j, other) in permutations(enumerate(self.demands), 2):
            if other[:2] == (one.output, -one.side):
                least = _NARROWEST_BAND * self.opinions[one.output].spread
                widened[i] -= one.side * max(least - abs(ends[j] - ends[i]), 0) / 2
        return widened

    def in_units(self, model: Model, weights: Floats, views: Sequence[View]) -> Model:
        """A model of some views in the table's units, whose margins mix ``model``'s."""
        families = [self.opinions[view.output].family for view in views]
        outputs = [Output(v.name, family.link) for v, family in zip(views, families, strict=True)]
        scales, offsets = np.transpose([family.scale_and_offset for family in families])
        return mixed(model, weights * scales, outputs, offsets)

    def traced(self, with_model: bool) -> Model:
        """A model of the views and, if asked, of the user's own outputs."""

        def build() -> Model:
            parts = [self.model] if with_model else []
            for output, opinion in self.opinions.items():
                views = [view for view in self.views if view.output == output]
                weights = np.transpose([(1, -view.side * view.room) for view in views])
                tracing = traced(self.model, output, opinion)
                if doubted := [index for index in self._outside if opinion.doubts[index]]:
                    tracing = with_doubts(tracing, opinion, doubted)
                parts.append(self.in_units(tracing, weights, views))
            return combine(parts) if parts[1:] else parts[0]

        return self.model.derived(("views", self.views, self._outside, with_model), build)

    @cached_property
    def _outside(self) -> tuple[int, ...]:
        """The numbers whose limits let them leave the data's range."""
        model, limits, found = self.model, self.query.limits, set()
        for name, values in (*limits.ranges.items(), *limits.levels.items()):
            if any(map(model.feature(name).is_outside, values)):
                found.add(model.feature_index(name))
        return tuple(sorted(found))

    @cached_property
    def needs_model(self) -> bool:
        """Whether the query speaks of an output on which there is no opinion, or relates one."""
        model, query = self.model, self.query
        outputs = {*aims_of(model, query), *(demand.output for demand in demands_of(model, query))}
        related = {term for one in query.limits.linear_relations(model) for term in one.weights}
        return outputs != self.opinions.keys() or not related.isdisjoint(model.outputs)

    def restated(self, with_model: bool, extra: Floats | float = 0.0) -> Query:
        """The query about the views, with ``extra`` margin for each demand.

        ``with_model`` keeps the demands on the user's own outputs as well.
        """
        query, bounds = self.query, {}
        if with_model:
            bounds = dict(query.without_target().limits.outputs)
        # With costs, even empty ones, a value may stay where a search would not have put it.
        changed: dict[str, Any] = {"at_least": None, "at_most": None, "costs": query.costs or {}}
        changed["output"] = query.output if with_model else self.views[0].name
        for demand, end, more in zip(
            self.demands, self._ends, self.band_rooms + extra, strict=True
        ):
            name = self.view_of(demand).name
            level = float(self.opinions[demand.output].family.outcome(end + demand.side * more))
            ends = [level, *(end for end in bounds.get(name, ()) if end is not None)]
            bounds[name] = (max(ends), None) if demand.side > 0 else (None, min(ends))
        if query.minimises_change:
            first = demands_of(self.model, query)[0]
            name = self.view_of(first).name if first.output in self.opinions else str(query.output)
            low, high = bounds.pop(name)
            changed |= {"output": name, "at_least": low, "at_most": high}
        elif formula := query.formula(self.model):
            names: dict[Term, Term] = {
                self.model.outputs[view.output]: view.name for view in self.aims
            }
            weights = {names.get(term, term): w for term, w in formula.weights.items() if w}
            changed["objective"] = (
                str(Expression(weights, formula.constant)) if names else query.objective
            )
        elif self.aims:
            changed["output"] = self.views[0].name
        limits = copy(query.limits)
        limits.__dict__["outputs"] = bounds
        return replace(query, limits=limits, **changed)
