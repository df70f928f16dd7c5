"""Splitting text files and workbooks into a grid of cells, still without names or types."""

import codecs
import csv
import io
import re
import statistics
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from ..support.errors import DataError, listing, suggestion
from ..support.progress import waiting

MAX_BYTES = 2**30
MAX_COLUMNS = 20_000
MAX_CELLS = 300_000_000

# Stands for the point in a workbook's true numbers, which no decimal mark may reinterpret.
TRUE_POINT = "\N{DECIMAL SEPARATOR KEY SYMBOL}"

# With more code pages on offer, the detector takes Western accents for other scripts.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}")
_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 2**25
_SAMPLE_ROWS = 60
_SAMPLE_CHARACTERS = 30_000
_BLANKS = " \t\r\n\0\x1a\xa0\u202f\u200b\ufeff\u3000"


@dataclass(frozen=True)
class Cells:
    """Every row of a file, from its first.

    Attributes
    ----------
    columns : list of Arrow string arrays
        Trimmed; an empty cell is "".
    widths : (rows,)
        How many cells each row had in the file.
    separator : str
        Empty for a workbook.
    """

    columns: list[pa.Array]
    widths: NDArray[np.integer]
    separator: str = ""

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self.columns]


def check_size(size: int) -> None:
    """Refuse a file that holds, or unpacks to, too many bytes."""
    if size > MAX_BYTES:
        raise DataError(f"it is over the limit of {MAX_BYTES >> 30} GB; use a sample of its rows.")


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too large to hold."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise DataError(
            f"it is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; "
            "use a part of it."
        )


def text_cells(path: Path, encoding: str | None, separator: str | None) -> Cells:
    """The cells of a CSV or similar file, which may be compressed."""
    text = _decode(_unpacked(path), encoding)
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator) or _separator(text)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise DataError(f"{separator!r} cannot separate cells; give one character, or 'tab'.")
    try:
        cells = _split(text, separator)
        return _unwrapped(cells) or cells
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DataError(f"its quotes do not pair up ({error}); save it again as CSV.") from None


def _unpacked(path: Path) -> bytes:
    blocks, size = [], 0
    with pa.input_stream(path) as stream:
        while block := stream.read(2**24):
            blocks.append(block)
            check_size(size := size + len(block))
    return b"".join(blocks)


def _decode(raw: bytes, encoding: str | None) -> str:
    import chardet

    if encoding is None:
        found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)
        if (encoding := found["encoding"]) is None:
            raise DataError("it is not text; save it as .csv, .xlsx or .parquet.")
        if encoding == "Windows-1252" and _OTHER_SCRIPT.search(raw, 0, 2**20):
            raise DataError("it is in a local code page; name that with --encoding, as cp1251.")
    try:
        return codecs.decode(raw, encoding).removeprefix("\ufeff")
    except LookupError, ValueError, TypeError:
        raise DataError(f"it is not {encoding} text; name its encoding with --encoding.") from None


def _separator(text: str) -> str:
    if {*_SEPARATORS}.intersection(text[:_SAMPLE_CHARACTERS]) <= {","}:
        return ","
    import clevercsv  # This alone takes longer than reading most tables.

    lines = text[:_SAMPLE_CHARACTERS].replace("\0", "").splitlines(keepends=True)
    lines = lines[: min(_SAMPLE_ROWS, len(lines) - (len(text) > _SAMPLE_CHARACTERS)) or 1]
    dialect = clevercsv.Detector().detect("".join(lines), delimiters=list(_SEPARATORS))
    return (dialect and dialect.delimiter) or ","


