"""Exact Shapley contributions: each feature's fair share of a difference in prediction."""

from collections.abc import Callable, Mapping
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
_PIECES, _NUDGE = 8, 1e-6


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
    return _shares(model, cell, references, lambda _: np.empty((0, 0)))


def _shares(
    model: Model, cell: Segments, references: Segments, factors_of: Callable[[Segments], Floats]
) -> Shares:
    totals, margins = np.zeros((len(cell), len(model.base))), np.zeros(len(model.base))
    path, stack = np.empty(MAX_DEPTH + 1, np.int32), np.empty((2 * MAX_DEPTH + 2, 6), np.int32)
    cell = np.array(cell, np.int32)
    for block in blocks(len(references), _BLOCK, "Comparing with each row"):
        (columns, rows), sides = by_column(references[block]), np.zeros_like(cell)
        factors = np.array(factors_of(references[block]).T, order="C")
        add_contributions(
            model.trees, cell, columns, rows, sides, path, stack, factors, totals, margins
        )
    return Shares(model.base + margins / len(references), totals / len(references))


def prediction_shares(
    model: Model, cell: Segments, references: Segments, column: int
) -> tuple[float, Floats]:
    """The references' average prediction, and each feature's share of the way to the cell's.

    Against one reference, the Shapley values of the margins are multiplied by the `link_slopes`
    between the two, so that they add up to the difference in prediction; the result is the mean
    over references. This is the rescale rule of DeepSHAP.
    """
    if model.output_info[column].link == "identity":
        plain = shapley_shares(model, cell, references)
        return float(plain.baseline[column]), plain.values[:, column]
    end = model.margins(cell[None])[0]
    shares = _shares(
        model, cell, references, lambda block: link_slopes(model, column, model.margins(block), end)
    )
    values = shares.values.sum(axis=1)
    return float(model.apply_link(end)[column] - values.sum()), values


def link_slopes(model: Model, column: int, starts: Floats, end: Floats) -> Floats:
    """What each margin is worth in one output's prediction, on the line from each start to the end.

    ``(slopes * (end - starts)).sum(axis=1)`` is exactly each change in prediction. With one margin
    the slope is the secant's; with several, it is the mean gradient, corrected along the line.
    """
    output, coupled = model.output_info[column], model.coupled_outputs(column)
    slopes, own = np.zeros_like(starts), coupled.index(column)
    if output.link == "identity":
        slopes[:, column] = 1
        return slopes

    def predicted(margins: Floats) -> Floats:
        return output.apply_link(margins)[..., own]

    first, last = starts[:, coupled], end[coupled]
    change = last - first
    line = first + (np.arange(_PIECES)[:, None, None] + 0.5) / _PIECES * change
    heights = predicted(line)
    rises = [(predicted(line + nudge) - heights).mean(0) for nudge in _NUDGE * np.eye(len(coupled))]
    gradient = np.stack(rises, axis=1) / _NUDGE
    left = predicted(last) - predicted(first) - (gradient * change).sum(axis=1)
    # Where the line has next to no length, the gradient is exact and the rest is rounding.
    length = np.maximum((change**2).sum(axis=1), 1e-18)
    slopes[:, coupled] = gradient + (left / length)[:, None] * change
    return slopes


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

    Examples
    --------
    >>> model = ee.demo()
    >>> shares = ee.contributions(model, model.row(0))
    >>> total = shares.baseline[0] + shares.contribution.sum()
    >>> bool(abs(total - model.predict(model.row(0))[0]) < 1e-9)
    True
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
