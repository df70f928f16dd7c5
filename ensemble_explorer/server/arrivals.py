"""A dropped file on its way into the store."""

import base64
import re
import secrets
from pathlib import Path, PurePosixPath

from ..data.tables import TABLE_SUFFIXES
from ..importers.loading import PICKLE_SUFFIXES
from ..support.errors import DataError
from ..ui.start.draft import SUFFIXES


def stored_name(name: str, size: int, limit: int) -> str:
    """What a file is called in the store. Refuses one that may not come in."""
    given = PurePosixPath(re.sub(r"[^\w .()-]", "_", name))
    if given.suffix.lower() in PICKLE_SUFFIXES:
        raise DataError(
            f"{name} is a pickle, which can run any code, so it never opens from a browser; "
            "save the model in its library's own format, or with skops."
        )
    if given.suffix.lower() not in SUFFIXES:
        raise DataError(f"{name} is no model or table; use one of {', '.join(SUFFIXES)}.")
    if not 0 <= size <= limit or not limit:
        raise DataError(
            f"{name} is over this server's limit of {limit / 1e6:g} MB; use a smaller "
            "file, or name it in the serve command."
        )
    return given.stem[:60] + given.suffix


class Arrival:
    """Takes a file in pieces, and no more than its stated size: a browser's word is not enough."""

    def __init__(self, folder: Path, name: str, size: int) -> None:
        self.name, self.size, self.received = name, size, 0
        self.path = folder / f"{secrets.token_hex(8)}.part"
        with self.path.open("xb") as file:
            file.truncate(size)  # It counts in full at once, so parallel uploads cannot overfill.

    def add(self, offset: int, piece: str) -> None:
        """Store the next piece, given in base64."""
        try:
            content = base64.b64decode(piece, validate=True)
        except ValueError:
            content = None
        if content is None or offset != self.received or offset + len(content) > self.size:
            raise DataError("The upload was interrupted; drop the file again.")
        with self.path.open("r+b") as file:
            file.seek(offset)
            self.received += file.write(content)

    @property
    def kind(self) -> str:
        """Whether the whole file is a "model", a "table" or a "description"."""
        suffix = PurePosixPath(self.name).suffix.lower()
        if suffix == ".txt":  # LightGBM's, or a spreadsheet's tab-separated export.
            with self.path.open("rb") as file:
                return "model" if file.readline(20).strip() == b"tree" else "table"
        if suffix == ".toml":
            return "description"
        return "table" if suffix in TABLE_SUFFIXES else "model"
