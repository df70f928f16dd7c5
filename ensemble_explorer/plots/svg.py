"""A HoloViews chart as SVG, for pages that run no script.

HoloViews' own way to SVG is Matplotlib, which would be a large dependency for a few kinds of mark.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import holoviews as hv
import numpy as np

from ..support.markup import Node, h
from ..support.numbers import Floats
from .ticks import Tick

# Around the frame, in pixels.
_LEFT, _TOP, _RIGHT, _BELOW = 42, 6, 14, 28
_CHARACTER = 5.6


class Frame(NamedTuple):
    """The ranges that a chart shows, and its size in pixels."""

    left: float
    right: float
    low: float
    high: float
    width: int
    height: int

    def x(self, numbers: Floats) -> Floats:
        return np.round(np.interp(numbers, (self.left, self.right), (0, self.width)), 1)

    def y(self, numbers: Floats) -> Floats:
        return np.round(np.interp(numbers, (self.low, self.high), (self.height, 0)), 1)


def to_svg(
    chart: hv.Overlay,
    frame: Frame,
    x_ticks: Sequence[Tick],
    y_ticks: Sequence[tuple[float, str]],
    description: str,
) -> Node:
    """Rectangles, points and lines, over labels. A y tick is a share of the height and a text."""
    grid = (
        [
            h("path.grid", d=f"M0 {(y := frame.height * (1 - share)):.1f}h{frame.width}"),
            h("text", text, x=-4, y=f"{y + 3:.1f}", text_anchor="end"),
        ]
        for share, text in y_ticks
    )
    return h(
        "svg",
        grid,
        (_marks(element, frame) for element in chart),
        (_label(tick, frame.height) for tick in x_ticks),
        viewBox=f"{-_LEFT} {-_TOP} {_LEFT + frame.width + _RIGHT} {_TOP + frame.height + _BELOW}",
        role="img",
        aria_label=description,
    )


def _label(tick: Tick, floor: int) -> Iterator[Node]:
    most = max(int(tick.room / _CHARACTER), 2)
    text = tick.text if len(tick.text) <= most else f"{tick.text[: most - 1]}…"
    yield h("text", text, x=f"{tick.middle:.0f}", y=floor + 22, text_anchor="middle")
    if tick.kind == "pointing":
        yield h("path.pointer", d=f"M{tick.middle + tick.offset:.0f} {floor}v12")


def _marks(element: hv.Element, frame: Frame) -> Iterator[Node]:
    match element:
        case hv.Rectangles():
            left, bottom, right, top, colours = map(element.dimension_values, range(5))
            corners = np.stack([frame.x(left), frame.y(bottom), frame.y(top), frame.x(right)], 1)
            for colour in np.unique(colours):
                same = corners[colours == colour]
                outline = (f"M{x0:g} {y0:g}V{y1:g}H{x1:g}V{y0:g}z" for x0, y0, y1, x1 in same)
                yield h("path", d="".join(outline), fill=colour)
        case hv.Points():
            for x, y in element.array():
                yield h(f"circle.{element.group.lower()}", cx=frame.x(x), cy=frame.y(y), r=3.5)
        case hv.Curve():
            bends = (f"{frame.x(x)},{frame.y(y)}" for x, y in element.array())
            yield h("polyline.curve", points=" ".join(bends))
        case hv.HLine():
            yield h("path.current", d=f"M0 {frame.y(element.y)}h{frame.width}")
        case hv.VLine():
            yield h("path.advised", d=f"M{frame.x(element.x)} {frame.height + 1}l5 9h-10z")
        case _:
            raise TypeError(f"A {type(element).__name__} cannot be drawn as SVG.")
