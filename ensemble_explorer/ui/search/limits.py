"""A feature's own limits: the marks on its chart, and the editor beside it."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from ...model.constraints import Range
from ...model.features import Feature, is_missing
from ...state.explorer import ExplorerState
from ...support.markup import Node, beside, h
from ...support.ordering import in_reading_order, reading_order
from ...wording.phrases import limit_phrases
from ...wording.typed import read_number, read_value, typed
from ..toolkit.elements import checkbox, icon_button, select
from ..toolkit.sliders import current_axis, dragging, slid
from ..toolkit.surface import Actions, Slide

CSS = beside(__file__, "limits.css")

_DIRECTIONS = [("any", "rise or fall"), ("rise", "only rise"), ("fall", "only fall")]


def marks(state: ExplorerState, index: int, place: str, *, editing: bool) -> Node | None:
    """Shading where a search may not go, and grips to drag the ends of a range."""
    feature, limits = state.model.features[index], state.constraints
    if not editing and not limit_phrases(limits, feature):
        return None
    axis, name = current_axis(state, index), feature.name
    barred, grips = [], []
    if feature.levels:
        allowed = set(limits.levels.get(name, feature.levels))
        for is_allowed, run in groupby(
            enumerate(in_reading_order(feature.levels)), lambda pair: pair[1] in allowed
        ):
            if not is_allowed:
                places = [place for place, _ in run]
                barred.append((axis.edges[places[0]], axis.edges[places[-1] + 1]))
    else:
        ends = limits.ranges.get(name, (None, None))
        start = 0.0 if ends[0] is None else axis.position(ends[0])
        stop = axis.end if ends[1] is None else axis.position(ends[1])
        if editing or name in limits.ranges:
            grips = [
                _grip(feature, index, end, ends[end], at) for end, at in enumerate((start, stop))
            ]
        if not is_missing(value := state.point[name]):
            start = max(start, axis.position(value)) if name in limits.rise_only else start
            stop = min(stop, axis.position(value)) if name in limits.fall_only else stop
        barred = [(0, start), (stop, axis.end)]
    shades = (h("i", style=f"left:{a:.2%};width:{b - a:.2%}") for a, b in barred if a < b)
    return h(".track.marks", grips, shades, style=place, key="marks")


def _grip(feature: Feature, index: int, end: int, value: float | None, at: float) -> Node:
    text = "none" if value is None else feature.format(value)
    return h(
        ".grip.high" if end else ".grip.low",
        value is not None and h("span", text),
        style=f"--at:{at:.4f}",
        role="slider",
        tabindex=0,
        aria_label=f"{'Upper' if end else 'Lower'} limit of {feature.title}",
        aria_valuenow=round(at * 100),
        aria_valuetext=text,
        on_slide=("grip", index, end),
        data_keeps_popover=True,
    )


def editor(state: ExplorerState, index: int, place: str) -> Node:
    """The popover in which a feature is limited."""
    feature, limits = state.model.features[index], state.constraints
    name = feature.name
    return h(
        ".popover.editor.stack",
        h(
            ".row",
            h("h2.grow.clip", f"Limit {feature.title}"),
            icon_button("close", "Close", on_click=("close_editor", index)),
        ),
        _level_boxes(state, index) if feature.levels else _range_fields(state, index),
        h(
            "label.field",
            h("span", "Effort to change"),
            h(
                "input",
                value=typed(state.costs.get(name)),
                placeholder="1",
                on_change=("cost", index),
            ),
            title="In reaching a target, a move of this input counts this many times as much",
        ),
        feature.accepts_missing
        and checkbox(
            "A search may leave it missing",
            name in limits.allow_missing,
            on_change=("allow_missing", index),
        ),
        h(
            "footer.row",
            feature.accepts_missing
            and h(
                "button",
                "Set to missing",
                on_click=("type", index, ""),
                disabled=name in state.locked or is_missing(state.point[name]),
            ),
            h(".grow"),
            h(
                "button",
                "Clear limits",
                on_click=("clear_limits", index),
                disabled=not limit_phrases(limits, feature) and name not in state.costs,
            ),
        ),
        style=place,
        role="dialog",
        aria_label=f"Limits of {feature.title}",
        tabindex=-1,
        autofocus=True,
        on_escape=("close_editor", index),
        key=f"editor {index}",
    )


def _range_fields(state: ExplorerState, index: int) -> list[Node]:
    feature, limits = state.model.features[index], state.constraints
    ends = limits.ranges.get(feature.name, (None, None))
    usual = feature.limits or (None, None)
    fields = [
        h(
            "label.field",
            h("span", label),
            h(
                "input",
                value=typed(ends[end]),
                placeholder=typed(usual[end]) or "any",
                on_change=("range", index, end),
            ),
        )
        for end, label in enumerate(("At least", "At most"))
    ]
    rises, falls = feature.name in limits.rise_only, feature.name in limits.fall_only
    direction = "rise" if rises else "fall" if falls else "any"
    chooser = select("From here it may", _DIRECTIONS, direction, on_change=("direction", index))
    return [*fields, h("label.field", h("span", "From here it may"), chooser)]


def _level_boxes(state: ExplorerState, index: int) -> Node:
    feature = state.model.features[index]
    allowed = set(state.constraints.levels.get(feature.name, feature.levels))
    rows = (
        h(
            "li.row",
            checkbox(feature.format(level), level in allowed, on_change=("level", index, place)),
            h(
                "button.link.small",
                "only",
                aria_label=f"Only {feature.format(level)}",
                on_click=("only_level", index, place),
            ),
        )
        for place in reading_order(feature.levels)
        for level in [feature.levels[place]]
    )
    return h("ul.levels", rows, aria_label="Allowed categories")


def actions(state: ExplorerState) -> Actions:
    """What the marks and the editor do. Each action starts with a feature's position."""
    edits: dict[str, Any] = {
        "range": _set_end,
        "grip": _drag_end,
        "level": _allow_level,
        "only_level": _allow_only,
        "direction": _set_direction,
        "allow_missing": _allow_missing,
        "cost": _set_cost,
        "clear_limits": clear,
    }
    return {name: partial(edit, state) for name, edit in edits.items()}


