"""The real rows within some limits, and what moving one input does to them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...analysis.evaluation import rival_classes
from ...analysis.moves import margins_by_segment
from ...analysis.realism.restrictions import restrictions_for
from ...model.ensemble import Model
from ...model.expressions import Category
from ...model.features import Feature, Value, is_missing
from ...model.query import Query
from ...model.relations import Relation
from ...model.steps import multiples_of
from ...support.numbers import Floats
from ...support.progress import blocks

type Mask = NDArray[np.bool_]

# Steps through trees and segments that take a second or two; more rows than that are sampled.
_MOST_WORK, _FEWEST_ROWS = 150_000_000, 1_000
_MARGINS_PER_BLOCK = 2_000_000


@dataclass(frozen=True)
class RowEffects:
    """How many of the real rows within the limits one feature can move.

    Attributes
    ----------
    rows : int
        The rows within the limits; of a sample, if ``is_sample``.
    rises, falls : int
        The rows whose prediction rises, or falls, at some larger number or other category.
    decisions : int or None
        The rows whose class changes, or whose prediction crosses the threshold.
    mean_rise, mean_fall : float
        The mean over all rows of the largest such move.
    """

    rows: int
    is_sample: bool
    rises: int
    falls: int
    decisions: int | None
    mean_rise: float
    mean_fall: float


class RowLimits:
    """A query's limits, applied to whole columns. Numbers are floats, and categories segments.

    A row has the values that it has, so steps bind only the value that it moves to.
    """

    def __init__(self, model: Model, query: Query) -> None:
        self.model, self.limits = model, query.limits
        self.origin = query.limits.origin(query.start)
        self.restrictions = restrictions_for(model, query.limits, query.start)
        self._relations = [(r, False) for r in query.limits.linear_relations(model)]
        self._relations += [(r, True) for r in self.restrictions.relations]

    def columns(self, table: pd.DataFrame) -> dict[str, Floats]:
        return {
            f.name: f.segments(table[f.name]).astype(np.float64)
            if f.levels
            else f.numbers(table[f.name])
            for f in self.model.features
        }

    def rows_within(self, table: pd.DataFrame) -> Mask:
        """Which rows obey the limits."""
        model, columns = self.model, self.columns(table)
        within = self.jointly(columns, model.apply_link(model.margins(model.cells(table))))
        for feature in model.features:
            within &= self.singly(feature, columns[feature.name])
        for judge, cut in self.restrictions.judges:
            within &= judge.margins(judge.cells(table))[:, 0] >= cut
        if self.limits.max_changes is not None:
            changes = sum(~self.stays(f, columns[f.name]) for f in model.features)
            within &= changes <= self.limits.max_changes
        return within

    def stays(self, feature: Feature, column: Floats) -> Mask:
        return _among(feature, column, [self.origin[feature.name]])

    def singly(self, feature: Feature, column: Floats) -> Mask:
        """Which values obey the limits on one feature alone."""
        limits, name = self.limits, feature.name
        if not limits.may_move(name):
            return self.stays(feature, column)
        if feature.levels:
            allowed = column < feature.n_values
        else:
            low, high = self.range(feature)
            allowed = (low <= column) & (column <= high)
        if name in limits.levels:
            allowed = _among(feature, column, limits.levels[name]) & (
                allowed | bool(feature.levels)
            )
        return allowed | (_among(feature, column, [math.nan]) & (name in limits.allow_missing))

    def range(self, feature: Feature) -> tuple[float, float]:
        limits, name = self.limits, feature.name
        low, high = self.restrictions.ranges.get(name) or limits.range_of(feature)
        low = max(low, self.origin[name]) if name in limits.rise_only else low
        return low, min(high, self.origin[name]) if name in limits.fall_only else high

    def jointly(self, columns: Mapping[str, Floats], predictions: Floats) -> Mask:
        """Which settings obey the relations and the bounds on outputs; all arrays broadcast."""
        values = dict(zip(self.model.outputs, np.moveaxis(predictions, -1, 0), strict=True))
        within = np.ones(predictions.shape[:-1], np.bool_)
        for name, (low, high) in self.limits.outputs.items():
            within &= True if low is None else values[name] >= low
            within &= True if high is None else values[name] <= high
        for relation, spares_missing in self._relations:
            within &= self._holds(relation, {**values, **columns}, spares_missing)
        return within

    def _holds(self, relation: Relation, values: Mapping[str, Floats], spares: bool) -> Mask:
        terms = [
            weight * _among(self.model.feature(term.feature), values[term.feature], [term.label])
            if isinstance(term, Category)
            else weight * values[term]
            for term, weight in relation.weights.items()
        ]
        excess: Any = sum(terms) - relation.limit
        holds = (abs(excess) if relation.equal else excess) <= 1e-12 * sum(map(abs, terms))
        return holds | (spares & np.isnan(excess))

    def destinations(self, feature: Feature) -> Floats:
        """The allowed categories; or the lowest allowed number in each segment, which the
        limits favour for a move upward.
        """
        name = feature.name
        listed = self.limits.levels.get(name, self.restrictions.values.get(name))
        if feature.levels:
            values = np.arange(feature.n_segments, dtype=np.float64)
            values = values[_among(feature, values, listed)] if listed else values
        elif listed:
            values = np.array([value for value in listed if not is_missing(value)], np.float64)
        else:
            values, ends = feature.spans(*self.range(feature))
            step = self.limits.steps.get(name, self.restrictions.steps.get(name))
            if multiples := multiples_of(step, feature.whole):
                values = multiples.ceil(values)
            values = values[values <= ends]
        return values[self.singly(feature, values)]


def _among(feature: Feature, column: Floats, values: Sequence[Value] | Any) -> Mask:
    if feature.levels:
        known = [value for value in values if feature.accepts_missing or not is_missing(value)]
        return np.isin(column, [feature.segment(value) for value in known])
    return np.isin(column, list(values)) | (np.isnan(column) & any(map(is_missing, values)))


def row_effects(
    model: Model,
    names: Sequence[str],
    query: Query,
    max_step: float | None = None,
    across: float | None = None,
    threshold: float | None = None,
) -> dict[str, RowEffects]:
    """For each named feature, what moving it alone does to the model's rows; empty without any.

    A decision changes at ``threshold``. So it does at ``across``, and then no other move counts.
    """
    if model.data is None:
        return {}
    limits, table = RowLimits(model, query), model.data
    judges = [judge for judge, _ in limits.restrictions.judges]
    width = sum(int(one.trees.offsets[-1]) * len(one.base) for one in (model, *judges))
    work = width + 20 * sum(one.n_trees for one in (model, *judges))
    if is_sample := len(table) > (most := max(_MOST_WORK // work, _FEWEST_ROWS)):
        table = table.sample(most, random_state=0)
    table = table[limits.rows_within(table)]
    output, threshold = model.output_index(query.output), threshold if across is None else across
    counter = _Counter(limits, table, output, max_step, threshold, across is not None)
    totals = {name: np.zeros(5) for name in names}
    for rows in blocks(len(table), max(1, _MARGINS_PER_BLOCK // width), "Moving each row"):
        counter.take(rows)
        for name in names:
            totals[name] += counter.count(model.feature(name))
    return {
        name: RowEffects(
            len(table),
            is_sample,
            int(rises),
            int(falls),
            None if counter.threshold is None else int(decisions),
            *(float(total) / max(len(table), 1) for total in sums),
        )
        for name, (rises, falls, decisions, *sums) in totals.items()
    }


class _Counter:
    """Counts within one block of rows, which every feature shares."""

    def __init__(
        self,
        limits: RowLimits,
        table: pd.DataFrame,
        output: int,
        max_step: float | None,
        threshold: float | None,
        only_flips: bool,
    ) -> None:
        model = limits.model
        self.limits, self.output, self.max_step = limits, output, max_step
        self.threshold, self.only_flips, self.rivals = threshold, only_flips, [output]
        if threshold is None and model.output_info[output].probability:
            self.threshold, self.rivals = 0.5, rival_classes(model, output)
        self.models = [model, *(judge for judge, _ in limits.restrictions.judges)]
        self._cells = [one.cells(table) for one in self.models]
        self._columns = limits.columns(table)

    def take(self, rows: slice) -> None:
        self.columns = {name: column[rows, None] for name, column in self._columns.items()}
        pairs = zip(self.models, self._cells, strict=True)
        self.margins = [margins_by_segment(one, cells[rows]) for one, cells in pairs]

    def count(self, feature: Feature) -> list[Any]:
        """Rows that rise, fall and change decision; then the sums of the largest moves."""
        limits, model = self.limits, self.limits.model
        values, own = limits.destinations(feature), self.columns[feature.name]
        moved, *judged = (
            margins[:, _places(one, feature.name, values)]
            if feature.name in one.names
            else now[:, None]
            for one, (margins, now) in zip(self.models, self.margins, strict=True)
        )
        before, after = model.apply_link(self.margins[0][1][:, None]), model.apply_link(moved)
        allowed = limits.jointly(self.columns | {feature.name: values}, after)
        if not feature.levels:
            allowed &= (own < values) & (values - own <= (self.max_step or math.inf))
        for margins, (_, cut) in zip(judged, limits.restrictions.judges, strict=True):
            allowed &= margins[..., 0] >= cut
        if limits.limits.max_changes is not None:
            others = (f for f in model.features if f is not feature)
            changes = sum(~limits.stays(f, self.columns[f.name]) for f in others)
            allowed &= changes < limits.limits.max_changes
        flips = allowed & (self._decision(before) != self._decision(after))
        before, after = before[..., self.output], after[..., self.output]
        counts = flips if self.only_flips else allowed
        moves = np.where(counts & ~np.isclose(after, before, 1e-11, 1e-14), after - before, 0)
        rises, falls = moves.max(axis=1, initial=0), -moves.min(axis=1, initial=0)
        return [*map(np.count_nonzero, (rises, falls, flips.any(axis=1))), rises.sum(), falls.sum()]

    def _decision(self, predictions: Floats) -> NDArray[Any]:
        if len(self.rivals) > 1:
            return predictions[..., self.rivals].argmax(axis=-1)
        return predictions[..., self.output] >= (self.threshold or 0)


def _places(model: Model, name: str, values: Floats) -> NDArray[np.intp]:
    """Where some values of a feature are in an array with an entry per segment."""
    index = model.feature_index(name)
    feature = model.features[index]
    segments = values if feature.levels else feature.cuts.searchsorted(values, "right")
    return model.trees.offsets[index] + segments.astype(np.intp)
