"""The slider that sets a feature, wherever it appears."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...model.features import Value
from ...model.steps import multiples_of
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
    at, snaps = axis.position(value), feature.levels or feature.name in state.constraints.steps
    return h(
        ".track",
        children,
        h(".handle.snaps" if snaps else ".handle", style=f"--at:{at:.4f}", key="handle"),
        role="slider",
        tabindex=0,
        aria_label=feature.title,
        aria_valuenow=round(at * 100),
        aria_valuetext=feature.format(value),
        aria_disabled=feature.name in state.locked,
        on_slide=("slide", index),
        **attributes,
    )


def slid(state: ExplorerState, index: int, value: Value, step: Slide) -> Value:
    """Where a slider leads from ``value``, in the steps in which its feature can be set."""
    axis = current_axis(state, index)
    size = state.constraints.steps.get(axis.feature.name)
    if size and (multiples := multiples_of(size, axis.feature.whole)):
        return axis.stepped(value, step.at, step.key, multiples)
    return axis.slid(value, step.at, step.key)


def slide(state: ExplorerState, index: int, step: Slide) -> None:
    """Move a feature as its slider asks."""
    name = state.model.names[index]
    with dragging(state, step):
        state.move(name, slid(state, index, state.point[name], step), gesture=step.gesture)


@contextmanager
def dragging(state: ExplorerState, step: Slide) -> Iterator[None]:
    """Mark the changes in the block as part of a drag, which ends with its last step."""
    state.dragging = True
    try:
        yield
    finally:
        state.dragging = not step.done
