"""The search panel: highest, lowest or a target, within the locks and limits."""

from typing import Any

import panel as pn

from ...state.explorer import ExplorerState
from ...state.search import Goal, SearchState
from ...support.errors import ConstraintError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ..toolkit.elements import checkbox
from ..toolkit.notice import with_notice
from ..toolkit.surface import Surface
from . import conditions
from .results import result_card


class SearchPanel(pn.viewable.Viewer):
    """Starts searches and shows their results, with the model's notes below.

    Attributes
    ----------
    search : SearchState
    """

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state, self.search = state, SearchState(state)
        self._unfolded: set[str] = set()
        self._was_applied = False
        self.body = Surface(
            self._render,
            {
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
                "fold": lambda part: self._unfolded.symmetric_difference_update({part}),
                **conditions.actions(state),
            },
            guard=state.reporting,
            css=beside(__file__, "search.css"),
            sizing_mode="stretch_both",
        )
        self.search.param.watch(self.body.refresh, list(SearchState.param))
        state.param.watch(
            self.body.refresh, ["constraints", "costs", "output", "realism", "result", "row"]
        )
        state.param.watch(self._follow_point, "point")

    def __panel__(self) -> pn.Column:
        return with_notice(self.state, self.body, min_height=320, min_width=300)

    def _follow_point(self, *_: Any) -> None:
        applied = self.search.best_point == self.state.point
        if applied != self._was_applied:
            self._was_applied = applied
            self.body.refresh()

    def _render(self) -> Node:
        state = self.state
        self._was_applied = self.search.best_point == state.point
        controls = h(
            "section.sheet.panel",
            h(".row", h("h2.grow", "Find the best setting"), conditions.lock_switch(state)),
            h(
                ".goals",
                h("button.primary", icon("up"), "Highest", on_click=("best", "max")),
                h("button.primary", icon("down"), "Lowest", on_click=("best", "min")),
                self._fold("button", "target", icon("target"), "Reach a target"),
            ),
            "target" in self._unfolded and self._target_form(),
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
            "more" in self._unfolded and conditions.more_limits(state),
            aria_label="Search",
            key="controls",
        )
        notes = bool(state.model.notes) and h(
            "section.notes",
            h("h3", "About this model"),
            (h("p", note) for note in state.model.notes),
            key="notes",
        )
        return h(".column", controls, result_card(self.search), notes)

    def _fold(self, selector: str, part: str, *label: Any) -> Node:
        return h(selector, label, aria_expanded=part in self._unfolded, on_click=("fold", part))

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
        self._unfolded.discard("more")  # It would push the answer out of sight.
        self.search.ask(goal, target)

    def _reach(self, fields: dict[str, str]) -> None:
        output = self.state.model.output_info[self.state.output_index]
        target = conditions.read_prediction(output, fields["value"])
        if target is None:
            raise ConstraintError("Type the value that you want to reach.")
        self._ask("min" if fields["goal"] == "min" else "max", target)

    def _show_variant(self, place: int) -> None:
        if place < len(options := self.search.options):
            self.state.result = options[place]
