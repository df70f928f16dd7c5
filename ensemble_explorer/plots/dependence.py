"""Local and partial dependence, and the heat map, as plain HoloViews objects."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from holoviews.plotting.util import polylinear_gradient
from numpy.typing import NDArray

from ..analysis.pairs import pair_predictions
from ..analysis.partial import segment_averages
from ..model.ensemble import Model
from ..model.features import Feature, Value, is_missing
from ..model.outputs import Output
from ..support.errors import DataError
from ..support.numbers import Floats
from .axis import Axis
from .heatmap import covering_segments
from .notebook import prepare_notebook
from .profile import Profile
from .shapes import AVERAGE, HIGHER, LOWER, NEUTRAL
from .words import literal, titled

_MOST_CHARTS = 12
_MOST_CELLS = 300  # Along each side of a heat map.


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
    """
    prepare_notebook()
    point = model.typical_point() if point is None else model.parse_point(point)
    column = model.output_index(output)
    profile = Profile(model, model.cell(point))
    predictions, now = profile.predictions[:, column], profile.current[column]
    if features is None:
        chosen = by_influence(profile, column)[:_MOST_CHARTS]
    else:
        names = [features] if isinstance(features, str) else features
        chosen = [model.feature_index(name) for name in names]
    if not chosen:
        raise DataError("There are no features to draw; name at least one.")
    height = _dimension(model.output_info[column], "prediction")
    charts = []
    for index in chosen:
        feature = model.features[index]
        segments = Axis(feature, with_missing=False).segments
        rows, edges = model.trees.offsets[index] + segments, _edges(feature, segments)
        across, ends = _dimension(feature, "feature"), predictions[rows]
        gap = 0.05 if feature.levels else 0
        bars = hv.Rectangles(
            (
                *(edges[:-1] + gap, np.minimum(ends, now), edges[1:] - gap, np.maximum(ends, now)),
                np.where(ends > now, HIGHER, LOWER),
                [feature.describe(segment, segment + 1) for segment in segments.tolist()],
                [model.output_info[column].format(end) for end in ends],
            ),
            [across, height, f"end_{index}", "y1"],
            ["colour", "where", "predicted"],
        ).opts(
            backend="bokeh",
            color="colour",
            line_color="colour",
            hover_tooltips=[("Where", "@where"), ("Prediction", "@predicted")],
            width=320,
            height=240,
            **_ticks("x", feature),
        )
        chart = bars * hv.HLine(now).opts(backend="bokeh", color=NEUTRAL, line_width=1)
        if average:
            steps = edges.repeat(2)[1:-1], segment_averages(model)[rows, column].repeat(2)
            chart *= hv.Curve(steps, across, height).opts(backend="bokeh", color=AVERAGE)
        chart *= _marker([(_place(feature, point[feature.name]), now)], across, height)
        charts.append(chart.opts(backend="bokeh", show_legend=False))
    return hv.Layout(charts).cols(3)


def plot_heat_map(
    model: Model,
    point: Mapping[Any, Value] | None,
    x: Hashable,
    y: Hashable,
    *,
    output: Hashable | None = None,
) -> hv.Overlay:
    """The prediction over two features, the others staying at a point (None: the typical one).

    Where a feature has more segments than there is room for, the narrowest are left out.
    """
    prepare_notebook()
    point = model.typical_point() if point is None else model.parse_point(point)
    column = model.output_index(output)
    indices = model.feature_index(x), model.feature_index(y)
    features = [model.features[index] for index in indices]
    axes = [Axis(feature, with_missing=False) for feature in features]
    segments = [
        a.segments if len(a.segments) <= _MOST_CELLS else covering_segments(a, _MOST_CELLS)
        for a in axes
    ]
    choices = zip(indices, segments, strict=True)
    predictions = pair_predictions(model, model.cell(point), *choices)[..., column]
    now = model.predict(point).ravel()[column]
    low, high = min(predictions.min(), now), max(predictions.max(), now)
    shades = np.linspace(low - now, high - now, 128) / (max(now - low, high - now) or 1)
    ramp = polylinear_gradient([LOWER, "#f4f6f9", HIGHER], 255)
    dimensions = [_dimension(feature, "feature") for feature in features]
    mesh = hv.QuadMesh(
        (*map(_edges, features, segments, strict=True), predictions.T), dimensions, "prediction"
    )
    mesh.opts(
        backend="bokeh",
        cmap=[ramp[round((shade + 1) / 2 * (len(ramp) - 1))] for shade in shades],
        clim=(low, high),
        colorbar=True,
        hooks=[_close_seams],
        clabel=literal(titled(model.output_info[column])),
        hover_tooltips=[("Prediction", "@prediction")],
        width=600,
        height=480,
        **_ticks("x", features[0]),
        **_ticks("y", features[1]),
    )
    return mesh * _marker([tuple(_place(f, point[f.name]) for f in features)], *dimensions)


def _dimension(thing: Feature | Output, kind: str) -> hv.Dimension:
    # Plots that share a dimension's name share its axis.
    return hv.Dimension(f"{kind}_{thing.name}", label=literal(titled(thing)))


def _edges(feature: Feature, segments: NDArray[np.intp]) -> Floats:
    """Where the segments start, and the last one ends, in the feature's own units."""
    if feature.levels:
        return np.append(segments, feature.n_values) - 0.5
    starts = np.maximum(feature.edges[segments], feature.low)
    if feature.whole or feature.low == feature.high:
        return np.append(np.ceil(starts) if feature.whole else starts, feature.high + 1) - 0.5
    return np.append(starts, feature.high)


def _place(feature: Feature, value: Value) -> float:
    if is_missing(value):
        return np.nan
    return feature.segment(value) if feature.levels else value


def _ticks(axis: str, feature: Feature) -> dict[str, Any]:
    places = enumerate(feature.levels) if feature.levels else ((v, v) for v in feature.value_labels)
    ticks = [(place, literal(feature.format(value))) for place, value in places]
    crowded = axis == "x" and sum(len(text) for _, text in ticks) > 30
    return {f"{axis}ticks": ticks, f"{axis}rotation": 45 * crowded} if ticks else {}


def _close_seams(plot: Any, _: Any) -> None:
    # HoloViews offers no option that outlines a mesh's cells in their own colour.
    cells = plot.handles["glyph"]
    cells.update(line_color=cells.fill_color, line_alpha=1)


def _marker(places: list[tuple[float, ...]], *dimensions: hv.Dimension) -> hv.Points:
    return hv.Points(places, list(dimensions)).opts(
        backend="bokeh", size=10, fill_color="white", line_color="#172033", line_width=2
    )
