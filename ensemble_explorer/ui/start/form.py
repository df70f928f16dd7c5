"""The form in which a visitor checks their files and says what to make of them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from ...support.icons import icon
from ...support.markup import Node, h
from ..toolkit.elements import checkbox, icon_button, select
from .draft import Draft
from .reading import KEEP_LABEL, TASK_LABEL, is_number, preview, reading_fields

if TYPE_CHECKING:
    from ...server.uploads import Record

TASKS = {"": "Automatic", "regression": "A number", "classification": "A category"}

_DIRECTIONS = [("", "Any effect"), ("raises", "Only raises"), ("lowers", "Only lowers")]


def status(draft: Draft) -> Node | None:
    """What went wrong, or what is being waited for."""
    if draft.problem:
        return h("p.row.problem", icon("warning"), draft.problem, role="alert", key="problem")
    if draft.busy:
        return h("p.row.muted", h("progress"), draft.busy, role="status", key="busy")
    return None


def form(draft: Draft, record: Record) -> Node:
    """The files, the table as read, the choices and the button."""
    files, table = draft.files, draft.table
    trains = "model" not in files
    shape = "" if table is None else f"{len(table):,} rows, {table.shape[1]:,} columns"
    rows = (
        h(
            "div.row",
            h("span.badge", kind.title()),
            h("div.row.wrap.grow", h("b.clip", path.name), kind == "table" and h(".muted", shape)),
            icon_button("close", f"Remove the {kind}", on_click=("remove", kind)),
            key=kind,
        )
        for kind, path in files.items()
    )
    # Not `disabled`, which would take the keyboard's focus away while the work runs.
    words = "Train and open" if trains else "Open"
    button = h("button.primary", words, aria_disabled=not draft.can_open, on_click="open")
    return h(
        "div.sheet.stack.form",
        rows,
        table is not None and preview(table),
        "table" in files and reading_fields(record.reading, unfolded=draft.was_unreadable),
        table is not None
        and (_training(draft, table, record) if trains else _given(draft, record)),
        status(draft),
        h(
            "div.row.wrap",
            button,
            draft.busy == "Training…" and h("button", "Cancel", on_click="cancel"),
            "table" not in files
            and h("span.muted.small", "Add its table for real ranges and realistic advice."),
            key="go",
        ),
        key="form",
    )


def _given(draft: Draft, record: Record) -> Node:
    options = [("", "Not stated"), *((name, name) for name in draft.columns)]
    chosen = record.outcomes if record.outcomes in draft.columns else ""
    choice = select("Real outcomes", options, chosen, on_change="outcomes")
    return h("label.row", h("b", "Real outcomes"), choice, key="outcomes")


def _training(draft: Draft, table: pd.DataFrame, record: Record) -> Iterator[Node]:
    targets = draft.targets
    others = [name for name in draft.columns if name not in targets]

    def target(place: int, chosen: str) -> Node:
        blank = "Not this one" if chosen else "Add another…" if place else "Choose a column…"
        names = [name for name in draft.columns if name == chosen or name not in targets]
        options = [("", blank)] * (place > 0 or not chosen) + [(name, name) for name in names]
        label = f"Target {place + 1}" if place else "Predict"
        return select(label, options, chosen, on_change=("target", place), key=f"target{place}")

    choices = (target(place, name) for place, name in enumerate([*targets, ""]))
    yield h("div.row.wrap", h("b", "Predict"), choices, key="targets")

    def column(name: str) -> Node:
        is_used = name not in record.excluded
        direction = record.directions.get(name, "")
        return h(
            "div.row.column",
            checkbox(name, is_used, on_change=("use", name)),
            is_used
            and is_number(table[name])
            and select(f"Effect of {name}", _DIRECTIONS, direction, on_change=("direction", name)),
            key=name,
        )

    left_out = sum(name in record.excluded for name in others)
    yield h(
        "details",
        h("summary", "Columns to learn from", bool(left_out) and f" ({left_out} left out)"),
        h("p.small.muted", "If more of an input can only raise or lower the outcome, say so."),
        h("div.fields.columns", map(column, others)),
        h(
            "div.row.wrap.overrides",
            checkbox(
                f"{KEEP_LABEL}, even one that looks like an identifier or restates the outcome",
                record.keeps_all,
                on_change="keep",
            ),
            h(
                "label.row",
                TASK_LABEL,
                select(TASK_LABEL, TASKS.items(), record.task, on_change="task"),
            ),
        ),
        key="columns",
    )
