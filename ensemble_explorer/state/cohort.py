"""The real rows that share a search's locks, such as the days of July."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from ..model.constraints import Constraints
from ..model.features import Feature, is_missing
from ..search.results import SearchResult

# The range of fewer rows says little about what is possible.
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Overreach:
    """A result's values that none of those rows comes up to, and limits that keep to the rows."""

    rows: int
    sentence: str
    limits: Constraints


_known: WeakKeyDictionary[SearchResult, Overreach | None] = WeakKeyDictionary()


def overreach(result: SearchResult) -> Overreach | None:
    """Where a realistic result leaves the range of the rows that share its locks, if it does.

    Realism is learned from the whole table, so it can pass a summer's heat in a locked winter.
    """
    if result not in _known:
        _known[result] = _find(result)
    return _known[result]


def _find(result: SearchResult) -> Overreach | None:
    model, limits, data = result.model, result.limits, result.model.data
    if data is None or result.point is None or not (limits.realistic and limits.locked):
        return None
    shared = np.arange(len(data))
    for name, value in limits.locked.items():
        index = model.feature_index(name)
        feature = model.features[index]
        if feature.levels or is_missing(value):
            shared = shared[model.data_cells[shared, index] == feature.segment(value)]
        else:
            shared = shared[feature.numbers(data[name].iloc[shared]) == value]
        if len(shared) < _FEWEST_ROWS:
            return None

    spoken_for = {*limits.locked, *limits.ranges, *limits.rise_only, *limits.fall_only}
    counts_changes = result.target is not None or limits.max_changes is not None
    ranges, beyond = {}, []
    for feature in model.features:
        if feature.levels or feature.name in spoken_for:
            continue
        values = feature.numbers(data[feature.name].iloc[shared])
        if np.isnan(values).all():
            continue
        if counts_changes:  # Staying put must remain possible.
            values = np.append(values, result.start[feature.name])
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if low > feature.low or high < feature.high:
            ranges[feature.name] = low, high
            beyond += _excess(feature, result.point[feature.name], low, high)
    if not beyond:
        return None
    locks = " and ".join(
        f"{model.feature(name).title} {model.feature(name).with_unit(value)}"
        for name, value in limits.locked.items()
    )
    sentence = f"No real row with {locks} has {', or '.join(beyond[:2])}."
    return Overreach(len(shared), sentence, replace(limits, ranges={**limits.ranges, **ranges}))


def _excess(feature: Feature, value: float, low: float, high: float) -> list[str]:
    if value > high:
        return [f"{feature.title} above {feature.with_unit(high)}"]
    return [f"{feature.title} below {feature.with_unit(low)}"] if value < low else []
