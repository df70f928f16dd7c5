"""The slider that sets a feature, wherever it appears."""

from typing import Any

from ...plots.axis import Axis, axis_of
from ...state.explorer import ExplorerState
from ...support.markup import Node, h
from .surface import Slide


def current_axis(state: ExplorerState, index: int) -> Axis:
    """A feature's axis, with room for its current value."""
    return axis_of(state.model, index, state.point[state.model.names[index]])


def slider(state: ExplorerState, index: int, *children: Any, **attributes: Any) -> Node:
    """A named, focusable track with a handle. Give the surface ``slide`` as its "slide" action."""
    feature, axis = state.model.features[index], current_axis(state, index)
    value = state.point[feature.name]
    at = axis.position(value)
    return h(
        ".track",
        children,
        h(".handle.snaps" if feature.levels else ".handle", style=f"--at:{at:.4f}", key="handle"),
        role="slider",
        tabindex=0,
        aria_label=feature.title,
        aria_valuenow=round(at * 100),
        aria_valuetext=feature.format(value),
        aria_disabled=feature.name in state.locked,
        on_slide=("slide", index),
        **attributes,
    )


def slide(state: ExplorerState, index: int, step: Slide) -> None:
    """Move a feature as its slider asks."""
    name = state.model.names[index]
    value = current_axis(state, index).slid(state.point[name], step.at, step.key)
    state.move(name, value, gesture=step.gesture)
