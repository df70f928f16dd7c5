"""Where a feature's values and segments lie along a chart or a slider."""

import calendar
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import MISSING, Feature, Value, is_missing
from ..model.steps import Multiples
from ..support.numbers import Floats, format_number
from ..support.ordering import reading_order

_MISSING_SHARE, _MISSING_GAP = 0.07, 0.03
_MOST_KEY_PRESSES = 500
_CALENDAR = frozenset((*calendar.month_name[1:], *calendar.day_name))
_KEY_STEPS = {"ArrowLeft": -1, "ArrowDown": -1, "ArrowRight": 1, "ArrowUp": 1}
_PAGE_STEPS = {"PageDown": -0.1, "PageUp": 0.1}


class Groups:
    """Consecutive groups of chosen segments, reduced without copying them: a forest has millions.

    Group ``i`` is ``segments[first[i]:first[i + 1]]``, out of ``total`` segments.
    """

    def __init__(self, segments: NDArray[np.intp], first: NDArray[np.intp], total: int) -> None:
        runs = np.union1d(first, np.flatnonzero(np.diff(segments) != 1) + 1)
        starts, stops = segments[runs], segments[np.append(runs[1:], 0) - 1] + 1
        self._cuts = np.union1d(starts, stops[stops < total])
        self._wanted, self._first = self._cuts.searchsorted(starts), runs.searchsorted(first)

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """One value per group from one per segment."""
        return operation.reduceat(operation.reduceat(values, self._cuts)[self._wanted], self._first)


class Bars(NamedTuple):
    """Bar ``i`` spans pixels ``left[i]`` to ``right[i]``, and stands for ``segments[first[i]]``
    of its axis, with any that follow in the same pixel; see ``groups``.
    """

    left: Floats
    right: Floats
    first: NDArray[np.intp]
    groups: Groups


def axis_of(model: Model, index: int, value: Value = 0) -> Axis:
    """A feature's axis, shared by all visitors.

    It has a place for "missing" unless the data never lacks the feature and ``value`` is there.
    """
    feature = model.features[index]
    with_missing = is_missing(value) or model.may_be_missing(index)
    return model.derived(("axis", index, with_missing), lambda: Axis(feature, with_missing))


