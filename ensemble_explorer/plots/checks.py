"""Predictions against what really happened."""

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from ..analysis.evaluation import Evaluation
from ..support.numbers import Floats
from .notebook import prepare_notebook
from .shapes import HIGHER, NEUTRAL
from .words import literal

_MOST_POINTS = 2_000
_INKED = [
    f"{axis}axis.{part}_color"
    for axis in "xy"
    for part in ("axis_line", "major_tick_line", "minor_tick_line", "major_label_text")
]
_CLEAR = ("background_fill_color", "border_fill_color", "outline_line_color")


def agreement_points(measured: Evaluation) -> Floats:
    """Predicted, real and a size in pixels, for some rows or for each band of chances in %."""
    if (bands := measured.calibration) is not None:
        sizes = 7 + 17 * np.sqrt(bands["rows"] / measured.rows)
        return np.column_stack([100 * bands["predicted"], 100 * bands["real"], sizes])
    rows = np.random.default_rng(0).permutation(measured.rows)[:_MOST_POINTS]
    return np.column_stack([measured.predicted[rows], measured.real[rows], np.full(len(rows), 5)])


def agreement_labels(measured: Evaluation) -> tuple[str, str]:
    """The two axes' names."""
    if measured.is_classifier:
        return "Predicted chance (%)", "Came true (%)"
    unit = measured.model.output_info[measured.outputs[0]].unit
    suffix = f" ({unit})" if unit else ""
    return f"Predicted{suffix}", f"Real{suffix}"


def agreement(data: Floats, labels: tuple[str, str] = ("", "")) -> hv.Overlay:
    """`agreement_points` about the diagonal on which a perfect model lies, for either theme."""
    low, high = (data[:, :2].min(), data[:, :2].max()) if len(data) else (0.0, 1.0)
    room = (high - low) / 20 or 1.0
    ends, axes = (low - room, high + room), ["predicted", "real"]
    shared = {"backend": "bokeh", "framewise": True}
    line = hv.Path([np.column_stack([ends, ends])], axes).opts(color=NEUTRAL, **shared)
    points = hv.Points(data, axes, ["size"]).opts(
        size="size", color=HIGHER, alpha=0.45 if len(data) > 50 else 0.9, line_color=None, **shared
    )
    ink = dict.fromkeys(_INKED, NEUTRAL) | {f"plot.{part}": None for part in _CLEAR}
    return (line * points).opts(
        xlim=ends,
        ylim=ends,
        xlabel=literal(labels[0]),
        ylabel=literal(labels[1]),
        responsive=True,
        toolbar=None,
        active_tools=[],
        show_legend=False,
        shared_axes=False,
        backend_opts=ink,
        **shared,
    )


def plot_evaluation(measured: Evaluation) -> hv.Overlay:
    """Predicted against real: a dot per row or, for classes, per tenth of predicted chance.

    Examples
    --------
    >>> plot = ee.plot_evaluation(ee.evaluate(ee.demo()))
    >>> len(plot.Points.I)
    1030
    """
    prepare_notebook()
    plot = agreement(agreement_points(measured), agreement_labels(measured))
    return plot.opts(backend="bokeh", responsive=False, width=440, height=420, clone=False)
