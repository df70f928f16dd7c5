"""The real outcome to expect at a setting, and a range that holds it four times in five."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Point
from ..support.errors import DataError
from ..support.numbers import Floats
from ..support.progress import blocks
from .opinion.axes import numbers_at, numbers_of
from .opinion.fitting import FEWEST_OF_A_CLASS, FEWEST_OUTCOMES, lack_of, opinion_of
from .opinion.opinions import Opinion

# A normal variable is within this many deviations of its mean 80% of the time.
_EIGHTY = 1.2816
_BLOCK_ROWS = 20_000
_LACKS = {
    "no data": "the model has no real rows; load it with its data",
    "no outcomes": "the model's table has no real outcomes; name their column with target=",
    "constant outcomes": "every real outcome is the same; give a table in which they vary",
    "few outcomes": f"there are too few real outcomes; give at least {FEWEST_OUTCOMES}, with "
    f"{FEWEST_OF_A_CLASS} that differ from the commonest",
}


class Expected(NamedTuple):
    """The average real outcome at a setting, with a range that holds it 80% of the time."""

    value: float
    low: float
    high: float


def estimate(model: Model, rows: Any, *, output: Hashable | None = None) -> pd.DataFrame:
    """Estimate the average real outcome of each row from the model's table.

    The range is for the average at that setting: single outcomes scatter more widely. It assumes
    that the table's associations hold when an input is changed.

    Parameters
    ----------
    model : Model
        With data that has real outcomes.
    rows : DataFrame, 2-D array, point or list of points
    output : name, class label or position
        Needed if the model has several. For a class, the outcome is its probability.

    Returns
    -------
    DataFrame
        With the rows' index: ``value``, and ``low`` to ``high``, which hold the truth 80% of
        the time.

    Raises
    ------
    DataError
        If the outcomes are absent, constant or too few.

    Examples
    --------
    >>> model = ee.demo()
    >>> expected = ee.estimate(model, model.data.head(3))
    >>> list(expected.columns)
    ['value', 'low', 'high']
    >>> bool((expected.low < expected.high).all())
    True
    """
    if not isinstance(model, Model):
        raise DataError(f"Expected a model from ee.load, not {type(model).__name__}.")
    index, table = model.output_index(output), model.table(rows)
    opinion = opinion_of(model, index)
    if opinion is None:
        raise DataError(f"Nothing can be estimated: {_LACKS[str(lack_of(model, index))]}.")
    found = np.empty((len(table), 3))
    for block in blocks(len(table), _BLOCK_ROWS, "Estimating"):
        model.cells(table.iloc[block])  # Refuses what the model refuses.
        found[block] = _ranges(opinion, numbers_of(model.features, table.iloc[block]))
    return pd.DataFrame(found, table.index, list(Expected._fields))


def expected_at(model: Model, point: Point, output: int) -> Expected | None:
    """`estimate` for one parsed point; None if the table cannot tell."""
    opinion = opinion_of(model, output)
    if opinion is None:
        return None
    return Expected(*_ranges(opinion, numbers_at(model.features, [point]))[0].tolist())


def _ranges(opinion: Opinion, numbers: Floats) -> Floats:
    margins, deviations = opinion.predict(numbers)
    ends = margins[:, None] + np.outer(deviations, [0, -_EIGHTY, _EIGHTY])
    return opinion.outcome(ends)
