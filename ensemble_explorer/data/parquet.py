"""Parquet files, whose columns already have names and types."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..support.errors import DataError
from .cells import check_shape
from .codes import suspected_code, values_of, without
from .reading import Reading

_SAMPLE = 2_000


def read_parquet(path: Path, reading: Reading) -> pd.DataFrame:
    """The table, with durations as seconds and with NaN for the codes for missing."""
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
        reason = first_line(error)
        raise DataError(f"it is not a readable Parquet file ({reason}); save it again.") from None
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    codes = values_of(reading.missing)
    for place, (name, column) in enumerate(list(frame.items())):
        if column.dtype.kind == "m":
            frame.isetitem(place, column.dt.total_seconds())
            reading.note_column("Durations in ", name, " were read as seconds.")
        elif column.dtype.kind in "iuf" and len(column):
            numbers = column.to_numpy()
            if (cleaned := without(numbers, codes)) is not numbers:
                frame.isetitem(place, cleaned)
            # Looking at every value would take longer than reading the file.
            if suspected_code(cleaned[:: len(cleaned) // _SAMPLE + 1]):
                reading.check_codes(name, cleaned)
        elif reading.missing and pd.api.types.is_string_dtype(column):
            frame.isetitem(place, column.mask(column.isin(reading.missing)))
    return frame


def first_line(error: Exception) -> str:
    """Enough of Arrow's message for one of ours."""
    return str(error).partition("\n")[0]
