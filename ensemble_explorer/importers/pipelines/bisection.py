"""Finding the exact float64 at which a rising function reaches each of many thresholds.

Inverting a scaler by algebra misses most boundaries by a few floats, so the real function is
asked instead. Floats are handled as integers of the same order, so that halving ends.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats

Ranks = NDArray[np.int64]

# Far beyond any real input, and small enough for scalers and float32 not to overflow.
REACH = 1e30

_PROBES_PER_ROUND = 1_024
_LADDER = 2.0 ** np.arange(-40, 100, 0.5)


def _ranks(values: Floats) -> Ranks:
    bits = np.abs(values).view(np.int64)
    return np.where(values < 0, -bits, bits)


def _floats(ranks: Ranks) -> Floats:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)


class Bisection:
    """One function's search. Ask for `probes`, pass its values to `narrow`, and repeat."""

    def __init__(self, thresholds: Floats, floor: float) -> None:
        ladder = np.r_[-REACH, -_LADDER, 0, _LADDER, REACH, max(floor, -REACH)]
        self._probes = np.unique(ladder[ladder >= floor])
        self._thresholds = thresholds
        self._found: list[Floats] = [np.empty(0)]
        self._is_bracketed = False
        # For each open threshold, an input below it and one that reaches it, with their values.
        self._inputs: Ranks = np.empty((2, 0), np.int64)
        self._values: Floats = np.empty((2, 0))

    def cuts(self) -> Floats:
        """The lowest input that reaches each threshold, for those that some input falls below."""
        return np.concatenate(self._found)

    def probes(self) -> Floats:
        """Where the function is needed next; empty once the search is over."""
        return self._probes.ravel() if len(self._thresholds) else np.empty(0)

    def narrow(self, values: Floats) -> None:
        """Take the function's values at `probes`."""
        if not len(self._thresholds):
            return
        if self._is_bracketed:
            self._tighten(values.reshape(self._probes.shape))
        else:
            self._bracket(values)
        is_open = self._inputs[1] - self._inputs[0] > 1
        self._found.append(_floats(self._inputs[1, ~is_open]))
        self._thresholds = self._thresholds[is_open]
        self._inputs, self._values = self._inputs[:, is_open], self._values[:, is_open]
        if is_open.any():
            self._probes = _floats(self._next_ranks())

    def _bracket(self, values: Floats) -> None:
        inputs, values = self._probes[~np.isnan(values)], values[~np.isnan(values)]
        above = np.maximum.accumulate(values).searchsorted(self._thresholds)
        is_crossed = (above > 0) & (above < len(values))
        ends = np.array([above[is_crossed] - 1, above[is_crossed]])
        self._thresholds = self._thresholds[is_crossed]
        self._inputs, self._values = _ranks(inputs)[ends], values[ends]
        self._is_bracketed = True

    def _tighten(self, values: Floats) -> None:
        for ranks, value in zip(_ranks(self._probes), values, strict=True):
            inside = (self._inputs[0] < ranks) & (ranks < self._inputs[1])
            reached = value >= self._thresholds
            for side, moved in enumerate((inside & ~reached, inside & reached)):
                np.copyto(self._inputs[side], ranks, where=moved)
                np.copyto(self._values[side], value, where=moved)

    def _next_ranks(self) -> Ranks:
        """Even steps always make progress; interpolation nearly finishes a linear scaler."""
        low, high = self._inputs
        parts = int(np.clip(_PROBES_PER_ROUND // len(low), 2, 16))
        even = low + np.maximum((high - low) // parts, 1) * np.arange(1, parts)[:, None]
        first, last = _floats(self._inputs)
        with np.errstate(all="ignore"):
            share = (self._thresholds - self._values[0]) / (self._values[1] - self._values[0])
        guess = _ranks(first + np.nan_to_num(share).clip(0, 1) * (last - first))
        reach = np.where(high - low > 16, 4, 1)
        return np.vstack([guess - reach, guess + reach - 1, even]).clip(low, high)


def run_together(
    searches: Sequence[Bisection], evaluate: Callable[[list[Floats]], list[Floats]]
) -> None:
    """Finish several searches, with one call of ``evaluate`` for each round of all of them."""
    while any(map(len, probes := [search.probes() for search in searches])):
        for search, values in zip(searches, evaluate(probes), strict=True):
            search.narrow(values)
