"""Writing what users keep: whole files or none, and text that stays text."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .errors import DataError

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file in one step, so that a failure leaves what was there."""
    destination = Path(os.path.realpath(Path(path).expanduser()))
    draft = destination.parent / f".{secrets.token_hex(8)}.part"
    try:
        if destination.is_char_device() or destination.is_fifo():
            destination.write_bytes(content)  # Renaming would replace the device itself.
            return
        with draft.open("xb") as file:
            try:
                if destination.exists():
                    shutil.copymode(destination, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
                file.close()
                draft.replace(destination)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror}; choose another place."
        ) from None


def csv_text(frame: pd.DataFrame) -> str:
    """A table as CSV, without its index, in which a spreadsheet finds no formula."""
    # Series.map would turn whole numbers into floats wherever a column mixes them.
    cells = np.frompyfunc(_inert, 1, 1)(frame.astype(object).to_numpy())
    inert = pd.DataFrame(cells, columns=[*map(_inert, frame.columns)], dtype=object)
    # RFC 4180 line ends also make the writer quote a lone carriage return.
    return inert.to_csv(index=False, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
