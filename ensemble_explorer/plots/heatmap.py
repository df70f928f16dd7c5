"""The prediction over two features."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import holoviews as hv
import numpy as np
from holoviews.plotting.util import polylinear_gradient
from numpy.typing import NDArray

from ..analysis.pairs import Choice, pair_predictions
from ..analysis.realism.judge import realism_of
from ..model.ensemble import Model
from ..model.features import Point, Value
from ..support.numbers import Floats
from .axis import Axis
from .dependence import dimension, marker, tick_options
from .notebook import prepare_notebook
from .shapes import HIGHER, LOWER, bare
from .words import literal, titled

_PIXELS = 400
_SHADES = 24  # On each side of "no change".
# Shades are translucent, so that they work on both themes. The last ink is the hatching's.
PALETTE = [
    *(
        f"{HIGHER if shade > 0 else LOWER}{255 * abs(shade) // _SHADES:02x}"
        for shade in range(-_SHADES, _SHADES + 1)
    ),
    "#5a667acc",
]
_STRIPES = np.add.outer(np.arange(_PIXELS), np.arange(_PIXELS)) % 10 < 2


class Side:
    """One feature along one side of the map."""

    def __init__(self, index: int, axis: Axis) -> None:
        bars = axis.bars(_PIXELS)
        self.axis = axis
        # Of several segments that start in a pixel, the last goes on.
        self.choice: Choice = (
            index,
            axis.segments[np.append(bars.first[1:], len(axis.segments)) - 1],
        )
        pixels = np.arange(_PIXELS)
        self.bars = bars.left.searchsorted(pixels, "right") - 1
        self.in_gap = pixels >= bars.right[self.bars]


@dataclass(frozen=True)
class HeatMap:
    """One output's predictions over two sides, shape (bars across, bars up)."""

    across: Side
    up: Side
    predictions: Floats
    realistic: NDArray[np.bool_]

    def reach(self, now: float) -> float:
        """How far from ``now`` the deepest colours are."""
        return float(np.abs(self.predictions - now).max()) or 1.0

    def inks(self, now: float) -> NDArray[np.uint8]:
        """The pixels of `picture`: blue above ``now``, orange below, hatched where unrealistic."""
        shades = np.rint((self.predictions - now) / self.reach(now) * _SHADES) + _SHADES
        pixels = shades.astype(np.uint8)[self.across.bars][:, self.up.bars]
        pixels[_STRIPES & ~self.realistic[self.across.bars][:, self.up.bars]] = len(PALETTE) - 1
        pixels[self.across.in_gap] = pixels[:, self.up.in_gap] = _SHADES
        return pixels.T[::-1]


BLANK = np.full((2, 2), _SHADES, np.uint8)


def picture(data: NDArray[np.uint8]) -> hv.Image:
    """The page's map. A mesh would be exact, but a browser redraws an image many times faster."""
    return _template().clone(data)


@cache
def _template() -> hv.Image:
    return bare(hv.Image(BLANK, bounds=(0, 0, 1, 1)), PALETTE)


def heat_map(model: Model, point: Point, across: Side, up: Side, column: int) -> HeatMap:
    """Compute the map around a point."""
    predictions = pair_predictions(model, model.cell(point), across.choice, up.choice)[..., column]
    realistic = np.ones(predictions.shape, np.bool_)
    if model.data is not None:
        realistic = realism_of(model).pair_mask(point, across.choice, up.choice)
    return HeatMap(across, up, predictions, realistic)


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

    Examples
    --------
    >>> ee.plot_heat_map(ee.demo(), None, "cement", "water").keys()
    [('QuadMesh', 'I'), ('Points', 'I')]
    """
    prepare_notebook()
    point = model.typical_point() if point is None else model.parse_point(point)
    column = model.output_index(output)
    indices = model.feature_index(x), model.feature_index(y)
    axes = [Axis(model.features[index], with_missing=False) for index in indices]
    choices = [
        (index, axis.segments) if len(axis.segments) <= _PIXELS else Side(index, axis).choice
        for index, axis in zip(indices, axes, strict=True)
    ]
    predictions = pair_predictions(model, model.cell(point), *choices)[..., column]
    now = model.predict(point).ravel()[column]
    low, high = min(predictions.min(), now), max(predictions.max(), now)
    shades = np.linspace(low - now, high - now, 128) / (max(now - low, high - now) or 1)
    ramp = polylinear_gradient([LOWER, "#f4f6f9", HIGHER], 255)
    dimensions = [dimension(axis.feature, "feature") for axis in axes]
    edges = [
        axis.numbers(np.append(axis.spans(segments)[0], 1))
        for axis, (_, segments) in zip(axes, choices, strict=True)
    ]
    mesh = hv.QuadMesh((*edges, predictions.T), dimensions, "prediction")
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
        **tick_options("x", axes[0]),
        **tick_options("y", axes[1]),
    )
    return mesh * marker(
        [tuple(axis.number(point[axis.feature.name]) for axis in axes)], *dimensions
    )


def _close_seams(plot: Any, _: Any) -> None:
    # HoloViews offers no option that outlines a mesh's cells in their own colour.
    cells = plot.handles["glyph"]
    cells.update(line_color=cells.fill_color, line_alpha=1)
