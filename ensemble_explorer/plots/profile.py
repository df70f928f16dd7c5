"""Local dependence, reduced to the bars and the shared scale that the feature charts draw."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..analysis.local import segment_margins
from ..model.ensemble import Model
from ..model.features import Segments
from ..model.outputs import Output
from ..support.numbers import Floats, format_number
from .axis import Axis, Bars, Groups, axis_of, round_step, round_values, short_number

_DENSITY_BINS = 60
_DENSITY_ROWS = 20_000


class Profile:
    """The predictions with each feature in turn moved along its axis, the others at a cell.

    Attributes
    ----------
    predictions : ndarray of shape (segments, outputs)
    current : ndarray of shape (outputs,)
    lows, highs : ndarray of shape (features, outputs)
        The least and the most that each feature can make of the prediction.
    """

    def __init__(self, model: Model, cell: Segments) -> None:
        margins, current = segment_margins(model, cell)
        self.offsets = model.trees.offsets
        linked = any(output.link != "identity" for output in model.output_info)
        self.predictions = model.apply_link(margins) if linked else margins
        self.current = model.apply_link(current)
        lows, highs = extremes(model, self.predictions)
        self.lows, self.highs = np.minimum(lows, self.current), np.maximum(highs, self.current)


def extremes(model: Model, predictions: Floats) -> tuple[Floats, Floats]:
    """Each feature's lowest and highest prediction among the segments on its axis."""

    def charted() -> Groups:
        offsets = model.trees.offsets
        parts = [axis_of(model, i).segments + offsets[i] for i in range(len(model.features))]
        return Groups(np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])]), offsets[-1])

    groups = model.derived("charted segments", charted)
    return groups.reduce(np.minimum, predictions), groups.reduce(np.maximum, predictions)


def bar_heights(values: Floats, bars: Bars, current: float) -> Floats:
    """One value per bar from one per segment of a feature.

    Of segments that share a pixel, the furthest from ``current`` shows, so no spike is lost.
    """
    low, high = bars.groups.reduce(np.minimum, values), bars.groups.reduce(np.maximum, values)
    return np.where(high - current >= current - low, high, low)


class Density(NamedTuple):
    """Stretches of an axis that hold real rows, with weights up to 1 for how many."""

    left: Floats
    right: Floats
    weight: Floats


def density_of(model: Model, index: int, axis: Axis) -> Density:
    """Where a feature's data lies."""

    def measure() -> Density:
        data, feature = model.require_data("Showing the data"), model.features[index]
        column = data[feature.name].iloc[:: -(-len(data) // _DENSITY_ROWS)]
        present = column.dropna()
        if feature.levels:
            edges = axis.edges
            counts = np.bincount(feature.segments(present), minlength=len(edges))[
                axis.segments[: feature.n_values]
            ]
        else:
            count = feature.high - feature.low + 1 if feature.whole else np.inf
            edges = np.linspace(0, axis.end, int(min(count, _DENSITY_BINS)) + 1)
            counts, _ = np.histogram(axis.positions(feature.numbers(present)), edges)
        left, right = edges[:-1], edges[1:]
        if axis.with_missing:
            left, right = np.append(left, axis.missing_span[0]), np.append(right, 1)
            counts = np.append(counts, len(column) - len(present))
        # The root keeps thinly covered stretches visible beside a crowded one.
        weight = np.sqrt(counts / counts.max(initial=1))
        return Density(left[counts > 0], right[counts > 0], weight[counts > 0])

    return model.derived(("density", index, axis.with_missing), measure)


@dataclass(frozen=True)
class Scale:
    """The span of predictions that all charts of an output share."""

    low: float
    high: float

    @classmethod
    def around(cls, low: float, high: float, output: Output) -> Self:
        """A scale with room for the shortest bar to be seen, from 0 if that is near."""
        span = high - low
        if span <= 1e-9 * abs(high):
            span = abs(high) or 1.0
        step = round_step(span, 10)
        floor, ceiling = low - span / 5, math.ceil((high + span / 20) / step) * step
        if output.probability:
            return cls(0.0, 1.0 if high > 0.6 else max(ceiling, 0.001))
        return cls(0.0 if 0 <= low < span * 0.6 else floor, ceiling)

    def adjusted(self, low: float, high: float, output: Output, *, may_shrink: bool) -> Self:
        """This scale for as long as it will do, so that bars are seen to move and not the axis."""
        fitted, span = self.around(low, high, output), self.high - self.low
        clearance = 0 if self.low == 0 else span / 50
        if low < self.low + clearance or high > self.high:
            grown = type(self)(min(self.low, fitted.low), max(self.high, fitted.high))
            return fitted if may_shrink else grown
        return fitted if may_shrink and fitted.high - fitted.low < span * 0.55 else self

    def share(self, prediction: Floats | float) -> Floats:
        """How far up a prediction lies, from 0 to 1."""
        return np.clip((prediction - self.low) / (self.high - self.low), 0, 1)

    def ticks(self, most: int, output: Output) -> list[tuple[float, str]]:
        """Round predictions, as shares with their text."""
        values = round_values(self.low, self.high, most)
        if len(values) < 2:
            values = round_values(self.low, self.high, 2 * most)
        return [
            (
                float(self.share(value)),
                f"{format_number(100 * value)}%" if output.probability else short_number(value),
            )
            for value in values
        ]
