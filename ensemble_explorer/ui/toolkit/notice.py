"""The one line that says why something was refused."""

from typing import Any

import panel as pn

from ...state.explorer import ExplorerState
from ...support.icons import icon
from ...support.markup import Node, beside, h
from .elements import icon_button
from .surface import Surface


def notice(state: ExplorerState) -> Surface:
    """Shows ``state.message`` over the bottom of the layout that it is put in."""

    def render() -> Node:
        words = state.message and h(
            ".notice",
            icon("warning"),
            h("span", state.message),
            icon_button("close", "Dismiss", on_click=("dismiss",)),
        )
        return h("div", words, role="alert")

    surface = Surface(
        render,
        {"dismiss": lambda: state.tell("")},
        css=beside(__file__, "notice.css"),
        css_classes=["notices"],
    )
    state.param.watch(surface.refresh, "message")
    return surface


def with_notice(state: ExplorerState, body: pn.viewable.Viewable, **layout: Any) -> pn.Column:
    """A view that stands alone in someone's own layout, and so shows its own messages."""
    return pn.Column(body, notice(state), sizing_mode=body.sizing_mode, margin=0, **layout)