def with_end(ends: Range, end: int, value: float | None) -> list[float | None]:
    """A range with one end typed anew. If that passes the other end, the other one opens.

    A range is moved one end at a time, and the first must not be refused for the second's sake.
    """
    low, high = (ends[0], value) if end else (value, ends[1])
    if low is not None and high is not None and low > high:
        return [None, high] if end else [low, None]
    return [low, high]


def _without(entries: Any, name: str) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key != name}


def toggled(names: Collection[str], name: str, present: bool) -> list[str]:
    """Names with one of them put in or left out."""
    return [other for other in names if other != name] + [name] * present


def _set_range(state: ExplorerState, name: str, ends: list[Any], gesture: Hashable = None) -> None:
    kept = {} if ends == [None, None] else {name: tuple(ends)}
    state.constrain(ranges=_without(state.constraints.ranges, name) | kept, gesture=gesture)


def _set_end(state: ExplorerState, index: int, end: int, text: str) -> None:
    feature = state.model.features[index]
    ends = state.constraints.ranges.get(feature.name, (None, None))
    _set_range(state, feature.name, with_end(ends, end, read_value(feature, text)))


def _drag_end(state: ExplorerState, index: int, end: int, step: Slide) -> None:
    feature = state.model.features[index]
    ends = list(state.constraints.ranges.get(feature.name, (None, None)))
    now = (feature.low, feature.high)[end] if ends[end] is None else ends[end]
    value = slid(state, index, now, step)
    value = feature.high if is_missing(value) else value
    if (other := ends[1 - end]) is not None:
        value = max(value, other) if end else min(value, other)
    ends[end] = value
    with dragging(state, step):
        _set_range(state, feature.name, ends, step.gesture)


def _set_levels(state: ExplorerState, feature: Feature, allowed: Collection[Any]) -> None:
    levels = [level for level in feature.levels if level in allowed]
    kept = {} if len(levels) == feature.n_values else {feature.name: levels}
    state.constrain(levels=_without(state.constraints.levels, feature.name) | kept)


def _allow_level(state: ExplorerState, index: int, place: int, allow: bool) -> None:
    feature = state.model.features[index]
    allowed, level = (
        set(state.constraints.levels.get(feature.name, feature.levels)),
        feature.levels[place],
    )
    _set_levels(state, feature, allowed | {level} if allow else allowed - {level})


def _allow_only(state: ExplorerState, index: int, place: int) -> None:
    feature = state.model.features[index]
    _set_levels(state, feature, {feature.levels[place]})


def _set_direction(state: ExplorerState, index: int, direction: str) -> None:
    name, limits = state.model.names[index], state.constraints
    state.constrain(
        rise_only=toggled(limits.rise_only, name, direction == "rise"),
        fall_only=toggled(limits.fall_only, name, direction == "fall"),
    )


def _allow_missing(state: ExplorerState, index: int, allow: bool) -> None:
    name = state.model.names[index]
    state.constrain(allow_missing=toggled(state.constraints.allow_missing, name, allow))


def _set_cost(state: ExplorerState, index: int, text: str) -> None:
    name, cost = state.model.names[index], read_number(text.strip().removeprefix("×"))
    state.costs = _without(state.costs, name) | ({} if cost is None else {name: cost})


def clear(state: ExplorerState, index: int) -> None:
    """Remove a feature's own limits and its cost; a lock stays."""
    name, limits = state.model.names[index], state.constraints
    cleared = replace(
        limits,
        ranges=_without(limits.ranges, name),
        levels=_without(limits.levels, name),
        rise_only=toggled(limits.rise_only, name, False),
        fall_only=toggled(limits.fall_only, name, False),
        allow_missing=toggled(limits.allow_missing, name, False),
    )
    state.change(constraints=cleared, costs=_without(state.costs, name))
