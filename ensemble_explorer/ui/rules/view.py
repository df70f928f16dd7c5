"""The rule view: the model as a list of rules, each a group of sliders."""

import math
from typing import Any

import numpy as np
import panel as pn
import param

from ...plots.rules import fidelity_plot
from ...plots.shapes import Shapes
from ...rules.extraction import rule_fidelity
from ...state.explorer import ExplorerState
from ...state.rules import RuleState
from ...support.errors import DataError
from ...support.markup import beside, h
from ..toolkit import sliders
from ..toolkit.board import Board, Drawing, Viewport
from ..toolkit.notice import with_notice
from ..toolkit.surface import Actions, Slide, Surface
from . import bars
from .cards import RuleCards, Stack

_ARRANGEMENT = ["order", "order_feature", "reverse", "feature", "truth", "rules"]


class RuleView(pn.viewable.Viewer):
    """Rules as groups of sliders, with what they add up to and how far they can be trusted.

    Attributes
    ----------
    options : RuleState
        Which rules, their order and their filters. Keyword arguments set them at the start.
    """

    active: Any = param.Boolean(True, doc="Whether it is in sight. If not, it is not updated.")

    def __init__(self, state: ExplorerState, **options: Any) -> None:
        super().__init__()
        self.state, self.options = state, RuleState(state, **options)
        self._stack: Stack | None = None
        self._sliding = self._stale = self._advanced = False
        self._plot = pn.pane.HoloViews(
            None, backend="bokeh", height=250, sizing_mode="stretch_width", margin=(0, 16, 8, 16)
        )
        self._plot.visible = False
        common: dict[str, Any] = {"guard": state.reporting, "css": beside(__file__, "rules.css")}
        actions, wide = self._actions(), {"sizing_mode": "stretch_width", **common}
        self._toolbar = Surface(
            lambda: bars.toolbar(self.options, advanced=self._advanced, stale=self._stale),
            actions,
            **wide,
        )
        self._summary = Surface(self._render_summary, actions, **wide)
        self._board = Board(self._draw, {"slide": self._slide}, **common)
        parts = self._toolbar, self._summary, self._plot, self._board
        self.body = pn.Column(*parts, sizing_mode="stretch_both", margin=0)

        state.param.watch(self._follow, ["point", "locked", "hidden", "output", "step"])
        state.param.watch(self._show_plot, ["output", "step"])
        self.options.param.watch(self._rearrange, _ARRANGEMENT)
        self.options.param.watch(self._show_progress, "progress")
        self.options.param.watch(self._show_plot, ["curve", "rules"])
        self.param.watch(self._refresh, "active")
        self.options.fetch()

    def __panel__(self) -> pn.Column:
        return with_notice(self.state, self.body, min_height=420)

    def _actions(self) -> Actions:
        state, options, names = self.state, self.options, self.state.model.names
        return {
            "size": lambda place: options.choose(bars.SIZES[place]),
            "threshold": self._set_threshold,
            "cancel": options.cancel,
            "feature": lambda key: options.param.update(feature=names[int(key)] if key else None),
            "truth": lambda key: options.param.update(truth=bars.TRUTHS[key]),
            "order": self._set_order,
            "reverse": lambda: options.param.update(reverse=not options.reverse),
            "sort": self._rearrange,
            "advanced": self._toggle_advanced,
            "plot": self._toggle_plot,
            "back": lambda: state.param.update(view="features", step=None),
            "leave": lambda: state.param.update(step=None),
        }

    def _set_threshold(self, name: str, text: str) -> None:
        try:
            number = float(text or 0)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise DataError(f"The {name} threshold must be a number from 0 up, not {text!r}.")
        self.options.param.update({"size": None if self.options.offers_all else 25, name: number})

    def _set_order(self, key: str) -> None:
        if key.isdigit():
            self.options.param.update(
                order="feature", order_feature=self.state.model.names[int(key)]
            )
        else:
            self.options.order = key

    def _toggle_advanced(self) -> None:
        self._advanced = not self._advanced

    def _toggle_plot(self) -> None:
        self._plot.visible = not self._plot.visible
        if self._plot.visible:
            self._show_plot()
            self.options.measure_curve()
        else:
            self.options.stop_measuring()

    def _show_plot(self, *_: Any) -> None:
        options, output = self.options, self.state.output
        if self._plot.visible and self.state.step:
            self._toggle_plot()
        if self._plot.visible:
            marked = rule_fidelity(options.rules, output=output)
            curve = rule_fidelity(options.curve or options.rules, output=output)
            plot = fidelity_plot(curve, marked)
            self._plot.object = plot.opts(backend="bokeh", responsive=True, toolbar=None)

    def _slide(self, index: int, step: Slide) -> None:
        # The list holds still, or the slider would be taken from under the pointer or the keys.
        self._sliding = True
        try:
            sliders.slide(self.state, index, step)
        finally:
            self._sliding = False
        if step.done and self.options.follows_point and self._stack:
            fresh = self.options.listing()
            self._stale = not np.array_equal(fresh.rules, self._stack.listing.rules)
            if self._stale and step.key is None:
                self._stack, self._stale = Stack(fresh), False
            self._refresh()

    def _follow(self, *events: Any) -> None:
        names = {event.name for event in events}
        if "step" in names:
            self._rearrange()
            return
        if names == {"point"} and (self._sliding or not self._listing_moves(events[0])):
            self._refresh(toolbar=False)
            return
        toolbar, self._stack, self._stale = self._stale, None, False
        self._refresh(toolbar=toolbar)

    def _listing_moves(self, event: Any) -> bool:
        moved_lock = any(event.old[name] is not event.new[name] for name in self.state.locked)
        return moved_lock or self.options.follows_point

    def _rearrange(self, *_: Any) -> None:
        self._stack, self._stale = None, False
        self._board.rewind()
        self._refresh()

    def _show_progress(self, event: Any) -> None:
        self._summary.refresh()
        if event.old is None or event.new is None:
            self._refresh()

    def _refresh(self, *_: Any, toolbar: bool = True) -> None:
        if self.active:
            self._summary.refresh()
            self._board.refresh()
            if toolbar:
                self._toolbar.refresh()

    def _current_stack(self) -> Stack | None:
        if self._stack is None and self.options.rules is not None:
            self._stack = Stack(self.options.listing())
        return self._stack

    def _render_summary(self) -> Any:
        stack = self._current_stack()
        return bars.summary(
            self.options, stack.listing if stack else None, plotting=self._plot.visible
        )

    def _draw(self, viewport: Viewport) -> Drawing:
        stack = self._current_stack()
        if stack and len(stack.listing.rules):
            return RuleCards(self.options, viewport).drawing(stack)
        words = "No rule switches at this step." if self.state.step else "No rule to show."
        note = stack and self.options.progress is None and h("p.empty", words)
        return Drawing(viewport.height, 0, viewport.height, Shapes(), note)
