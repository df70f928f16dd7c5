"""Local dependence: what the model would predict if one feature of a point moved."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Segments, Value
from ..model.grid import MAX_DEPTH
from ..model.trees import Ints
from ..support.numbers import Floats
from ._kernels import fill_segment_margins
from .segment_table import segment_table


def segment_margins(model: Model, cell: Segments) -> tuple[Floats, Floats]:
    """The margins with each feature in turn moved to each of its segments, in one pass.

    Returns
    -------
    margins : ndarray of shape (segments, outputs)
        Feature ``f`` starts at row ``model.trees.offsets[f]``.
    current : ndarray of shape (outputs,)
        The margins of ``cell`` itself.
    """
    margins = np.zeros((model.trees.offsets[-1], len(model.base)))
    current = model.base.copy()
    fill_segment_margins(
        model.trees, np.array(cell, np.int32), scratch_for(model), margins, current
    )
    return margins, current


def scratch_for(model: Model) -> Ints:
    """Working memory for `add_steps` and the kernels that call it."""
    return np.empty((len(model.features) + 3 * (MAX_DEPTH + 1), 3), np.int32)


def local_dependence(model: Model, point: Mapping[Any, Value] | pd.Series) -> pd.DataFrame:
    """The exact prediction for every segment of every feature, the others staying at a point.

    Parameters
    ----------
    model : Model
    point : dict of feature to value, or a row of a table

    Returns
    -------
    DataFrame
        A row per segment and output: ``feature``, ``low``, ``high``, ``value``, ``output`` and
        ``prediction``. The prediction holds for ``low <= x < high``, and ``value`` is one such
        ``x``; the outermost ends are infinite. A category has its label as ``value``. Where the
        model scores missing values, each feature's last segment has NaN as ``value``. Neither
        has ends.

    Examples
    --------
    >>> model = ee.demo()
    >>> point = model.row(0)
    >>> step = ee.local_dependence(model, point).query("feature == 'age'").iloc[3]
    >>> bool(abs(step.prediction - model.predict(point | {"age": step.value})[0]) < 1e-9)
    True
    """
    margins, _ = segment_margins(model, model.cell(point))
    return segment_table(model, model.apply_link(margins))
