"""A HoloViews element that is redrawn from one array."""

from collections.abc import Callable
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
from numpy.typing import NDArray


class LivePlot:
    """A `DynamicMap` of ``draw(data)`` in a ``pane`` that fills its box."""

    def __init__(self, draw: Callable[..., hv.Element], data: NDArray[Any]) -> None:
        self._pipe, self._wanted = hv.streams.Pipe(data=data), data
        plot = hv.DynamicMap(draw, streams=[self._pipe], cache_size=1)
        self.pane = pn.pane.HoloViews(
            plot, backend="bokeh", linked_axes=False, sizing_mode="stretch_both", margin=0
        )
        # HoloViews retries an early update in a busy loop, for ever if the tab then closes.
        self._page_is_ready = pn.state.loaded
        if not self._page_is_ready:
            pn.state.onload(self._start)

    def _start(self) -> None:
        self._page_is_ready = True
        self.show(self._wanted)

    def show(self, data: NDArray[Any]) -> None:
        """Redraw, unless nothing would change."""
        self._wanted = data
        if self._page_is_ready and not np.array_equal(data, self._pipe.data):
            self._pipe.send(data)
