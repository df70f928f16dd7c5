"""The search panel: highest, lowest or a target, within the locks and limits."""

from typing import Any

import param
from param.parameters import NoNone

from ...state.explorer import ExplorerState
from ...state.search import Goal, SearchState
from ...support.errors import ConstraintError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...wording.typed import read_prediction
from ..toolkit.elements import checkbox, fold_button
from ..toolkit.surface import Actions
from ..toolkit.view import View
from . import conditions
from .results import result_card


class SearchPanel(View):
    """Starts searches and shows their results, with the model's notes below.

    Its buttons stay in view while the rest scrolls. When compact, the rest folds away.

    Attributes
    ----------
    search : SearchState

    Examples
    --------
    >>> state = ee.ExplorerState(ee.demo())
    >>> ee.SearchPanel(state).search.ask("max")
    >>> state.jobs.wait() and state.result.status
    'optimal'
    """

    search = param.ClassSelector(class_=SearchState, constant=True, allow_None=NoNone)
    unfolded = param.ClassSelector(class_=frozenset, default=frozenset(), doc="The open parts.")
    applied = param.Boolean(False, doc="Whether the point is the result's.")

    css = beside(__file__, "search.css")
    least_height = 320

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        super().__init__(state, search=SearchState(state), **params)

    def actions(self) -> Actions:
        return {
            "best": self._ask,
            "reach": self._reach,
            "cancel": self.search.cancel,
            "dismiss": self.search.dismiss,
            "apply": self.search.apply,
            "release": self.search.release_blocker,
            "keep_unchanged": self.search.keep_unchanged,
            "again": self.search.ask_again,
            "vary": self.search.vary,
            "variant": self._show_variant,
            "fold": lambda part: self.param.update(unfolded=self.unfolded ^ {part}),
            **conditions.actions(self.state),
        }

    @param.depends("state.point", "state.result", "search.trace", watch=True)
    def _follow_point(self) -> None:
        # The panel follows this instead of the point, to stay out of every step of a drag.
        self.applied = self.search.best_point == self.state.point

    @param.depends(
        *("state.constraints", "state.costs", "state.output", "state.realism", "state.result"),
        *("state.row", "search.param", "applied", "unfolded", "compact"),
    )
    def render(self) -> Node:
        state, is_open = self.state, not self.compact or "rest" in self.unfolded
        buttons = h(
            "section.sheet.panel.asking",
            not self.compact and h("h2", "Find the best setting"),
            h(
                ".goals",
                h("button.primary", icon("up"), "Highest", on_click=("best", "max")),
                h("button.primary", icon("down"), "Lowest", on_click=("best", "min")),
                self._fold("button.aim", "target", icon("target"), "Reach a target"),
                self.compact and fold_button("Limits and result", is_open, ("fold", "rest")),
            ),
            "target" in self.unfolded and self._target_form(),
            aria_label="Search",
        )
        limits = h(
            "section.sheet.panel",
            h(".row", h("h2.grow", "Within these limits"), conditions.lock_switch(state)),
            conditions.chips(state),
            h(
                ".row",
                state.model.data is not None
                and checkbox(
                    "Stay realistic",
                    state.constraints.realistic,
                    title="Propose only settings that look like the real rows",
                    on_change=("realistic",),
                ),
                h(".grow"),
                self._fold("button.link.fold", "more", "More limits", icon("fold")),
                key="options",
            ),
            "more" in self.unfolded and conditions.more_limits(state),
            aria_label="Limits",
            key="limits",
        )
        notes = bool(state.model.notes) and h(
            "section.notes",
            h("h3", "About this model"),
            (h("p", note) for note in state.model.notes),
            key="notes",
        )
        rest = is_open and h(".column", limits, result_card(self.search), notes)
        return h(".search.compact" if self.compact else ".search", buttons, rest)

    def _fold(self, selector: str, part: str, *label: Any) -> Node:
        return h(selector, label, aria_expanded=part in self.unfolded, on_click=("fold", part))

    def _target_form(self) -> Node:
        output = self.state.model.output_info[self.state.output_index]
        directions = [("max", "At least"), ("min", "At most")]
        return h(
            "form.stack.target",
            h("p.muted.small", "The fewest changes that bring ", h("b", output.quantity), " to:"),
            h(
                ".row",
                h(
                    "select",
                    (h("option", text, value=goal) for goal, text in directions),
                    name="goal",
                    aria_label="Direction",
                ),
                h(
                    "input.grow",
                    name="value",
                    aria_label="Target",
                    autocomplete="off",
                    autofocus=True,
                ),
                h("span.clip", "%" if output.probability else output.unit),
                h("button.primary", "Find"),
            ),
            on_submit=("reach",),
            key="target",
        )

    def _ask(self, goal: Goal, target: float | None = None) -> None:
        # More limits would push the answer out of sight.
        self.unfolded = self.unfolded - {"more"} | {"rest"}
        self.search.ask(goal, target)

    def _reach(self, fields: dict[str, str]) -> None:
        output = self.state.model.output_info[self.state.output_index]
        target = read_prediction(output, fields["value"])
        if target is None:
            raise ConstraintError("Type the value that you want to reach.")
        self._ask("min" if fields["goal"] == "min" else "max", target)

    def _show_variant(self, place: int) -> None:
        if place < len(options := self.search.options):
            self.state.result = options[place]
