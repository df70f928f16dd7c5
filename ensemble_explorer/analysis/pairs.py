"""What the model would predict if two features of a point moved together."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Segments, Value
from ..model.grid import MAX_DEPTH
from ..support.errors import DataError
from ..support.numbers import Floats
from ._kernels import add_pair_margins
from .segment_table import listed_segments, segment_columns

MAX_ROWS = 10_000_000

Choice = tuple[int, NDArray[np.integer]]  # A feature's position, and some of its segments.


def pair_predictions(model: Model, cell: Segments, first: Choice, second: Choice) -> Floats:
    """The predictions at every two chosen segments, shape (first's, second's, outputs)."""
    if first[0] == second[0]:
        raise DataError(f"Both features are {model.names[first[0]]!r}; choose two different ones.")
    shape = len(first[1]), len(second[1])
    chosen = np.zeros((2, max(shape)), np.int32)
    chosen[0, : shape[0]], chosen[1, : shape[1]] = first[1], second[1]
    free, stack = np.array([first[0], second[0]], np.int32), np.empty((MAX_DEPTH + 2, 5), np.int32)
    margins = np.tile(model.base[:, None, None], shape)
    add_pair_margins(model.trees, np.array(cell, np.int32), free, chosen, stack, margins)
    return model.apply_link(np.moveaxis(margins, 0, -1))


def pair_dependence(
    model: Model, point: Mapping[Any, Value] | pd.Series, x: Hashable, y: Hashable
) -> pd.DataFrame:
    """The exact prediction for every two segments of two features, the others staying at a point.

    Returns
    -------
    DataFrame
        A row per pair of segments and output: ``x_low``, ``x_high``, ``x_value``, the same for
        ``y``, ``output`` and ``prediction``. They mean what they do in `local_dependence`.

    Examples
    --------
    >>> model = ee.demo()
    >>> pairs = ee.pair_dependence(model, model.row(0), "cement", "water")
    >>> best = pairs.loc[pairs.prediction.idxmax()]
    >>> moved = model.row(0) | {"cement": best.x_value, "water": best.y_value}
    >>> bool(abs(best.prediction - model.predict(moved)[0]) < 1e-9)
    True
    """
    first, second = ((model.feature_index(n), listed_segments(model.feature(n))) for n in (x, y))
    shape = len(first[1]), len(second[1]), len(model.outputs)
    if np.prod(shape) > MAX_ROWS:
        raise DataError(
            f"{x!r} and {y!r} make {np.prod(shape):,} rows, over the limit of {MAX_ROWS:,}; "
            "draw them with plot_heat_map instead."
        )
    predictions = pair_predictions(model, model.cell(point), first, second)
    across, up, output = np.indices(shape, np.int32).reshape(3, -1)
    columns = {
        f"{axis}_{key}": column[rows]
        for axis, name, rows in (("x", x, across), ("y", y, up))
        for key, column in segment_columns(model.feature(name)).items()
    }
    names = pd.Index(model.outputs).take(output)
    return pd.DataFrame({**columns, "output": names, "prediction": predictions.ravel()})
