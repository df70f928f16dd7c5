"""Input by input: which values can be set, what a change costs, and how far a value may be off."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ...model.features import Feature
from ...model.prices import Price, price_of
from ...model.query import Query
from ...state.explorer import ExplorerState
from ...support.markup import Node, h
from ...support.ordering import reading_order
from ...wording.phrases import counted
from ...wording.typed import read_number, read_value, typed
from ..toolkit.surface import Actions

_MOST_INPUTS, _MOST_CATEGORIES = 16, 40
_PRICE_PARTS = {"up": "Per unit more", "down": "Per unit less", "fixed": "Any change"}


def in_force(state: ExplorerState) -> Query:
    """The question and the limits, with the prices and tolerances of the model's description."""
    return state.query.checked(state.model)


def _sheet(
    state: ExplorerState,
    wanted: str,
    heads: list[str],
    line: Callable[[int, Feature], Any],
    *,
    with_categories: bool = True,
) -> list[Any]:
    """A line for each input that fits the text ``wanted``, with a field for that if it is long."""
    every = [(i, f) for i, f in enumerate(state.model.features) if with_categories or not f.levels]
    fitting = [(i, f) for i, f in every if wanted.strip().casefold() in f.title.casefold()]
    left_out = len(fitting) - _MOST_INPUTS
    return [
        len(every) > _MOST_INPUTS
        and h(
            "input",
            value=wanted,
            placeholder="Narrow the list",
            aria_label="Narrow the list",
            on_input=("narrow",),
        ),
        h(
            ".amounts",
            h(".row.heads", h(".grow"), (h("span", head) for head in heads), aria_hidden=True),
            (line(index, feature) for index, feature in fitting[:_MOST_INPUTS]),
            key=heads[0],
        ),
        left_out > 0
        and h("p.muted.small", f"Type a name for the other {counted(left_out, 'input')}."),
    ]


def _line(title: Any, *fields: Any, key: Any) -> Node:
    name = h("span.grow.clip", title, title=title) if isinstance(title, str) else title
    return h(".row", name, fields, key=key)


def _field(label: str, value: str, *action: Any) -> Node:
    return h("input.short", value=value, aria_label=label, title=label, on_change=action)


def steps(state: ExplorerState, wanted: str) -> list[Any]:
    """Which inputs may change, in what steps, or to which numbers."""
    limits = state.constraints

    def line(index: int, feature: Feature) -> Node:
        name, title = feature.name, feature.title
        tick = h(
            "input",
            type="checkbox",
            checked=limits.may_move(name),
            disabled=name in state.locked,
            aria_label=f"{title} may change",
            on_change=("free", index),
        )
        numbers = "" if feature.levels else ", ".join(map(typed, limits.levels.get(name, ())))
        return _line(
            h("label.check.grow", tick, h("span.clip", title), title=title),
            not feature.levels
            and [
                _field(f"Step of {title}", typed(limits.steps.get(name)), "step", index),
                _field(f"Allowed numbers of {title}", numbers, "numbers", index),
            ],
            key=index,
        )

    hint = "Ticked inputs may change: in steps such as 5, or only to numbers such as 7, 28."
    return [h("p.muted.small", hint), _sheet(state, wanted, ["Step", "Only to"], line)]


def _prices(state: ExplorerState) -> dict[str, Price]:
    return replace(state.query, costs=None).checked(state.model).parsed_prices(state.model)


def prices(state: ExplorerState, wanted: str) -> list[Any]:
    """The price per unit, per category moved to, and for touching an input at all."""
    known = _prices(state)

    def line(index: int, feature: Feature) -> list[Node]:
        title, price = feature.title, known.get(feature.name, Price())
        fields = (
            _field(f"{title}: {label}", typed(getattr(price, part) or None), "price", index, part)
            for part, label in _PRICE_PARTS.items()
            if part == "fixed" or not feature.levels
        )
        lines = [_line(title, fields, key=index)]
        for place in reading_order(feature.levels)[:_MOST_CATEGORIES]:
            level = feature.levels[place]
            label, amount = f"to {feature.format(level)}", typed(price.labels.get(level) or None)
            field = _field(f"{title}: {label}", amount, "price", index, place)
            lines.append(_line(h("span.grow.clip.level", label), field, key=f"{index} {place}"))
        return lines

    hint = "With prices, a target is reached by the cheapest changes. An input without one is free."
    return [h("p.muted.small", hint), _sheet(state, wanted, list(_PRICE_PARTS.values()), line)]


