"""XGBoost takes what a sparse matrix leaves out as missing, and its files do not record that."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...model.ensemble import Model
from ...model.trees import IN_SET, LEAF, MISSING_LEFT
from ..thresholds import value_as_missing
from .doubts import with_doubt
from .traffic import early_splits, misfit, rows_each_way

_NOTE = (
    "Zeros count as missing, since the model was trained so, as on a sparse matrix. XGBoost itself "
    "gives these predictions for a sparse matrix, but not for a dense table."
)

_CLEAR_MISFIT = 10


def with_zeros_as_trained(model: Model, rows: pd.DataFrame, *, is_sparse: bool) -> Model:
    """The model with zeros as missing, if the rows came sparse or its splits show such training."""
    if not is_sparse:
        if not _was_trained_sparse(model, rows):
            return model
        model = with_doubt(model, _NOTE)
    return replace(value_as_missing(model, 0.0, {}), absent=0.0)


def _was_trained_sparse(model: Model, rows: pd.DataFrame) -> bool:
    """Whether the splits show that the zeros in these rows were missing values in training."""
    trees, features = model.trees, model.features
    splits = np.flatnonzero((trees.feature != LEAF) & (trees.kind != IN_SET))
    # For each feature with zeros and no gaps: the segments of 0 and 1, and what values it takes.
    zero, one = np.full((2, len(features)), -1)
    is_whole, is_flag = np.zeros((2, len(features)), np.bool_)
    zeros = {}
    for index in np.flatnonzero(np.bincount(trees.feature[splits])).tolist():
        numbers = features[index].numbers(rows[features[index].name])
        if not numbers.all() and not np.isnan(numbers).any() and features[index].accepts_missing:
            zeros[index] = numbers == 0
            zero[index], one[index] = features[index].cuts.searchsorted([0, 1], "right")
            is_whole[index] = (numbers == np.rint(numbers)).all() and numbers.min() == 0
            is_flag[index] = is_whole[index] and numbers.max() == 1
    splits = splits[zero[trees.feature[splits]] >= 0]
    tested, missing_left = trees.feature[splits], trees.kind[splits] == MISSING_LEFT
    zero_left, one_left = zero[tested] < trees.split[splits], one[tested] < trees.split[splits]
    matters = zero_left != missing_left
    # Only training that met zeros puts a threshold between 0 and 1. Only training that met gaps
    # sends them now left and now right, or splits a flag without telling 0 from 1.
    met_zeros = (matters & is_whole[tested] & (zero_left != one_left)).any()
    met_gaps = len(set(missing_left)) == 2 or (is_flag[tested] & (zero_left == one_left)).any()
    if met_zeros or not met_gaps or not matters.any():
        return False
    splits = early_splits(trees, splits[matters])
    cells = model.cells(rows)
    as_dense = misfit(trees, splits, rows_each_way(trees, splits, cells))
    for index, is_zero in zeros.items():
        cells[is_zero, index] = features[index].missing_segment
    as_sparse = misfit(trees, splits, rows_each_way(trees, splits, cells))
    # A few rows are evidence enough where a flag's splits would otherwise do nothing at all.
    is_idle = (
        (is_flag[tested] & (zero_left == one_left) & matters).sum() == is_flag[tested].sum() > 0
    )
    return bool(is_idle) or (as_sparse < as_dense / 2 and as_dense - as_sparse > _CLEAR_MISFIT)
