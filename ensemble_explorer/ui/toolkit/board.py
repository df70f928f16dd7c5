"""One HoloViews DynamicMap under an HTML overlay, drawing only what is in view."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import panel as pn
import param

from ...plots.shapes import Shapes, rectangles
from ...support.markup import beside, h
from .elements import box
from .live import LivePlot
from .surface import SCRIPT, Actions, Guard, Surface

# Browsers cannot scroll much further; taller content scrolls faster instead.
_TALLEST = 8_000_000
_LARGEST_SCREEN = 10_000


class Viewport(NamedTuple):
    """The visible part of a board's content, in pixels."""

    width: int
    height: int
    top: int


class Drawing(NamedTuple):
    """The part of the content from ``top`` down that covers a viewport.

    Attributes
    ----------
    total_height : int
        Of all the content, drawn or not.
    top, height : int
        The window that the plot covers. Keep ``height`` steady, as resizing a plot is slow.
    shapes : Shapes
        In pixels from the window's top left.
    overlay
        Elements in the same coordinates; place them with ``style=markup.box(...)``. The plot
        lies over the background of a ``.sheet`` and under its children.
    """

    total_height: int
    top: int
    height: int
    shapes: Shapes
    overlay: Any


class Board(Surface):
    """A scrolling `Surface` whose ``draw(viewport)`` returns a `Drawing`.

    It fills the space it is given, and is not drawn while out of sight.
    """

    plot = pn.custom.Child()
    rewinds = param.Integer(0, doc="How often `rewind` was called.")

    _esm = SCRIPT + beside(__file__, "board.js")

    def __init__(
        self,
        draw: Callable[[Viewport], Drawing],
        actions: Actions,
        *,
        guard: Guard = nullcontext,
        css: str = "",
        **params: Any,
    ) -> None:
        self._viewport = Viewport(0, 0, 0)
        self._bars = LivePlot(rectangles, Shapes().within(1, 1))
        params = {"sizing_mode": "stretch_both", "plot": self._bars.pane, **params}
        super().__init__(draw, actions, guard=guard, css=css, **params)

    def rewind(self) -> None:
        """Scroll back to the top, as after a new sort or filter."""
        self._viewport = self._viewport._replace(top=0)
        self.rewinds += 1

    def _act(self, event: str, name: str, *arguments: Any) -> None:
        if event == "viewport":
            width, height, top = map(int, arguments)
            self._viewport = Viewport(
                min(width, _LARGEST_SCREEN), min(height, _LARGEST_SCREEN), top
            )
        else:
            super()._act(event, name, *arguments)

    def _draw(self) -> None:
        width, height, scrolled = self._viewport
        if width <= 0 or height <= 0:
            return
        drawing = self._describe(self._viewport)
        shown_height, top = min(drawing.total_height, _TALLEST), drawing.top
        reach = max(shown_height - height, 0)
        if scrolled > reach or drawing.total_height > _TALLEST:
            scrolled = min(scrolled, reach)
            wanted = scrolled * max(drawing.total_height - height, 0) // max(reach, 1)
            drawing = self._describe(Viewport(width, height, wanted))
            top = drawing.top - wanted + scrolled

        columns = drawing.shapes.within(width, drawing.height)
        place = box(0, top, width, drawing.height)
        window = h(".window", drawing.overlay, style=place)
        with pn.io.hold():
            self._bars.show(columns)
            self._show(h(".content", window, style=f"height:{shown_height}px"))
