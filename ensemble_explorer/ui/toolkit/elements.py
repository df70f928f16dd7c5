"""The small elements of which views are made."""

from collections.abc import Iterable
from typing import Any

import panel as pn
import param

from ...support.icons import icon
from ...support.markup import Node, beside, h

_WIDGET_CSS = beside(__file__, "widgets.css")


def icon_button(name: str, label: str, **attributes: Any) -> Node:
    """A button that shows only a picture, and has ``label`` as its name and hint."""
    return h("button.tool", icon(name), aria_label=label, title=label, **attributes)


def fold_button(label: str, is_open: bool, action: tuple[Any, ...]) -> Node:
    """The arrow that shows or hides the rest of a compact view."""
    return h(
        "button.tool.fold", icon("fold"), aria_label=label, aria_expanded=is_open, on_click=action
    )


def select(label: str, options: Iterable[tuple[Any, str]], chosen: Any, **attributes: Any) -> Node:
    """A drop-down list of ``(value, text)``. Its action gets the value as text."""
    choices = (h("option", text, value=str(value)) for value, text in options)
    return h("select", choices, value=str(chosen), aria_label=label, **attributes)


def checkbox(label: Any, checked: bool, *, title: str | None = None, **attributes: Any) -> Node:
    """A tick box with its words. Its action gets True or False."""
    tick = h("input", type="checkbox", checked=bool(checked), **attributes)
    return h("label.check", tick, h("span", label), title=title)


def box(left: float, top: float, width: float, height: float) -> str:
    """The ``style`` that puts an element at a place, in pixels."""
    return f"left:{left:.0f}px;top:{top:.0f}px;width:{width:.0f}px;height:{height:.0f}px"


def slot(place: int, selector: str = "") -> Node:
    """Where one of the surface's ``parts`` is shown."""
    return h(f"{selector}.slot", data_part=place, key=f"part {place}")


def widget[W: pn.widgets.Widget](kind: type[W], parameter: param.Parameter, **options: Any) -> W:
    """A Panel widget for a parameter, in the page's look. Its label is for screen readers.

    Only `Select`, `Checkbox`, `Button` and the input fields are known to keep names as text.
    """
    look = {"stylesheets": [_WIDGET_CSS], "margin": 0, "sizing_mode": "stretch_width"}
    return kind.from_param(parameter, **look, **options)
