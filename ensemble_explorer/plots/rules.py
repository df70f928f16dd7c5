"""How far rules deviate from their model, against how many there are."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import pandas as pd

from ..model.ensemble import Model
from ..rules.extraction import rule_fidelity
from ..rules.ruleset import RuleSet
from .notebook import prepare_notebook
from .shapes import HIGHER, LOWER, NEUTRAL

_METHODS = {"fitted": ("Best short list", HIGHER), "paper": ("Pruned paths", LOWER)}
_PLACES = {
    "deviation_data": ("unseen real rows", "solid"),
    "deviation_uniform": ("random points", "dashed"),
}
_COUNT = hv.Dimension("rules", label="Number of rules, and the reduction against the model's paths")
_DEVIATION = hv.Dimension("deviation", label="Mean deviation (% of range)")
_TOOLTIPS = [
    ("Rules", "@rules"),
    ("Reduction", "@reduction{0.0%}"),
    ("Deviation", "@deviation{0.00}%"),
]


def plot_rule_fidelity(
    source: Model | RuleSet | Iterable[RuleSet], rows: Any = None, *, output: Hashable | None = None
) -> hv.Overlay:
    """`rule_fidelity` as a plot: the normalised mean deviation against the number of rules.

    Examples
    --------
    >>> rules = ee.extract_rules(ee.demo(), impact=0.5)
    >>> type(ee.plot_rule_fidelity(rules)).__name__
    'Overlay'
    """
    prepare_notebook()
    plot = fidelity_plot(rule_fidelity(source, rows, output=output))
    return plot.opts(backend="bokeh", width=760, height=340)


def fidelity_plot(curve: pd.DataFrame, marked: pd.DataFrame | None = None) -> hv.Overlay:
    """Lines through a table of `rule_fidelity`, with a ring around the ``marked`` rule set."""
    curve = curve[curve["rules"] > 0].sort_values("rules")
    layers: list[Any] = []
    for method, (name, colour) in _METHODS.items():
        for column, (place, dash) in _PLACES.items():
            if len(points := _points(curve[curve["method"] == method], column)):
                label = f"{name}, {place}"
                line = hv.Curve(points, label=label)
                layers += [
                    line.opts(backend="bokeh", color=colour, line_dash=dash),
                    points.opts(backend="bokeh", color=colour, size=6, hover_tooltips=_TOOLTIPS),
                ]
    if marked is not None and marked["rules"].iloc[0] > 0:
        ring = _points(marked, next(c for c in _PLACES if marked[c].notna().all()))
        look = {"size": 15, "fill_alpha": 0, "line_color": NEUTRAL, "line_width": 2.5}
        layers.append(ring.relabel("On show").opts(backend="bokeh", **look))
        curve = pd.concat([curve, marked])
    return hv.Overlay(layers or [hv.Curve([], _COUNT, _DEVIATION)]).opts(
        backend="bokeh",
        logx=True,
        xticks=_ticks(curve),
        ylim=(0, None),
        padding=0.06,
        legend_position="right",
        show_grid=True,
        shared_axes=False,
        hooks=[_blend_in],
    )


def _points(rows: pd.DataFrame, column: str) -> hv.Scatter:
    shown = rows.assign(deviation=100 * rows[column]).dropna(subset="deviation")
    return hv.Scatter(shown[["rules", "deviation", "reduction"]], _COUNT, [_DEVIATION, "reduction"])


def _ticks(curve: pd.DataFrame) -> list[tuple[int, str]] | None:
    if curve.empty:
        return None
    paths = curve["rules"].iloc[0] / (1 - curve["reduction"].iloc[0])
    powers = range(math.ceil(math.log10(curve["rules"].max())) + 1)
    counts = [factor * 10**power for power in powers for factor in (1, 3)]
    return [(n, f"{n:,}\n−{1 - n / paths:.1%}") for n in counts if n < paths]


def _blend_in(plot: Any, _: Any) -> None:
    """Colours that read on a light page and on a dark one."""
    figure = plot.state
    figure.update(background_fill_color=None, border_fill_color=None, outline_line_color=None)
    figure.output_backend = "canvas"
    for grid in figure.grid:
        grid.update(grid_line_color=NEUTRAL, grid_line_alpha=0.2)
    for axis in figure.axis:
        axis.update(
            axis_line_color=NEUTRAL,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_label_text_color=NEUTRAL,
            axis_label_text_color=NEUTRAL,
            axis_label_text_font_style="normal",
        )
    for legend in figure.legend:
        legend.update(background_fill_alpha=0, border_line_color=None, label_text_color=NEUTRAL)
        legend.label_text_font_size = "12px"
