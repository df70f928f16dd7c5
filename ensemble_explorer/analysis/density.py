"""Where the data lies, and the rows that stand for it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.errors import DataError

# Walks through a tree that take about a second together.
_WALKS = 4_000_000
_FEWEST_ROWS = 200
_MOST_PLAIN_ROWS = 2_000


def segment_counts(model: Model) -> NDArray[np.int64]:
    """How many data rows fall in each segment, laid out by ``model.trees.offsets``."""

    def count() -> NDArray[np.int64]:
        counts = np.zeros(model.trees.offsets[-1], np.int64)
        cells = model.data_cells
        for start in range(0, len(cells), 16_384):
            segments = cells[start : start + 16_384] + model.trees.offsets[:-1]
            counts += np.bincount(segments.ravel(), minlength=len(counts))
        counts.flags.writeable = False
        return counts

    return model.derived("segment counts", count)


def cells_to_average(model: Model, rows: Any, purpose: str) -> Segments:
    """The cells of a table that the caller gave, or else of all the model's data."""
    if rows is None:
        model.require_data(purpose)
        return model.data_cells
    cells = _plain_cells(model, rows) if _is_small_and_plain(model, rows) else model.cells(rows)
    if not len(cells):
        raise DataError(f"{purpose} needs at least one row; the table given is empty.")
    return cells


def _is_small_and_plain(model: Model, rows: Any) -> bool:
    """Whether a table holds just the model's features, in order, all of them plain numbers."""
    return (
        isinstance(rows, pd.DataFrame)
        and len(rows) <= _MOST_PLAIN_ROWS
        and rows.columns.tolist() == list(model.names)
        and not any(feature.levels for feature in model.features)
        and all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in set(rows.dtypes))
    )


def _plain_cells(model: Model, rows: pd.DataFrame) -> Segments:
    """`Model.cells` in one piece: pandas takes longer to hand out a short column than to cut it."""
    numbers = rows.to_numpy(np.float64).T
    found = [f.cuts.searchsorted(x, "right") for f, x in zip(model.features, numbers, strict=True)]
    cells, gaps = np.array(found, np.int32), np.isnan(numbers)
    for index in np.flatnonzero(gaps.any(axis=1)):
        cells[index, gaps[index]] = model.features[index].segment(np.nan)
    return np.ascontiguousarray(cells.T)


def quick_count(model: Model) -> int:
    """How many rows can be averaged over while a page waits."""
    walks_per_row = model.n_trees + int(model.trees.offsets[-1]) * len(model.base) // 10 + 1
    return max(_WALKS // walks_per_row, _FEWEST_ROWS)


def representative_cells(model: Model, cells: Segments | None = None) -> Segments:
    """Some cells, by default the data's; a fixed sample where all would keep a page waiting."""
    cells = model.data_cells if cells is None else cells
    count = quick_count(model)
    if len(cells) <= count:
        return cells
    return cells[np.random.default_rng(0).choice(len(cells), count, replace=False)]
