"""The files that one visitor has dropped on the start page."""

import base64
import binascii
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ...data.tables import TABLE_SUFFIXES
from ...importers.loading import MODEL_SUFFIXES, PICKLE_SUFFIXES
from ...support.errors import DataError

SUFFIXES = (*MODEL_SUFFIXES, *TABLE_SUFFIXES, ".toml")


def without_folders(message: str, paths: Iterable[Path]) -> str:
    """A message that does not tell a visitor where the server keeps its files."""
    for path in paths:
        message = message.replace(str(path), path.name)
    return message


class Uploads:
    """At most one model, one table and one description, in a private temporary folder.

    Files arrive in pieces. The limit is checked here, because a browser's word is not enough.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.files: dict[str, Path] = {}
        self.progress: float | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._arriving: Path | None = None

    def receive(self, name: str, size: int, offset: int, piece: str) -> str | None:
        """Store a base64 piece. After a file's last one, say which kind of file it was."""
        if offset == 0:
            self._discard_arriving()
            self._arriving = self._new_file(str(name), size)
        if (path := self._arriving) is None:
            return None  # The rest of a refused file.
        try:
            content = base64.b64decode(piece, validate=True)
        except binascii.Error, ValueError:
            content = None
        if (
            content is None
            or offset != path.stat().st_size
            or offset + len(content) > min(size, self.limit)
        ):
            self._discard_arriving()
            raise DataError("The upload was interrupted; drop the file again.")
        with path.open("ab") as file:
            file.write(content)
        if offset + len(content) < size:
            self.progress = (offset + len(content)) / size
            return None
        kind = _kind(path)
        self.remove(kind)
        self.files[kind], self._arriving, self.progress = path, None, None
        return kind

    def _new_file(self, name: str, size: int) -> Path:
        given = PurePosixPath(re.sub(r"[^\w .()-]", "_", name))
        if given.suffix.lower() in PICKLE_SUFFIXES:
            raise DataError(
                f"{name} is a pickle, which can run any code, so it never opens from a browser; "
                "save the model in its library's own format, or with skops."
            )
        if given.suffix.lower() not in SUFFIXES:
            raise DataError(f"{name} is no model or table; use one of {', '.join(SUFFIXES)}.")
        if not 0 <= size <= self.limit or not self.limit:
            raise DataError(
                f"{name} is over this server's limit of {self.limit / 1e6:g} MB; use a smaller "
                "file, or name it in the serve command."
            )
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="ensemble-explorer-")
        path = Path(tempfile.mkdtemp(dir=self._folder.name), given.stem[:60] + given.suffix)
        path.touch()
        return path

    def _discard_arriving(self) -> None:
        if self._arriving:
            _delete(self._arriving)
        self._arriving = self.progress = None

    def remove(self, kind: str) -> None:
        """Forget the file of one kind."""
        if path := self.files.pop(kind, None):
            _delete(path)

    def close(self) -> None:
        """Delete everything."""
        if self._folder:
            self._folder.cleanup()
        self.files, self._folder, self._arriving = {}, None, None


def _delete(path: Path) -> None:
    path.unlink()
    path.parent.rmdir()


def _kind(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix == ".txt":  # LightGBM's, or a spreadsheet's tab-separated export.
        with path.open("rb") as file:
            return "model" if file.readline(20).strip() == b"tree" else "table"
    return "description" if suffix == ".toml" else "table" if suffix in TABLE_SUFFIXES else "model"
