"""The points on which short rules are fitted, and those on which any rules are judged.

A column of points holds a numeric feature's values, with NaN for missing, or a categorical
feature's segments.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Feature, Segments
from ..support.numbers import Floats

Rows = NDArray[np.intp]

_UNIFORM_SHARE = 0.22
_FEWEST_UNSEEN, _MOST_UNSEEN = 30, 5_000
# The share of uniform points that have one value missing or unknown.
_ODD_SHARE = 0.05
# A copy of a real row has this share of its numbers moved, by about this share of the rows.
_MOVED_SHARE, _RANK_NOISE = 0.4, 0.12
_RELABELLED_SHARE = 0.15


def split_rows(model: Model) -> tuple[Rows, Rows]:
    """The data rows that a fit may see, and those set aside to judge it."""
    rows = np.random.default_rng(0).permutation(0 if model.data is None else len(model.data))
    unseen = min(max(len(rows) // 10, _FEWEST_UNSEEN), _MOST_UNSEEN, math.ceil(len(rows) / 4))
    return rows[unseen:], np.sort(rows[:unseen])


def data_column(model: Model, index: int, rows: Rows) -> Floats:
    feature = model.features[index]
    if feature.levels:
        return model.data_cells[rows, index].astype(np.float64)
    return feature.numbers(model.require_data("This")[feature.name].iloc[rows])


def uniform_column(feature: Feature, count: int, rng: np.random.Generator) -> Floats:
    if feature.levels:
        return rng.integers(feature.n_values, size=count).astype(np.float64)
    share = rng.random(count)
    values = feature.low * (1 - share) + (feature.high + feature.whole) * share
    return np.floor(values) if feature.whole else values


def segments(feature: Feature, column: Floats) -> Segments:
    if feature.levels:
        return column.astype(np.int32)
    found = feature.cuts.searchsorted(column, "right")
    return np.where(np.isnan(column), feature.missing_segment, found).astype(np.int32)


def fitting_cells(
    model: Model,
    features: Sequence[Feature],
    columns: Sequence[int],
    count: int,
    rng: np.random.Generator,
    report: Callable[[float], None] = lambda _: None,
) -> tuple[Segments, Segments]:
    """Points that are mostly like the data, as cells of the model and of some ``features``.

    Real rows come first, then disturbed copies of them, then uniformly random points.
    """
    seen = split_rows(model)[0]
    n_likely = round(count * (1 - _UNIFORM_SHARE if len(seen) else 0.5))
    seen = rng.permutation(seen)[:n_likely]
    copied = np.arange(len(seen), n_likely) % max(len(seen), 1)
    n_uniform = count - n_likely
    odd = np.where(rng.random(n_uniform) < _ODD_SHARE, rng.choice(columns, n_uniform), -1)
    cells = np.zeros((count, len(features)), np.int32, order="F")
    coarse = np.empty((count, len(columns)), np.int32)
    for index in np.flatnonzero(np.bincount(model.trees.feature + 1)[1:]).tolist():
        report(0)
        feature = model.features[index]
        uniform = uniform_column(feature, n_uniform, rng)
        uniform[odd == index] = _odd_values(feature, uniform[odd == index], rng)
        if len(seen):
            real = data_column(model, index, seen)
            likely = np.append(real, _disturbed(feature, real, copied, rng))
        else:
            # Trees put their thresholds where the training rows were.
            typical = np.arange(feature.n_values) if feature.levels else feature.values
            likely = rng.choice(typical, n_likely)
        column = np.append(likely, uniform)
        cells[:, index] = segments(feature, column)
        if index in columns:
            coarse[:, columns.index(index)] = segments(features[index], column)
    return cells, coarse


def _odd_values(feature: Feature, ordinary: Floats, rng: np.random.Generator) -> Floats:
    choices = [feature.missing_segment if feature.levels else np.nan] * feature.accepts_missing
    choices += [feature.unseen_segment] * (feature.accepts_unseen and bool(feature.levels))
    return rng.choice(choices, len(ordinary)) if choices else ordinary


def _disturbed(feature: Feature, real: Floats, copied: Rows, rng: np.random.Generator) -> Floats:
    """Copies of real values. Some move in rank, which keeps the column's distribution."""
    values, known = real[copied], np.sort(real[np.isfinite(real)])
    if feature.levels or not len(known):
        moved = np.flatnonzero(rng.random(len(copied)) < _RELABELLED_SHARE)
        values[moved] = rng.choice(real, len(moved))
        return values
    moved = np.flatnonzero((rng.random(len(copied)) < _MOVED_SHARE) & np.isfinite(values))
    originals = real[: len(copied)]
    first, stop = (known.searchsorted(originals, side)[copied[moved]] for side in ("left", "right"))
    rank = rng.uniform(first, stop) / len(known) + rng.normal(0, _RANK_NOISE, len(moved))
    place = np.clip((1 - abs(1 - abs(rank))) * len(known) - 0.5, 0, len(known) - 1)
    below, part = place.astype(np.intp), place % 1
    between = known[below] + part * np.diff(known, append=known[-1])[below]
    values[moved] = np.rint(between) if feature.whole else between
    return values
