"""A user's rows as a model's inputs. A row that cannot be one gets a reason, and stops no other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.features import Feature, Point, Segments
from ...support.errors import DataError

# If none of this many rows can be matched to the model, the fault is the table's.
_TRIED_ROWS = 20


@dataclass(frozen=True)
class Starts:
    """Rows with parsed values.

    Attributes
    ----------
    values : dict of feature to array
        Floats, or labels as objects; NaN where a value is missing or unreadable.
    cells : (rows, features)
    faults : (rows,)
        Why a row is unreadable; empty for the others.
    """

    values: dict[str, NDArray[Any]]
    cells: Segments
    faults: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: Any) -> Starts:
        values = {name: own[rows] for name, own in self.values.items()}
        return Starts(values, self.cells[rows], self.faults[rows])

    def point(self, model: Model, row: int) -> Point:
        return {f.name: f.parse(self.values[f.name].item(row)) for f in model.features}


def read_starts(model: Model, rows: pd.DataFrame) -> Starts:
    """Parse every row. Only a fault of the whole table, such as an absent column, is an error."""
    faults = np.full(len(rows), "", object)
    table = _inputs(model, rows, faults)
    values, cells = {}, np.empty((len(rows), len(model.features)), np.int32)
    for index, feature in enumerate(model.features):
        values[feature.name], cells[:, index] = _parsed(feature, table[feature.name], faults)
    return Starts(values, cells, faults)


def _inputs(model: Model, rows: pd.DataFrame, faults: NDArray[np.object_]) -> pd.DataFrame:
    """The features' columns, which may be derived from others, such as dummies or a date."""

    def attempt(first: int, stop: int) -> pd.DataFrame | DataError:
        try:
            return model.table(rows.iloc[first:stop]).set_axis(range(first, stop))
        except DataError as error:
            return error

    whole = attempt(0, len(rows))
    if isinstance(whole, pd.DataFrame):
        return whole
    tried = range(0, len(rows), len(rows) // _TRIED_ROWS + 1)
    if all(isinstance(attempt(row, row + 1), DataError) for row in tried):
        raise whole
    parts, waiting = [], [(0, len(rows))]
    while waiting:
        first, stop = waiting.pop()
        if isinstance(part := attempt(first, stop), pd.DataFrame):
            parts.append(part[list(model.names)])
        elif stop - first > 1:
            waiting += [(first, (first + stop) // 2), ((first + stop) // 2, stop)]
        else:
            faults[first] = str(part)
    return pd.concat(parts).reindex(range(len(rows)))


def _parsed(
    feature: Feature, column: pd.Series, faults: NDArray[np.object_]
) -> tuple[NDArray[Any], Segments]:
    if not feature.levels and pd.api.types.is_numeric_dtype(column.dtype):
        numbers = feature.numbers(column)
        odd = np.flatnonzero(~np.isfinite(numbers))
        values, segments = numbers.copy(), feature.cuts.searchsorted(numbers, "right")
    else:
        odd = np.arange(len(column))
        values = np.empty(len(column), object if feature.levels else np.float64)
        segments = np.empty(len(column), np.intp)
    try:
        codes, distinct = pd.factorize(column.iloc[odd], use_na_sentinel=False)
    except TypeError:  # Lists and the like cannot be hashed.
        codes, distinct = np.arange(len(odd)), pd.Index(column.iloc[odd])
    parsed, reasons = np.full(len(distinct), np.nan, object), np.full(len(distinct), "", object)
    found = np.full(len(distinct), feature.missing_segment)
    for code, value in enumerate(distinct.tolist()):
        try:
            parsed[code], found[code] = feature.parse(value), feature.segment(value)
        except DataError as error:
            reasons[code] = str(error)
    values[odd], segments[odd] = parsed[codes], found[codes]
    if reasons.any():
        faults[odd] = np.where(faults[odd] == "", reasons[codes], faults[odd])
    return values, segments.astype(np.int32)
