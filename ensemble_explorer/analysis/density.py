"""Where the data lies, and the rows that stand for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.errors import DataError

# Walks through a tree that take about a second together.
_WALKS = 4_000_000
_FEWEST_ROWS = 200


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
    cells = model.cells(rows)
    if not len(cells):
        raise DataError(f"{purpose} needs at least one row; the table given is empty.")
    return cells


def representative_cells(model: Model, cells: Segments | None = None) -> Segments:
    """Some cells, by default the data's; a fixed sample where all would keep a page waiting."""
    cells = model.data_cells if cells is None else cells
    walks_per_row = model.n_trees + int(model.trees.offsets[-1]) * len(model.base) // 10 + 1
    count = max(_WALKS // walks_per_row, _FEWEST_ROWS)
    if len(cells) <= count:
        return cells
    return cells[np.random.default_rng(0).choice(len(cells), count, replace=False)]
