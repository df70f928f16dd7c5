"""The rule view: the model as a list of rules, each a group of sliders."""

from typing import Any

import numpy as np
import panel as pn
import param
from param.parameters import NoNone

from ...plots.rules import fidelity_plot
from ...plots.shapes import Shapes
from ...rules.extraction import rule_fidelity
from ...state.explorer import ExplorerState
from ...state.rules import ARRANGEMENT, RuleState
from ...support.markup import beside, h
from ..toolkit import sliders
from ..toolkit.board import Board, Drawing, Viewport
from ..toolkit.elements import widget
from ..toolkit.surface import Actions, Slide
from ..toolkit.view import View
from . import bars
from .cards import RuleCards, Stack


class RuleView(View):
    """Rules as groups of sliders, with what they add up to and how far they can be trusted.

    Attributes
    ----------
    options : RuleState
        Which rules, their order and their filters. Keyword arguments set them at the start.

    Examples
    --------
    >>> view = ee.RuleView(ee.ExplorerState(ee.demo()), size=10, order="value")
    >>> view.state.jobs.wait() and len(view.options.rules)
    10
    """

    options = param.ClassSelector(class_=RuleState, constant=True, allow_None=NoNone)
    advanced = param.Boolean(False, doc="Whether the thresholds are shown.")
    plotting = param.Boolean(False, doc="Whether the sizes are compared in a plot.")
    stale = param.Boolean(False, doc="Whether sorting again would change the list.")

    css = beside(__file__, "rules.css")
    least_height = 420
    _stack: Stack | None = None
    _sliding = False

    def __init__(self, state: ExplorerState, **options: Any) -> None:
        super().__init__(state, options=RuleState(state, **options))
        self.options.fetch()

    def build(self) -> pn.Column:
        thresholds = [widget(pn.widgets.FloatInput, self.options.param[n]) for n in bars.THRESHOLDS]
        self._plot = pn.pane.HoloViews(
            None, backend="bokeh", height=250, sizing_mode="stretch_width", margin=(0, 16, 8, 16)
        )
        self._plot.visible = False
        self._board = self.surface(self._draw, Board)
        return pn.Column(
            self.surface(self._render_toolbar, sizing_mode="stretch_width", parts=thresholds),
            self.surface(self._render_summary, sizing_mode="stretch_width"),
            self._plot,
            self._board,
            sizing_mode="stretch_both",
            margin=0,
        )

    def actions(self) -> Actions:
        state, options, names = self.state, self.options, self.state.model.names
        return {
            "size": lambda place: options.choose(bars.SIZES[place]),
            "slide": self._slide,
            "cancel": options.cancel,
            "feature": lambda key: options.param.update(feature=names[int(key)] if key else None),
            "truth": lambda key: options.param.update(truth=bars.TRUTHS[key]),
            "order": self._set_order,
            "reverse": lambda: options.param.update(reverse=not options.reverse),
            "sort": self._sort_again,
            "advanced": lambda: self.param.update(advanced=not self.advanced),
            "plot": lambda: self.param.update(plotting=not self.plotting),
            "back": lambda: state.param.update(view="features", step=None),
            "leave": lambda: state.param.update(step=None),
        }

    def _set_order(self, key: str) -> None:
        if key.isdigit():
            self.options.param.update(
                order="feature", order_feature=self.state.model.names[int(key)]
            )
        else:
            self.options.order = key

    @param.depends("plotting", watch=True)
    def _measure(self) -> None:
        if self.plotting:
            self.options.measure_curve()
        else:
            self.options.stop_measuring()

    @param.depends(
        "plotting", "state.output", "state.step", "options.curve", "options.rules", watch=True
    )
    def _show_plot(self) -> None:
        options, output = self.options, self.state.output
        self._plot.visible = self.plotting and not self.state.step and options.rules is not None
        if self._plot.visible:
            marked = rule_fidelity(options.shown, output=output)
            curve = rule_fidelity(options.curve or options.shown, output=output)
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
            self.stale = not np.array_equal(self.options.listing().rules, self._stack.listing.rules)
            if self.stale and step.key is None:
                self._list_again()
                self.refresh()

    @param.depends("state.point", watch=True)
    def _follow_point(self) -> None:
        if self.options.follows_point and not self._sliding:
            self._list_again()

    @param.depends("state.constraints", "state.hidden", "state.output", watch=True)
    def _list_again(self) -> None:
        self._stack, self.stale = None, False

    @param.depends(
        *(f"options.{name}" for name in (*ARRANGEMENT, "rules")), "state.step", watch=True
    )
    def _rearrange(self) -> None:
        self._list_again()
        self._board.rewind()

    def _sort_again(self) -> None:
        self._rearrange()
        self.refresh()

    def _current_stack(self) -> Stack | None:
        if self._stack is None and self.options.rules is not None:
            self._stack = Stack(self.options.listing())
        return self._stack

    @param.depends("options.param", "state.step", "advanced", "stale")
    def _render_toolbar(self) -> Any:
        return bars.toolbar(self.options, advanced=self.advanced, stale=self.stale)

    @param.depends("_draw", "plotting")
    def _render_summary(self) -> Any:
        stack = self._current_stack()
        return bars.summary(self.options, stack.listing if stack else None, plotting=self.plotting)

    @param.depends("state.point", "_list_again", "_rearrange", "options.progress")
    def _draw(self, viewport: Viewport) -> Drawing:
        stack = self._current_stack()
        if stack and len(stack.listing.rules):
            return RuleCards(self.options, viewport).drawing(stack)
        words = "No rule switches at this step." if self.state.step else "No rule to show."
        note = stack and self.options.progress is None and h("p.empty", words)
        return Drawing(viewport.height, 0, viewport.height, Shapes(), note)
