"""How laws give way to a user's own locks, ranges, levels and steps.

A law that the limits leave room for stands as it is. One that they contradict is relaxed, or
dropped, so that a law alone does not make a search impossible.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import Point, Value, is_missing
from ...support.numbers import Floats
from .classes import Classes
from .laws import Combinations, FixedValues, Linear, Resolution

_MOST_ROUNDS, _MOST_LISTED = 8, 10_000

type Span = tuple[float, float]


@dataclass(frozen=True)
class Room:
    """Where a user's limits let each feature go, from a start with the locks applied."""

    model: Model
    limits: Constraints
    origin: Point

    @cached_property
    def held(self) -> Collection[str]:
        """The features that cannot move."""
        limits = self.limits
        if limits.free is None:
            return limits.locked
        return (self.origin.keys() - limits.free) | limits.locked.keys()

    def may_stay(self, name: str) -> bool:
        """Whether every kind of search lets a feature keep its value."""
        limits, value = self.limits, self.origin[name]
        if name in limits.ranges or name in limits.levels:
            return limits.permits(name, value)
        return name in self.held or not self.model.feature(name).is_outside(value)

    def choices(self, name: str) -> Collection[Value] | None:
        """The feature's few possible values, if the user has listed them."""
        return (self.origin[name],) if name in self.held else self.limits.levels.get(name)

    def span(self, name: str) -> Span:
        """The lowest and highest value to which a number may move."""
        limits, value = self.limits, self.origin[name]
        low, high = limits.range_of(self.model.feature(name))
        if name in limits.rise_only:
            low = max(low, value)
        return low, min(high, value) if name in limits.fall_only else high

    def admits(self, law: FixedValues | Resolution) -> bool:
        """Whether a law of one column stands. The user's levels and steps replace it."""
        (name,), limits = law.features, self.limits
        if name in limits.levels:
            return False
        # A step from the model's description leaves standing the fixed values that it allows.
        if (step := limits.steps.get(name)) and (
            isinstance(law, Resolution)
            or step != self.model.feature(name).step
            or any(Resolution((name,), step).is_broken({name: value}) for value in law.values)
        ):
            return False
        if name not in limits.ranges:
            return True
        low, high = self.span(name)
        if isinstance(law, FixedValues):
            return any(low <= value <= high for value in law.values)
        return high - low >= law.step or math.ceil(low / law.step - 1e-9) <= high / law.step + 1e-9


class Negotiation:
    """Narrows each feature's room by one law after another, and relaxes a law that leaves none.

    Attributes
    ----------
    tables, linear : list of Law
        What is left of the laws.
    freed : set of str
        Features that a law has let go of.
    """

    def __init__(
        self,
        room: Room,
        values: Mapping[str, tuple[Value, ...]],
        tables: Sequence[Combinations],
        linear: Sequence[Linear],
    ) -> None:
        self._room, self._values = room, values
        self._classes: dict[str, set[Value]] = {}
        self._spans: dict[str, Span] = {}
        self.tables, self.linear, self.freed = list(tables), list(linear), set[str]()
        for _ in range(_MOST_ROUNDS):
            before = dict(self._classes), dict(self._spans)
            self.tables = [kept for law in self.tables if (kept := self._narrow_classes(law))]
            self.linear = [law for law in self.linear if self._narrow_spans(law)]
            if before == (self._classes, self._spans):
                break

    def _choices(self, name: str) -> Collection[Value] | None:
        room = self._room
        if (listed := room.choices(name)) is not None or name not in self._values:
            return listed
        lawful: Iterable[Value] = self._values[name]
        if not room.model.feature(name).levels:
            low, high = room.span(name)
            lawful = (value for value in lawful if low <= value <= high)
        return (*lawful, *([room.origin[name]] if room.may_stay(name) else []))

    def _span(self, name: str) -> Span:
        if name not in self._spans:
            room, ends = self._room, self._choices(name)
            if ends is None:
                ends = (*room.span(name), *([room.origin[name]] if room.may_stay(name) else []))
            # The law does not apply where a value is missing.
            gap = any(map(is_missing, ends)) and name in room.held
            known = [end for end in ends if not is_missing(end)]
            self._spans[name] = (
                (-math.inf, math.inf) if gap or not known else (min(known), max(known))
            )
        return self._spans[name]

    def _open_classes(self, column: Classes) -> set[Value]:
        if column.name not in self._classes:
            if (choices := self._choices(column.name)) is not None:
                found = set(map(column.of, choices))
            elif column.cuts is None:
                found = set(column.values)
            else:
                found = set(column.between(*self._span(column.name)))
            self._classes[column.name] = found - {None} or set(column.values)
        return self._classes[column.name]

    def _narrow_classes(self, law: Combinations) -> Combinations | None:
        rows: Collection[tuple[Value, ...]] = law.allowed
        unmet: list[str] = []
        for index, column in enumerate(law.columns):
            if len(classes := self._open_classes(column)) < len(column.values):
                fitting = [row for row in rows if row[index] in classes]
                rows, unmet = (fitting, unmet) if fitting else (rows, [*unmet, column.name])
        self.freed.update(unmet)
        if len(law.columns) - len(unmet) < 2:
            return None
        if len(rows) < len(law.allowed):
            for name, classes_left in zip(law.features, zip(*rows, strict=True), strict=True):
                if name not in unmet:
                    self._classes[name] = set(classes_left)
        return law.without(unmet) if unmet else law

    def _narrow_spans(self, law: Linear) -> bool:
        slack = law.rounding or 2 * law.noise
        floor = law.total - slack if law.kind == "identity" else -math.inf
        pairs = list(zip(law.features, law.weights, strict=True))
        terms = [sorted(weight * end for end in self._span(name)) for name, weight in pairs]
        lows, highs = zip(*terms, strict=True)
        if not self._can_reach(law, floor, law.total + slack):
            self.freed.update(law.features[1:])
            return False
        for index, (name, weight) in enumerate(pairs):
            least = floor - sum(highs[:index] + highs[index + 1 :])
            most = law.total + slack - sum(lows[:index] + lows[index + 1 :])
            ends = max(least, lows[index]) / weight, min(most, highs[index]) / weight
            self._spans[name] = min(ends), max(ends)
        return True

    def _listed(self, name: str, most: float) -> Floats | None:
        """All the numbers that a feature can take, if there are at most so many."""
        room, (low, high) = self._room, self._span(name)
        if not math.isfinite(high - low):
            return None
        if (choices := self._choices(name)) is not None:
            return np.array(choices, np.float64) if len(choices) <= most else None
        step = room.limits.steps.get(name) or room.model.feature(name).whole
        if not step or (high - low) / step > most:
            return None
        multiples = np.arange(math.floor(low / step), math.ceil(high / step) + 1) * float(step)
        own = [room.origin[name]] if room.may_stay(name) else []
        return np.append(multiples[(low - 1e-9 <= multiples) & (multiples <= high + 1e-9)], own)

    def _can_reach(self, law: Linear, floor: float, ceiling: float) -> bool:
        """Whether the law's sum can lie between two numbers, as far as a short list can tell."""
        sums = np.zeros(1)
        for name, weight in zip(law.features, law.weights, strict=True):
            if (listed := self._listed(name, _MOST_LISTED / max(len(sums), 1))) is not None:
                sums = np.add.outer(sums, weight * listed).ravel()
            else:
                least, most = sorted(weight * end for end in self._span(name))
                floor, ceiling = floor - most, ceiling - least
        return bool(((floor <= sums) & (sums <= ceiling)).any())
