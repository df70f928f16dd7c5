"""Finding columns that are in the same order in every row, such as minimum and maximum."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.features import Feature
from ...support.numbers import Floats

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
    surprise = 2 * math.log(len(numeric)) + 2  # Each pair is another chance of a coincidence.

    def is_ordering(low: int, high: int) -> bool:
        pair = numeric[low], numeric[high]
        return (
            len({feature.unit for feature in pair} - {""}) < 2
            and _related(sample[low], sample[high], surprise)
            and not np.greater(*(f.numbers(data[f.name]) for f in pair)).any()
        )

    # Only essential pairs get the slow checks; one that fails can make others essential.
    below = _in_order(sample)
    complete = np.array([not data[feature.name].hasnans for feature in numeric])
    confirmed = np.zeros_like(below)
    while ((essential := _essential(below, complete)) & ~confirmed).any():
        for low, high in np.argwhere(essential & ~confirmed):
            below[low, high] = confirmed[low, high] = is_ordering(low, high)
    return [(numeric[low].name, numeric[high].name) for low, high in np.argwhere(essential)]


def _in_order(columns: Floats) -> NDArray[np.bool_]:
    """For each two columns, whether their ranges overlap and the first never exceeds the second."""
    lowest, highest = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
    below = np.zeros((len(columns), len(columns)), np.bool_)
    for low, column in enumerate(columns):
        highs = np.flatnonzero(lowest < highest[low])
        for rows in slice(16), slice(16, 256), slice(256, None):  # Most fail in the first few.
            highs = highs[~(column[rows] > columns[highs, rows]).any(axis=1)]
        below[low, highs[highs != low]] = True
    return below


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
    essential = below & (strict[:, complete] @ strict[complete] == 0)
    # Of columns that are copies of each other, the first speaks for all.
    copies = np.tril(below & below.T & complete & complete[:, None])
    for copy in np.flatnonzero(copies.any(axis=1)):
        essential[copy] = essential[:, copy] = np.arange(len(below)) == copies[copy].argmax()
    return essential
