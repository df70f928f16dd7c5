"""Coloured rectangles, from which the feature view and the rule view are drawn."""

from enum import IntEnum
from functools import cache
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from numpy.typing import ArrayLike, NDArray

# Blue against orange survives every common kind of colour blindness.
HIGHER, LOWER, NEUTRAL, AVERAGE = "#3d7fe0", "#ee8a35", "#8d99ad", "#8a5cf0"


class Ink(IntEnum):
    """A colour. Pale ones are translucent, so that each works on both themes."""

    HIGHER = 0
    LOWER = 1
    SAME = 2
    FADED_HIGHER = 3
    FADED_LOWER = 4
    FADED_SAME = 5
    TOP_HIGHER = 6
    TOP_LOWER = 7
    TOP_SAME = 8
    FADED_TOP_HIGHER = 9
    FADED_TOP_LOWER = 10
    FADED_TOP_SAME = 11
    ROWS = 12
    TRACK = 13
    HOLDS = 14
    FAILS = 15
    TRUE_RULE = 16


PALETTE = [
    *(colour + alpha for alpha in ("99", "29", "ff", "66") for colour in (HIGHER, LOWER, NEUTRAL)),
    f"{NEUTRAL}80",
    f"{NEUTRAL}4d",
    "#1f9d6b",
    f"{NEUTRAL}cc",
    "#2fb87524",
]
_COLUMNS = ("x0", "y0", "x1", "y1", "ink")


class Shapes:
    """Rectangles in pixels, measured from the top left; later ones cover earlier ones."""

    def __init__(self) -> None:
        self._parts: list[NDArray[np.float64]] = [np.empty((5, 0))]

    def add(
        self, left: ArrayLike, top: ArrayLike, right: ArrayLike, bottom: ArrayLike, ink: ArrayLike
    ) -> None:
        """Add one rectangle or, given arrays, many."""
        columns = (left, top, right, bottom, ink)
        part = np.empty((5, np.broadcast(*columns).size))
        for row, column in zip(part, columns, strict=True):
            row[:] = column
        self._parts.append(part)

    def within(self, width: float, height: float) -> NDArray[np.float32]:
        """The columns of `rectangles`, for a window of that size."""
        # Edges between pixels would leave pale seams between neighbours.
        # Bokeh shifts all that it draws by half a pixel.
        columns = np.concatenate(self._parts, axis=1)
        columns[:4] = np.rint(columns[:4]) - 0.5
        columns[[0, 2]] /= width
        columns[[1, 3]] = 1 - columns[[1, 3]] / height
        return columns.astype(np.float32)


def rectangles(data: NDArray[np.float32]) -> hv.Rectangles:
    """The element for `Shapes.within`."""
    # A clone keeps its options, which is much quicker than applying them to every frame.
    return _template().clone(dict(zip(_COLUMNS, data, strict=True)))


@cache
def _template() -> hv.Rectangles:
    empty = hv.Rectangles([], vdims="ink", datatype=["dictionary"])
    return bare(empty, PALETTE).opts(backend="bokeh", color="ink", line_color=None)


def bare[E: hv.Element](element: E, palette: list[str]) -> E:
    """An element of numbered inks that fills its box, with nothing around or behind it."""
    return element.opts(
        backend="bokeh",
        cmap=palette,
        clim=(-0.5, len(palette) - 0.5),
        xlim=(0, 1),
        ylim=(0, 1),
        padding=0,
        border=0,
        xaxis=None,
        yaxis=None,
        toolbar=None,
        default_tools=[],
        show_frame=False,
        show_legend=False,
        show_title=False,
        shared_axes=False,
        responsive=True,
        hooks=[_clear_background],
    )


def _clear_background(plot: Any, _: Any) -> None:
    figure = plot.state
    if figure.background_fill_color is not None:
        # WebGL, the default, is several times slower on machines without a graphics card.
        figure.update(background_fill_color=None, border_fill_color=None, output_backend="canvas")
