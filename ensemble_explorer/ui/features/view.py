"""The feature view: for every feature, what the prediction would be if it alone moved."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import panel as pn
import param
from param.parameters import NoNone

from ...analysis.density import representative_cells
from ...plots.words import titled
from ...state.explorer import ExplorerState
from ...state.features import FeatureState
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...wording.phrases import counted
from ..search import limits
from ..toolkit import sliders
from ..toolkit.board import Board, Drawing, Viewport
from ..toolkit.elements import icon_button, select, slot, widget
from ..toolkit.surface import Actions, Slide
from ..toolkit.view import View
from . import values
from .cards import Cards

_MARGIN, _GAP = 16, 12
_NARROWEST, _SHORTEST, _LANE = 292, 178, 52
_EDITOR_WIDTH = 288


class Grid(NamedTuple):
    """Cards in rows; ``width`` and ``height`` include the gap after each."""

    columns: int
    width: int
    height: int


def fit_grid(count: int, viewport: Viewport, lanes: int) -> Grid:
    """The largest cards with which all are in view or else, with scrolling, the most cards."""
    width, height = viewport.width - 2 * _MARGIN + _GAP, viewport.height - (_MARGIN - _GAP)
    shortest = _SHORTEST + _LANE * (lanes - 1)
    most_columns, most_rows = max(1, width // _NARROWEST), max(1, height // shortest)
    grids = [
        Grid(columns, width // columns, max(shortest, min(height // rows, width // columns)))
        for columns in range(1, most_columns + 1)
        if (rows := math.ceil(max(count, 2) / columns)) <= most_rows
    ]
    crowded = Grid(most_columns, width // most_columns, max(shortest, height // most_rows))
    return max(grids, key=lambda grid: min(grid.width / 1.6, grid.height), default=crowded)


class FeatureView(View):
    """A chart for each feature, in which it is dragged, locked and limited.

    Attributes
    ----------
    options : FeatureState
        The order, the search text and the overlay.

    Examples
    --------
    >>> view = ee.FeatureView(ee.ExplorerState(ee.demo()))
    >>> view.options.order = "name"
    """

    options = param.ClassSelector(class_=FeatureState, constant=True, allow_None=NoNone)

    css = beside(__file__, "features.css") + limits.CSS
    least_height = 420
    _hover: tuple[int, float] | None = None
    _editing: int | None = None

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        super().__init__(state, options=FeatureState(state), **params)

    def build(self) -> pn.Column:
        order = widget(pn.widgets.Select, self.options.param.order)
        toolbar = self.surface(self._render_toolbar, sizing_mode="stretch_width", parts=[order])
        self._board = self.surface(self._draw, Board)
        return pn.Column(toolbar, self._board, sizing_mode="stretch_both", margin=0)

    def actions(self) -> Actions:
        state, options = self.state, self.options
        return {
            "find": lambda text: options.param.update(query=text),
            "sort": self._sort_again,
            "average": lambda: options.param.update(show_average=not options.show_average),
            "show": self._show_again,
            "slide": self._slide,
            "hover": self._hover_over,
            "explain": self._explain,
            "lock": self._toggle_lock,
            "hide": lambda index: state.hide(state.model.names[index]),
            "edit": self._toggle_editor,
            "close_editor": self._close_editor,
            **limits.actions(state),
            **values.actions(state),
        }

    @param.depends("options.order", "options.query", watch=True)
    def _rewind(self) -> None:
        self._board.rewind()

    @param.depends(
        *("state.point", "state.constraints", "state.hidden", "state.output", "state.compared"),
        *(
            "state.costs",
            "state.row",
            "state.realism",
            "state.result",
            "state.question",
            "options.param",
        ),
    )
    def _draw(self, viewport: Viewport) -> Drawing:
        state, options = self.state, self.options
        shown, scales = options.shown(), options.scales(may_shrink=not state.dragging)
        grid = fit_grid(len(state.model.features) - len(state.hidden), viewport, len(scales))
        cards = Cards(
            state,
            options.profile,
            scales,
            options.realistic,
            options.shown_averages,
            options.flagged,
            grid.width - _GAP,
            grid.height - _GAP,
        )
        # Cards just out of sight are there too, so that Tab can reach them.
        rows = math.ceil(len(shown) / grid.columns)
        first = max(viewport.top - _MARGIN, 0) // grid.height
        stop = (viewport.top + viewport.height + _MARGIN) // grid.height + 1
        top = first * grid.height
        overlay: list[Any] = [] if shown else [h("p.empty", "No input to show.")]
        for place, index in enumerate(shown[first * grid.columns : stop * grid.columns]):
            row, column = divmod(place, grid.columns)
            x, y = _MARGIN + column * grid.width, row * grid.height
            overlay.append(cards.card(index, x, y, editing=index == self._editing))
            if index == self._editing:
                in_window = viewport._replace(top=viewport.top - top)
                overlay.append(limits.editor(state, index, _editor_place(x, y, grid, in_window)))
            elif self._hover and self._hover[0] == index:
                overlay.append(cards.tooltip(index, self._hover[1], x, y, viewport.width))
        total = max(rows * grid.height + _MARGIN - _GAP, viewport.height)
        window = min(total, ((viewport.height + 2 * _MARGIN) // grid.height + 2) * grid.height)
        state.learn_realism()  # Only now, so that it cannot hold up the first picture.
        return Drawing(total, top, window, cards.shapes, overlay)

    @param.depends("_draw", "state.dragging", "compact")
    def _render_toolbar(self) -> Node:
        state, options = self.state, self.options
        features, output = state.model.features, state.model.output_info[state.output_index]
        hidden = [(i, f.title) for i, f in enumerate(features) if f.name in state.hidden]
        several = bool(state.compared - {state.output})
        subject = "Each prediction" if several else titled(output)
        return h(
            ".toolbar",
            h(
                "label.find",
                icon("search"),
                h(
                    "input",
                    type="search",
                    value=options.query,
                    placeholder="Find"
                    if self.compact
                    else f"Find in {counted(len(features), 'input')}",
                    aria_label="Find an input",
                    on_input=("find",),
                ),
            ),
            slot(0, ".order"),
            icon_button(
                "sort",
                "Sort again from here",
                on_click=("sort",),
                disabled=state.dragging or not options.order_is_stale,
            ),
            bool(hidden)
            and select(
                "Show a hidden input",
                [("", f"{len(hidden)} hidden"), ("all", "Show all"), *hidden],
                "",
                on_change=("show",),
                key="hidden",
            ),
            h(
                ".legend.grow",
                h("span.clip", h("b", subject), " would be"),
                h("span", h("i.up"), "higher"),
                h("span", h("i.down"), "lower"),
                h("span", h("i.now"), "now"),
                options.flagged is not None and h("span", h("i.found"), "search result"),
                state.model.data is not None
                and [
                    h("span", h("i.faded"), "unrealistic", title="Unlike any real row"),
                    h("span.lesser", h("i.rows"), "real data", title="Where the real rows lie"),
                ],
            ),
            state.model.data is not None
            and h(
                "button",
                h("i.average-key"),
                "Averaging…" if options.show_average and options.averages is None else "Average",
                title=f"Overlay the prediction averaged over {self._averaged_rows} "
                "(partial dependence)",
                aria_pressed=options.show_average,
                on_click=("average",),
            ),
        )

    @cached_property
    def _averaged_rows(self) -> str:
        model = self.state.model
        count = len(representative_cells(model))
        everything = count == len(model.data_cells)
        return f"all {count:,} real rows" if everything else f"a sample of {count:,} real rows"

    def _sort_again(self) -> None:
        self.options.sort_again()
        self._board.rewind()
        self._board.refresh()

    def _show_again(self, choice: str) -> None:
        if choice == "all":
            self.state.hidden = ()
        elif choice:
            self.state.hide(self.state.model.names[int(choice)], False)

    def _slide(self, index: int, step: Slide) -> None:
        self._hover = None
        sliders.slide(self.state, index, step)

    def _hover_over(self, index: int, place: list[float] | None) -> None:
        self._hover = None if place is None else (index, place[0])

    def _explain(self, index: int) -> None:
        self._hover = None
        self.state.param.update(step=self.options.step_into(index), view="rules")

    def _toggle_lock(self, index: int) -> None:
        name = self.state.model.names[index]
        self.state.lock(name, name not in self.state.locked)

    def _toggle_editor(self, index: int) -> None:
        self._editing = None if self._editing == index else index

    def _close_editor(self, index: int) -> None:
        if self._editing == index:
            self._editing = None


def _editor_place(x: int, y: int, grid: Grid, viewport: Viewport) -> str:
    """Beside the card, so that its chart stays in view."""
    left = x + grid.width - _GAP // 2
    if left + _EDITOR_WIDTH > viewport.width:
        left = max(x - _EDITOR_WIDTH - _GAP // 2, _MARGIN)
    top, tallest = max(y, viewport.top), viewport.height - _GAP
    # Only the browser knows its height, so the browser lifts it clear of the lower edge.
    lift = f"translate:0 min(0px, {viewport.top + tallest - top}px - 100%)"
    size = f"width:{_EDITOR_WIDTH}px;max-height:{tallest}px;overflow:auto"
    return f"left:{left}px;top:{top}px;{size};{lift}"
