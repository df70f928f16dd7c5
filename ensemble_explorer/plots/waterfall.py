"""Contributions as the steps of a waterfall."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from ..analysis.density import cells_to_average
from ..analysis.shapley import Shares, shapley_shares
from ..model.ensemble import Model
from ..model.features import Value
from ..model.outputs import LINKS
from ..support.numbers import Floats, format_number
from .notebook import prepare_notebook
from .shapes import HIGHER, LOWER, NEUTRAL
from .words import literal, titled

MOST_STEPS = 11


class Fall(NamedTuple):
    """One step: a single feature, or all the smallest ones together. ``text`` is its size."""

    features: list[int]
    start: float
    end: float
    text: str


def falls(model: Model, shares: Shares, column: int) -> tuple[float, list[Fall]]:
    """One output's score at the baseline, and the steps from there to the point, largest first."""
    start, values = _scores(model, shares, column)
    sizes = np.abs(values)
    # Shares that cancel exactly leave rounding behind.
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1e-12 * sizes.max())]
    if not len(order):
        return start, []
    decimals = max(0, 3 - math.ceil(math.log10(sizes.max() / 3)))
    steps: list[Fall] = []
    for group in np.split(order, range(1, min(len(order), MOST_STEPS))):
        here, size = steps[-1].end if steps else start, float(values[group].sum())
        text = f"{size:+,.{decimals}f}".replace("-", "−")
        steps.append(Fall(group.tolist(), here, here + size, text))
    return start, steps


def _scores(model: Model, shares: Shares, column: int) -> tuple[float, Floats]:
    """The baseline's score and each feature's share of its change: the margin, or log-odds.

    Among several classes, a class's own margin can rise while its chance falls. Its log-odds
    cannot. Their change is that of its margin, less a weighted mean of its rivals'.
    """
    rivals = [index for index in model.coupled_outputs(column) if index != column]
    start, values = shares.baseline, shares.values
    if model.output_info[column].link != "softmax" or not rivals:
        return float(start[column]), values[:, column]
    before, change = start[rivals], values[:, rivals].sum(axis=0)
    rise = np.logaddexp.reduce(before + change) - np.logaddexp.reduce(before)
    # The weights are the rivals' chances at the place on the way where the slope is the mean one.
    low, high = 0.0, 1.0
    for _ in range(50):
        middle = (low + high) / 2
        weights = LINKS["softmax"](before + middle * change)
        low, high = (middle, high) if weights @ change < rise else (low, middle)
    log_odds = float(start[column] - np.logaddexp.reduce(before))
    return log_odds, values[:, column] - values[:, rivals] @ weights


def plot_waterfall(
    model: Model,
    point: Mapping[Any, Value],
    reference: Any = None,
    *,
    output: Hashable | None = None,
) -> hv.Overlay:
    """The steps from a reference to a point; see `contributions` for the arguments.

    With a link function the steps are on the margin, or for one of several classes on its
    log-odds. The axis then says "Score".
    """
    prepare_notebook()
    point, column = model.parse_point(point), model.output_index(output)
    references = cells_to_average(model, reference, "Comparing with the average")
    shares = shapley_shares(model, model.cell(point), references)
    (start, steps), info = falls(model, shares, column), model.output_info[column]
    end = steps[-1].end if steps else start
    first = "Average" if len(references) > 1 else "Reference"
    labels = [f"{first}: {format_number(start)}"]
    for step in steps:
        feature = model.features[step.features[0]]
        alone = f"{feature.title}: {feature.with_unit(point[feature.name])}"
        labels.append(alone if len(step.features) == 1 else f"{len(step.features)} other inputs")
    labels.append(f"This point: {format_number(end)}")

    scale = titled(info) if info.link == "identity" else f"Score behind: {info.quantity}"
    across = hv.Dimension("margin", label=literal(scale))
    bars = [
        (min(s.start, s.end), -row - 0.35, max(s.start, s.end), -row + 0.35, s.text, colour)
        for row, s in enumerate(steps, 1)
        for colour in [HIGHER if s.end > s.start else LOWER]
    ]
    stops = [start, *(step.end for step in steps)]
    links = [(stop, -row, stop, -row - 1) for row, stop in enumerate(stops)]
    ends = [(start, 0), (end, -len(stops))]
    corners = [across, "step", "x1", "y1"]
    return hv.Overlay(
        [
            hv.Segments(links, corners).opts(backend="bokeh", color=NEUTRAL),
            hv.Rectangles(bars, corners, ["share", "colour"]).opts(
                backend="bokeh", color="colour", line_color=None, hover_tooltips=[("", "@share")]
            ),
            hv.Points(ends, corners[:2]).opts(backend="bokeh", color=NEUTRAL, size=10),
        ]
    ).opts(
        backend="bokeh",
        yticks=[(-row, literal(label)) for row, label in enumerate(labels)],
        ylabel="",
        width=720,
        height=90 + 30 * len(labels),
        show_legend=False,
        shared_axes=False,
    )
