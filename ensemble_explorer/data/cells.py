"""Splitting text files into a grid of cells, still without names or types."""

import codecs
import csv
import io
import os
import re
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from ..support.errors import DataError
from ..support.progress import each

MAX_BYTES = 2**30
MAX_COLUMNS = 20_000
MAX_CELLS = 300_000_000

# Stands for the point in a workbook's true numbers, which no decimal mark may reinterpret.
TRUE_POINT = "\N{DECIMAL SEPARATOR KEY SYMBOL}"

# With more code pages on offer, the detector takes Western accents for other scripts.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_PADDING = re.compile(r'("[^"]*")|^ +| +(?=\r?$)|( ) +', re.MULTILINE)
_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 2**23
_ROWS_FOR_THREADS = 10_000
_SAMPLE_ROWS = 60
_SAMPLE_CHARACTERS = 30_000
BLANKS = " \t\r\n\0\x1a\xa0\u202f\u200b\ufeff\u3000"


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
    guessed_encoding : str or None
        The code page that was assumed, where the file is not Unicode and none was named.
    notes : tuple of str
    """

    columns: list[pa.Array]
    widths: NDArray[np.integer]
    separator: str = ""
    guessed_encoding: str | None = None
    notes: tuple[str, ...] = ()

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


def by_column[C, T](work: Callable[[C], T], columns: Sequence[C], rows: int) -> list[T]:
    """Work on each column. Arrow lets go of the GIL, so threads share out long ones."""
    if rows < _ROWS_FOR_THREADS:
        return [*map(work, columns)]
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        pending = [pool.submit(work, column) for column in columns]
        return [future.result() for future in each(pending, "Reading the columns")]


def text_cells(path: Path, encoding: str | None, separator: str | None) -> Cells:
    """The cells of a CSV or similar file, which may be compressed."""
    raw = _unpacked(path)
    text, guessed = _decode(raw, encoding)
    # Encoding a large file again would take a tenth of the time that reading it does.
    same = raw if text.isascii() and len(text) == len(raw) and not encoding else None
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator) or _separator(text)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise DataError(f"{separator!r} cannot separate cells; give one character, or 'tab'.")
    try:
        cells = _split_at_spaces(text) if separator == " " else _split(text, separator, same)
        return replace(_unwrapped(cells) or cells, guessed_encoding=guessed)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DataError(f"its quotes do not pair up ({error}); save it again as CSV.") from None


def _unpacked(path: Path) -> bytes:
    blocks, size = [], 0
    with pa.input_stream(path) as stream:
        while block := stream.read(max(_BLOCK_BYTES, path.stat().st_size)):
            blocks.append(block)
            check_size(size := size + len(block))
    return b"".join(blocks)


def _decode(raw: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text, and the code page if that had to be guessed."""
    import chardet

    name = (
        encoding
        or (chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"])
    )
    if name is None:
        raise DataError("it is not text; save it as .csv, .xlsx or .parquet.")
    try:
        text = codecs.decode(raw, name).removeprefix("\ufeff")
    except LookupError, ValueError, TypeError:
        raise DataError(f"it is not {name} text; name its encoding with --encoding.") from None
    is_known = encoding or name.lower().startswith("utf") or text.isascii()
    return text, None if is_known else codecs.lookup(name).name


def _separator(text: str) -> str:
    if {*_SEPARATORS}.intersection(text[:_SAMPLE_CHARACTERS]) <= {","}:
        return ","
    import clevercsv  # This alone takes longer than reading most tables.

    lines = text[:_SAMPLE_CHARACTERS].replace("\0", "").splitlines(keepends=True)
    lines = lines[: min(_SAMPLE_ROWS, len(lines) - (len(text) > _SAMPLE_CHARACTERS)) or 1]
    dialect = clevercsv.Detector().detect("".join(lines), delimiters=list(_SEPARATORS))
    return (dialect and dialect.delimiter) or ","


def _split_at_spaces(text: str) -> Cells:
    """A run of spaces is padding, unless the rows agree better with an empty cell in it."""
    readings = [_split(_PADDING.sub(r"\1\2", text), " "), _split(text, " ")]
    return max(readings, key=lambda cells: np.bincount(cells.widths, minlength=1).max())


def _split(text: str, separator: str, encoded: bytes | None = None) -> Cells:
    head = io.StringIO(text[: 50 * _SAMPLE_CHARACTERS], newline="")
    sample = list(islice(filter(None, csv.reader(head, delimiter=separator)), _SAMPLE_ROWS))
    if not sample:
        return Cells([], np.zeros(0, int), separator)
    if any(cell.startswith(' "') for row in sample for cell in row):
        text, encoded = text.replace(f'{separator} "', f'{separator}"'), None
    width = statistics.mode(map(len, reversed(sample)))
    check_shape(1, max(map(len, sample)))
    encoded = encoded or text.encode()
    has_quotes = b'"' in encoded
    table, odd = _parsed(encoded, separator, width, has_quotes)
    if has_quotes and len(table) and "\n" in table[-1][-1].as_py() and encoded.count(b'"') % 2:
        raise csv.Error(f"one is left open in row {len(table) + len(odd)}")
    odd_rows = [next(csv.reader([row], delimiter=separator, strict=True)) for row in odd.values()]
    columns, rows = dict(enumerate(table.columns)), len(table)
    del table  # Each column's memory then serves the next, and fresh memory is slow to get.
    joined = by_column(lambda i: _trimmed(columns.pop(i).combine_chunks()), range(width), rows)
    cells = _merged(joined, list(odd), odd_rows, separator)
    if has_quotes:
        _check_quotes(cells, width)
    return cells


def _parsed(
    encoded: bytes, separator: str, width: int, has_quotes: bool
) -> tuple[pa.Table, dict[int, str]]:
    """The rows of this width, and the text of the others by their place."""
    names = [str(index) for index in range(width)]
    odd: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    def parse(*, threads: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(encoded),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=threads, block_size=_BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    # On threads Arrow cannot say where an odd row stood.
    if len(encoded) > _BLOCK_BYTES:
        with suppress(pa.ArrowInvalid):
            return parse(threads=True), odd
    return parse(threads=False), odd


def _check_quotes(cells: Cells, width: int) -> None:
    """Two stray quotes pair up, and make one cell of all the rows between them."""
    for place, column in enumerate(cells.columns if width > 1 else ()):
        if b"\n" not in column.buffers()[2].to_pybytes():
            continue
        rows = np.flatnonzero(pc.match_substring(column, "\n").to_numpy(zero_copy_only=False))
        for row, cell in zip(rows, column.take(rows).to_pylist(), strict=True):
            first, *middle, last = (line.split(cells.separator) for line in cell.split("\n"))
            if len(first) != width - place or any(len(line) not in (1, width) for line in middle):
                continue
            # An address has lines and commas too, but no cell of just a number between them.
            pieces = [*first[1:], *last[:-1], *(p for line in middle if line[1:] for p in line)]
            is_long = sum(len(line) == width for line in middle) > 2
            if is_long or any(re.fullmatch(r"-?\d[\d.,]*\r?", piece) for piece in pieces):
                raise csv.Error(f"one in row {row + 1} swallows the {len(middle) + 1} rows below")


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
            for usual, odd in zip_longest(columns, map(_trimmed, _transposed(odd_rows)))
        ]
    return Cells(columns, widths, separator)


def _trimmed(column: pa.Array) -> pa.Array:
    # As signed bytes, every blank is at most a space, and looking is far quicker than trimming.
    has_blanks = np.frombuffer(column.buffers()[2], np.int8).min(initial=127) <= ord(" ")
    return pc.utf8_trim(column, BLANKS) if has_blanks else column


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
