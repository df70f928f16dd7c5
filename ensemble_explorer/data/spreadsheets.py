"""Writing a table block by block, as xlsx, CSV or Parquet, so that text stays text."""

import codecs
import datetime
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from ..support.errors import DataError
from ..support.files import csv_text, replacing

SPREADSHEET_SUFFIXES = (".xlsx", ".csv", ".parquet")
MOST_XLSX_ROWS = 1_048_575
_MOST_XLSX_COLUMNS, _LONGEST_XLSX_TEXT = 16_384, 32_767
# Spreadsheets keep 15 digits of a number, and no date before this.
_LARGEST_XLSX_INTEGER, _FIRST_XLSX_YEAR = 10**15 - 1, 1901
_WIDEST_COLUMN, _MEASURED_ROWS = 60, 200


@dataclass(frozen=True)
class Sheet:
    """A table's blocks, at least one. ``formats`` has xlsx number formats by column.

    The headings of the columns in ``ours`` are set apart from the user's own.
    """

    name: str
    blocks: Iterable[pd.DataFrame]
    formats: Mapping[Any, str] = field(default_factory=dict)
    ours: Iterable[Any] = ()


def spreadsheet_suffix(path: str | os.PathLike[str]) -> str:
    """The suffix that says how to write a file."""
    if (suffix := Path(path).suffix.lower()) not in SPREADSHEET_SUFFIXES:
        raise DataError(f"Cannot write {os.fspath(path)!r}; end it in .xlsx, .csv or .parquet.")
    return suffix


def check_fits(path: str | os.PathLike[str], rows: int, columns: int = 0) -> None:
    """Refuse a kind of file that we cannot write, or that cannot hold a table of this size."""
    if spreadsheet_suffix(path) == ".xlsx" and (
        rows > MOST_XLSX_ROWS or columns > _MOST_XLSX_COLUMNS
    ):
        raise DataError(
            f"An xlsx sheet holds {MOST_XLSX_ROWS:,} rows and {_MOST_XLSX_COLUMNS:,} columns; "
            "save this table as .parquet or .csv."
        )


def save_sheets(path: str | os.PathLike[str], sheets: Iterable[Sheet]) -> None:
    """Replace a file in one step. CSV and Parquet take only the first sheet."""
    suffix = spreadsheet_suffix(path)
    with replacing(path) as file:
        write_sheets(file, suffix, sheets)


def write_sheets(file: BinaryIO, suffix: str, sheets: Iterable[Sheet]) -> None:
    """As `save_sheets`, to an open file."""
    if suffix == ".xlsx":
        _write_workbook(file, sheets)
    elif suffix == ".parquet":
        _write_parquet(file, next(iter(sheets)).blocks)
    else:
        file.write(codecs.BOM_UTF8)  # Without it, Excel takes the file for a legacy code page.
        for number, block in enumerate(next(iter(sheets)).blocks):
            file.write(csv_text(block, header=not number).encode())


def storable(frame: pd.DataFrame) -> pd.DataFrame:
    """A table that Parquet can hold: its names are text, and so are columns of mixed kinds."""
    frame = frame.rename(columns=str)
    for place, kind in enumerate(frame.dtypes):
        column = frame.iloc[:, place]
        values = column.cat.categories if isinstance(kind, pd.CategoricalDtype) else column
        if values.dtype == object and pd.api.types.infer_dtype(values) in (
            "mixed",
            "mixed-integer",
        ):
            frame.isetitem(place, column.astype(object).map(str, na_action="ignore").astype("str"))
    return frame


def _write_parquet(file: BinaryIO, blocks: Iterable[pd.DataFrame]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def widened(column: pa.Field) -> pa.Field:
        # A later block may have more labels than the first, or text where that has only blanks.
        if pa.types.is_dictionary(column.type):
            return column.with_type(pa.dictionary(pa.int32(), column.type.value_type))
        return column.with_type(pa.large_string()) if pa.types.is_null(column.type) else column

    tables = (pa.Table.from_pandas(storable(block), preserve_index=False) for block in blocks)
    try:
        first = next(tables)
        schema = pa.schema(map(widened, first.schema), first.schema.metadata)
        with parquet.ParquetWriter(file, schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(schema))
    except (pa.ArrowException, ValueError) as error:
        raise DataError(f"Parquet cannot hold this table ({error}); save it as .csv.") from None


def _write_workbook(file: BinaryIO, sheets: Iterable[Sheet]) -> None:
    from xlsxwriter import Workbook

    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        for sheet in sheets:
            _write_sheet(book, sheet)


def _write_sheet(book: Any, sheet: Sheet) -> None:
    page, blocks = book.add_worksheet(sheet.name), iter(sheet.blocks)
    first, row, ours = next(blocks), 0, set(sheet.ours)
    heading = {"bold": True, "bottom": 1, "text_wrap": True, "valign": "top"}
    headings = [
        book.add_format(heading | {"bg_color": colour}) for colour in ("#EEEEEE", "#DCE8F7")
    ]
    dates = [book.add_format({"num_format": one}) for one in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")]
    for place, name in enumerate(first.columns):
        style: dict[str, Any] = {"num_format": sheet.formats.get(name, "General"), "valign": "top"}
        width = _width(name, first.iloc[:, place])
        style["text_wrap"] = name in ours and width > _WIDEST_COLUMN
        page.set_column(place, place, min(width, _WIDEST_COLUMN), book.add_format(style))
        page.write_string(0, place, str(name), headings[name in ours])
    for block in chain([first], blocks):
        check_fits("sheet.xlsx", row + len(block), block.shape[1])
        cells = block.astype(object).where(block.notna(), None)
        for values in cells.itertuples(index=False, name=None):
            row += 1
            for place, value in enumerate(values):
                if value is not None:
                    _write_cell(page, row, place, value, dates)
    page.freeze_panes(1, 0)
    page.autofilter(0, 0, row, first.shape[1] - 1)


def _width(name: Any, column: pd.Series) -> int:
    shown = column.dropna().head(_MEASURED_ROWS).astype(str)
    longest = min(10, shown.str.len().max()) if column.dtype.kind == "f" else shown.str.len().max()
    # A heading may wrap, and shares its cell with the filter's button.
    return max(longest + 2 if len(shown) else 0, min(len(str(name)), 18) + 4)


def _write_cell(page: Any, row: int, place: int, value: Any, dates: list[Any]) -> None:
    """Name each cell's kind, since the library's guess would make formulas and links of text."""
    if isinstance(value, bool):
        page.write_boolean(row, place, value)
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int) and abs(value) <= _LARGEST_XLSX_INTEGER
    ):
        page.write_number(row, place, value)
    elif (
        isinstance(value, datetime.date)
        and getattr(value, "tzinfo", None) is None
        and value.year >= _FIRST_XLSX_YEAR
    ):
        has_time = isinstance(value, datetime.datetime) and value.time() != datetime.time()
        page.write_datetime(row, place, value, dates[has_time])
    elif len(text := str(value)) > _LONGEST_XLSX_TEXT:
        raise DataError(
            f"Row {row:,} has text of more than the {_LONGEST_XLSX_TEXT:,} characters that an xlsx "
            "cell holds; save this table as .parquet or .csv."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it out unescaped.
        page.write_rich_string(row, place, text[0], text[1], text[2:])
    elif text:
        page.write_string(row, place, text)