class Axis:
    """Positions run from 0 to 1: the range or the levels, then perhaps a slot for "missing"."""

    def __init__(self, feature: Feature, with_missing: bool) -> None:
        self.feature = feature
        self.with_missing = with_missing
        self.end = 1 - _MISSING_SHARE - _MISSING_GAP if with_missing else 1.0
        # Each whole number or level sits in the middle of a slot of its own.
        if feature.levels:
            self._low, self._high = -0.5, len(feature.levels) - 0.5
        else:
            pad = 0.5 if feature.whole or feature.low == feature.high else 0.0
            self._low, self._high = feature.low - pad, feature.high + pad
        self._bars: tuple[int, Bars] | None = None

    def positions(self, numbers: Floats) -> Floats:
        """Where a numeric feature's values lie."""
        return np.clip((numbers - self._low) / (self._high - self._low), 0, 1) * self.end

    @cached_property
    def edges(self) -> Floats:
        """The ordinary segment of rank ``i`` lies from ``edges[i]`` to ``edges[i + 1]``."""
        feature = self.feature
        if feature.levels:
            return np.linspace(0, self.end, feature.n_values + 1)
        return self.positions(np.ceil(feature.edges) - 0.5 if feature.whole else feature.edges)

    @property
    def missing_span(self) -> tuple[float, float]:
        """Where "missing" lies, if ``with_missing``."""
        return 1 - _MISSING_SHARE, 1.0

    def spans(self, segments: NDArray[np.integer]) -> Floats:
        """Where some segments start and end, in shape (2, segments)."""
        places = self.places[segments]
        return np.where(
            segments == self.feature.missing_segment,
            np.array(self.missing_span)[:, None],
            self.edges.take([places, places + 1], mode="clip"),
        )

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """Each segment's rank along the axis, which differs from its number for months and days."""
        places = np.arange(self.feature.n_segments)
        places[reading_order(self.feature.levels)] = np.arange(len(self.feature.levels))
        return places

    @cached_property
    def segments(self) -> NDArray[np.intp]:
        """The segments that have a place: those with a value in range, then perhaps missing."""
        feature = self.feature
        if feature.levels:
            ordinary = np.array(reading_order(feature.levels))
        else:
            ordinary = np.flatnonzero(np.less_equal(*feature.spans(feature.low, feature.high)))
        return np.append(ordinary, feature.missing_segment) if self.with_missing else ordinary

    def bars(self, width: int) -> Bars:
        """The bars at a width in pixels."""
        known = self._bars
        if known is None or known[0] != width:
            ordinary = self.segments[:-1] if self.with_missing else self.segments
            end = round(self.end * width)
            starts = np.minimum(np.rint(self.spans(ordinary)[0] * width), end - 1)
            first = np.flatnonzero(np.diff(starts, prepend=-1))
            left, right = starts[first], np.append(starts[first][1:], end)
            if self.with_missing:
                left = np.append(left, round(self.missing_span[0] * width))
                right, first = np.append(right, width), np.append(first, len(ordinary))
            groups = Groups(self.segments, first, self.feature.n_segments)
            known = self._bars = width, Bars(left, right, first, groups)
        return known[1]

    def position(self, value: Value) -> float:
        """Where a value lies; one beyond the range, at the nearer end."""
        if is_missing(value):
            return sum(self.missing_span) / 2
        number = int(self.places[self.feature.segment(value)]) if self.feature.levels else value
        return min(max((number - self._low) / (self._high - self._low), 0.0), 1.0) * self.end

    def numbers(self, positions: Floats) -> Floats:
        """Positions in the feature's own units, or for categories as ranks."""
        numbers = self._low + positions / self.end * (self._high - self._low)
        return np.round(numbers, 9) if self.feature.whole or self.feature.levels else numbers

    def number(self, value: Value) -> float:
        """As `numbers`, for where a value lies."""
        hidden = is_missing(value) and not self.with_missing
        return math.nan if hidden else float(self.numbers(np.array(self.position(value))))

    def value_at(self, position: float) -> Value:
        """A readable value in the segment at a position."""
        if self.with_missing and position > self.end + _MISSING_GAP / 2:
            return MISSING
        return self.ordinary_value_at(position)

    def ordinary_value_at(self, position: float) -> Value:
        """As `value_at`, but never missing."""
        feature = self.feature
        number = self._low + min(max(position / self.end, 0), 1) * (self._high - self._low)
        if feature.levels:
            return feature.levels[self.segments[min(max(round(number), 0), feature.n_values - 1)]]
        number = min(max(round(number) if feature.whole else number, feature.low), feature.high)
        return self.value_in(feature.segment(number), round(number, feature.decimals))

    def value_in(self, segment: int, near: float | None = None) -> Value:
        """A readable value in a segment: its middle, or the one closest to ``near``."""
        feature = self.feature
        if segment == feature.missing_segment:
            return MISSING
        if feature.levels:
            return feature.levels[segment]
        low = max(float(feature.edges[segment]), feature.low)
        high = min(math.nextafter(feature.edges[segment + 1], -math.inf), feature.high)
        if feature.whole:
            low, high = math.ceil(low), math.floor(high)
        near = round(low / 2 + high / 2, feature.decimals) if near is None else near
        return feature.nearest(near, low, high)

    def slid(self, value: Value, at: float | None, key: str | None) -> Value:
        """The value after a pointer went to ``at``, or after a key.

        Arrows go to the next segment, so that each press can change the prediction; Page Up and
        Page Down go at least a tenth of the way; Home and End go to the ends.
        """
        if at is not None:
            return self.value_at(at)
        if key in ("Home", "End"):
            return self.ordinary_value_at(float(key == "End"))
        direction = _KEY_STEPS.get(str(key)) or _PAGE_STEPS.get(str(key), 0)
        here = self.places[self.feature.segment(value)]
        # A forest's segments are far too many to walk one by one.
        if key in _PAGE_STEPS or len(self.segments) > _MOST_KEY_PRESSES:
            least = direction if key in _PAGE_STEPS else direction / _MOST_KEY_PRESSES
            jumped = self.ordinary_value_at(self.position(value) + least)
            if (self.places[self.feature.segment(jumped)] - here) * direction > 0:
                return jumped
        place = self.places[self.segments].searchsorted(here, "right" if direction > 0 else "left")
        place -= direction < 0
        if 0 <= place < len(self.segments):
            return self.value_in(int(self.segments[place]))
        return value if is_missing(value) else self.ordinary_value_at(float(direction > 0))

    def stepped(self, value: Value, at: float | None, key: str | None, steps: Multiples) -> Value:
        """As `slid`, on the multiples of a step. An arrow goes to the next one."""
        feature, wanted = self.feature, self.slid(value, at, key)
        lowest, highest = steps.ceil(feature.low), steps.floor(feature.high)
        if is_missing(wanted) or lowest > highest:
            return wanted
        wanted = steps.nearest(wanted)
        direction = _KEY_STEPS.get(str(key)) or _PAGE_STEPS.get(str(key))
        if direction and not is_missing(value):
            if direction > 0:
                next_one = steps.nth(steps.count(steps.floor(value)) + 1)
            else:
                next_one = steps.nth(steps.count(steps.ceil(value)) - 1)
            if next_one > highest and self.with_missing and key in _KEY_STEPS:
                return MISSING
            if key in _KEY_STEPS or (wanted - next_one) * direction < 0:
                wanted = next_one
        return feature.parse(float(min(max(wanted, lowest), highest)))

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values of a numeric feature, as positions with their text."""
        feature = self.feature
        named = sorted(x for x in feature.value_labels.items() if not feature.is_outside(x[0]))
        if len(named) > 1 and all(text in _CALENDAR for _, text in named):
            step = math.ceil(len(named) / (2.5 * most))
            return [(self.position(value), text[:3]) for value, text in named[::step]]
        values = round_values(feature.low, feature.high, most, whole=feature.whole)
        return [(self.position(v), feature.value_labels.get(v) or short_number(v)) for v in values]


def round_step(span: float, most: int) -> float:
    """The smallest of 1, 2, 5, 10, 20… that cuts a span into at most that many parts."""
    unit = 10.0 ** math.floor(math.log10(span / most))
    return next(unit * factor for factor in (1, 2, 5, 10, 20) if span <= most * unit * factor)


def round_values(low: float, high: float, most: int, *, whole: bool = False) -> list[float]:
    """Evenly spaced round numbers from ``low`` to ``high``."""
    if not low < high:
        return [low]
    step = max(round_step(high - low, most), whole)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [float(f"{count * step:.14g}") for count in counts]


def short_number(value: float) -> str:
    """A round number in few characters, such as 250k."""
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e15:
            return format_number(value / size, 7) + suffix
    return format_number(value, 7)
