"""Exact Shapley contributions: each feature's fair share of a difference in prediction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Segments, Value
from ..model.trees import LEAF
from ..support.numbers import Floats
from ..support.progress import blocks
from ._kernels import PATH_COLUMNS, add_contributions
from .density import cells_to_average
from .row_sets._kernels import WORD, padded_columns

_BLOCK = 2_048  # Rows; few enough to stay in the cache while every tree visits them.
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
    return _shares(model, cell, references, lambda _: np.empty((0, len(model.base))))


def _shares(
    model: Model, cell: Segments, references: Segments, factors_of: Callable[[Segments], Floats]
) -> Shares:
    totals, margins = np.zeros((len(cell), len(model.base))), np.zeros(len(model.base))
    levels, weights = model.derived("shapley weights", lambda: _levels_and_weights(model))
    trees, cell = model.trees, np.array(cell, np.int32)
    path = np.empty((levels, PATH_COLUMNS), np.int32)
    for block in blocks(len(references), _BLOCK, "Comparing with each row"):
        columns = padded_columns(some := references[block])
        factors = np.array(factors_of(some).T, order="C")
        lefts, turned = np.empty((2, levels, columns.shape[1]), np.uint64)
        groups = np.empty((levels, len(weights) + 1, columns.shape[1]), np.uint64)
        groups[0, 0] = ~np.uint64(0)
        groups[0, 0, -1] >>= np.uint64(-len(some) % WORD)
        add_contributions(
            trees, cell, columns, factors, weights, path, lefts, turned, groups, totals, margins
        )
    return Shares(model.base + margins / len(references), totals / len(references))


def _levels_and_weights(model: Model) -> tuple[int, Floats]:
    """The most nodes on a path, and ``a! b! / (a + b)!`` for as many features as one can test."""
    trees, levels = model.trees, 1
    nodes = trees.roots[:-1]
    while len(nodes := nodes[trees.feature[nodes] != LEAF]):
        nodes, levels = np.append(nodes + 1, trees.right[nodes]), levels + 1
    a, b = np.ogrid[(slice(min(levels, len(model.features) + 1)),) * 2]
    return levels, np.where(a, a / np.maximum(a + b, 1), 1).cumprod(axis=0)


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
    shares = shapley_shares(model, model.locate(point), references)
    features, outputs = model.derived("contribution labels", lambda: _labels(model))
    columns = {
        "feature": features.copy(),
        "value": pd.Index(list(point.values())).array.repeat(len(model.outputs)),
        "output": outputs.copy(),
        "contribution": shares.values.ravel(),
        "baseline": np.tile(shares.baseline, len(point)),
    }
    return pd.DataFrame(columns, copy=False)


def _labels(model: Model) -> tuple[Any, Any]:
    """The table's columns of names, which take pandas as long to make as small trees take."""
    feature, output = np.indices((len(model.names), len(model.outputs))).reshape(2, -1)
    return pd.Index(model.names).take(feature).array, pd.Index(model.outputs).take(output).array
