"""The field in which a feature's value is typed or chosen."""

import math
from typing import Any

from ...model.features import Feature, Value, is_missing
from ...state.explorer import ExplorerState
from ...support.markup import Node, h
from ...support.ordering import in_reading_order
from ...wording.typed import read_value
from ..toolkit.elements import select
from ..toolkit.surface import Actions

_MOST_CHOICES = 100


def _choices(feature: Feature) -> list[Value]:
    """The values that a drop-down list offers; none if the feature is typed."""
    if feature.levels:
        return in_reading_order(feature.levels) if feature.n_values <= _MOST_CHOICES else []
    labelled = feature.whole and feature.high - feature.low < len(feature.value_labels)
    return sorted(feature.value_labels) if labelled else []


def value_field(feature: Feature, index: int, value: Value, locked: bool) -> Node:
    """A drop-down list for labels, or else a text field."""
    outside = feature.is_outside(value)
    shared = {
        "disabled": locked,
        "data_outside": outside,
        "title": "Outside the data: the model has seen nothing like it" if outside else None,
    }
    label = f"Value of {feature.title}"
    if values := _choices(feature):
        options: list[tuple[Any, str]] = [
            (place, feature.format(choice)) for place, choice in enumerate(values)
        ]
        if feature.accepts_missing:
            options.append(("missing", "missing"))
        chosen: Any = "missing"
        if value in values:
            chosen = values.index(value)
        elif not is_missing(value):
            options.append((chosen := "other", feature.format(value)))
        return select(label, options, chosen, on_change=("choose", index), **shared)
    text = "" if is_missing(value) else feature.format(value)
    text = text if feature.levels or value in feature.value_labels else text.replace(",", "")
    digits = 2 + math.log10(max(abs(feature.low), abs(feature.high), 1)) + feature.decimals
    return h(
        "input",
        value=text,
        placeholder="missing",
        aria_label=label,
        style=f"--digits:{14 if feature.levels else min(max(5, digits, len(text)), 12):.0f}",
        on_change=("type", index),
        **shared,
    )


def actions(state: ExplorerState) -> Actions:
    """What `value_field` does. Each entry is a gesture of its own, so that cards stay put."""

    def enter(index: int, text: str) -> None:
        feature = state.model.features[index]
        state.move(feature.name, read_value(feature, text), gesture=object())

    def choose(index: int, choice: str) -> None:
        feature = state.model.features[index]
        if choice != "other":
            value = None if choice == "missing" else _choices(feature)[int(choice)]
            state.move(feature.name, value, gesture=object())

    return {"type": enter, "choose": choose}
