"""The kinds of law that a table can have. A missing value breaks none of them."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from ...model.expressions import quote_name
from ...model.features import Point, Value, is_missing
from ...model.relations import Relation
from .classes import NOISE, Classes
from .forks import Tree

type Combination = tuple[Value, ...]


class Law(ABC):
    """Something that holds in the real rows. It says nothing of any model.

    Attributes
    ----------
    kind : str
    features : tuple of str
    """

    kind: str
    features: tuple[str, ...]

    @cached_property
    def name(self) -> str:
        """What `Constraints.lifted` takes. It depends on the kind and the columns alone."""
        names = self.features
        shown = names if len(names) <= 3 else (names[0], "...", names[-1])
        return f"{self.kind}:{'+'.join(shown)}"

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def is_broken(self, point: Point) -> bool:
        """Whether a parsed point breaks the law."""


@dataclass(frozen=True)
class FixedValues(Law):
    """A feature takes only these labels, or these sorted numbers."""

    features: tuple[str]
    values: tuple[Value, ...]
    kind = "values"

    def is_broken(self, point: Point) -> bool:
        value = point[self.features[0]]
        return not (is_missing(value) or value in self.values or self._is_noisy_copy(value))

    def _is_noisy_copy(self, value: Value) -> bool:
        return isinstance(value, float) and any(
            isinstance(fixed, float | int) and math.isclose(value, fixed, rel_tol=NOISE)
            for fixed in self.values
        )


@dataclass(frozen=True)
class Resolution(Law):
    """A feature's values are multiples of ``step``."""

    features: tuple[str]
    step: float
    kind = "step"

    def is_broken(self, point: Point) -> bool:
        value = point[self.features[0]]
        return abs(math.remainder(value, self.step)) > NOISE * abs(value)


@dataclass(frozen=True)
class Combinations(Law):
    """Some columns' classes occur together in the ``allowed`` ways only."""

    kind: Literal["pair", "group"]
    columns: tuple[Classes, ...]
    allowed: frozenset[Combination]

    @cached_property
    def features(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(column.name for column in self.columns)

    def combination(self, point: Point) -> Combination:
        """The point's class in each column."""
        return tuple([column.of(point[column.name]) for column in self.columns])

    def is_broken(self, point: Point) -> bool:
        combination = self.combination(point)
        return combination not in self.allowed and None not in combination

    def without(self, names: Collection[str]) -> Self:
        """What the law says of its other columns."""
        kept = [i for i, name in enumerate(self.features) if name not in names]
        return replace(
            self,
            columns=tuple(self.columns[i] for i in kept),
            allowed=frozenset(tuple(row[i] for i in kept) for row in self.allowed),
        )

    def changes_to_mend(self, point: Point) -> int:
        """The fewest features that must move for the point to have an allowed combination."""
        own = self.combination(point)
        return min(sum(a != b for a, b in zip(own, row, strict=True)) for row in self.allowed)

    def telling_apart(self, numbers: Point) -> Self:
        """The law with a class for each of these numbers, which no allowed combination has."""
        columns = (
            Classes.nearest(c.name, sorted({*c.values, numbers[c.name]}))
            if c.name in numbers
            else c
            for c in self.columns
        )
        return replace(self, columns=tuple(columns))

    def allowing(self, point: Point) -> Self:
        """The law with an exception for the point's combination."""
        return replace(self, allowed=self.allowed | {self.combination(point)})

    def tree(self, penalty: float) -> Tree:
        """A tree that gives ``penalty`` where the law is broken, and 0 elsewhere."""

        def grow(depth: int, rows: frozenset[Combination]) -> Tree:
            if depth == len(self.columns):
                return 0.0 if rows else penalty
            rests = defaultdict(set)
            for row in rows:
                rests[row[0]].add(row[1:])
            column = self.columns[depth]
            keys = [frozenset(rests[value]) for value in column.values]
            return column.split(keys, lambda rest: grow(depth + 1, rest))

        return grow(0, self.allowed)


@dataclass(frozen=True)
class Linear(Law):
    """An identity, ``|sum(weights * values) - total| <= tolerance``, or an ordering.

    An ordering has the weights 1 and -1, and bounds the sum from above only.

    Attributes
    ----------
    rounding : float
        How far from ``total`` advice may be, so that it can keep to each column's resolution.
        It is 0 for an exact identity.
    noise : float
        What floating point alone can make of the sum.
    """

    kind: Literal["identity", "order"]
    features: tuple[str, ...]
    weights: tuple[float, ...]
    total: float = 0.0
    tolerance: float = 0.0
    rounding: float = 0.0
    noise: float = 0.0

    def excess(self, values: Mapping[str, Any]) -> Any:
        """The sum less the total, for numbers or for arrays of them."""
        terms = zip(self.weights, self.features, strict=True)
        return sum([weight * values[name] for weight, name in terms]) - self.total

    def is_broken(self, point: Mapping[str, Any]) -> Any:
        """As for any law; arrays of values give an array."""
        excess = self.excess(point)
        return (abs(excess) if self.kind == "identity" else excess) > self.tolerance

    @cached_property
    def relations(self) -> tuple[Relation, ...]:
        """The law as limits of a search."""
        if self.rounding:
            return self.band(-self.rounding, self.rounding)
        text = " <= ".join(map(quote_name, self.features)) if self.kind == "order" else self.name
        return (Relation(self._terms(1), self.total, self.kind == "identity", text),)

    def _terms(self, sign: int) -> dict[Any, float]:
        return {name: sign * w for name, w in zip(self.features, self.weights, strict=True)}

    def band(self, low: float, high: float) -> tuple[Relation, ...]:
        """Limits that hold `excess` between two numbers; an ordering takes only the upper."""
        upper = Relation(self._terms(1), self.total + high, text=self.name)
        lower = Relation(self._terms(-1), -self.total - low, text=self.name)
        return (upper, lower) if self.kind == "identity" else (upper,)
