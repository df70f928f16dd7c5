"""Contributions as the steps of a waterfall."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh.models import NumeralTickFormatter

from ..analysis.density import cells_to_average
from ..analysis.shapley import prediction_shares
from ..model.ensemble import Model
from ..model.features import Value
from ..model.outputs import Output
from ..support.numbers import Floats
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


def falls(output: Output, start: float, values: Floats) -> list[Fall]:
    """The steps that the features' shares make from ``start``, largest first."""
    sizes = np.abs(values)
    # Shares that cancel exactly leave rounding behind.
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1e-12 * sizes.max())]
    if not len(order):
        return []
    factor, unit = (100, "points") if output.probability else (1, output.unit)
    decimals = max(0, 3 - math.ceil(math.log10(factor * sizes.max() / 3)))
    steps: list[Fall] = []
    for group in np.split(order, range(1, min(len(order), MOST_STEPS))):
        here, size = steps[-1].end if steps else start, float(values[group].sum())
        text = f"{factor * size:+,.{decimals}f}".replace("-", "−")
        steps.append(Fall(group.tolist(), here, here + size, f"{text} {unit}".rstrip()))
    return steps


def plot_waterfall(
    model: Model,
    point: Mapping[Any, Value],
    reference: Any = None,
    *,
    output: Hashable | None = None,
) -> hv.Overlay:
    """The steps from a reference to a point; see `contributions` for the arguments.

    The steps are in the prediction's own terms, which for a chance are percentage points, and
    start from the reference's average prediction.

    Examples
    --------
    >>> model = ee.demo()
    >>> type(ee.plot_waterfall(model, model.row(0))).__name__
    'Overlay'
    """
    prepare_notebook()
    point, column = model.parse_point(point), model.output_index(output)
    references = cells_to_average(model, reference, "Comparing with the average")
    start, values = prediction_shares(model, model.cell(point), references, column)
    info = model.output_info[column]
    steps = falls(info, start, values)
    end = steps[-1].end if steps else start
    first = "Average" if len(references) > 1 else "Reference"
    labels = [f"{first}: {info.format(start)}"]
    for step in steps:
        feature = model.features[step.features[0]]
        alone = f"{feature.title}: {feature.with_unit(point[feature.name])}"
        labels.append(alone if len(step.features) == 1 else f"{len(step.features)} other inputs")
    labels.append(f"This point: {info.format(end)}")

    across = hv.Dimension("prediction", label=literal(titled(info)))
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
        xformatter=NumeralTickFormatter(format="0[.]0%") if info.probability else None,
        width=720,
        height=90 + 30 * len(labels),
        show_legend=False,
        shared_axes=False,
    )
