"""Exact Shapley contributions: each feature's fair share of a difference in prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..model._kernels import by_column
from ..model.ensemble import Model
from ..model.features import Segments, Value
from ..model.grid import MAX_DEPTH
from ..support.numbers import Floats
from ..support.progress import blocks
from ._kernels import add_contributions
from .density import cells_to_average

_BLOCK = 4_096  # Rows; few enough to stay in the cache while every tree visits them.


@dataclass(frozen=True)
class Shares:
    """``baseline + values.sum(axis=0)`` is a point's margin.

    Attributes
    ----------
    baseline : ndarray of shape (outputs,)
        The references' average margin.
    values : ndarray of shape (features, outputs)
    """

    baseline: Floats
    values: Floats


def shapley_shares(model: Model, cell: Segments, references: Segments) -> Shares:
    """Interventional Shapley values of a cell, averaged over reference cells."""
    totals, margins = np.zeros((len(cell), len(model.base))), np.zeros(len(model.base))
    path, stack = np.empty(MAX_DEPTH + 1, np.int32), np.empty((2 * MAX_DEPTH + 2, 6), np.int32)
    cell = np.array(cell, np.int32)
    for block in blocks(len(references), _BLOCK, "Comparing with each row"):
        (columns, rows), sides = by_column(references[block]), np.zeros_like(cell)
        add_contributions(model.trees, cell, columns, rows, sides, path, stack, totals, margins)
    return Shares(model.base + margins / len(references), totals / len(references))


def contributions(
    model: Model, point: Mapping[Any, Value] | pd.Series, reference: Any = None
) -> pd.DataFrame:
    """Split the difference between a point and a reference into exact Shapley values.

    Parameters
    ----------
    model : Model
    point : dict of feature to value, or a row of a table
    reference : point or DataFrame, optional
        Another point, or rows to average over; by default all of the model's data.

    Returns
    -------
    DataFrame
        A row per feature and output: ``feature``, ``value`` (the point's), ``output``,
        ``contribution`` and ``baseline``. An output's contributions lead from its baseline, the
        reference's average margin, to the point's margin. Without a link function, that is the
        prediction.
    """
    references = cells_to_average(model, reference, "Comparing with the average")
    point = model.parse_point(point)
    shares = shapley_shares(model, model.cell(point), references)
    feature, output = np.indices(shares.values.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "feature": pd.Index(model.names).take(feature),
            "value": pd.Index(list(point.values())).take(feature),
            "output": pd.Index(model.outputs).take(output),
            "contribution": shares.values.ravel(),
            "baseline": shares.baseline[output],
        }
    )
