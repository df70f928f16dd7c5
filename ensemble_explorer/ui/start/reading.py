"""`read_table`'s options as fields of a form, and the table as it was read."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from ...support.errors import DataError
from ...support.markup import Node, h
from ..toolkit.elements import select

KEEP_LABEL, TASK_LABEL = "Use every ticked column", "Kind of outcome"

_PREVIEW_ROWS, _PREVIEW_COLUMNS, _LONGEST_CELL = 5, 100, 40


class _Field(NamedTuple):
    label: str
    choices: Mapping[str, Any] = {}
    example: str = ""  # Of several values, for a field that takes them.


_FIELDS = {
    "decimal": _Field("Decimal mark", {"Point (1.5)": ".", "Comma (1,5)": ","}),
    "day_first": _Field("Dates", {"Day first": True, "Month first": False}),
    "header": _Field("Header", {"None": 0} | {f"Row {row}": row for row in range(1, 21)}),
    "separator": _Field("Separator", {"Comma": ",", "Semicolon": ";", "Tab": "\t", "Space": " "}),
    "sheet": _Field("Sheet"),
    "encoding": _Field("Encoding"),
    "missing": _Field("Missing", example="-999, unknown"),
    "real": _Field("Real values", example="999, 9999"),
    "labels": _Field("Columns kept as text", example="zip, code"),
    "keep_totals": _Field("Rows of totals", {"Are data": True}),
}


def parsed(option: str, text: str) -> Any:
    """The value of an option from its field's text; None leaves it to the reader."""
    if option not in _FIELDS:
        raise DataError(f"There is no reading option {option!r}; reload the page.")
    field = _FIELDS[option]
    if field.choices:
        return field.choices.get(text)
    if not field.example:
        return text.strip() or None
    # A comma between digits is part of a number, and semicolons let any value hold one.
    values = text.split(";") if ";" in text else re.split(r"(?<!\d),|,(?!\d)", text)
    return [value.strip() for value in values if value.strip()] or None


def naming_fields(message: str) -> str:
    """A message with this page's fields in place of the command's options."""
    labels = {name.replace("_", "-"): field.label for name, field in _FIELDS.items()}
    labels |= {"keep": KEEP_LABEL, "task": TASK_LABEL}

    def named(flag: re.Match[str]) -> str:
        return f"“{labels[flag[1]]}”{flag[2] and ' = '}" if flag[1] in labels else flag[0]

    return re.sub(r"--([a-z-]+)(=?)", named, message.replace(" or --month-first", ""))


def reading_fields(options: Mapping[str, Any], *, unfolded: bool) -> Node:
    """The fields, which call the action "reading"."""
    fields = (
        h("label.stack", h("span.small.muted", field.label), _control(name, options.get(name)))
        for name, field in _FIELDS.items()
    )
    summary = h("summary", "How the table is read")
    return h("details", summary, h("div.fields", fields), open=unfolded, key="reading")


def _control(name: str, value: Any) -> Node:
    field, action = _FIELDS[name], ("reading", name)
    if field.choices:
        chosen = next((text for text, choice in field.choices.items() if choice == value), "")
        options = [("", "Automatic"), *((text, text) for text in field.choices)]
        return select(field.label, options, chosen, on_change=action)
    if isinstance(value, list):
        # Shown with semicolons, so that the visitor sees where it was split.
        value = "; ".join(value) + (";" if len(value) == 1 and "," in value[0] else "")
    hint = f"e.g. {field.example}" if field.example else "Automatic"
    return h("input", value=value or "", placeholder=hint, on_change=action)


def preview(table: pd.DataFrame) -> Node:
    """The first rows, what each column was taken for, and the reader's notes."""
    columns = [column for _, column in table.iloc[:, :_PREVIEW_COLUMNS].items()]
    tags = [".number" if is_number(column) else "" for column in columns]
    head = (
        h(f"th{tag}", h("b", column.name), h("span", _kind(column)), scope="col")
        for column, tag in zip(columns, tags, strict=True)
    )
    rows = (
        h("tr", (_cell(column.iloc[row], tag) for column, tag in zip(columns, tags, strict=True)))
        for row in range(min(len(table), _PREVIEW_ROWS))
    )
    notes = [naming_fields(note) for note in table.attrs.get("notes", [])]
    if table.shape[1] > _PREVIEW_COLUMNS:
        notes.append(f"Only the first {_PREVIEW_COLUMNS} columns are shown here.")
    return h(
        "div.stack",
        h(
            "div.preview",
            h("table", h("thead", h("tr", head)), h("tbody", rows)),
            role="region",
            aria_label="The table as read",
            tabindex="0",
        ),
        bool(notes) and h("ul.notes.small", (h("li", note) for note in notes)),
        key="preview",
    )


def is_number(column: pd.Series) -> bool:
    """Whether a column has a more and a less."""
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def _kind(column: pd.Series) -> str:
    if is_numeric_dtype(column):
        kind = "numbers" if is_number(column) else "yes or no"
    else:
        kind = "dates" if is_datetime64_any_dtype(column) else "text"
    gaps = int(column.isna().sum())
    return f"{kind}, {gaps:,} missing" if gaps else kind


def _cell(value: Any, tag: str) -> Node:
    if pd.isna(value) is True:
        return h(f"td.muted{tag}", h("i", "missing"))
    if isinstance(value, pd.Timestamp):
        # In words and without separators, so that a swapped day or a misread mark shows.
        text = f"{value.day} {value:%b %Y %H:%M}".removesuffix(" 00:00")
    else:
        text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return h(f"td{tag}", text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…")
