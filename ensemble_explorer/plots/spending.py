"""What a table's advice gains, against what is spent on it."""

from functools import partial
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh.models import NumeralTickFormatter

from ..advice.rows.plans import Plan
from ..support.numbers import Floats
from ..wording.rows import gain_name, spending_name
from .notebook import prepare_notebook
from .rules import _blend_in
from .shapes import HIGHER, LOWER

_MOST_POINTS = 300
_TOOLTIPS = [("Rows", "@rows{0,0}"), ("Spent", "@spent{0,0.[00]}"), ("Gain", "@gain{0,0.[00]}")]


def plot_spending(plan: Plan) -> hv.Overlay:
    """The curve of a plan's gain against its spending, with a dot where its budget ends.

    Examples
    --------
    >>> advice = ee.advise_rows(ee.demo(), ee.demo().data.head(9), at_least=45)
    >>> plot = ee.plot_spending(advice.plan(budget=3))
    """
    prepare_notebook()
    labels = {"xlabel": spending_name(plan), "ylabel": gain_name(plan)}
    return spending_plot(spending_points(plan)).opts(
        backend="bokeh", width=620, height=340, **labels
    )


def spending_points(plan: Plan) -> Floats:
    """Spending, gain and rows along the curve, and last at the budget; shape (points, 3)."""
    curve = plan.curve[["spent", "gain", "rows"]].to_numpy(np.float64)
    kept = np.unique(np.linspace(0, len(curve) - 1, _MOST_POINTS).round().astype(np.intp))
    return np.vstack([curve[kept], [plan.spent, plan.gain, len(plan.treated)]])


def spending_plot(data: Floats, **options: Any) -> hv.Overlay:
    """The drawing of `spending_points`."""
    look = {"backend": "bokeh", **options}
    curve = hv.Curve(data[:-1], "spent", ["gain", "rows"])
    chosen = hv.Scatter(data[-1:], "spent", ["gain", "rows"])
    layers = [
        curve.opts(
            color=HIGHER, line_width=2.5, hover_tooltips=_TOOLTIPS, hover_mode="vline", **look
        ),
        chosen.opts(color=LOWER, size=11, **look),
    ]
    return hv.Overlay(layers).opts(
        xformatter=NumeralTickFormatter(format="0,0.[000]"),
        yformatter=NumeralTickFormatter(format="0,0.[000]"),
        show_grid=True,
        shared_axes=False,
        hooks=[_blend_in, partial(_fit_ranges, data)],
        **look,
    )


def _fit_ranges(data: Floats, plot: Any, _: Any) -> None:
    """Follow each new curve, which a live plot's own ranges do not."""
    for own, most in zip((plot.state.x_range, plot.state.y_range), data.max(axis=0), strict=False):
        own.update(start=0, end=1.05 * most or 1)