def tolerances(state: ExplorerState, wanted: str) -> list[Any]:
    """How far each number may be off."""
    texts = {
        name: (given if isinstance(given, str) else typed(given or None))
        for name, given in (in_force(state).tolerances or {}).items()
    }
    numeric = [feature.name for feature in state.model.features if not feature.levels]
    shared = {texts.get(name, "") for name in numeric}

    def line(index: int, feature: Feature) -> Node:
        label, text = f"Tolerance of {feature.title}", texts.get(feature.name, "")
        return _line(feature.title, _field(label, text, "tolerance", index), key=index)

    same = shared.pop() if len(shared) == 1 else ""
    hint = (
        "How far a set value may be off, such as 3 or 2%. Searches then allow for the worst case."
    )
    return [
        h("p.muted.small", hint),
        _line(
            h("b.grow", "All inputs"), _field("Tolerance of all", same, "tolerance", None), key=0
        ),
        _sheet(state, wanted, ["Off by ±"], line, with_categories=False),
    ]


def actions(state: ExplorerState) -> Actions:
    """What the fields do. All but "clear_amounts" start with a feature's position."""
    edits: dict[str, Any] = {
        "free": _set_free,
        "step": _set_step,
        "numbers": _set_numbers,
        "price": _set_price,
        "tolerance": _set_tolerance,
        "clear_amounts": _clear,
    }
    return {name: partial(edit, state) for name, edit in edits.items()}


def _with(entries: Mapping[str, Any] | None, name: str, value: Any) -> dict[str, Any]:
    rest = {key: one for key, one in (entries or {}).items() if key != name}
    return rest if value is None else rest | {name: value}


def _set_free(state: ExplorerState, index: int, may_change: bool) -> None:
    names, free = state.model.names, state.constraints.free
    wanted = [
        name
        for place, name in enumerate(names)
        if (may_change if place == index else free is None or name in free)
    ]
    state.constrain(free=None if len(wanted) == len(names) else wanted)


def _set_step(state: ExplorerState, index: int, text: str) -> None:
    feature = state.model.features[index]
    step = read_number(text, feature.unit)
    state.constrain(steps=_with(state.constraints.steps, feature.name, step))
    if step is None and feature.name in state.constraints.steps:
        state.tell(f"The step of {feature.title} is part of the model; type another to replace it.")


def _set_numbers(state: ExplorerState, index: int, text: str) -> None:
    feature, limits = state.model.features[index], state.constraints
    # A comma separates numbers, unless these are so large that the page groups their thousands.
    comma = r",(?!\d{3}\b)" if max(abs(feature.low), abs(feature.high)) >= 10_000 else ","
    words = re.split(rf"[;\s]+|{comma}", text.strip().removesuffix(feature.unit))
    numbers = [read_value(feature, word) for word in words if word] or None
    steps = _with(limits.steps, feature.name, None) if numbers else limits.steps
    state.constrain(levels=_with(limits.levels, feature.name, numbers), steps=steps)


def _lay_over(state: ExplorerState, key: str, entries: dict[str, Any]) -> None:
    """Set some features' prices or tolerances. None takes one away, even a described one."""
    model, kind = state.model, key.removesuffix("s")
    given = getattr(state.question, key)
    described = [feature.name for feature in model.features if getattr(feature, kind) is not None]
    # An empty dict has turned the described ones off, and they must not come back unasked.
    merged = dict.fromkeys(described, 0) if given == {} else dict(given or {})
    for name, value in entries.items():
        merged = _with(merged, name, 0 if value is None and name in described else value)
    if not any(merged.values()) and merged.keys() >= set(described):
        merged = {}
    part: dict[str, Any] = {key: merged if merged or described else None}
    state.question = replace(state.question, **part)


def _set_price(state: ExplorerState, index: int, part: str | int, text: str) -> None:
    feature = state.model.features[index]
    old = _prices(state).get(feature.name, Price())
    parts = {key: getattr(old, key) for key in _PRICE_PARTS}
    parts |= {str(level): amount for level, amount in old.labels.items()}
    parts[part if isinstance(part, str) else str(feature.levels[part])] = read_number(text)
    given = {key: amount for key, amount in parts.items() if amount}
    price_of(feature, given)
    _lay_over(state, "prices", {feature.name: given or None})


def _set_tolerance(state: ExplorerState, index: int | None, text: str) -> None:
    features, text = state.model.features, text.strip().removeprefix("±")
    chosen = [f for f in features if not f.levels] if index is None else [features[index]]
    entries = {
        f.name: text if text.endswith("%") else read_number(text, f.unit) or None for f in chosen
    }
    _lay_over(state, "tolerances", entries)


def _clear(state: ExplorerState, kind: str) -> None:
    if kind == "Steps":
        state.constrain(steps={})
    else:
        key = "prices" if kind == "Prices" else "tolerances"
        _lay_over(state, key, dict.fromkeys(state.model.names))
