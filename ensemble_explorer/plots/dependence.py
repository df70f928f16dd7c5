"""Local dependence: the one drawing of it, for the page, the report and plain plots."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from numpy.typing import NDArray

from ..analysis.partial import segment_averages
from ..model.ensemble import Model
from ..model.features import Feature, Value, is_missing
from ..model.outputs import Output
from ..support.errors import DataError
from ..support.numbers import Floats
from ..support.ordering import in_reading_order
from .axis import Axis
from .notebook import prepare_notebook
from .profile import Profile, bar_heights
from .shapes import AVERAGE, NEUTRAL, PALETTE, Ink
from .words import literal, titled

_MOST_CHARTS = 12
_FINE = 2**16  # A plain plot can be zoomed, so it is drawn as if it were this many pixels wide.


class Columns(NamedTuple):
    """A feature's bars: their sides in pixels, their predictions, and their `Ink`."""

    left: Floats
    right: Floats
    heights: Floats
    ink: NDArray[np.intp]


def bar_gap(axis: Axis, width: int) -> int:
    """The pixels between bars, for categories and for a few whole numbers."""
    feature, room = axis.feature, axis.end * width
    if feature.levels:
        return int(min(room / feature.n_values * 0.18, max(12, width / 30)))
    return 2 if feature.whole and (feature.high - feature.low + 1) * 16 < room else 0


def dependence_bars(
    profile: Profile,
    index: int,
    column: int,
    axis: Axis,
    width: int,
    realistic: NDArray[np.bool_] | None = None,
) -> Columns:
    """The bars of one feature for one output, faded where ``realistic`` says that they are not."""
    bars, current = axis.bars(width), profile.current[column]
    segments = slice(*profile.offsets[index : index + 2])
    heights = bar_heights(profile.predictions[segments, column], bars, current)
    same = np.abs(heights - current) <= 1e-9 * abs(current)
    ink = np.where(same, Ink.SAME, np.where(heights > current, Ink.HIGHER, Ink.LOWER))
    if realistic is not None:
        ink += np.where(bars.groups.reduce(np.logical_or, realistic[segments]), 0, Ink.FADED_HIGHER)
    gaps = np.where(bars.left < axis.end * width, bar_gap(axis, width), 0)
    return Columns(bars.left + gaps // 2, bars.right - (gaps + 1) // 2, heights, ink)


def dependence_chart(
    bars: Columns, axis: Axis, width: int, output: Output, *, value: Value, now: float, floor: float
) -> hv.Overlay:
    """Bars that rise from ``floor``, with a line and a point at the prediction ``now``."""
    feature = axis.feature
    across, up = dimension(feature, "feature"), dimension(output, "prediction")
    sides = axis.numbers(bars.left / width), axis.numbers(bars.right / width)
    ends = np.minimum(bars.heights, floor), np.maximum(bars.heights, floor)
    colours = np.array(PALETTE)[bars.ink]
    rectangles = hv.Rectangles(
        (sides[0], ends[0], sides[1], ends[1], colours),
        [across, up, f"end_{feature.name}", "y1"],
        "colour",
        datatype=["dictionary"],
    )
    here = hv.Points([(axis.number(value), now)], [across, up], datatype=["dictionary"])
    return hv.Overlay([rectangles, hv.HLine(now), here])


def by_influence(profile: Profile, column: int) -> list[int]:
    """The features' positions, the one that can move an output most coming first."""
    return np.argsort((profile.lows - profile.highs)[:, column], kind="stable").tolist()


def plot_dependence(
    model: Model,
    point: Mapping[Any, Value] | None = None,
    features: Iterable[Hashable] | str | None = None,
    *,
    output: Hashable | None = None,
    average: bool = False,
) -> hv.Layout:
    """A chart per feature, with a bar per segment from the point's prediction to the segment's.

    Parameters
    ----------
    model : Model
    point : dict, optional
        By default the typical point.
    features : names, optional
        By default the twelve that can move the prediction most.
    output : str, optional
        Needed if the model has several.
    average : bool
        Whether to add partial dependence as a line.

    Examples
    --------
    >>> len(ee.plot_dependence(ee.demo(), features=["cement", "age"], average=True))
    2
    """
    prepare_notebook()
    point = model.typical_point() if point is None else model.parse_point(point)
    column = model.output_index(output)
    profile = Profile(model, model.cell(point))
    info, now = model.output_info[column], float(profile.current[column])
    if features is None:
        chosen = by_influence(profile, column)[:_MOST_CHARTS]
    else:
        names = [features] if isinstance(features, str) else features
        chosen = [model.feature_index(name) for name in names]
    if not chosen:
        raise DataError("There are no features to draw; name at least one.")
    charts = []
    for index in chosen:
        feature, value = model.features[index], point[model.names[index]]
        axis = Axis(feature, with_missing=is_missing(value))
        bars = dependence_bars(profile, index, column, axis, _FINE)
        segments = axis.segments[axis.bars(_FINE).first]
        if not feature.levels:
            left, right = axis.spans(segments) * _FINE  # Exact, not rounded to pixels.
            bars = bars._replace(left=left, right=right)
        boxes, line, here = dependence_chart(
            bars, axis, _FINE, info, value=value, now=now, floor=now
        )
        texts = {
            "where": [feature.describe(segment, segment + 1) for segment in segments.tolist()],
            "predicted": [info.format(height) for height in bars.heights],
        }
        boxes = boxes.clone(boxes.data | texts, vdims=["colour", *texts]).opts(
            backend="bokeh",
            color="colour",
            line_color="colour",
            hover_tooltips=[("Where", "@where"), ("Prediction", "@predicted")],
            width=320,
            height=240,
            **tick_options("x", axis),
        )
        chart = boxes * line.opts(backend="bokeh", color=NEUTRAL, line_width=1)
        if average:
            heights = segment_averages(model)[model.trees.offsets[index] + segments, column]
            steps = axis.numbers(axis.spans(segments).T.ravel()), heights.repeat(2)
            chart *= hv.Curve(steps, *here.kdims).opts(backend="bokeh", color=AVERAGE)
        charts.append(
            (chart * marker(here.data, *here.kdims)).opts(backend="bokeh", show_legend=False)
        )
    return hv.Layout(charts).cols(3)


def dimension(thing: Feature | Output, kind: str) -> hv.Dimension:
    """An axis for a feature or an output. Plots that share its name share it."""
    return hv.Dimension(f"{kind}_{thing.name}", label=literal(titled(thing)))


def tick_options(side: str, axis: Axis) -> dict[str, Any]:
    """The options that write a feature's labels along the "x" or "y" side, if it has any."""
    feature = axis.feature
    values = in_reading_order(feature.levels) or list(feature.value_labels)
    ticks = [(axis.number(v), literal(feature.format(v))) for v in values]
    crowded = side == "x" and sum(len(text) for _, text in ticks) > 30
    return {f"{side}ticks": ticks, f"{side}rotation": 45 * crowded} if ticks else {}


def marker(places: Any, *dimensions: hv.Dimension) -> hv.Points:
    """The ring that shows where the point is."""
    return hv.Points(places, list(dimensions)).opts(
        backend="bokeh", size=10, fill_color="white", line_color="#172033", line_width=2
    )
