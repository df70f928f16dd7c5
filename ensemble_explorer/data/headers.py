"""Telling a table's header from titles, units and data."""

import re
from collections import Counter
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..support.errors import DataError, listing
from .cells import TRUE_POINT, Cells
from .missing import MARKERS, WEAK_MARKERS

TOP_ROWS = 50

_NO_VALUE = frozenset((*MARKERS, *WEAK_MARKERS))
_NUMBER_OR_DATE = re.compile(
    rf"[-+−($€£]*[.,]?\d[-\d.,/:' \xa0\u202f{TRUE_POINT}eE+T%)]*(?:[€£$]|(?<=\s)[^\W\d]{{1,3}})?"
)
# Unlike a name, a unit is in brackets, holds a sign or a power, or is a few letters.
_SURE_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%°²³µ$€£].*|-*")


def header_index(cells: Cells, filled: NDArray[np.bool_]) -> int:
    """The first row that is about as full as any near the top; titles fill few cells."""
    rows = np.flatnonzero(filled.any(axis=0))[:TOP_ROWS]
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
    first = int(full[0])
    # The commas in a title may make more cells than the table has.
    below = rows[rows > first]
    is_title = len(below) > 2 and counts[rows == first] > counts[rows > first].max()
    if is_title and cells.widths[first] > cells.widths[below].max():
        names = cells.row(below[0])[: cells.widths[below[0]]]
        if all(names[1:]) and not _has_figure(names) and _has_figure(cells.row(below[1])):
            return int(below[0])
    # Each row of a header of two may be as sparse as a title.
    if first >= 2 and _has_figure(cells.row(first)) and filled[:, first - 1].sum() > 1:
        both = filled[:, first - 2] | filled[:, first - 1]
        if both[filled[:, first]].all() and not _has_figure(cells.row(first - 1)):
            return first - 1
    return first


def has_second_row(cells: Cells, top: int, rows: NDArray) -> bool:
    """Whether the next row tells apart columns that share a heading, or have none."""
    if len(rows) < 2 or rows[0] != top + 1 or _has_figure(lower := cells.row(top + 1)):
        return False
    upper, kinds = cells.row(top), _kinds(cells, rows[1:])
    return any(
        figures and below not in _NO_VALUE and (not above or above in upper[:place])
        for place, (above, below, (figures, _)) in enumerate(zip(upper, lower, kinds, strict=True))
    )


def column_names(cells: Cells, top: int, notes: list[str]) -> list[str]:
    """The header's names. Headings in the row above fill its gaps, and tell equal names apart."""
    names = cells.row(top)
    upper = cells.row(top - 1) if top else []
    counts = Counter(names)
    if sum(map(bool, upper)) < 2 or cells.widths[top - 1] != cells.widths[top]:
        return names
    spread = [*accumulate(upper, lambda left, heading: heading or left, initial="")][1:]
    joined = [
        f"{heading} {name}".strip() if name and counts[name] > 1 else name or above
        for name, above, heading in zip(names, upper, spread, strict=True)
    ]
    if joined != names:
        notes.append(f"The headings in row {top} complete the names below them.")
    return joined


def check_widths(cells: Cells, filled: NDArray[np.bool_], top: int, rows: NDArray) -> None:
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
    first = pa.array(rows[:TOP_ROWS])
    samples = [list(filter(None, column.take(first).to_pylist())) for column in cells.columns]
    return [(2 * sum(map(is_figure, sample)) > len(sample), sample) for sample in samples]


def is_figure(cell: str) -> bool:
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def _has_figure(row: list[str]) -> bool:
    return any(map(is_figure, row))


def check_header(cells: Cells, top: int, rows: NDArray) -> None:
    """Ask where the row that was taken for the header may be none, or be split wrongly."""
    _check_separator(cells, top, rows)
    names, kinds = cells.row(top), _kinds(cells, rows)
    over_figures = [name for name, (figures, _) in zip(names, kinds, strict=True) if figures]
    if over_figures:
        words = [name for name in over_figures if name not in _NO_VALUE]
        is_data = bool(words) and all(map(is_figure, words))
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
    if len(cells.columns) == 1 and cells.separator not in ("", " ") and len(rows):
        lines = [cells.row(index)[0].split() for index in [top, *rows[:5]]]
        if all(len(line) == len(lines[0]) > 1 for line in lines) and _has_figure(lines[-1][1:]):
            raise DataError("spaces seem to separate its cells; say so with --separator ' '.")
    for other in ";\t" if cells.separator == "," and len(rows) else "":
        if all(other in "".join(cells.row(index)) for index in [top, *rows[:5]]):
            raise DataError(
                f"both {cells.separator!r} and {other!r} could separate its cells; "
                "choose with --separator."
            )


def without_units(cells: Cells, top: int, rows: NDArray, notes: list[str], *, ask: bool) -> NDArray:
    """Drop a first row that has words above the numbers, and is not a case without values."""
    if len(rows) < 3 or _has_figure(row := cells.row(rows[0])):
        return rows
    kinds = _kinds(cells, rows[1:])
    units = [cell for cell, (figures, _) in zip(row, kinds, strict=True) if figures and cell]
    labels = [cell for cell in row if cell not in (*units, "", "-")]
    recurs = any(
        cell in labels and cell in sample for cell, (_, sample) in zip(row, kinds, strict=True)
    )
    if recurs or not units or (labels and not set(units) - _NO_VALUE):
        return rows
    if ask and _may_be_names(row, units, labels, kinds):
        raise DataError(
            f"both row {top + 1} and row {rows[0] + 1} ({listing(filter(None, row), 3)}) could "
            f"hold the columns' names; choose with --header {top + 1} or --header {rows[0] + 1}."
        )
    if ask and labels and len(set(units)) == 1:
        return rows
    notes.append(f"Row {rows[0] + 1} ({listing(filter(None, row), 3)}) was taken for units.")
    return rows[1:]


def _may_be_names(
    row: list[str], units: list[str], labels: list[str], kinds: list[tuple[bool, list[str]]]
) -> bool:
    names = [cell for cell, (_, sample) in zip(row, kinds, strict=True) if sample]
    if len(set(names)) < len(names) or not all(names) or len(names) < 2:
        return False
    sure = sum(bool(_SURE_UNIT.fullmatch(cell)) for cell in names)
    return 2 * sure < len(names) and (bool(labels) or max(map(len, units)) > 3)
