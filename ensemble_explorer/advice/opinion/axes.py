"""Inputs as the second opinion sees them: in bins, and as places from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.features import Feature, Point
from ...support.numbers import Floats

type Indices = NDArray[Any]

_MOST_BINS = 250
_MOST_LEVELS, _ROWS_PER_LEVEL = 60, 50


def numbers_of(features: Sequence[Feature], table: pd.DataFrame) -> Floats:
    """A table as numbers, shape (rows, features); a category is its segment."""
    numbers = np.empty((len(table), len(features)), order="F")
    for index, feature in enumerate(features):
        numbers[:, index] = column_of(feature, table)
    return numbers


def column_of(feature: Feature, table: pd.DataFrame) -> Floats:
    """One column of `numbers_of`."""
    column = table[feature.name]
    return feature.segments(column).astype(float) if feature.levels else feature.numbers(column)


def numbers_at(features: Sequence[Feature], points: Sequence[Point]) -> Floats:
    """As `numbers_of`, for a few parsed points."""
    rows = [[f.segment(p[f.name]) if f.levels else p[f.name] for f in features] for p in points]
    return np.array(rows, float)


@dataclass(frozen=True, eq=False)
class Axis:
    """One input.

    Attributes
    ----------
    index : int
        The feature's position in the model.
    size : int
        The number of bins. A missing number is in one more bin, after these.
    cuts : ndarray
        For a number: bin ``i`` is ``cuts[i - 1] <= x < cuts[i]``, each cut in the middle of a gap.
    knots, places : ndarray
        For a number: where some values lie from 0 to 1. A long tail is drawn in.
    codes : ndarray or None
        For a category: the bin of each segment, mostly by rising outcome. Rare levels share one.
    """

    index: int
    size: int
    cuts: Floats
    knots: Floats
    places: Floats
    codes: Indices | None = None

    @classmethod
    def fitted(cls, index: int, feature: Feature, column: Floats, outcomes: Floats) -> Self | None:
        """The axis of a column of `numbers_of`; None if the column tells no rows apart."""
        if feature.levels:
            segments = column.astype(np.intp)
            counts = np.bincount(segments, minlength=feature.n_segments)
            if np.count_nonzero(counts) < 2:
                return None
            common = np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, (counts > 0).sum())]
            groups = np.full(len(counts), len(common))
            groups[common] = range(len(common))
            sums = np.bincount(groups[segments], outcomes - outcomes.mean(), len(common) + 1)
            means = sums / (np.bincount(groups[segments], minlength=len(sums)) + 10)
            # With few rows to a level, that order would give away rows that are held out.
            means *= len(column) >= _ROWS_PER_LEVEL * len(common)
            codes = means.argsort(kind="stable").argsort()[groups].astype(np.int32)
            return cls(index, len(means), np.empty(0), np.empty(0), np.empty(0), codes)
        ordered = np.sort(column[np.isfinite(column)])
        distinct = np.unique(ordered)
        if len(distinct) + np.isnan(column).any() < 2 or not len(distinct):
            return None
        above = np.arange(1, len(distinct))
        if len(distinct) > _MOST_BINS:
            ranks = np.arange(1, _MOST_BINS) * len(ordered) // _MOST_BINS
            above = np.unique(distinct.searchsorted(ordered[ranks]).clip(1))
        cuts = distinct[above - 1] / 2 + distinct[above] / 2
        return cls(index, len(cuts) + 1, cuts, *_warp(ordered))

    def bins(self, column: Floats) -> Indices:
        if self.codes is not None:
            return self.codes[column.astype(np.intp)]
        return np.where(np.isnan(column), self.size, self.cuts.searchsorted(column, "right"))


def _warp(ordered: Floats) -> tuple[Floats, Floats]:
    """Knots and their places: a mix of value and rank, with more rank the longer the tail."""
    knots = np.unique(np.quantile(ordered, [0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1]))
    if len(knots) < 3:
        return knots, np.arange(len(knots), dtype=float)
    shares = (ordered - knots[0]) / np.ptp(knots)
    skew = abs(np.mean((shares - shares.mean()) ** 3)) / shares.std() ** 3
    weight = np.clip(max((skew - 0.5) / 2, 1 - shares.std() / 0.12), 0, 0.9)
    ranks = ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")
    places = weight * (ranks - ranks[0]) / np.ptp(ranks)
    return knots, places + (1 - weight) * (knots - knots[0]) / np.ptp(knots)


class Rows(NamedTuple):
    """Rows on some axes. Both arrays are (rows, axes); ``places`` is NaN where there is none."""

    bins: Indices
    places: Floats

    @classmethod
    def of(cls, axes: Sequence[Axis], numbers: Floats) -> Self:
        """From `numbers_of`, which has a column for every feature."""
        bins = np.empty((len(numbers), len(axes)), np.int32, order="F")
        places = np.full(bins.shape, np.nan, order="F")
        for position, axis in enumerate(axes):
            column = numbers[:, axis.index]
            bins[:, position] = axis.bins(column)
            if len(axis.knots) > 1:
                places[:, position] = np.interp(column, axis.knots, axis.places)
        return cls(bins, places)

    def take(self, chosen: Indices | slice) -> Rows:
        return Rows(self.bins[chosen], self.places[chosen])
