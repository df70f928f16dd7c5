"""The last steps towards the best setting, on the opinions themselves.

Trees only trace an opinion. Around one point, though, a tree for each input can hold exactly
what moving that input alone would do. Searching such models in turn climbs the opinions, and
the exact search keeps every step within the limits.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from ...analysis.realism.restrictions import Restrictions
from ...model.ensemble import Model
from ...model.expressions import Category
from ...model.features import Feature, Point
from ...model.outputs import Output
from ...model.steps import multiples_of
from ...support.numbers import Floats
from .axes import numbers_at
from .opinions import predictions_of
from .tracing import additive_model, landmarks, real_rows, traced
from .views import Outlook

# What a change must gain, in standard deviations of the objective over the data.
PRICE = 0.02

_ROUNDS = 6
_SCOUTED_ROWS = 1_000
_NEAR = np.array([-16, -8, -4, -2, 2, 4, 8, 16]) / 1000
# A loss of margin that nothing makes up for.
_RUINOUS = -100.0

type Rank = tuple[float, float]


def polished(
    outlook: Outlook, laws: Restrictions, point: Point, search: Callable[[Model], Point | None]
) -> Point:
    """A point that is at least as good, without changes that do not earn their price.

    The climb sets out both from ``point`` and from the best real row, since trees trace an
    opinion poorly along a narrow ridge of data.
    """
    model = outlook.model
    here, start = numbers_at(model.features, [point, outlook.query.start])
    movable = _movable(outlook, _differ(here, start))
    merit = _Merit(outlook, start)

    def climb(here: Floats, best: tuple[Rank, Point]) -> tuple[Rank, Point]:
        nearby, moving = _Surroundings(outlook, laws, here, start, movable), movable
        for _ in range(_ROUNDS):
            if (found := search(nearby.model(moving))) is None:
                break
            there = numbers_at(model.features, [found])[0]
            rank, moved = merit.best(there[None])[1], np.flatnonzero(_differ(there, here)).tolist()
            if rank > best[0]:
                is_slight = rank[0] == best[0][0] and rank[1] - best[0][1] < merit.price / 3
                best, here = (rank, found), there
                if not moved or (is_slight and moving is movable):
                    break
                nearby, moving = _Surroundings(outlook, laws, here, start, movable), movable
            elif len(moved := [index for index in moved if index in moving]) > 1:
                # Moves that each help alone can overshoot together.
                moving = sorted(moved, key=nearby.promise)[len(moved) // 2 :]
            else:
                break
        return best

    best = climb(here, (merit.best(here[None])[1], point))
    rows = np.tile(here, (len(real := real_rows(model)[:_SCOUTED_ROWS]), 1))
    rows[:, movable] = np.where(np.isnan(real), here, real)[:, movable]
    other = climb(rows[merit.best(rows)[0]], ((-np.inf, -np.inf), point))
    return max(best, other, key=lambda pair: pair[0])[1]


def _differ(first: Floats, second: Floats) -> Floats:
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def _movable(outlook: Outlook, changed: Floats) -> list[int]:
    """The inputs that may move, less those that the opinions ignore and nothing has moved."""
    model, matter = outlook.model, set(np.flatnonzero(changed).tolist())
    for output, opinion in outlook.opinions.items():
        matter.update(np.unique(traced(model, output, opinion).trees.feature).tolist())
    may_move = outlook.query.limits.may_move
    return [index for index, name in enumerate(model.names) if index in matter and may_move(name)]


class _Merit:
    """Ranks rows: first by the room that they lack, then by the objective less the changes."""

    def __init__(self, outlook: Outlook, start: Floats) -> None:
        self._outlook, self._start = outlook, start
        self._formula = outlook.query.formula(outlook.model)
        values = self._values(real_rows(outlook.model)[:200])
        self.price = (
            PRICE * float(np.std(values[np.isfinite(values)])) if np.isfinite(values).any() else 0.0
        )

    def _values(self, numbers: Floats) -> Floats:
        outlook, model, query = self._outlook, self._outlook.model, self._outlook.query
        margins = outlook.margins(numbers).T if outlook.aims else ()
        aimed = {
            view.output: outlook.opinions[view.output].outcome(column)
            for view, column in zip(outlook.aims, margins, strict=False)
        }
        total = np.zeros(len(numbers))
        for term, weight in self._formula.weights.items() if self._formula else [(query.output, 1)]:
            if isinstance(term, Category):
                index = model.feature_index(term.feature)
                total += weight * (numbers[:, index] == model.features[index].segment(term.label))
            elif self._formula and term in model.names:
                total += weight * numbers[:, model.feature_index(term)]
            elif (output := model.output_index(term)) in aimed:
                total += weight * aimed[output]
            else:
                total += weight * predictions_of(model, numbers)[:, output]
        return query.sign * total

    def best(self, numbers: Floats) -> tuple[int, Rank]:
        """The best of some rows, and its rank."""
        shortfalls, deviations = self._outlook.shortfalls(numbers)
        rooms = -(shortfalls / deviations - self._outlook.slack).clip(0).sum(axis=1)
        values = self._values(numbers) - self.price * _differ(numbers, self._start).sum(axis=1)
        best = int(np.lexsort((np.nan_to_num(values, nan=-np.inf), rooms))[-1])
        return best, (float(rooms[best]), float(values[best]))


class _Surroundings:
    """What each view would gain if one input alone moved from ``here``."""

    def __init__(
        self,
        outlook: Outlook,
        laws: Restrictions,
        here: Floats,
        start: Floats,
        movable: Sequence[int],
    ) -> None:
        self._outlook, self._here, self._start = outlook, here, start
        self._values = {index: self._candidates(index, laws) for index in movable}
        stops = np.cumsum([1, *map(len, self._values.values())])
        numbers = np.tile(here, (stops[-1], 1))
        for (index, values), stop in zip(self._values.items(), stops[1:], strict=True):
            numbers[stop - len(values) : stop, index] = values
        self._sides = np.array([view.side for view in outlook.views])
        self._base, *parts = np.split(outlook.margins(numbers), stops[:-1])
        gains = ((part - self._base) * self._sides for part in parts)
        self._gains = dict(zip(movable, gains, strict=True))

    def _candidates(self, index: int, laws: Restrictions) -> Floats:
        """Sorted values to try; a number's last is NaN."""
        model, limits = self._outlook.model, self._outlook.query.limits
        feature, here, name = model.features[index], self._here[index], model.names[index]
        if feature.levels:
            return np.arange(feature.n_segments, dtype=float)
        marks = [landmarks(model, *pair)[index] for pair in self._outlook.opinions.items()]
        ends = np.array([end for end in limits.range_of(feature) if np.isfinite(end)])
        between = here + _NEAR * feature.width
        if name in limits.ranges and len(ends) == 2:
            between = np.append(between, np.linspace(ends[0], ends[1], 17))
        values = np.concatenate([*marks, between.round(feature.decimals + 1), ends])
        if multiples := multiples_of(limits.steps.get(name) or laws.steps.get(name), feature.whole):
            values = multiples.nearest(values[~np.isnan(values)])
        if listed := limits.levels.get(name) or laws.values.get(name):
            values = np.array(listed, float)
        return np.unique([*values, here, self._start[index], np.nan])

    def _position(self, index: int, numbers: Floats) -> int:
        return int(self._values[index].searchsorted(numbers[index]))

    def _earned(self, index: int) -> Floats:
        """The gains, where one that is too small to be worth a change counts as none."""
        gains = self._gains[index].copy()
        home = self._position(index, self._start)
        for view, base, own in zip(self._outlook.views, self._base[0], gains.T, strict=True):
            opinion = self._outlook.opinions[view.output]
            worth = view.side * opinion.outcome(base + view.side * own) / opinion.variation
            own[:] = np.where(worth < worth[home] + PRICE, np.minimum(own, own[home]), own)
        return gains

    def promise(self, index: int) -> float:
        """How much the first view stands to gain from moving one input."""
        return float(self._gains[index][:, 0].max())

    def model(self, moving: Collection[int]) -> Model:
        """The views as a sum of each input's gain. Only those that are ``moving`` can gain."""
        features, effects, views = list(self._outlook.model.features), {}, self._outlook.views
        for index, values in self._values.items():
            gains = self._earned(index)
            if index not in moving:
                gains = np.full_like(gains, _RUINOUS)
                gains[self._position(index, self._here)] = 0
            if not features[index].levels:
                features[index], gains = _with_gaps(features[index], values[:-1], gains)
            effects[index] = gains * self._sides
        plain = additive_model(features, effects, self._base[0], [Output(v.name) for v in views])
        return self._outlook.in_units(plain, np.eye(len(views)), views)


def _with_gaps(feature: Feature, values: Floats, gains: Floats) -> tuple[Feature, Floats]:
    """Give each value a segment to itself. A gap between two has the lesser of their gains."""
    if not len(values):
        return replace(feature, cuts=np.empty(0)), gains[[0, 0]]
    cuts = np.column_stack([values, np.nextafter(values, np.inf)]).ravel()
    padded = np.vstack([gains[:1], gains[:-1], gains[-2:-1]])
    spread = np.empty((len(cuts) + 2, gains.shape[1]))
    spread[:-1:2], spread[1::2] = np.minimum(padded[:-1], padded[1:]), gains
    return replace(feature, cuts=cuts), spread
