"""Partial dependence: local dependence averaged over real rows."""

from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Segments
from ..model.numbers import Floats
from .density import cells_to_average, representative_cells
from .local import segment_margin_blocks
from .segment_table import segment_table


def partial_dependence(model: Model, rows: Any = None) -> pd.DataFrame:
    """The exact average prediction if every row had one feature set to each of its segments.

    Parameters
    ----------
    model : Model
    rows : DataFrame, optional
        The rows to average over; by default all of the model's data.

    Returns
    -------
    DataFrame
        Laid out as by `local_dependence`. Predictions are averaged, not margins.
    """
    return segment_table(model, _average(model, cells_to_average(model, rows, "Averaging")))


def segment_averages(model: Model) -> Floats:
    """Partial dependence for charts, shape (segments, outputs), over `representative_cells`."""
    return model.derived("segment averages", lambda: _average(model, representative_cells(model)))


def _average(model: Model, cells: Segments) -> Floats:
    total = np.zeros((model.trees.offsets[-1], len(model.base)))
    for margins in segment_margin_blocks(model, cells):
        total += model.apply_link(margins).sum(axis=0)
    total /= len(cells)
    total.flags.writeable = False
    return total
