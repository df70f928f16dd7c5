"""The numbers that one feature may take."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...model.features import Feature
from ...model.steps import Multiples
from ...support.numbers import Floats, nearest_readable

# A priced value gives up this share of its size to be readable: 272.8, not float32's 272.79999.
PRECISION = 2.5e-7


@dataclass(frozen=True, eq=False)
class Domain:
    """From ``low`` to ``high``, maybe only ``multiples`` or ``listed`` numbers; and ``own``.

    ``own`` is the start's value if the feature may keep it, and otherwise NaN.
    """

    feature: Feature
    low: float
    high: float
    multiples: Multiples | None
    listed: Floats | None
    own: float

    @cached_property
    def choices(self) -> Floats | None:
        """The listed numbers that obey the rest, sorted."""
        if self.listed is None:
            return None
        numbers = np.unique(self.listed[(self.low <= self.listed) & (self.listed <= self.high)])
        return numbers[self.multiples.nearest(numbers) == numbers] if self.multiples else numbers

    @cached_property
    def spans(self) -> tuple[Floats, Floats]:
        """The lowest and highest value in each interval; if it has none, its start is higher."""
        cuts = self.feature.cuts
        starts = np.maximum(self.feature.edges[:-1], self.low)
        ends = np.minimum(np.append(np.nextafter(cuts, -np.inf), np.inf), self.high)
        starts, ends = self.drawn_in(starts, ends)
        if not math.isnan(self.own):
            home = cuts.searchsorted(self.own, "right")
            empty = starts[home] > ends[home]
            starts[home] = self.own if empty else min(starts[home], self.own)
            ends[home] = self.own if empty else max(ends[home], self.own)
        return starts, ends

    def _span(self, segment: int) -> tuple[float, float]:
        """One interval's `spans`; most answers need no others, and those take a tenth of a call."""
        start, stop = self.feature.edges[segment : segment + 2].tolist()
        if self.multiples or self.listed is not None or start <= self.own < stop:
            return self.spans[0].item(segment), self.spans[1].item(segment)
        end = stop if segment == len(self.feature.cuts) else math.nextafter(stop, -math.inf)
        return float(max(start, self.low)), float(min(end, self.high))

    def drawn_in(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """Ends moved inwards to the nearest multiples or listed numbers."""
        if self.choices is not None:
            padded = np.concatenate([[-np.inf], self.choices, [np.inf]])
            first, stop = (
                self.choices.searchsorted(starts),
                self.choices.searchsorted(ends, "right"),
            )
            return padded[first + 1], padded[stop]
        if self.multiples:
            return self.multiples.ceil(starts), self.multiples.floor(ends)
        return starts, ends

    def nearest(self, segment: int, near: float, *, precise: bool = False) -> float:
        """The readable value of an interval that is closest to ``near``, which may be infinite."""
        feature, (low, high) = self.feature, self._span(segment)
        closest = min(max(near, low), high)
        if closest == self.own or (self.choices is None and low == high):
            return closest
        if self.choices is not None:
            inside = self.choices[(low <= self.choices) & (self.choices <= high)]
            return inside.item(np.abs(inside - closest).argmin())
        if not precise:
            value = nearest_readable(near, low, high, 0 if feature.whole else feature.decimals + 1)
        elif closest in (near, self.low, self.high):
            value = closest
        else:
            value = self._short(closest, low, high)
        if self.multiples and self.multiples.nearest(value) != value:
            return min(max(float(self.multiples.nearest(closest)), low), high)
        return value

    def _short(self, edge: float, low: float, high: float) -> float:
        room = PRECISION * max(abs(edge), self.feature.width)
        low, high = max(low, edge - room), min(high, edge + room)
        return nearest_readable(-math.inf if edge == low else math.inf, low, high, 0)
