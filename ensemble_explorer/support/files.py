"""Writing what users keep: whole files or none, and text that stays text."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from .errors import DataError

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file in one step, so that a failure leaves what was there."""
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """As `write_atomically`, for content that is written piece by piece."""
    destination = Path(os.path.realpath(Path(path).expanduser()))
    draft = destination.parent / f".{secrets.token_hex(8)}.part"
    try:
        if destination.is_char_device() or destination.is_fifo():
            with destination.open("wb") as device:  # Renaming would replace the device itself.
                yield device
            return
        with draft.open("xb") as file:
            try:
                if destination.exists():
                    shutil.copymode(destination, draft)
                yield file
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


def csv_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    """A table as CSV, without its index, in which a spreadsheet finds no formula."""
    # Series.map would turn whole numbers into floats wherever a column mixes them.
    cells = np.frompyfunc(_inert, 1, 1)(frame.astype(object).to_numpy())
    inert = pd.DataFrame(cells, columns=[*map(_inert, frame.columns)], dtype=object)
    # RFC 4180 line ends also make the writer quote a lone carriage return.
    return inert.to_csv(index=False, header=header, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
