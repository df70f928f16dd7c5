"""Reading a table as people save it."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from ..model.features import Feature
from ..support.errors import DataError, suggestion
from ..support.progress import waiting
from .cells import Cells, check_size, text_cells
from .columns import typed_table
from .layout import find_columns
from .names import match_names
from .numbers import MARKS
from .parquet import first_line, read_parquet
from .reading import Reading
from .workbooks import workbook_cells

_MOST_NOTES = 12
_OWN_FILES = (str(Path(__file__).parents[1]), contextlib.__file__)
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", *_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES)


class StartedFile(os.PathLike[str]):
    """A path whose cells are split once, on another thread, however often `read_table` gets it."""

    def __init__(self, path: str | os.PathLike[str], options: Mapping[str, Any]) -> None:
        self._path, pool = Path(path).expanduser(), ThreadPoolExecutor(1)
        given = map(options.get, ("encoding", "separator", "sheet"))
        self.cells = pool.submit(_cells, self._path, *given)
        pool.shutdown(wait=False)

    def __fspath__(self) -> str:
        return str(self._path)


def _cells(
    path: Path, encoding: str | None, separator: str | None, sheet: str | None
) -> Cells | None:
    """None for a Parquet file, which has types of its own."""
    if path.suffix.lower() in _PARQUET_SUFFIXES:
        return None
    check_size(path.stat().st_size)
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        return workbook_cells(path, sheet)
    return text_cells(path, encoding, separator)


@waiting("Reading the table")
def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    header: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    missing: object = (),
    real: object = (),
    labels: bool | str | Iterable[str] = (),
    keep_totals: bool = False,
    strict: bool = True,
    features: Sequence[Feature] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file.

    The options settle what a file leaves ambiguous; an error names the one that is needed.

    Parameters
    ----------
    path : path
    decimal : {".", ","}, optional
        The file's decimal mark. The other one then marks thousands.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February.
    header : int, optional
        The row with the columns' names, counted from 1; 0 if there is none.
    separator, encoding, sheet : str, optional
    missing : value or iterable, optional
        More ways to write a missing value. A number such as ``-999`` matches however it is written.
    real : number or iterable, optional
        Values that only look like such a code.
    labels : str, iterable of str or True, optional
        Columns whose text is kept as it is, even ``007`` or ``NA``. True keeps every column so,
        in the rows that are read otherwise.
    keep_totals : bool
        Take a row that sums up others for data.
    strict : bool
        If false, stray words among numbers make labels and suspected codes stay numbers, each
        with a note in place of an error or a warning.
    features : sequence of Feature, optional
        Those of the model that the table is for. Columns and labels take the model's spelling.

    Returns
    -------
    DataFrame
        Columns of numbers, dates, truth values or text. ``attrs["notes"]`` has a sentence on each
        thing that was assumed or left out, and ``attrs["guessed_encoding"]`` the code page of a
        file that is not Unicode. ``attrs["codes"]`` has ``missing`` and ``real``, which a model
        trained on the table remembers, and ``attrs["respelt"]`` the file's own names of columns
        that took a feature's. Each is there only where it applies.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "runs.csv")
    ...     _ = path.write_text("heat;litres\\n27,3;25.461\\n-999,0;9.872\\n")
    ...     ee.read_table(path, missing=-999).to_dict("list")
    {'heat': [27.3, nan], 'litres': [25461, 9872]}
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"A table is a DataFrame or a file's path, not {type(path).__name__}.")
    if decimal is not None and decimal not in MARKS:
        raise DataError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    started, path = path if isinstance(path, StartedFile) else None, Path(path).expanduser()
    reading = Reading(
        decimal=decimal,
        day_first=day_first,
        missing=_texts(missing),
        real=_texts(real),
        labels=[] if isinstance(labels, bool) else _texts(labels),
        as_written=labels is True,
        keep_totals=keep_totals,
        strict=strict,
        features=features,
    )
    try:
        cells = started.cells.result() if started else _cells(path, encoding, separator, sheet)
        table = read_parquet(path, reading) if cells is None else _table_of(cells, header, reading)
    except OSError as error:
        if error.errno:
            reason = os.strerror(error.errno)
            raise DataError(f"Cannot open {path}: {reason}; check the path.") from None
        raise DataError(f"Cannot open {path}: {first_line(error)}; save it again.") from None
    except DataError as error:
        raise DataError(f"Cannot read {path.name}: {error}") from None
    for doubt in reading.doubts if strict else ():
        warnings.warn(f"{path.name}: {doubt}", skip_file_prefixes=_OWN_FILES)
    if codes := {k: [*v] for k, v in [("missing", reading.missing), ("real", reading.real)] if v}:
        table.attrs["codes"] = codes
    if notes := reading.sentences:
        table.attrs["notes"] = _few(notes)
    return table


def _texts(given: Any) -> list[str]:
    return [
        *map(str, given if pd.api.types.is_list_like(given) else [] if given is None else [given])
    ]


def _few(notes: list[str]) -> list[str]:
    if len(notes) <= _MOST_NOTES:
        return notes
    return [*notes[:_MOST_NOTES], f"There are {len(notes) - _MOST_NOTES:,} more such notes."]


def _table_of(cells: Cells, header: int | None, reading: Reading) -> pd.DataFrame:
    reading.notes += cells.notes
    columns = find_columns(cells, header, reading.notes)
    found = match_names(reading.by_name, [column.name for column in columns])
    spelled = {column: name for name, column in found.items()}
    columns = [replace(column, name=spelled.get(column.name, column.name)) for column in columns]
    names = [column.name for column in columns]
    kept = match_names(reading.labels, names)
    for name in {*reading.labels} - kept.keys():
        raise DataError(f"it has no column {name!r} for --labels; {suggestion(name, names)}")
    reading.labels = list(kept.values())
    table = typed_table(columns, cells.separator, reading)
    if respelt := {name: column for name, column in found.items() if name != column}:
        table.attrs["respelt"] = respelt
    if cells.guessed_encoding:
        _note_encoding(table, cells.guessed_encoding, reading)
    return table


def _note_encoding(table: pd.DataFrame, encoding: str, reading: Reading) -> None:
    """Code pages cannot be told apart, so show the guess, and stop where a model contradicts it."""
    words = {"": [name for name in table.columns if not name.isascii()]}
    for name, column in table.select_dtypes("str").items():
        words[name] = [label for label in column.dropna().unique() if not label.isascii()]
    # What the model has and the table lacks, against the reverse.
    pairs = [(reading.by_name.keys() - {*table.columns}, {*words[""]} - reading.by_name.keys())]
    for name in words.keys() & reading.by_name.keys():
        known = {*reading.known_labels(name)}
        pairs.append((known - {*words[name]}, {*words[name]} - known))
    for theirs, ours in pairs:
        # A dummy column's name, or a date part's, starts with that of a column.
        lacking = [t for t in theirs if not (t.isascii() or t.startswith(tuple(table.columns)))]
        if lacking and ours:
            word = min(ours)
            raise DataError(
                f"it is not Unicode, and read as {encoding} it has {word!r} where the model has "
                f"{get_close_matches(word, lacking, 1, 0)[0]!r}; name its encoding with --encoding."
            )
    sample = next(chain.from_iterable(words.values()), None)
    shown = f"as {encoding}, in which it has {sample[:40]!r}" if sample else f"as {encoding}"
    reading.doubts.insert(
        0,
        f"The file is not Unicode, and was read {shown}. If its letters are wrong, name its "
        "encoding with --encoding, such as cp1250 or cp1251.",
    )
    table.attrs["guessed_encoding"] = encoding
