"""One upload: the files that a visitor brought, their choices, and the model trained on them."""

import json
import os
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..data.descriptions import describe
from ..importers.loading import load
from ..model.ensemble import Model
from ..support.errors import DataError
from ..support.files import write_atomically
from ..training.train import train

GONE = (
    "That model is not here for you: it is not shared, or was deleted, or has expired. "
    "Ask its owner to share it, or upload it again."
)

_VERSION = 1
_RECORD = "upload.json"
_KINDS = ("model", "table", "description")
_LEAST_SIZE = 100_000  # So that a limit of size also limits the number of uploads.


@dataclass(frozen=True, kw_only=True)
class Record:
    """What is known of an upload besides its files.

    Attributes
    ----------
    made : float
        In seconds since 1970.
    days : float
        How long it is kept after it was last used: what its owner was told, whichever server
        sweeps the store.
    is_ready : bool
        Whether it has opened as a model. From then on its files and choices stay as they are.
    reading : dict
        Arguments for `read_table`.
    outcomes : str
        For a given model, the table's column of real outcomes, if stated.
    targets, excluded, directions, keeps_all, task
        For training. Columns go by name, and so outlast another reading of the table.
    """

    made: float
    days: float
    is_ready: bool = False
    is_shared: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    outcomes: str = ""
    targets: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    directions: dict[str, str] = field(default_factory=dict)
    keeps_all: bool = False
    task: str = ""


@dataclass
class Upload:
    """A folder with ``upload.json``, and a subfolder for each kind of file."""

    folder: Path
    record: Record

    @classmethod
    def create(cls, folder: Path, days: float) -> Upload:
        """A new one."""
        folder.mkdir(parents=True)
        upload = cls(folder, Record(made=time.time(), days=days))
        upload._write()
        return upload

    @classmethod
    def at(cls, folder: Path) -> Upload | None:
        """The one in a folder, if any. One that has expired is deleted."""
        try:
            fields = json.loads((folder / _RECORD).read_bytes())
            if fields.pop("version") != _VERSION:
                return None
            upload = cls(folder, Record(**fields))
            if time.time() < upload.expiry:
                return upload
        except OSError, ValueError, TypeError, KeyError:
            return None
        upload.delete()
        return None

    @property
    def id(self) -> str:
        """Its name in links."""
        return self.folder.name

    @property
    def files(self) -> dict[str, Path]:
        """What the visitor brought, by kind."""
        return {kind: path for kind in _KINDS for path in self.folder.glob(f"{kind}/*")}

    @property
    def trained(self) -> Path | None:
        """The file of the model that was trained here."""
        return next(self.folder.glob("trained/*"), None) if self.record.is_ready else None

    @property
    def name(self) -> str:
        """For display."""
        return next((path.stem for path in self.files.values()), "Unfinished upload")

    @property
    def size(self) -> int:
        """The bytes that count against the limits."""
        total = 0
        for path in self.folder.rglob("*.*"):
            with suppress(FileNotFoundError):  # Another process may be moving it.
                total += path.stat().st_size
        return max(total, _LEAST_SIZE)

    @property
    def expiry(self) -> float:
        """When it goes unless it is used, in seconds since 1970."""
        return (self.folder / _RECORD).stat().st_mtime + self.record.days * 86_400

    def change(self, **fields: Any) -> None:
        """Store other values in the record."""
        self.reread()
        self.record = replace(self.record, **fields)
        self._write()

    def touch(self) -> None:
        """Start its days anew."""
        with suppress(FileNotFoundError):
            os.utime(self.folder / _RECORD)

    def check_unopened(self) -> None:
        """Refuse to alter what another tab has opened since, as its model would change."""
        self.reread()
        if self.record.is_ready:
            raise DataError("These files have been opened in another tab; reload this page.")

    def put(self, kind: str, source: Path, name: str) -> None:
        """Move a file in, in place of any other of its kind."""
        self.remove(kind)
        (self.folder / kind).mkdir()
        source.replace(self.folder / kind / name)

    def remove(self, kind: str) -> None:
        """Delete the file of one kind."""
        self.check_unopened()
        if kind in _KINDS:
            shutil.rmtree(self.folder / kind, ignore_errors=True)

    def delete(self) -> None:
        """Delete it all."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def train(self, cancel: threading.Event, **choices: Any) -> None:
        """Train on the table, if no model was given. ``choices`` are arguments for `train`."""
        shutil.rmtree(self.folder / "trained", ignore_errors=True)
        if "model" not in (files := self.files):
            (self.folder / "trained").mkdir()
            path = self.folder / "trained" / f"{self.name}.json"
            reading = self.record.reading
            train(files["table"], save=path, table_options=reading, cancel=cancel, **choices)

    def load(self) -> Model:
        """Read the model from the files. A new one opens this way too, so it will open again."""
        files, record = self.files, self.record
        source = files.get("model") or next(self.folder.glob("trained/*"), None)
        if source is None:
            raise DataError(GONE)
        target = record.outcomes if "model" in files and "table" in files else ""
        model = load(
            source, files.get("table"), target=target or None, table_options=record.reading
        )
        model = replace(model, name=self.name)
        return describe(model, files["description"]) if "description" in files else model

    def reread(self) -> None:
        """Take up what other tabs and processes have stored."""
        if (now := Upload.at(self.folder)) is None:
            raise DataError(GONE)
        self.record = now.record

    def _write(self) -> None:
        text = json.dumps({"version": _VERSION, **asdict(self.record)})
        write_atomically(self.folder / _RECORD, text.encode())
