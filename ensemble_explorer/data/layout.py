"""Finding the table in a grid of cells: its header, and the rows that are data."""

import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..support.errors import DataError
from .cells import TRUE_POINT, Cells
from .headers import (
    TOP_ROWS,
    check_header,
    check_widths,
    column_names,
    has_second_row,
    header_index,
    is_figure,
    without_units,
)

_FAR_ROWS = 10
_EMPTY = pa.scalar("")


@dataclass(frozen=True)
class Column:
    """A named column of text, with each cell's row in the file for messages."""

    name: str
    text: pa.Array
    rows: NDArray[np.integer]

    def quote(self, value: str) -> str:
        """A value with the place where it first stands."""
        row = self.rows[pc.index(self.text, value).as_py()]
        return f"{value.replace(TRUE_POINT, '.')[:60]!r} (row {row}, column {self.name!r})"


def tidy(text: str) -> str:
    """One spelling for text that looks the same."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace(TRUE_POINT, ".")


def find_columns(cells: Cells, header: int | None, notes: list[str]) -> list[Column]:
    """The table's columns. ``header`` counts rows from 1; 0 says that there is none."""
    filled = np.array([_mask(pc.not_equal(column, _EMPTY)) for column in cells.columns], ndmin=2)
    if not filled.any():
        raise DataError("it is empty; give a file with a header and rows.")
    if header is not None and not 0 <= header <= len(cells.widths):
        raise DataError(f"it has no row {header}; --header counts from 1, and 0 means none.")
    top = header_index(cells, filled) if header is None else header - 1
    rows = top + 1 + np.flatnonzero(filled[:, top + 1 :].any(axis=0))
    if top < 0:
        names = [f"column_{number}" for number in range(1, len(filled) + 1)]
    else:
        if header is None and has_second_row(cells, top, rows):
            top, rows = int(rows[0]), rows[1:]
        names = column_names(cells, top, notes)
        # Below a header of two rows, pandas writes the index's name in a row of its own.
        own = cells.row(rows[0]) if top and len(rows) > 1 and filled[:, top - 1].any() else []
        if own and own[0] and not (names[0] or any(own[1:]) or is_figure(own[0])):
            names, rows = [own[0], *names[1:]], rows[1:]
        check_widths(cells, filled, top, rows)
        if header is None:
            check_header(cells, top, rows)
        rows = _without_repeated_header(cells, cells.row(top), rows)
    named = np.array([bool(name) and top >= 0 for name in names])
    used = _without_strays(filled, named, rows, notes)
    if not used.all():
        rows = rows[filled[used].any(axis=0)[rows]]
    rows = without_units(
        cells, top, _without_remarks(cells, rows, notes), notes, ask=header is None
    )
    if not len(rows):
        raise DataError("it has no rows below its header; give a file with data.")
    _check_short_rows(cells, top, rows, notes)
    if top > 0 and filled[:, :top].any():
        notes.append(f"The columns' names are in row {top + 1}.")
    kept = [i for i in np.flatnonzero(used) if named[i] or filled[i, rows].any()]
    unique = _unique([tidy(names[i]) or f"Unnamed: {i}" for i in kept])
    numbers, unbroken = rows + 1, rows[-1] - rows[0] + 1 == len(rows)
    picked = [cells.columns[i] for i in kept]
    return [
        Column(name, text[rows[0] : rows[-1] + 1] if unbroken else text.take(rows), numbers)
        for name, text in zip(unique, picked, strict=True)
    ]


def _mask(flags: pa.Array) -> NDArray[np.bool_]:
    return flags.to_numpy(zero_copy_only=False)


def _without_strays(
    filled: NDArray[np.bool_], named: NDArray[np.bool_], rows: NDArray, notes: list[str]
) -> NDArray[np.bool_]:
    """Which columns are the table's: not a few nameless cells beyond an empty column."""
    used = np.ones(len(named), bool)
    if named.any() and not named[-1]:
        end = np.flatnonzero(named)[-1] + 1
        counts = filled[end:, rows].sum(axis=1)
        used[end:] = ~(np.logical_or.accumulate(counts == 0) & (counts <= max(1, len(rows) / 10)))
        if strays := counts[~used[end:]].sum():
            notes.append(f"Cells that stand apart, right of the table, were left out: {strays}.")
    return used


def _check_short_rows(cells: Cells, top: int, rows: NDArray, notes: list[str]) -> None:
    """Where a row lacks a cell, nothing says which. Without a header, most rows are right."""
    widths = cells.widths[rows]
    usual = cells.widths[top] if top >= 0 else np.bincount(widths).argmax()
    odd = widths < min(usual, widths.max()) if top >= 0 else widths != usual
    if not odd.any():
        return
    row = rows[odd.argmax()]
    start = f"row {row + 1} has {cells.widths[row]} cells, where others have {usual}"
    # Tabs that line the cells up leave holes in the header.
    is_padded = cells.separator == "\t" and top >= 0 and "" in cells.row(top)[1 : usual - 1]
    if cells.separator == " " or is_padded or widths[odd].max() > usual:
        raise DataError(f"{start}; correct it, so that no value slips into another column.")
    notes.append(
        f"{start.capitalize()}, so its last ones were read as missing (short rows: {odd.sum():,})."
    )


def _without_repeated_header(cells: Cells, names: list[str], rows: NDArray) -> NDArray:
    repeats = rows
    for column, name in zip(cells.columns, names, strict=True):
        repeats = repeats[_mask(pc.equal(column, name))[repeats]]
        if not len(repeats):
            return rows
    return np.setdiff1d(rows, repeats) if len(names) > 1 else rows


def _without_remarks(cells: Cells, rows: NDArray, notes: list[str]) -> NDArray:
    """Drop remarks that stand alone in their row from the end."""
    end = len(rows)
    while end > max(1, len(rows) - TOP_ROWS) and len(cells.columns) > 1:
        last, row = rows[end - 1], cells.row(rows[end - 1])
        place, label = next((place, cell) for place, cell in enumerate(row) if cell)
        # Unlike a row of which only a label is known, a remark does not fit in.
        gap = last - rows[end - 2] - 1
        misfit = gap > 0 or cells.widths[last] == 1 or is_figure(cells.row(rows[0])[place])
        if sum(map(bool, row)) > 1 or not misfit:
            break
        is_own = pc.any(pc.equal(cells.columns[place].take(rows[: end - 1]), label)).as_py()
        if (is_figure(label) or is_own) and gap < _FAR_ROWS:
            break
        end -= 1
    if end < len(rows):
        notes.append(f"What stands below the table, from row {rows[end] + 1}, was left out.")
    return rows[:end]


def _unique(names: list[str]) -> list[str]:
    """Tell equal names apart as pandas does, so that models trained through it still fit."""
    repeats: Counter[str] = Counter()
    taken, unique = set(names), []
    for name in names:
        spelled = name
        while repeats[name] and spelled in taken:
            spelled = f"{name}.{repeats[name]}"
            repeats[name] += spelled in taken
        repeats[name] += 1
        taken.add(spelled)
        unique.append(spelled)
    return unique