def _split(text: str, separator: str) -> Cells:
    head = io.StringIO(text[: 50 * _SAMPLE_CHARACTERS], newline="")
    sample = list(islice(filter(None, csv.reader(head, delimiter=separator)), _SAMPLE_ROWS))
    if not sample:
        return Cells([], np.zeros(0, int), separator)
    if any(cell.startswith(' "') for row in sample for cell in row):
        text = text.replace(f'{separator} "', f'{separator}"')
    width = statistics.mode(map(len, reversed(sample)))
    check_shape(1, max(map(len, sample)))
    names = [str(index) for index in range(width)]
    odd: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    encoded = text.encode()
    reader = pyarrow.csv.open_csv(
        pa.BufferReader(encoded),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    batches = []
    with waiting("Reading the table") as advance:
        for batch in reader:
            batches.append(batch)
            advance(min(1, len(batches) * _BLOCK_BYTES / len(encoded)))
    table = pa.Table.from_batches(batches, reader.schema)
    columns = [column.combine_chunks() for column in table.columns]
    if len(table) and "\n" in columns[-1][-1].as_py() and encoded.count(b'"') % 2:
        raise csv.Error(f"one is left open in row {len(table) + len(odd)}")
    odd_rows = [next(csv.reader([row], delimiter=separator, strict=True)) for row in odd.values()]
    return _merged(columns, list(odd), odd_rows, separator)


def _merged(
    columns: list[pa.Array], places: list[int], odd_rows: list[list[str]], separator: str
) -> Cells:
    """Put rows of other widths, which Arrow cannot hold, back in their places."""
    regular = len(columns[0])
    widths = np.full(regular + len(places), len(columns))
    if places:
        widths[places] = [len(row) for row in odd_rows]
        check_shape(len(widths), widths.max())
        is_odd = np.zeros(len(widths), bool)
        is_odd[places] = True
        order = np.where(is_odd, regular + is_odd.cumsum(), (~is_odd).cumsum()) - 1
        blank, odd_blank = pa.repeat("", regular), pa.repeat("", len(places))
        columns = [
            pa.concat_arrays([usual or blank, odd or odd_blank]).take(order)
            for usual, odd in zip_longest(columns, _transposed(odd_rows))
        ]
    return Cells([pc.utf8_trim(column, _BLANKS) for column in columns], widths, separator)


def _transposed(rows: Sequence[Sequence[str]]) -> list[pa.Array]:
    return [pa.array(column, pa.string()) for column in zip_longest(*rows, fillvalue="")]


def _unwrapped(cells: Cells) -> Cells | None:
    """Split again where a spreadsheet has saved each whole row as one quoted cell."""
    if len(cells.widths) < 2 or any(pc.max(column[1:]).as_py() for column in cells.columns[1:]):
        return None
    if not pc.any(pc.match_substring(cells.columns[0][1:], cells.separator)).as_py():
        return None
    header = io.StringIO()
    csv.writer(header, delimiter=cells.separator, lineterminator="").writerow(cells.row(0))
    lines = cells.columns[0].to_pylist()
    if any(cells.row(0)[1:]):
        lines[0] = header.getvalue()
    elif cells.separator not in lines[0]:
        return None
    return _split("\n".join(lines), cells.separator)


def workbook_cells(path: Path, sheet: str | None) -> Cells:
    """The cells of one sheet of an Excel or OpenDocument file."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(entry.file_size for entry in archive.infolist()))
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(f"it has no sheet {sheet!r}; {suggestion(sheet, book.sheet_names)}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name) for name in ([sheet] if sheet else visible)}
    except BaseException as error:
        # Some damage makes the Rust reader panic, which is no `Exception` and cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, CalamineError | zipfile.BadZipFile)):
            raise
        raise DataError(f"it is not a readable workbook ({error}); save it again.") from None
    if not sheets:
        raise DataError("it has no visible sheet; save it again.")
    sizes = {name: found.height * found.width for name, found in sheets.items()}
    chosen = max(sizes, key=sizes.__getitem__)
    if sizes[chosen] < sum(sizes.values()) * 2 / 3:
        tables = listing(name for name, size in sizes.items() if size)
        raise DataError(f"the sheets {tables} all hold data; choose one with --sheet.")
    check_shape(sheets[chosen].total_height, sheets[chosen].total_width)
    rows = sheets[chosen].to_python(skip_empty_area=False)
    columns = [
        pc.utf8_trim(pa.array(map(_cell_text, column), pa.string()), _BLANKS)
        for column in zip(*rows, strict=True)
    ]
    return Cells(columns, np.full(len(rows), len(columns)))


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", TRUE_POINT)
    return str(value)
