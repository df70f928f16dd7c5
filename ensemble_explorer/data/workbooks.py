"""The cells of Excel and OpenDocument files."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..support.errors import DataError, listing, suggestion
from .cells import BLANKS, TRUE_POINT, Cells, check_shape, check_size

# A sheet of more cells than this, and than its file has bytes, is nearly all empty.
_SMALL_AREA = 2_000_000
_MOST_STRAYS = 20
_FAR_ROWS, _FAR_COLUMNS = 1_000, 100

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(
    rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>'
    rb"(?:[^<]|<(?!/?(?:\w+:)?c[\s>]))*+</(?:\w+:)?c>"
)


def workbook_cells(path: Path, sheet: str | None) -> Cells:
    """The cells of one sheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        content, size, notes = _without_far_cells(path.read_bytes())
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(f"it has no sheet {sheet!r}; {suggestion(sheet, book.sheet_names)}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        merges = path.suffix.lower() != ".ods"  # Calamine cannot read those of that format.
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=merges)
            for name in ([sheet] if sheet else visible)
        }
    except BaseException as error:
        # Some damage makes the Rust reader panic, which is no `Exception` and cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        # The last is zipfile's word for an entry that is locked or packed in an unknown way.
        damage = CalamineError | zipfile.BadZipFile | zlib.error | EOFError | RuntimeError
        if not (is_panic or isinstance(error, damage)):
            raise
        raise DataError(f"it is not a readable workbook ({error}); save it again.") from None
    chosen = _main_sheet(sheets)
    if sum(found.height > 0 for found in sheets.values()) > 1:
        notes.append(f"The sheet {chosen!r} was read, which holds most of the cells.")
    found = sheets[chosen]
    height, width = (end + 1 for end in found.end or (0, 0))
    check_shape(height, width)
    if height * width > max(_SMALL_AREA, size):
        raise _too_sparse(height, width)
    rows = found.to_python(skip_empty_area=False)
    if merges:
        _fill_merged(rows, found.merged_cell_ranges)
    columns = [
        pc.utf8_trim(pa.array(map(_cell_text, column), pa.string()), BLANKS)
        for column in zip(*rows, strict=True)
    ]
    return Cells(columns, np.full(len(rows), len(columns)), notes=tuple(notes))


def _main_sheet(sheets: dict[str, Any]) -> str:
    if not sheets:
        raise DataError("it has no visible sheet; save it again.")
    sizes = {name: found.height * found.width for name, found in sheets.items()}
    chosen = max(sizes, key=sizes.__getitem__)
    if sizes[chosen] < sum(sizes.values()) * 2 / 3:
        tables = listing(name for name, size in sizes.items() if size)
        raise DataError(f"the sheets {tables} all hold data; choose one with --sheet.")
    return chosen


def _too_sparse(height: int, width: int) -> DataError:
    return DataError(
        f"stray cells reach to row {height:,} and column {width:,}, far outside its table; "
        "delete them, or copy the table to a new workbook."
    )


def _without_far_cells(content: bytes) -> tuple[bytes, int, list[str]]:
    """The workbook, its unpacked size, and notes.

    Calamine allocates the whole rectangle around a sheet's cells, so one far cell would cost
    gigabytes before we could see it.
    """
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content, len(content), []
    notes, mended = list[str](), {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(size := sum(entry.file_size for entry in archive.infolist()))
        for entry in archive.infolist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry.filename):
                with archive.open(entry) as file:
                    extent = _EXTENT.search(file.read(4_096))
                area = _column_number(extent[1]) * int(extent[2]) if extent else np.inf
                if area > max(_SMALL_AREA, entry.file_size):
                    mended[entry.filename] = _trimmed(archive.read(entry), notes)
        if not notes:
            return content, size, []
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, mended.get(name) or archive.read(name))
    return packed.getvalue(), size, notes


def _trimmed(sheet: bytes, notes: list[str]) -> bytes:
    found = _FILLED_CELL.findall(sheet)
    if not found:
        return sheet
    letters, digits = zip(*found, strict=True)
    numbers = {name: _column_number(name) for name in set(letters)}
    rows, columns = np.array([*map(int, digits)]), np.array([*map(numbers.get, letters)])
    far = _is_far(rows, _FAR_ROWS) | _is_far(columns, _FAR_COLUMNS)
    if far.sum() > _MOST_STRAYS:
        far[:] = False
    height, width = int(rows[~far].max(initial=0)), int(columns[~far].max(initial=0))
    if height * width > max(_SMALL_AREA, len(sheet)):
        raise _too_sparse(height, width)
    if not (strays := [found[index] for index in np.flatnonzero(far)]):
        return sheet
    places = listing(b"".join(stray).decode() for stray in strays)
    notes.append(f"Cells far outside the table were left out: {places}.")
    return _FILLED_CELL.sub(lambda cell: b"" if cell.groups() in strays else cell[0], sheet)


def _is_far(places: np.ndarray, gap: int) -> np.ndarray:
    """Which places lie beyond a wide gap that comes after most of them."""
    later = np.unique(places[places >= np.quantile(places, 0.5, method="lower")])
    return places > later[:-1][np.diff(later) > gap].min(initial=later[-1])


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """Give every cell of a merged block the value that it shows.

    Text is not repeated sideways: there it is a title or a heading, which the header knows.
    """
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and left < len(rows[top]):
            value = rows[top][left]
            for row in rows[top : bottom + 1]:
                stop = left + 1 if isinstance(value, str) else min(right + 1, len(row))
                row[left:stop] = [value] * (stop - left)


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", TRUE_POINT)
    return str(value)
