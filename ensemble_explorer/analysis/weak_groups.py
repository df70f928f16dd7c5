"""The groups of rows on which a model's error is largest."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Feature, Segments
from ..support.numbers import Floats, roundest_between

_MOST_GROUPS, _FEWEST_ROWS, _SMALLEST_SHARE, _LARGEST_SHARE = 3, 15, 0.02, 0.6
_SHARES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
_COMMONEST_LEVELS = 12
_SEARCHED_VALUES = 400_000
_LEAST_RATIO = 1.25
# A group that holds this much of an earlier one only says the same more loosely.
_SAME_GROUP = 0.8


class _Condition(NamedTuple):
    """A feature has one of some segments, or else lies in ``low <= x < high``."""

    feature: Feature
    text: str
    segment: int | None = None
    low: float = -math.inf
    high: float = math.inf

    def holds(self, column: Floats | Segments) -> NDArray[np.bool_]:
        if self.segment is None:
            return (self.low <= column) & (column < self.high)
        return column == self.segment if self.feature.levels else np.isnan(column)


def weak_groups(model: Model, table: pd.DataFrame, errors: Floats) -> pd.DataFrame:
    """Groups that one or two conditions describe, whose error is too large to be chance.

    Each is found among the rows that the earlier ones leave, and measured on all rows.
    """
    columns = {
        f.name: f.segments(table[f.name]) if f.levels else f.numbers(table[f.name])
        for f in model.features
    }
    size = min(len(table), max(_SEARCHED_VALUES // len(columns), 2_000))
    sample = np.random.default_rng(0).choice(len(table), size, replace=False)
    sampled = {name: column[sample] for name, column in columns.items()}
    conditions = [one for f in model.features for one in _conditions(f, sampled[f.name])]
    masks = np.array([one.holds(sampled[one.feature.name]) for one in conditions], np.float32)
    left = np.ones(size, np.bool_)
    members: list[NDArray[np.bool_]] = []
    groups: list[tuple[object, ...]] = []
    while conditions and len(groups) < _MOST_GROUPS:
        if not (chosen := _worst(masks, errors[sample], left)):
            break
        left &= ~masks[chosen].all(axis=0)
        parts = [conditions[index] for index in chosen]
        inside = np.all([one.holds(columns[one.feature.name]) for one in parts], axis=0)
        error, other_error = errors[inside].mean(), errors[~inside].mean()
        repeats = any(inside[earlier].mean() > _SAME_GROUP for earlier in members)
        if error >= _LEAST_RATIO * other_error and not repeats:
            members.append(inside)
            typical = np.abs(errors[inside] - np.quantile(errors[inside], 0.9)).argmin()
            text = " and ".join(one.text for one in parts)
            groups.append((text, inside.sum(), error, other_error, table.index[inside][typical]))
    frame = pd.DataFrame(groups, columns=["group", "rows", "error", "other_error", "example"])
    return frame.sort_values("error", ascending=False, ignore_index=True)


def _worst(masks: NDArray[np.float32], errors: Floats, among: NDArray[np.bool_]) -> list[int]:
    """The conditions that pick out the most surprising error, or none if chance explains it."""
    fewest = max(_FEWEST_ROWS, _SMALLEST_SHARE * len(errors))
    if among.sum() < 2 * fewest or not (spread := errors[among].std()):
        return []
    standard, total = (errors - errors[among].mean()) / spread, among.sum()
    skew = max(float((standard[among] ** 3).mean()), 0.0)
    chosen: list[int] = []
    best, kept, inside = 0.0, 0, among
    for _ in range(2):
        counts, sums = (masks @ np.array([inside, standard * inside], np.float32).T).T
        fits = (fewest <= counts) & (counts <= _LARGEST_SHARE * total)
        counts = np.where(fits, counts, 1)
        scores = np.where(fits, sums / np.sqrt(counts * (1 - counts / total)), 0)
        index = int(scores.argmax())
        # The best of many groups scores this by chance; more if errors have a long tail.
        chance = math.sqrt(2 * (len(chosen) + 1) * math.log(len(masks))) + 0.8
        chance += skew * chance**2 / (6 * math.sqrt(counts[index]))
        if scores[index] - chance > best:
            best, kept = scores[index] - chance, len(chosen) + 1
        chosen, inside = [*chosen, index], inside & (masks[index] > 0)
    return chosen[:kept]


def _conditions(feature: Feature, column: Floats | Segments) -> Iterator[_Condition]:
    title = feature.title
    if feature.levels:
        counts = np.bincount(column.astype(np.intp))
        for segment in np.argsort(-counts, kind="stable")[:_COMMONEST_LEVELS].tolist():
            yield _Condition(
                feature, f"{title} is {feature.describe(segment, segment + 1)}", segment
            )
        return
    if np.isnan(column).any():
        yield _Condition(feature, f"{title} is missing", feature.missing_segment)
    present = column[np.isfinite(column)]
    distinct = np.unique(present)
    if len(distinct) < 2:
        return
    marks = np.quantile(present, _SHARES, method="lower")
    above = np.unique(distinct.searchsorted(marks, "right").clip(max=len(distinct) - 1))
    lower, upper = distinct[above - 1].astype(np.float64), distinct[above].astype(np.float64)
    cuts = upper if feature.whole else roundest_between(np.nextafter(lower, np.inf), upper)
    for cut, below, over in zip(cuts.tolist(), lower.tolist(), upper.tolist(), strict=True):
        shown = feature.with_unit(cut)
        under = feature.with_unit(below) if below == distinct[0] else f"under {shown}"
        at_least = feature.with_unit(over) if over == distinct[-1] else f"at least {shown}"
        yield _Condition(feature, f"{title} is {under}", high=cut)
        yield _Condition(feature, f"{title} is {at_least}", low=cut)
