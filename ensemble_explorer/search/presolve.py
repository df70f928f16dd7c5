"""The first two rungs of the search for the fewest changes, for many starts at once.

One pass through the trees gives the prediction for every single move, as it does for the ascent.
If the start meets the target, or one move does, that settles the question without any branching.
Limits that tie features together are left out here, so an answer stands only if it obeys them.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..analysis._kernels import fill_many_segment_margins
from ..analysis.realism.restrictions import Restrictions
from ..model.ensemble import Model
from ..model.features import Point, Segments, Value, is_missing
from ..model.grid import MAX_DEPTH
from ..model.query import Query
from ..support.numbers import Floats
from .compile.charges import change_charges
from .compile.region import Region
from .options import Run
from .results import SearchResult
from .verifying import violations

ALREADY_THERE, NEEDS_SEVERAL, UNSETTLED = -1, -2, -3
# The table of moves sums in another order than a prediction does, so it gives this share of doubt.
_ROUNDING = 1e-10
_TABLE_ENTRIES = 200_000

type Ends = Mapping[str, tuple[Floats, Floats]]


class Moves(NamedTuple):
    """For each start: the feature to move, or one of the three verdicts; and its new value."""

    features: NDArray[np.intp]
    values: list[Value]
    predictions: Floats


def suits(query: Query) -> bool:
    """Whether a checked query asks for the fewest changes, to values that are not missing."""
    limits = query.limits
    asks_missing = limits.allow_missing or any(
        is_missing(value) for listed in limits.levels.values() for value in listed
    )
    is_plain = not (query.prices or query.tolerances or query.unlike or asks_missing)
    return query.minimises_change and is_plain and limits.max_changes != 0


def presolved(model: Model, query: Query, laws: Restrictions, run: Run) -> SearchResult | int:
    """The proved answer to a checked query, or else how many changes it needs at least."""
    if not suits(query) or run.options.get("checkpoint") is not None:
        return 0
    limits, origin = query.limits, query.limits.origin(query.start)
    equalities = [one for one in (*limits.linear_relations(model), *laws.relations) if one.equal]
    # No number can move alone in an equality that holds; one that fails lifts the data's steps.
    pinned = {
        term
        for one in equalities
        if one.weights.keys() <= origin.keys() and one.holds(origin)
        for term in one.weights
    }
    exact = {term for one in equalities for term in one.weights} - pinned
    if (
        any(limits.may_move(name) for name in laws.steps if name in exact)
        or any(is_missing(origin[name]) for name in (*limits.rise_only, *limits.fall_only))
        or not all(limits.permits(name, origin[name]) for name in (*limits.ranges, *limits.levels))
    ):
        return 0
    numbers = np.array([[math.nan if f.levels else origin[f.name] for f in model.features]], float)
    moves = SingleMoves(model, query, laws, pinned).find(numbers, model.locate(origin)[None], {})
    if (index := moves.features.item()) in (NEEDS_SEVERAL, UNSETTLED):
        return 2 if index == NEEDS_SEVERAL else 0
    point = origin if index == ALREADY_THERE else origin | {model.names[index]: moves.values[0]}
    prediction, count = moves.predictions.item(), int(index != ALREADY_THERE)
    if not _obeys_ties(model, query, laws, point):
        return 0
    found = SearchResult(point, prediction, prediction, "optimal", model, query, run.seconds)
    return replace(found, objective=prediction, fewest_changes=count, cohort=laws.cohort)


def _obeys_ties(model: Model, query: Query, laws: Restrictions, point: Point) -> bool:
    limits = query.limits
    return (
        all(relation.holds(point) for relation in laws.relations)
        and all(one.margins(one.locate(point)[None]).item() >= cut for one, cut in laws.judges)
        and not (
            (limits.relations or limits.outputs)
            and violations(model, query, point, with_laws=False)
        )
    )


class SingleMoves:
    """A query that `suits`, prepared for any start."""

    def __init__(
        self, model: Model, query: Query, laws: Restrictions, pinned: Collection[Any] = ()
    ) -> None:
        self._model, self._query = model, query
        self._output = model.output_index(query.output)
        nowhere = dict.fromkeys(model.names, math.nan)
        undirected = replace(query.limits, rise_only=(), fall_only=())
        self._region = Region(model, undirected, laws, nowhere, True, ())
        offsets = model.trees.offsets
        # Each segment's lowest and highest value, and its cost per unit moved.
        table = np.zeros((3, offsets[-1]))
        table[0] = 1
        self._flat = np.zeros(len(model.features))
        for name, charge in change_charges(model, query, nowhere).items():
            if name in pinned:
                continue
            index = model.feature_index(name)
            feature, own = model.features[index], table[:, offsets[index] : offsets[index + 1]]
            own[2] = charge.price.up
            self._flat[index] = charge.price.of_change(feature, math.nan, 0)
            if feature.levels:
                listed = query.limits.levels.get(name) or laws.values.get(name) or feature.levels
                own[0, [feature.segment(label) for label in listed]] = 0
            else:
                own[:2, :-1] = self._region.domain(index).spans
        self._segments = np.flatnonzero(table[0] <= table[1])
        self._starts, self._ends, self._rates = table[:, self._segments]
        self._owners = offsets.searchsorted(self._segments, "right") - 1

    def find(self, numbers: Floats, cells: Segments, ends: Ends) -> Moves:
        """Settle starts whose own values obey the limits.

        ``numbers`` (starts, features) is NaN for labels. ``ends`` narrows some features' ranges
        for each start, to ranges that hold the start.
        """
        model, bounds = self._model, self._bounds(numbers, ends)
        chosen = np.full(len(cells), -1)
        size = max(1, _TABLE_ENTRIES // (len(model.base) * int(model.trees.offsets[-1])))
        predictions = self._predict(model.margins(cells))
        features = np.where(self._meets(predictions, 0), ALREADY_THERE, NEEDS_SEVERAL)
        waiting = np.flatnonzero(features == NEEDS_SEVERAL)
        for first in range(0, len(waiting) if len(self._segments) else 0, size):
            rows = waiting[first : first + size]
            chosen[rows] = self._cheapest(numbers[rows], cells[rows], bounds[:, rows])
        rows = np.flatnonzero(chosen >= 0)
        moved, values = cells[rows], [math.nan] * len(cells)
        for cell, row, index in zip(moved, rows, self._owners[chosen[rows]], strict=True):
            segment = int(self._segments[chosen[row]] - model.trees.offsets[index])
            values[row] = self._value(
                index, segment, numbers.item(row, index), bounds[:, row, index]
            )
            cell[index] = model.features[index].segment(values[row])
        # The check that every answer gets: the point as it is returned, by plain evaluation.
        predictions[rows] = self._predict(model.margins(moved))
        is_met = self._meets(predictions[rows], 0)
        features[rows] = np.where(is_met, self._owners[chosen[rows]], UNSETTLED)
        return Moves(features, values, predictions)

    def _bounds(self, numbers: Floats, ends: Ends) -> Floats:
        """How low and how high each start's features may go, shape (2, starts, features)."""
        bounds, limits = np.full((2, *numbers.shape), [[[-np.inf]], [[np.inf]]]), self._query.limits
        for name, own in ends.items():
            bounds[:, :, self._model.feature_index(name)] = own
        for side, names in enumerate([limits.rise_only, limits.fall_only]):
            indices = [self._model.feature_index(name) for name in names]
            bounds[side][:, indices] = numbers[:, indices]
        return bounds

    def _predict(self, margins: Floats) -> Floats:
        return self._model.apply_link(margins)[..., self._output]

    def _meets(self, predictions: Floats, doubt: float) -> NDArray[np.bool_]:
        low, high = self._query.at_least, self._query.at_most
        meets: Any = True
        if low is not None:
            meets = predictions >= low - doubt * (abs(low) + 1e-3)
        if high is not None:
            meets = meets & (predictions <= high + doubt * (abs(high) + 1e-3))
        return meets

    def _cheapest(self, numbers: Floats, cells: Segments, bounds: Floats) -> NDArray[np.intp]:
        """Which of `_segments` is each start's cheapest move to the target, or -1."""
        model, trees = self._model, self._model.trees
        margins = np.zeros((len(cells), trees.offsets[-1], len(model.base)))
        scratch = np.empty((len(model.features) + 3 * (MAX_DEPTH + 1), 3), np.int32)
        fill_many_segment_margins(
            trees, cells, scratch, margins, np.tile(model.base, (len(cells), 1))
        )
        predictions = self._predict(margins[:, self._segments])
        rows, moves = self._meets(predictions, _ROUNDING).nonzero()
        owners, starts, ends = self._owners[moves], self._starts[moves], self._ends[moves]
        value, (low, high) = numbers[rows, owners], bounds[:, rows, owners]
        costs = self._rates[moves] * np.maximum(starts - value, value - ends)
        costs = np.where(np.isnan(value), self._flat[owners], costs)
        costs[~((starts <= high) & (low <= ends))] = np.inf
        least = np.full(len(cells), np.inf)
        np.minimum.at(least, rows, costs)
        best = np.flatnonzero((costs <= least[rows]) & (costs < np.inf))
        # Of moves that cost the same, such as two changes of category, the safest is taken.
        reached, query = predictions[rows[best], moves[best]], self._query
        over = np.inf if query.at_least is None else reached - query.at_least
        under = np.inf if query.at_most is None else query.at_most - reached
        distances = np.nan_to_num(
            np.abs(np.clip(value[best], starts[best], ends[best]) - value[best])
        )
        best = best[np.lexsort((np.minimum(over, under), -distances))]
        chosen = np.full(len(cells), -1)
        chosen[rows[best]] = moves[best]
        return chosen

    def _value(self, index: int, segment: int, near: float, bounds: Floats) -> Value:
        feature = self._model.features[index]
        if feature.levels:
            listed = self._query.limits.levels.get(feature.name, feature.levels[segment:])
            return next(label for label in listed if feature.segment(label) == segment)
        near = feature.values.item(segment) if math.isnan(near) else near
        domain, (low, high) = self._region.domain(index), bounds.tolist()
        if low > domain.low or high < domain.high:
            domain = replace(domain, low=max(low, domain.low), high=min(high, domain.high))
        return feature.parse(domain.nearest(segment, near))
