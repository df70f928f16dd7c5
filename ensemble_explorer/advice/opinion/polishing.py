"""The last steps towards the best setting, on the opinions themselves.

Trees only trace an opinion. Around one point, though, a tree for each input can hold exactly
what moving that input alone would do. Searching such models in turn climbs the opinions, and
the exact search keeps every step within the limits.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from ...analysis.realism.restrictions import Restrictions
from ...model.ensemble import Model
from ...model.features import Feature, Point, is_missing, same_value
from ...model.outputs import Output
from ...model.steps import multiples_of
from ...support.numbers import Floats
from .axes import numbers_at
from .tracing import additive_model, landmarks
from .views import Outlook, aims_of

# What a change must gain, in standard deviations of the objective over the data.
PRICE = 0.015

_ROUNDS = 6
_NEAR = np.array([-16, -8, -4, -2, 2, 4, 8, 16]) / 1000
# How much of its room, in deviations, a demand may lack.
SLACK = 0.2


def polished(
    outlook: Outlook, laws: Restrictions, point: Point, search: Callable[[Model], Point | None]
) -> Point:
    """A point that is at least as good, without changes that do not earn their price."""
    merit, movable = _Merit(outlook), _movable(outlook, point)
    best, moving = merit(point), movable
    nearby = None
    for _ in range(_ROUNDS):
        nearby = nearby or _Surroundings(outlook, laws, point, movable)
        found = search(nearby.model(moving))
        moved = [
            i
            for i in movable
            if found and not same_value(*(p[outlook.model.names[i]] for p in (found, point)))
        ]
        if not (found and moved):
            break
        if (score := merit(found)) > best:
            is_slight = score[0] == best[0] and score[1] - best[1] < merit.price / 3
            if is_slight and moving is movable:
                return found
            point, best, moving, nearby = found, score, movable, None
        else:
            # Moves that each help alone can overshoot together.
            moving = sorted(moved, key=nearby.promise)[len(moved) // 2 :]
            if len(moved) == 1:
                break
    return point


def _movable(outlook: Outlook, point: Point) -> list[int]:
    """The inputs that may move, less those that nothing depends on."""
    model, query = outlook.model, outlook.query
    return [index for index, name in enumerate(model.names) if query.limits.may_move(name)]


class _Merit:
    """Ranks points: first by the room that they lack, then by the objective less the changes."""

    def __init__(self, outlook: Outlook) -> None:
        self._outlook, model = outlook, outlook.model
        self._formula = outlook.query.formula(model)
        self._weights = aims_of(model, outlook.query)
        if self._formula:
            rows = model.derived("some points", lambda: _some_points(model))
            self.price = PRICE * float(np.nanstd(self._values(rows)))
        else:
            self.price = PRICE * sum(outlook.opinions[v.output].spread for v in outlook.aims)

    def _values(self, points: list[Point]) -> Floats:
        outlook, model = self._outlook, self._outlook.model
        margins = outlook.margins(numbers_at(model.features, points))
        if not self._formula and outlook.aims:
            return outlook.query.sign * margins[:, 0]
        predictions = model.apply_link(model.margins(np.array(list(map(model.locate, points)))))
        for view, column in zip(outlook.aims, margins.T, strict=False):
            predictions[:, view.output] = outlook.opinions[view.output].family.outcome(column)
        if not self._formula:
            return outlook.query.sign * predictions[:, model.output_index(outlook.query.output)]
        known = (dict(zip(model.outputs, row, strict=True)) for row in predictions.tolist())
        return outlook.query.sign * np.array(
            [self._formula.value(row | point) for row, point in zip(known, points, strict=True)]
        )

    def __call__(self, point: Point) -> tuple[float, float]:
        shortfalls, deviations = self._outlook.shortfalls(point)
        start = self._outlook.query.start
        changes = sum(not same_value(value, start[name]) for name, value in point.items())
        lacking = float((shortfalls / deviations - SLACK).clip(0).sum())
        return -lacking, self._values([point]).item() - self.price * changes


def _some_points(model: Model) -> list[Point]:
    table = model.require_data("This")
    rows = table.iloc[:: -(-len(table) // 50)][list(model.names)]
    return [model.parse_point(row) for row in rows.to_dict("records")]


class _Surroundings:
    """What each view would gain if one input alone moved from a point."""

    def __init__(
        self, outlook: Outlook, laws: Restrictions, point: Point, movable: Collection[int]
    ) -> None:
        self._outlook, model = outlook, outlook.model
        self._here, self._start = numbers_at(model.features, [point, outlook.query.start])
        self._values = {i: self._candidates(i, laws) for i in movable}
        numbers = np.tile(self._here, (1 + sum(map(len, self._values.values())), 1))
        stops = np.cumsum([1, *map(len, self._values.values())])
        for (index, values), stop in zip(self._values.items(), stops[1:], strict=True):
            numbers[stop - len(values) : stop, index] = values
        self._sides = np.array([view.side for view in outlook.views])
        self._base, *slices = np.split(outlook.margins(numbers), stops[:-1])
        self._gains = {
            i: (part - self._base) * self._sides for i, part in zip(movable, slices, strict=True)
        }

    def _candidates(self, index: int, laws: Restrictions) -> Floats:
        """Sorted values to try; a number's last is NaN."""
        model, limits = self._outlook.model, self._outlook.query.limits
        feature, here = model.features[index], self._here[index]
        if feature.levels:
            return np.arange(feature.n_segments, dtype=float)
        name, opinions = feature.name, self._outlook.opinions
        marks = [landmarks(model, output, opinion)[index] for output, opinion in opinions.items()]
        own = [here, self._start[index]]
        if not any(map(len, marks)):
            return np.append(np.unique([v for v in own if not is_missing(v)]), np.nan)
        ends = [end for end in limits.range_of(feature) if np.isfinite(end)]
        values = np.concatenate(
            [*marks, (here + _NEAR * feature.width).round(feature.decimals + 1), ends]
        )
        if name in limits.ranges and len(ends) == 2:
            values = np.append(values, np.linspace(*ends, 17).round(feature.decimals + 1))
        if multiples := multiples_of(limits.steps.get(name) or laws.steps.get(name), feature.whole):
            values = multiples.nearest(values[~np.isnan(values)])
        if listed := limits.levels.get(name) or laws.values.get(name):
            values = np.array(listed, float)
        values = np.unique(np.append(values, own))
        return np.append(values[~np.isnan(values)], np.nan)

    def _position(self, index: int, value: float) -> int:
        return int(self._values[index].searchsorted(value))

    def _earned(self, index: int) -> Floats:
        """The gains, where one that is too small to be worth a change counts as none."""
        opinions, gains = self._outlook.opinions, self._gains[index]
        prices = PRICE * np.array([opinions[view.output].spread for view in self._outlook.views])
        at_start = gains[self._position(index, self._start[index])]
        gains = np.where(gains < at_start + prices, np.minimum(gains, at_start), gains)
        return gains

    def promise(self, index: int) -> float:
        """How much the first view stands to gain from moving one input."""
        return float(self._gains[index][:, 0].max())

    def model(self, moving: Collection[int]) -> Model:
        """The views as a sum of each input's gain. An input that is not ``moving`` gains nothing."""
        features, effects = list(self._outlook.model.features), {}
        for index, values in self._values.items():
            gains = self._earned(index)
            if index not in moving:
                gains = -np.ones_like(gains) * 10
                gains[self._position(index, self._here[index])] = 0
            if not features[index].levels:
                features[index], gains = _with_gaps(features[index], values[:-1], gains)
            if gains.any():
                effects[index] = gains * self._sides
        views = self._outlook.views
        outputs = [Output(view.name) for view in views]
        plain = additive_model(features, effects, self._base[0], outputs)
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
