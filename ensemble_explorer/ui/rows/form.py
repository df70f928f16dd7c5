"""The question about a table: which rows, what goal, and what may change."""

import base64
from collections.abc import Iterator
from typing import Any

from ...advice.rows.relative import reaches_of
from ...data.tables import TABLE_SUFFIXES
from ...model.constraints import NO_LIMITS
from ...model.features import Feature
from ...model.prices import price_of
from ...state.rows import GOALS, MAX_BYTES, RowsState
from ...support.errors import DataError
from ...support.icons import icon
from ...support.markup import Node, h
from ...wording.phrases import counted
from ...wording.typed import read_number, read_prediction, typed, typed_prediction
from ..toolkit.elements import checkbox, select
from ..toolkit.surface import Actions

_GOAL_WORDS = ("at most", "at least", "as low as possible", "as high as possible")
_MOST_LISTED, _MOST_GROUPS = 60, 50


class Form:
    """The elements and actions that edit a `RowsState`."""

    def __init__(self, rows: RowsState) -> None:
        self._rows, self._model = rows, rows.explorer.model
        self._sought = ""

    def actions(self) -> Actions:
        rows = self._rows
        return {
            "load": lambda name, encoded: rows.load(str(name), base64.b64decode(encoded)),
            "kind": lambda is_policy: rows.param.update(is_policy=bool(is_policy)),
            "goal": lambda goal: rows.param.update(goal=goal if goal in GOALS else rows.goal),
            "target": lambda text: rows.param.update(target=read_prediction(self._output, text)),
            "by": lambda name: rows.param.update(by=str(name)),
            "seek": lambda text: setattr(self, "_sought", str(text)),
            "free": self._set_free,
            "all": lambda is_free: rows.param.update(free=list(self._model.names) * bool(is_free)),
            "price": self._set_price,
            "move": self._set_move,
            "ask": rows.ask,
            "cancel": rows.cancel,
        }

    @property
    def _output(self) -> Any:
        return self._model.output_info[self._rows.explorer.output_index]

    def _set_free(self, name: str, is_free: bool) -> None:
        others = [other for other in self._rows.free if other != name]
        self._rows.free = others + [self._model.feature(name).name] * bool(is_free)

    def _set_price(self, name: str, text: str) -> None:
        feature, price = self._model.feature(name), _read_price(text)
        prices = {other: own for other, own in self._rows.prices.items() if other != name}
        if price is not None:
            price_of(feature, price)
            prices[name] = price
        self._rows.prices = prices

    def _set_move(self, name: str, side: int, text: str) -> None:
        number = read_number(text.strip().removesuffix("%"), self._model.feature(name).unit)
        ends = list(self._rows.relative.get(name, (None, None)))
        share = "%" * text.strip().endswith("%")
        ends[bool(side)] = (
            None if number is None else f"{'+' if side else '-'}{typed(abs(number))}{share}"
        )
        reaches_of(self._model, NO_LIMITS, {name: (ends[0], ends[1])})
        relative = {other: own for other, own in self._rows.relative.items() if other != name}
        self._rows.relative = relative | ({name: ends} if any(ends) else {})

    def render(self) -> Node:
        rows = self._rows
        kinds = [
            h("button.grow", words, aria_pressed=rows.is_policy == kind, on_click=("kind", kind))
            for kind, words in [(False, "Row by row"), (True, "All rows alike")]
        ]
        return h(
            ".sheet.form",
            h(".stack", self._table(), h(".choices", kinds), self._goal()),
            self._features(),
            self._footer(),
        )

    def _table(self) -> Node:
        table, accept = self._rows.table, ",".join(TABLE_SUFFIXES)
        name = h(".grow.muted", "No table yet")
        if table:
            size = h(".muted.small", counted(len(table.rows), "row"))
            name = h(".grow", h("h3.clip", table.name, title=table.name), size)
        return h(
            ".row",
            name,
            h("button", icon("upload"), "Open a table", data_chooses=True),
            h("input", type="file", accept=accept, hidden=True, data_limit=MAX_BYTES),
        )

    def _goal(self) -> Iterator[Node]:
        rows, output = self._rows, self._output
        goals = list(zip(GOALS, _GOAL_WORDS, strict=True))[2 * rows.is_policy :]
        chosen = rows.direction if rows.is_policy else rows.goal
        target = [
            h(
                "input.short",
                value=typed_prediction(output, rows.target),
                aria_label="Value to reach",
                on_change=("target",),
            ),
            h("span.muted", "%" if output.probability else output.unit),
        ]
        yield h("h3.clip", output.quantity, ", on average" * rows.is_policy, title=output.quantity)
        choice = select("Goal for the table", goals, chosen, on_change=("goal",))
        yield h(".row.goal", choice, target if rows.has_target else None)
        if rows.is_policy and rows.table:
            kinds = rows.table.rows.head(2_000).nunique()
            names = [
                name
                for name in kinds.index[kinds.between(2, _MOST_GROUPS)]
                if name not in rows.free
            ]
            groups = [("", "The same for every row"), *((n, f"One for each {n}") for n in names)]
            yield select("Groups", groups, rows.by, on_change=("by",))

    def _features(self) -> list[Any]:
        free, features, sought = self._rows.free, self._model.features, self._sought.casefold()
        found = [f for f in features if f.name in free or sought in f.title.casefold()]
        if len(found) > _MOST_LISTED:
            found = sorted(found, key=lambda feature: feature.name not in free)[:_MOST_LISTED]
        toggle = h("button.link", "None" if free else "All", on_click=("all", not free))
        seek = h(
            "input",
            type="search",
            placeholder="Find an input",
            aria_label="Find an input",
            on_input=("seek",),
        )
        return [
            h(".row", h("h3.grow", "What may change"), toggle),
            seek if len(features) > _MOST_LISTED else None,
            h("ul.levers", map(self._feature, found)),
        ]

    def _feature(self, feature: Feature) -> Node:
        rows, name = self._rows, feature.name
        tick = checkbox(feature.title, name in rows.free, on_change=("free", name))
        fields = []
        if name in rows.free and not rows.is_policy:
            words = "Cost of a change" if feature.levels else f"Cost per {feature.unit or 'unit'}"
            hint = "One price, or one per label: Gold: 80; Silver: 20" if feature.levels else None
            is_priced = name in (rows.explorer.question.prices or ()) or feature.price is not None
            empty = "as set" if is_priced else ""
            price = _typed_price(rows.prices.get(name))
            fields.append(_field(feature, words, price, ("price", name), empty, hint))
        if name in rows.free and not feature.levels:
            ends = rows.relative.get(name, (None, None))
            hint = "From each row's own value, such as 5 or 20%"
            for side, words in enumerate(["Down by", "Up by"]):
                text = (ends[side] or "")[1:]
                fields.append(_field(feature, words, text, ("move", name, side), "any", hint))
        return h("li", tick, h(".fields", fields) if fields else None, key=name)

    def _footer(self) -> Node:
        rows = self._rows
        if not rows.task:
            words = "Find one setting for all" if rows.is_policy else "Advise every row"
            return h("button.primary", words, on_click=("ask",), disabled=rows.table is None)
        share = None if rows.share is None else f"{rows.share:.3f}"
        return h(
            ".row",
            h(
                ".grow",
                h(".small.muted", f"{rows.task}…"),
                h("progress", value=share, key=share is None),
            ),
            h("button", "Cancel", on_click=("cancel",)),
        )


def _field(
    feature: Feature, words: str, text: str, action: tuple[Any, ...], empty: str, hint: str | None
) -> Node:
    label = f"{feature.title}: {words}"
    field = h("input", value=text, placeholder=empty, aria_label=label, on_change=action)
    return h("label", h("span.small.muted.clip", words), field, title=hint)


def _read_price(text: str) -> Any:
    if ":" not in text:
        return read_number(text)
    parts = [part.rpartition(":") for part in text.split(";") if part.strip()]
    if not all(label.strip() and amount.strip() for label, _, amount in parts):
        raise DataError("Write prices by label like this: Gold: 80; Silver: 20")
    return {label.strip(): read_number(amount) for label, _, amount in parts}


def _typed_price(price: Any) -> str:
    if isinstance(price, dict):
        return "; ".join(f"{label}: {typed(amount)}" for label, amount in price.items())
    return typed(price)
