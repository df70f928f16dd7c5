"""Laws of a single column: its few fixed values, and its resolution."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.features import Feature, Value
from ...support.numbers import Floats, shortest_near
from ...support.progress import each
from .classes import NOISE, Classes
from .per_table import per_table

_FEWEST_ROWS, _ROWS_PER_VALUE = 30, 4
_FEW_VALUES, _MOST_VALUES, _MOST_LEVELS = 32, 128, 256
_FLOOR_SHARE = 0.05
_STEP_SAMPLE = 1_000


@dataclass(frozen=True)
class Column:
    """What one column's values are like.

    Attributes
    ----------
    cells : ndarray of shape (rows,)
        Numbers with NaN for missing, or a category's segments.
    step : float
        The resolution; 0 if there is none.
    distinct : int
        How many different values occur.
    classes : Classes or None
        If the values fall into a few.
    fixed : tuple
        The values that occur, if they seem to be all that can and others lie between them.
    risk : float
        The share of unseen rows that will have a value outside ``fixed``.
    """

    name: str
    cells: NDArray[Any]
    is_numeric: bool
    step: float = 0.0
    distinct: int = 0
    classes: Classes | None = None
    fixed: tuple[Value, ...] = ()
    risk: float = 0.0

    def codes(self, rows: Any = slice(None)) -> NDArray[np.intp]:
        """Each row's position in ``classes.values``; one beyond the last if it has no class."""
        assert self.classes
        cells, count = self.cells[rows], len(self.classes.values)
        if self.classes.cuts is None:
            return np.minimum(cells, count, dtype=np.intp)
        return np.where(np.isnan(cells), count, np.searchsorted(self.classes.cuts, cells, "right"))


def risk_of_more(counts: NDArray[np.integer]) -> float:
    """The chance that the next row is of a new kind, from how often each kind was seen.

    Good and Turing count the kinds seen once. Kinds seen a few times count a little here, since
    among many columns some have no single by luck. Many rare kinds mean that the list is open.
    """
    rows, rare = int(counts.sum()), float((0.5 ** (counts - 1.0)).sum())
    most_rare = min(len(counts) / 3, 4 + len(counts) / 20)
    if rows < max(_FEWEST_ROWS, _ROWS_PER_VALUE * len(counts)) or rare > most_rare:
        return math.inf
    return rare / rows


def columns_of(model: Model) -> list[Column]:
    """Each feature's column of the model's data."""
    data = model.require_data("Learning what real rows look like")

    def study() -> list[Column]:
        features = each(model.features, "Looking at each column")
        return [(_category if f.levels else _number)(f, data[f.name]) for f in features]

    return per_table(model, "columns", study)


def _category(feature: Feature, series: pd.Series) -> Column:
    segments = feature.segments(series)
    counts = np.bincount(segments, minlength=feature.n_values)[: feature.n_values]
    seen = np.flatnonzero(counts)
    usable = len(seen) > 1 and feature.n_values <= _MOST_LEVELS
    return Column(
        feature.name,
        segments,
        is_numeric=False,
        distinct=len(seen),
        classes=Classes(feature.name, feature.levels) if usable else None,
        fixed=tuple(feature.levels[i] for i in seen) if len(seen) < feature.n_values else (),
        # The model has met the other levels, so they do occur somewhere.
        risk=risk_of_more(counts[seen]) + 2 / len(segments),
    )


def _number(feature: Feature, series: pd.Series) -> Column:
    numbers = feature.numbers(series)
    if np.isinf(numbers).any():
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) <= 2 * _MOST_VALUES:
        values, counts = _without_noise(values, counts)
    if len(values) < 2:
        return Column(feature.name, numbers, is_numeric=True, distinct=len(values))
    place, step = _resolution(values)
    slots = round((values[-1] - values[0]) / step) + 1 if step else math.inf
    # A list that fills most of its range may be a count or a rounded measurement with gaps.
    is_dense = len(values) > slots / 2
    # A value that has barely turned up suggests others that have not.
    risk = risk_of_more(counts) + (counts.min() < 6) / counts.sum()
    few = len(values) <= (_FEW_VALUES if is_dense else _MOST_VALUES) and risk < math.inf
    is_plain = len(values) == slots and step == 1
    fixed = tuple(values.tolist()) if few and not is_plain else ()
    is_scale = is_dense and len(values) <= min(_FEW_VALUES, counts.sum() / _ROWS_PER_VALUE)
    has_floor = counts[0] >= max(10, _FLOOR_SHARE * counts.sum(), 2 * counts[1])
    classes = None
    if few or (is_scale and not has_floor):
        classes = Classes.nearest(feature.name, values.tolist())
    elif has_floor:
        classes = Classes.with_floor(feature.name, *values[:2].tolist())
    step = place if fixed else step
    return Column(feature.name, numbers, True, step, len(values), classes, fixed, risk)


def _without_noise(values: Floats, counts: NDArray[np.intp]) -> tuple[Floats, NDArray[np.intp]]:
    """Take 0.1 + 0.2 for 0.3, and float32's 0.98000002 for 0.98."""
    if not len(values):
        return values, counts
    with np.errstate(over="ignore"):
        if (values.astype(np.float32) == values).all() and (values % 1).any():
            return values.astype(np.float32).astype(str).astype(np.float64), counts
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > 1e-14 * np.abs(values))
    merged = values[starts]
    for index in np.flatnonzero(np.diff(starts, append=len(values)) > 1):
        merged[index] = shortest_near(merged[index], 1e-14 * abs(merged[index]))
    return merged, np.add.reduceat(counts, starts)


def _resolution(values: Floats) -> tuple[float, float]:
    """The last decimal place of sorted, distinct values, and their common step; or 0 for both."""
    size = max(-values[0], values[-1])
    if not 1e-15 < size < 2**53:
        return 0.0, 0.0
    # Beyond these places any number would pass for a multiple.
    most = max(0, math.floor(-math.log10(32 * NOISE * size)))
    sample = values[:: max(1, len(values) // _STEP_SAMPLE)]
    for places in range(most + 1):
        if _stragglers(sample, places).mean() > 0.1:
            continue
        odd = _stragglers(values, places)
        # A mean that fills the gaps, or a few averaged readings, have many more digits.
        if odd.sum() > max(0.02 * len(values), len(values) > 20):
            continue
        if odd.any() and not _stragglers(values[odd], min(places + 2, most)).all():
            continue
        multiples = np.rint(values[~odd] * 10.0**places).astype(np.int64)
        factor = max(1, int(np.gcd.reduce(multiples)))
        # The chance that k values share a factor f is f ** -k.
        certain = np.count_nonzero(multiples) * math.log(factor) > 9
        return 1 / 10**places, (factor if certain else 1) / 10**places
    return 0.0, 0.0


def _stragglers(values: Floats, places: int) -> NDArray[np.bool_]:
    scaled = values * 10.0**places
    return np.abs(scaled - np.rint(scaled)) > np.minimum(NOISE * np.abs(scaled), 1 / 8)
