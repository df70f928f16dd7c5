"""Reading a table as people save it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..model.features import Feature
from ..support.errors import DataError
from ..support.progress import waiting
from .cells import check_shape, check_size, text_cells, workbook_cells
from .columns import typed_table
from .layout import find_columns
from .names import match_names
from .numbers import MARKS

_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", *_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES)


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
    missing: str | Iterable[object] = (),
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
    missing : str or iterable, optional
        More spellings of a missing value, such as ``-999``.
    features : sequence of Feature, optional
        Those of the model that the table is for. Columns and labels take the model's spelling.

    Returns
    -------
    DataFrame
        Columns of numbers, dates, truth values or text.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"A table is a DataFrame or a file's path, not {type(path).__name__}.")
    if decimal is not None and decimal not in MARKS:
        raise DataError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    try:
        if suffix in _PARQUET_SUFFIXES:
            return _read_parquet(path)
        check_size(path.stat().st_size)
        if suffix in _WORKBOOK_SUFFIXES:
            cells = workbook_cells(path, sheet)
        else:
            cells = text_cells(path, encoding, separator)
        columns = find_columns(cells, header)
        found = match_names([f.name for f in features], [column.name for column in columns])
        spelled = {column: name for name, column in found.items()}
        return typed_table(
            [replace(column, name=spelled.get(column.name, column.name)) for column in columns],
            separator=cells.separator,
            decimal=decimal,
            day_first=day_first,
            missing=[missing] if isinstance(missing, str) else [*map(str, missing)],
            features=features,
        )
    except OSError as error:
        if error.errno:
            reason = os.strerror(error.errno)
            raise DataError(f"Cannot open {path}: {reason}; check the path.") from None
        raise DataError(f"Cannot open {path}: {_first_line(error)}; save it again.") from None
    except DataError as error:
        raise DataError(f"Cannot read {path.name}: {error}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    path.stat()  # Arrow's error for an absent file says less.
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_shape(file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
        fields = [
            f.with_type(pa.float64()) if pa.types.is_decimal(f.type) else f for f in table.schema
        ]
        frame = table.cast(pa.schema(fields, table.schema.metadata)).to_pandas(date_as_object=False)
    except (pa.ArrowException, ValueError, KeyError) as error:
        reason = _first_line(error)
        raise DataError(f"it is not a readable Parquet file ({reason}); save it again.") from None
    return frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
