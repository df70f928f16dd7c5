"""LightGBM saves a list of labels per pandas category column, but not which column it was."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...model.features import Value
from ...support.errors import ModelError
from ...support.numbers import Floats
from ..columns import label_key, named_columns
from ..imported import Peek, checked_count, damaged

_MAX_PAIRINGS = 10_000_000
_SAMPLE = 2_000

# How well a list suits a feature. The data outweighs anything that the file suggests.
_POSSIBLE, _FULL_RANGE, _CATEGORICAL, _IN_DATA = 1.0, 2.0, 8.0, 100.0


def seen_codes(info: str) -> list[int]:
    """The codes in a categorical feature's ``feature_infos`` entry; none for other features."""
    if info == "none" or info.startswith("["):
        return []
    return [code for code in map(int, info.split(":")) if code >= 0]


def labels_by_feature(
    lists: list[list[Value]], names: Sequence[str], infos: Sequence[str], peek: Peek
) -> dict[int, tuple[Value, ...]]:
    """Give each list to a feature, keeping their order."""
    if not lists:
        return {}
    if not all(isinstance(label, str | int | float) for labels in lists for label in labels):
        raise damaged("its labels are unreadable")
    checked_count(len(lists) * len(names), "pairs of categories and features", _MAX_PAIRINGS)
    columns = named_columns(names, peek())
    fits = np.column_stack(
        [_fits(lists, info, columns.get(name)) for name, info in zip(names, infos, strict=True)]
    )
    earliest = _best_places(fits)
    latest = [len(names) - 1 - place for place in reversed(_best_places(fits[::-1, ::-1]))]
    chosen = {}
    for labels, first, last in zip(lists, earliest, latest, strict=True):
        if first == last or (names[first] in columns and names[last] in columns):
            chosen[first] = tuple(labels)
        elif (infos[first], infos[last]) != ("none", "none"):
            raise ModelError(
                f"The model does not say whether {names[first]!r} or {names[last]!r} is the "
                f"category with the label {labels[0]!r}; give its data too."
            )
    return {place: labels for place, labels in chosen.items() if labels}


def _fits(lists: list[list[Value]], info: str, column: pd.Series | None) -> Floats:
    """How well each list suits one feature; minus infinity where it cannot be that feature's."""
    last_codes = np.array([len(labels) - 1 for labels in lists])
    if info == "none":
        fits = np.full(len(lists), _POSSIBLE)
    elif codes := seen_codes(info):
        fits = np.where(max(codes) <= last_codes, _CATEGORICAL, -np.inf)
    else:
        low, high = map(float, info.strip("[]").split(":"))
        could_be_codes = low >= 0 and low.is_integer() and high.is_integer()
        fits = np.where((low == 0) & (high == last_codes), _FULL_RANGE, _POSSIBLE)
        fits[~(could_be_codes & (high <= last_codes))] = -np.inf
    if column is not None:
        fits += _IN_DATA * isinstance(column.dtype, pd.CategoricalDtype)
        seen = set(map(label_key, column.dropna().head(_SAMPLE).unique()))
        for index in np.flatnonzero(fits > 0) if seen else ():
            keys = set(map(label_key, lists[index]))
            fits[index] += _IN_DATA * len(seen & keys) / len(seen | keys)
    return fits


def _best_places(fits: Floats) -> list[int]:
    """A rising column for each row, with the highest total; the earliest among equals."""
    totals, before = np.empty_like(fits), np.zeros(fits.shape[1])
    for row, fit in enumerate(fits):
        totals[row] = before + fit
        before = np.r_[-np.inf, np.maximum.accumulate(totals[row])[:-1]]
    if totals[-1].max() == -np.inf:
        raise damaged("its labels fit none of its features")
    places = [fits.shape[1]]
    for total in totals[::-1]:
        places.append(int(total[: places[-1]].argmax()))
    return places[:0:-1]
