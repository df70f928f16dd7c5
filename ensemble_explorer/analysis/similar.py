"""The real rows that are most like a point."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Value, is_missing
from ..support.errors import DataError
from ..support.numbers import Floats


def similar_rows(
    model: Model, point: Mapping[Any, Value] | pd.Series, count: int = 5
) -> pd.DataFrame:
    """The ``count`` rows of the model's data that are nearest to a point, nearest first.

    A number's difference is measured in units of two standard deviations, and another category,
    or missing against present, counts as 1. The distance is the root of their mean square.

    Returns
    -------
    DataFrame
        The rows with all their columns, real outcomes included. Its index is each row's
        position in the data, as `Model.row` takes it.

    Examples
    --------
    >>> model = ee.demo()
    >>> list(ee.similar_rows(model, model.row(7), 1).index)
    [7]
    """
    data = model.require_data("Finding similar rows")
    if not (isinstance(count, int | np.integer) and count > 0):
        raise DataError(f"count must be a whole number from 1 up, not {count!r}.")
    squares = np.zeros(len(data))
    for index, value in enumerate(model.parse_point(point).values()):
        squares += differences(model, index, value) ** 2
    furthest = np.partition(squares, min(count, len(data)) - 1)[min(count, len(data)) - 1]
    near = np.flatnonzero(squares <= furthest)
    return data.iloc[near[np.argsort(squares[near], kind="stable")[:count]]].copy()


def differences(model: Model, index: int, value: Value, rows: Any = slice(None)) -> Floats:
    """How far one feature of some data rows is from a value, as `similar_rows` measures it."""
    feature = model.features[index]
    if feature.levels or is_missing(value):
        return (model.data_cells[rows, index] != feature.segment(value)).astype(np.float64)
    numbers = feature.numbers(model.require_data("This")[feature.name])
    spread = model.derived(("spread", index), lambda: _spread(numbers))
    gaps = np.abs(numbers[rows] - value) / spread
    gaps[np.isnan(gaps)] = 1
    return gaps


def _spread(numbers: Floats) -> float:
    finite = numbers[np.isfinite(numbers)]
    # A constant column is equally far from every row, so any scale serves.
    return 2 * float(finite.std()) if len(finite) and np.ptp(finite) else 1.0
