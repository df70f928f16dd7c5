"""From a library's comparison to a cut: the smallest float64 that goes right."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..model.ensemble import Model
from ..model.features import Feature, Segments
from ..model.grid import coarser_segments, regrid
from ..support.numbers import Floats


def cut_below_float32(thresholds: ArrayLike) -> Floats:
    """For splits that send ``float32(x) < threshold`` left, with float32 thresholds."""
    with np.errstate(over="ignore", invalid="ignore"):
        upper = np.asarray(thresholds, np.float32)
        middle = upper.astype(np.float64) / 2 + np.nextafter(upper, -np.inf).astype(np.float64) / 2
        # The midpoint itself rounds to whichever neighbour is even.
        cuts = np.where(middle.astype(np.float32) == upper, middle, np.nextafter(middle, np.inf))
    return np.where(np.isfinite(middle), cuts, middle)


def cut_at_most_float32(thresholds: ArrayLike) -> Floats:
    """For splits that send ``float32(x) <= threshold`` left, with any float64 thresholds."""
    with np.errstate(over="ignore"):
        exact = np.asarray(thresholds, np.float64)
        near = exact.astype(np.float32)
        return cut_below_float32(np.where(near > exact, near, np.nextafter(near, np.inf)))


def cut_at_most(thresholds: ArrayLike) -> Floats:
    """For splits that send ``x <= threshold`` left, in float64."""
    return np.nextafter(np.asarray(thresholds, np.float64), np.inf)


def with_gap(feature: Feature, start: float, stop: float) -> Feature:
    """A numeric feature in which ``start <= x < stop`` is made of whole segments."""
    return replace(feature, cuts=np.union1d(feature.cuts, [start, stop]))


def gap_as_missing(fine: Feature, coarse: Feature, start: float, stop: float) -> Segments:
    """The segments of ``coarse`` for those of ``fine``, when ``start <= x < stop`` is missing."""
    lookup = coarser_segments(fine, coarse)
    lookup[:-1][(fine.edges[:-1] >= start) & (fine.edges[:-1] < stop)] = coarse.missing_segment
    return lookup


def value_as_missing(model: Model, value: float, codes: dict[int, list[int]]) -> Model:
    """The model for which one value, compared in float32, also means "missing".

    ``codes`` holds the codes of each categorical feature's levels.
    """
    start, stop = float(cut_below_float32(value)), float(cut_at_most_float32(np.float32(value)))
    features, sources = list(model.features), []
    tested = set(np.unique(model.trees.feature).tolist())
    for index, old in enumerate(model.features):
        lookup = np.arange(old.n_segments, dtype=np.int32)
        if old.levels:
            lookup[np.flatnonzero(np.equal(codes.get(index, ()), value))] = old.missing_segment
        elif index in tested:
            features[index] = with_gap(old, start, stop)
            lookup = gap_as_missing(features[index], old, start, stop)
        sources.append((index, lookup))
    return replace(model, features=tuple(features), trees=regrid(model.trees, features, sources))
