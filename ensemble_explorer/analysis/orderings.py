"""Finding columns that are in the same order in every row, such as minimum and maximum."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.features import Feature
from ..model.numbers import Floats

_SAMPLE = 2_000
_LEAST_OVERLAP = 0.005


def find_orderings(features: Sequence[Feature], data: pd.DataFrame) -> list[tuple[str, str]]:
    """Pairs of related numeric features of which the first never exceeds the second.

    Water is always above superplasticizer because their scales differ, which says nothing. Two
    columns count as related if chance would often have put them out of order. Pairs that
    follow from others are left out.
    """
    numeric = [feature for feature in features if not feature.levels]
    if len(numeric) < 2:
        return []
    picked = np.random.default_rng(0).choice(len(data), min(len(data), _SAMPLE), replace=False)
    sample = np.array([f.numbers(data[f.name].iloc[picked]) for f in numeric])
    below = np.zeros((len(numeric), len(numeric)), np.bool_)
    surprise = math.log(below.size) + 2  # Each pair is another chance of a coincidence.
    for low, high in _ordered_pairs(sample):
        units = {numeric[low].unit, numeric[high].unit} - {""}
        below[low, high] = len(units) < 2 and _related(sample[low], sample[high], surprise)

    complete = np.array([not data[feature.name].hasnans for feature in numeric])
    confirmed = np.zeros_like(below)
    while (unconfirmed := _essential(below, complete) & ~confirmed).any():
        for low, high in np.argwhere(unconfirmed):
            first, second = (f.numbers(data[f.name]) for f in (numeric[low], numeric[high]))
            below[low, high] = confirmed[low, high] = not (first > second).any()
    return [(numeric[a].name, numeric[b].name) for a, b in np.argwhere(_essential(below, complete))]


def _ordered_pairs(columns: Floats) -> list[tuple[int, int]]:
    """The pairs of columns whose ranges overlap and that no row has out of order."""
    lowest, highest = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
    pairs = []
    for low, column in enumerate(columns):
        highs = np.flatnonzero(lowest < highest[low])
        for rows in slice(16), slice(16, 256), slice(256, None):  # Most fail in the first few.
            highs = highs[~(column[rows] > columns[highs, rows]).any(axis=1)]
        pairs += [(low, high) for high in highs.tolist() if high != low]
    return pairs


def _related(low: Floats, high: Floats, surprise: float) -> bool:
    """Whether over ``surprise`` rows would be out of order, were the columns independent."""
    present = ~np.isnan(low + high)
    # Columns on any two scales can share a floor: no garage has no cars and no area.
    rows = present & (high > high[present].min(initial=np.inf))
    if not rows.any():
        return False
    overlap = np.sort(high[rows]).searchsorted(low[rows]).mean() / rows.sum()
    return bool(overlap >= _LEAST_OVERLAP and overlap * rows.sum() >= surprise)


def _essential(below: NDArray[np.bool_], complete: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Drop the pairs that follow through a third column, which must never be missing."""
    strict = (below & ~below.T).astype(np.float32)
    return below & (strict[:, complete] @ strict[complete] == 0)
