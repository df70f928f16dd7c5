"""Finding the table in a grid of cells: its header, and the rows that are data."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..support.errors import DataError
from .cells import TRUE_POINT, Cells
from .missing import MARKERS, WEAK_MARKERS

_TOP_ROWS = 50
_NO_VALUE = frozenset((*MARKERS, *WEAK_MARKERS))
_NUMBER_OR_DATE = re.compile(rf"[-+−($€£]*[.,]?\d[-\d.,/:' \xa0\u202f{TRUE_POINT}eE+T%)]*")
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|soma|gesamt|итого)\W*", re.IGNORECASE
)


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


def find_columns(cells: Cells, header: int | None) -> list[Column]:
    """The table's columns. ``header`` counts rows from 1; 0 says that there is none."""
    filled = np.array([_mask(pc.not_equal(column, "")) for column in cells.columns], ndmin=2)
    if not filled.any():
        raise DataError("it is empty; give a file with a header and rows.")
    if header is not None and not 0 <= header <= len(cells.widths):
        raise DataError(f"it has no row {header}; --header counts from 1, and 0 means none.")
    top = _header_index(cells, filled) if header is None else header - 1
    rows = top + 1 + np.flatnonzero(filled[:, top + 1 :].any(axis=0))
    if top < 0:
        names = [f"column_{number}" for number in range(1, len(filled) + 1)]
    else:
        names = cells.row(top)
        _check_widths(cells, filled, top, rows)
        if header is None:
            _check_separator(cells, top, rows)
            _check_is_header(cells, top, rows)
        rows = _without_repeated_header(cells, names, rows)
    rows = _without_units(cells, _without_footer(cells, rows))
    if not len(rows):
        raise DataError("it has no rows below its header; give a file with data.")
    kept = [i for i, name in enumerate(names) if (name and top >= 0) or filled[i, rows].any()]
    unique = _unique([tidy(names[i]) or f"Unnamed: {i}" for i in kept])
    numbers, unbroken = rows + 1, rows[-1] - rows[0] + 1 == len(rows)
    picked = [cells.columns[i] for i in kept]
    return [
        Column(name, text[rows[0] : rows[-1] + 1] if unbroken else text.take(rows), numbers)
        for name, text in zip(unique, picked, strict=True)
    ]


def _mask(flags: pa.Array) -> NDArray[np.bool_]:
    return flags.to_numpy(zero_copy_only=False)


def _header_index(cells: Cells, filled: NDArray[np.bool_]) -> int:
    """The first row that is about as full as any near the top; titles fill few cells."""
    rows = np.flatnonzero(filled.any(axis=0))[:_TOP_ROWS]
    top = filled[:, rows]
    top = top[top.any(axis=1)]
    # An index column has no name.
    counts = 1 + top[1:].sum(axis=0)
    full = rows[counts >= 0.75 * counts.max()]
    # Above a narrow table even a title is full, but then an empty row sets it apart.
    for row, below in pairwise(full[:6]):
        after_gap = row - 1 not in rows
        if after_gap and not _has_figure(cells.row(row)) and _has_figure(cells.row(below)):
            return int(row)
    return int(full[0])


def _check_widths(cells: Cells, filled: NDArray[np.bool_], top: int, rows: NDArray) -> None:
    beyond = filled[cells.widths[top] :].any(axis=0)[rows]
    if beyond.any():
        raise _too_wide(cells, rows[beyond.argmax()], top)


def _too_wide(cells: Cells, row: int, top: int) -> DataError:
    return DataError(
        f"row {row + 1} has {cells.widths[row]} cells, but the header (row {top + 1}) has "
        f"{cells.widths[top]}; put quotes round values that hold {cells.separator!r}, "
        "or use --separator or --header."
    )


def _kinds(cells: Cells, rows: NDArray) -> list[tuple[bool, list[str]]]:
    """For each column, whether its first cells are numbers or dates, and those cells."""
    first = pa.array(rows[:_TOP_ROWS])
    samples = [list(filter(None, column.take(first).to_pylist())) for column in cells.columns]
    return [(2 * sum(map(_is_figure, sample)) > len(sample), sample) for sample in samples]


def _is_figure(cell: str) -> bool:
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def _has_figure(row: list[str]) -> bool:
    return any(map(_is_figure, row))


def _check_is_header(cells: Cells, top: int, rows: NDArray) -> None:
    names, kinds = cells.row(top), _kinds(cells, rows)
    over_figures = [name for name, (figures, _) in zip(names, kinds, strict=True) if figures]
    if over_figures:
        words = [name for name in over_figures if name not in _NO_VALUE]
        is_data = bool(words) and all(map(_is_figure, words))
    else:
        # A header may be repeated once in the sample, where files were joined.
        recurring = [sample.count(name) > 1 for name, (_, sample) in zip(names, kinds, strict=True)]
        is_data = 2 * sum(recurring) > len(names)
    if is_data:
        if top and 1 < cells.widths[top - 1] < cells.widths[top]:
            raise _too_wide(cells, top, top - 1)
        raise DataError(
            f"row {top + 1} looks like data, so the file seems to have no header; use --header 0 "
            f"to number the columns, or --header {top + 1} if that row does name them."
        )


def _check_separator(cells: Cells, top: int, rows: NDArray) -> None:
    for other in ";\t" if cells.separator == "," and len(rows) else "":
        if all(other in "".join(cells.row(index)) for index in [top, *rows[:5]]):
            raise DataError(
                f"both {cells.separator!r} and {other!r} could separate its cells; "
                "choose with --separator."
            )


def _without_repeated_header(cells: Cells, names: list[str], rows: NDArray) -> NDArray:
    repeats = rows
    for column, name in zip(cells.columns, names, strict=True):
        repeats = repeats[_mask(pc.equal(column, name))[repeats]]
        if not len(repeats):
            return rows
    return np.setdiff1d(rows, repeats) if len(names) > 1 else rows


def _without_footer(cells: Cells, rows: NDArray) -> NDArray:
    """Drop a totals row, and remarks that stand alone in their row, from the end."""
    for _ in range(_TOP_ROWS):
        if len(rows) < 2 or len(cells.columns) < 2:
            break
        row = cells.row(rows[-1])
        place, label = next((place, cell) for place, cell in enumerate(row) if cell)
        # Unlike a row of which only a label is known, a remark does not fit in.
        misfit = rows[-1] > rows[-2] + 1 or cells.widths[rows[-1]] == 1
        misfit |= _is_figure(cells.row(rows[0])[place])
        is_remark = misfit and sum(map(bool, row)) == 1 and not _is_figure(label)
        if not (is_remark or _TOTAL.fullmatch(label)):
            break
        if pc.any(pc.equal(cells.columns[place].take(rows[:-1]), label)).as_py():
            break  # One of the column's own labels.
        rows = rows[:-1]
    return rows


def _without_units(cells: Cells, rows: NDArray) -> NDArray:
    """Drop a first row that has words above the numbers, and is not a case without values."""
    if len(rows) < 3 or _has_figure(row := cells.row(rows[0])):
        return rows
    kinds = _kinds(cells, rows[1:])
    units = [cell for cell, (figures, _) in zip(row, kinds, strict=True) if figures and cell]
    has_labels = sum(cell not in ("", "-") for cell in row if cell not in units)
    is_units = len(set(units) - _NO_VALUE) > 1 or (units and not has_labels)
    return rows[1:] if is_units else rows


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
