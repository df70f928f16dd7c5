"""Where each feature may go: its segments, and the real values in them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...analysis.realism.cohort import Cohort
from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import MISSING, Feature, Point, Segments, Value, is_missing
from ...support.errors import ConstraintError
from ...support.numbers import Floats


@dataclass(frozen=True, eq=False)
class Region:
    """A model's grid under the limits that concern one feature each.

    Attributes
    ----------
    start : dict
        Where the user is, with the locks applied.
    counting : bool
        Whether changes are counted. A feature may then keep a value that a search would not
        propose, such as a missing one or one outside the data.
    required : set of str
        Features that must have a value, because a relation uses it.
    cohort : Cohort or None
        Ranges that stand in for the data's.
    """

    model: Model
    limits: Constraints
    start: Point
    counting: bool
    required: set[str]
    cohort: Cohort | None

    @cached_property
    def home(self) -> Segments:
        """The cell of the start."""
        return self.model.locate(self.start)

    def part(self, index: int) -> slice:
        """A feature's place in an array with an entry per segment."""
        return slice(*self.model.trees.offsets[index : index + 2])

    def range(self, feature: Feature) -> tuple[float, float]:
        """The values that a free numeric feature may move to, both ends included."""
        low, high = self._narrowed.get(feature.name) or self.limits.range_of(feature)
        if feature.name in self.limits.rise_only:
            low = max(low, self.start[feature.name])
        if feature.name in self.limits.fall_only:
            high = min(high, self.start[feature.name])
        return low, high

    @property
    def _narrowed(self) -> dict[str, tuple[float, float]]:
        return self.cohort.ranges if self.cohort else {}

    def may_stay(self, feature: Feature) -> bool:
        """Whether a feature may keep its starting value."""
        limits, name = self.limits, feature.name
        value = self.start[name]
        if name in limits.locked:
            return True
        if not limits.permits(name, value) or (name in self.required and is_missing(value)):
            return False
        if self.counting or name in limits.rise_only or name in limits.fall_only:
            return True
        if is_missing(value):
            return name in limits.allow_missing or name in limits.levels
        if feature.levels:
            return name in limits.levels or not feature.is_outside(value)
        low, high = self.range(feature)
        return low <= value <= high and not (feature.whole and value % 1)

    def spans(self, index: int) -> tuple[Floats, Floats]:
        """The lowest and highest value in each of a numeric feature's intervals.

        Where the limits leave an interval no value, its start is above its end.
        """
        feature = self.model.features[index]
        locked = feature.name in self.limits.locked
        starts, ends = feature.spans(*((math.inf, -math.inf) if locked else self.range(feature)))
        value, home = self.start[feature.name], self.home[index]
        if self.may_stay(feature) and not is_missing(value):
            empty = starts[home] > ends[home]
            starts[home] = value if empty else min(starts[home], value)
            ends[home] = value if empty else max(ends[home], value)
        return starts, ends

    @cached_property
    def allowed(self) -> NDArray[np.bool_]:
        """The segments that hold a value within the limits."""
        model, limits = self.model, self.limits
        allowed = model.derived("usual segments", lambda: _usual_segments(model)).copy()
        for name in (*limits.rise_only, *limits.fall_only):
            if is_missing(self.start[name]) and name not in limits.locked:
                raise ConstraintError(
                    f"{name!r} is missing, so it can neither rise nor fall; give it a value."
                )
        for name in set(limits.allow_missing) - self.required:
            allowed[self.part(model.feature_index(name)).stop - 1] = True
        limited = {*limits.ranges, *limits.levels, *limits.rise_only, *limits.fall_only}
        for name in limited.union(self._narrowed):
            index = model.feature_index(name)
            feature, own = model.features[index], allowed[self.part(index)]
            if feature.levels:
                own[:] = False
                own[-1] = name in limits.allow_missing
                own[[feature.segment(label) for label in limits.levels[name]]] = True
            else:
                own[:-1] = np.less_equal(*self.spans(index))
            if not own.any():
                raise ConstraintError(
                    f"{name!r} cannot get from {feature.format(self.start[name])} into its "
                    "range in the one direction allowed; widen the range or free the direction."
                )
        offsets = model.trees.offsets
        for name in limits.locked:
            index = model.feature_index(name)
            allowed[offsets[index] : offsets[index + 1]] = False
            allowed[offsets[index] + self.home[index]] = True
        if self.counting:
            allowed[(offsets[:-1] + self.home)[self.staying]] = True
        return allowed

    @cached_property
    def staying(self) -> NDArray[np.bool_]:
        """`may_stay` for every feature."""
        return np.array([self.may_stay(feature) for feature in self.model.features])

    @cached_property
    def nearest_cell(self) -> Segments:
        """The allowed cell closest to the start."""
        cell, offsets = self.home.copy(), self.model.trees.offsets
        for index in np.flatnonzero(~self.allowed[offsets[:-1] + cell]).tolist():
            feature, choices = (
                self.model.features[index],
                self.allowed[self.part(index)].nonzero()[0],
            )
            wanted = (
                feature.n_values // 2 if cell[index] == feature.missing_segment else cell[index]
            )
            cell[index] = choices[np.abs(choices - wanted).argmin()]
        return cell

    def point(self, cell: Segments) -> Point:
        """The readable point of an allowed cell that is closest to the start."""
        triples = zip(self.model.features, cell.tolist(), self.home.tolist(), strict=True)
        return {
            feature.name: self.start[feature.name]
            if segment == home and self.may_stay(feature)
            else self._value(feature, segment)
            for feature, segment, home in triples
        }

    def _value(self, feature: Feature, segment: int) -> Value:
        if segment == feature.missing_segment:
            return MISSING
        if feature.levels:
            if segment < feature.n_values:
                return feature.levels[segment]
            listed = self.limits.levels[feature.name]
            return next(label for label in listed if feature.segment(label) == segment)
        low, high = feature.span(segment, segment + 1, *self.range(feature))
        near = self.start[feature.name]
        if is_missing(near):
            near = feature.values[segment]
        return feature.nearest(round(near) if feature.whole else near, low, high)

    def moves(self, index: int) -> Floats:
        """How far each segment is from the start, as a share of the feature's range.

        A change of category, or to or from missing, counts as 1.
        """
        feature = self.model.features[index]
        moves, value = np.ones(feature.n_segments), self.start[feature.name]
        if not feature.levels and not is_missing(value):
            starts, ends = self.spans(index)
            moves[:-1] = np.abs(np.minimum(np.maximum(value, starts), ends) - value) / feature.width
        elif self.staying[index]:
            moves[self.home[index]] = 0
        return np.where(self.allowed[self.part(index)], moves, 0)


def _usual_segments(model: Model) -> NDArray[np.bool_]:
    allowed = np.zeros(model.trees.offsets[-1], np.bool_)
    for feature, first in zip(model.features, model.trees.offsets.tolist(), strict=False):
        own = allowed[first : first + feature.n_values]
        bounded = not feature.levels and (feature.limits or feature.whole)
        own[:] = np.less_equal(*feature.spans(*feature.limits or ())) if bounded else True
    return allowed
