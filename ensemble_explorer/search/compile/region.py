"""Where each feature may go: its segments, and the real values in them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...analysis.realism.restrictions import Restrictions
from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.expressions import Term
from ...model.features import MISSING, Feature, Point, Segments, Value, is_missing
from ...model.steps import multiples_of
from ...support.errors import ConstraintError
from .domain import Domain


@dataclass(frozen=True, eq=False)
class Region:
    """A model's grid under the limits that concern one feature each.

    Attributes
    ----------
    restrictions : Restrictions
        What the data's laws add to the limits.
    start : dict
        Where the user is, with the locks applied.
    counting : bool
        Whether changes are counted. A feature may then keep a value that a search would not
        propose, such as a missing one or one outside the data.
    required : collection of str
        Features that must have a value, because a relation or the objective uses it.
    """

    model: Model
    limits: Constraints
    restrictions: Restrictions
    start: Point
    counting: bool
    required: Collection[Term]
    _domains: dict[int, Domain] = field(default_factory=dict)

    @cached_property
    def home(self) -> Segments:
        """The cell of the start."""
        return self.model.locate(self.start)

    def part(self, index: int) -> slice:
        """A feature's place in an array with an entry per segment."""
        return slice(*self.model.trees.offsets[index : index + 2])

    def range(self, feature: Feature) -> tuple[float, float]:
        """The values that a free numeric feature may move to, both ends included."""
        low, high = self.restrictions.ranges.get(feature.name) or self.limits.range_of(feature)
        if feature.name in self.limits.rise_only:
            low = max(low, self.start[feature.name])
        if feature.name in self.limits.fall_only:
            high = min(high, self.start[feature.name])
        return low, high

    def may_stay(self, feature: Feature) -> bool:
        """Whether a feature may keep its starting value."""
        limits, name = self.limits, feature.name
        value = self.start[name]
        if not limits.permits(name, value) or (name in self.required and is_missing(value)):
            return False
        if self.counting or not limits.may_move(name):
            return True
        if name in limits.levels or name in limits.rise_only or name in limits.fall_only:
            return True
        if is_missing(value):
            return name in limits.allow_missing
        if feature.levels:
            return not feature.is_outside(value)
        low, high = self.range(feature)
        return low <= value <= high and not (feature.whole and value % 1)

    def domain(self, index: int) -> Domain:
        """The values of a numeric feature."""
        if index not in self._domains:
            feature, limits, laws = self.model.features[index], self.limits, self.restrictions
            name = feature.name
            listed = limits.levels.get(name) or laws.values.get(name)
            step = limits.steps.get(name) or (None if listed else laws.steps.get(name))
            self._domains[index] = Domain(
                feature,
                *(self.range(feature) if limits.may_move(name) else (math.inf, -math.inf)),
                multiples_of(step, feature.whole and not listed),
                np.array(listed, np.float64) if listed else None,
                self.start[name] if self.may_stay(feature) else math.nan,
            )
        return self._domains[index]

    @cached_property
    def allowed(self) -> NDArray[np.bool_]:
        """The segments that hold a value within the limits."""
        model, limits, laws = self.model, self.limits, self.restrictions
        allowed = model.derived("usual segments", lambda: _usual_segments(model)).copy()
        for name in (*limits.rise_only, *limits.fall_only):
            if is_missing(self.start[name]) and limits.may_move(name):
                raise ConstraintError(
                    f"{name!r} is missing, so it can neither rise nor fall; give it a value."
                )
        for name in set(limits.allow_missing).difference(self.required):
            allowed[self.part(model.feature_index(name)).stop - 1] = True
        limited = {*limits.ranges, *limits.levels, *limits.steps, *limits.rise_only}
        limited.update(limits.fall_only, laws.ranges, laws.values, laws.steps)
        for index, feature in enumerate(model.features):
            if not limits.may_move(feature.name):
                self._hold(index, allowed[self.part(index)])
            elif feature.name in limited:
                self._narrow(index, allowed[self.part(index)])
        if self.counting:
            allowed[(model.trees.offsets[:-1] + self.home)[self.staying]] = True
        return allowed

    def _hold(self, index: int, own: NDArray[np.bool_]) -> None:
        feature = self.model.features[index]
        if not self.may_stay(feature):
            raise ConstraintError(
                f"{feature.name!r} must stay at {feature.format(self.start[feature.name])}, which "
                "another limit or the formula rules out; let it move or give it another value."
            )
        own[:] = False
        own[self.home[index]] = True

    def _narrow(self, index: int, own: NDArray[np.bool_]) -> None:
        feature, limits = self.model.features[index], self.limits
        name = feature.name
        listed = limits.levels.get(name, ())
        if feature.levels:
            own[:-1] = False
            own[[feature.segment(label) for label in listed or self.restrictions.values[name]]] = (
                True
            )
            own[self.home[index]] |= self.may_stay(feature)
        else:
            own[:-1] = np.less_equal(*self.domain(index).spans)
            own[-1] |= name not in self.required and any(map(is_missing, listed))
        if not own.any():
            raise ConstraintError(self._why_empty(feature))

    def _why_empty(self, feature: Feature) -> str:
        name, (low, high) = feature.name, self.range(feature)
        if low > high:
            return (
                f"{name!r} cannot get from {feature.format(self.start[name])} into its range in "
                "the one direction allowed; widen the range or free the direction."
            )
        step = self.limits.steps.get(name)
        kind = "listed value" if name in self.limits.levels else "value"
        kind += f" in steps of {step:g}" if step else ""
        remedy = "take a smaller step" if step else "allow other values"
        return f"{name!r} has no {kind} from {low:g} to {high:g}; widen its range or {remedy}."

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

    def value(self, index: int, segment: int) -> Value:
        """The readable value of an allowed segment that is closest to the start."""
        feature = self.model.features[index]
        near = self.start[feature.name]
        if segment == self.home[index] and self.may_stay(feature):
            return near
        if segment == feature.missing_segment:
            return MISSING
        if feature.levels:
            if segment < feature.n_values:
                return feature.levels[segment]
            listed = self.limits.levels[feature.name]
            return next(label for label in listed if feature.segment(label) == segment)
        near = feature.values.item(segment) if is_missing(near) else near
        return feature.parse(self.domain(index).nearest(segment, near))


def _usual_segments(model: Model) -> NDArray[np.bool_]:
    allowed = np.zeros(model.trees.offsets[-1], np.bool_)
    for feature, first in zip(model.features, model.trees.offsets.tolist(), strict=False):
        own = allowed[first : first + feature.n_values]
        bounded = not feature.levels and (feature.limits or feature.whole)
        own[:] = np.less_equal(*feature.spans(*feature.limits or ())) if bounded else True
    return allowed
