"""Partial dependence: local dependence averaged over real rows."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.numbers import Floats
from ..support.progress import each
from ._kernels import add_steps
from .density import cells_to_average, quick_count, representative_cells
from .jumps.sums import Adder, plan_of
from .local import scratch_for
from .moves import moved_margins
from .segment_table import segment_table

_ROWS = 256  # In one task; Ctrl-C waits for those that have begun.
_MOST_THREADS = 8  # Each has its own working memory.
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

    Examples
    --------
    >>> model = ee.demo()
    >>> step = ee.partial_dependence(model).query("feature == 'age'").iloc[3]
    >>> mean = model.predict(model.data.assign(age=step.value)).mean()
    >>> bool(abs(step.prediction - mean) < 1e-9)
    True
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
    # A quick job is not worth compiling the jumps for, or taking a server's other cores.
    is_long = len(cells) > quick_count(model)
    plan, mine = plan_of(model) if is_long else None, threading.local()

    def summed(start: int) -> Floats:
        some = cells[start : start + _ROWS]
        if plan is None:
            return (_sum_margins if is_plain_sum(model) else _sum_predictions)(model, some)
        if not hasattr(mine, "adder"):
            mine.adder = Adder(model, plan)
        return mine.adder(some)

    starts = range(0, len(cells), _ROWS)
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS) if is_long else 1)
    try:
        # Adding in the rows' order makes the result the same on any number of threads.
        parts = pool.map(summed, starts, buffersize=2 * _MOST_THREADS)
        averages = sum((next(parts) for _ in each(starts, _CAPTION)), np.zeros(1)) / len(cells)
    finally:
        pool.shutdown(cancel_futures=True)
    averages.flags.writeable = False
    return averages


def _sum_margins(model: Model, cells: Segments) -> Floats:
    """Without a link, all rows can share one running sum, however many segments there are."""
    offsets = model.trees.offsets
    steps, total = np.zeros((offsets[-1], len(model.base))), model.base * len(cells)
    add_steps(model.trees, cells, scratch_for(model), steps, total)
    return total + np.concatenate([part.cumsum(axis=0) for part in np.split(steps, offsets[1:-1])])


def _sum_predictions(model: Model, cells: Segments) -> Floats:
    total = np.zeros((model.trees.offsets[-1], len(model.base)))
    for margins, _ in moved_margins(model, cells, _CAPTION):
        total += model.apply_link(margins).sum(axis=0)
    return total
