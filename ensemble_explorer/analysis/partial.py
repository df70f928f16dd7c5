"""Partial dependence: local dependence averaged over real rows."""

from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.numbers import Floats
from ..support.progress import blocks
from ._kernels import add_steps
from .density import cells_to_average, representative_cells
from .local import scratch_for
from .moves import moved_margins
from .segment_table import segment_table

# Blocks small enough to stay in the cache.
_ROWS = 256
_CAPTION = "Averaging over the rows"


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


def is_plain_sum(model: Model) -> bool:
    """Whether the model's predictions are its margins."""
    return all(output.link == "identity" for output in model.output_info)


def _average(model: Model, cells: Segments) -> Floats:
    cells = np.require(cells, np.int32, ["C", "W"])
    averages = (_sum_margins if is_plain_sum(model) else _sum_predictions)(model, cells) / len(
        cells
    )
    averages.flags.writeable = False
    return averages


def _sum_margins(model: Model, cells: Segments) -> Floats:
    """Without a link, all rows can share one running sum, however many segments there are."""
    offsets, scratch = model.trees.offsets, scratch_for(model)
    steps, total = np.zeros((offsets[-1], len(model.base))), model.base * len(cells)
    for rows in blocks(len(cells), _ROWS, _CAPTION):
        add_steps(model.trees, cells[rows], scratch, steps, total)
    return total + np.concatenate([part.cumsum(axis=0) for part in np.split(steps, offsets[1:-1])])


def _sum_predictions(model: Model, cells: Segments) -> Floats:
    total = np.zeros((model.trees.offsets[-1], len(model.base)))
    for margins, _ in moved_margins(model, cells, _CAPTION):
        total += model.apply_link(margins).sum(axis=0)
    return total
