"""The few classes into which a column's values fall, for laws about combinations."""

import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Self

from ...model.features import Value, is_missing
from .forks import Fork, Question, Tree

# The class of every value above a column's floor, such as any area of a garage that exists.
ABOVE = math.inf
# Numbers this close, in proportion, may be one number that has passed through float32.
NOISE = 2.0**-23


def cut_between[T: (float, Value)](lower: T, upper: T) -> T:
    """Where two neighbouring values part.

    Models cut at a value or halfway, and a second cut next to theirs would leave a sliver.
    """
    return lower + (upper - lower) * 0.4537


@dataclass(frozen=True)
class Classes:
    """A class is named by one of ``values``: a label, or the number nearest to its members.

    A category has all its feature's levels as ``values``, and no ``cuts``.
    """

    name: str
    values: tuple[Value, ...]
    cuts: tuple[float, ...] | None = field(default=None, hash=False)

    @classmethod
    def nearest(cls, name: str, numbers: Sequence[float]) -> Self:
        """A class around each of some sorted numbers."""
        return cls(name, tuple(numbers), tuple(cut_between(*two) for two in pairwise(numbers)))

    @classmethod
    def with_floor(cls, name: str, floor: float, second: float) -> Self:
        """Two classes: the lowest value, and `ABOVE`, in which the data starts at ``second``."""
        return cls(name, (floor, ABOVE), (floor + (second - floor) / 1024,))

    @cached_property
    def _labels(self) -> frozenset[Value]:
        return frozenset(self.values)

    def of(self, value: Value) -> Value | None:
        """The class of a value; None for missing, or for a label that the model never saw."""
        if self.cuts is None:
            return value if value in self._labels else None
        return None if is_missing(value) else self.values[bisect_right(self.cuts, value)]

    def between(self, low: float, high: float) -> Collection[float]:
        """The classes of the numbers from ``low`` to ``high``."""
        cuts = self.cuts or ()
        return self.values[bisect_right(cuts, low) : bisect_right(cuts, high) + 1]

    def split[K: Hashable](self, keys: Sequence[K], grow: Callable[[K], Tree]) -> Tree:
        """A tree that sends each class to the branch grown from its key, and no class to 0."""
        branches = {key: grow(key) for key in dict.fromkeys(keys)}
        if self.cuts is not None:
            starts = [i for i, key in enumerate(keys) if not i or key != keys[i - 1]]
            cuts = [self.cuts[start - 1] for start in starts[1:]]
            sides = _halves(
                [branches[keys[start]] for start in starts],
                lambda _, middle: Question(self.name, cuts[middle - 1]),
            )
            return Fork(Question(self.name), sides, 0.0)
        members: dict[K, list[int]] = {key: [] for key in branches}
        for segment, key in enumerate(keys):
            members[key].append(segment)
        sets = list(members.values())
        return _halves(
            [*branches.values(), 0.0],
            lambda first, middle: Question(
                self.name, members=frozenset().union(*sets[first:middle])
            ),
        )


def _halves(branches: Sequence[Tree], ask: Callable[[int, int], Question], first: int = 0) -> Tree:
    """A balanced tree; ``ask(first, middle)`` tells those branches from the ones after them."""
    if len(branches) == 1:
        return branches[0]
    half = len(branches) // 2
    return Fork(
        ask(first, first + half),
        _halves(branches[:half], ask, first),
        _halves(branches[half:], ask, first + half),
    )
