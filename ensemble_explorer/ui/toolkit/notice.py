"""The one line that says why something was refused."""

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
            not state.offers_undo and icon("warning"),
            h("span", state.message),
            state.offers_undo and h("button.link", "Bring back", on_click=("undo",)),
            icon_button("close", "Dismiss", on_click=("dismiss",)),
        )
        return h("div", words, role="alert")

    surface = Surface(
        render,
        {"dismiss": lambda: None, "undo": state.undo},
        guard=state.reporting,  # It clears the message.
        css=beside(__file__, "notice.css"),
        css_classes=["notices"],
    )
    state.param.watch(surface.refresh, "message")
    return surface
