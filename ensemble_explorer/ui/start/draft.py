"""A visitor's files on their way to being a model. Every step is stored at once."""

import re
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import param

from ...data.tables import TABLE_SUFFIXES, read_table
from ...importers.loading import MODEL_SUFFIXES
from ...state.jobs import Job, Jobs
from ...support.errors import DataError
from ...training.outcomes import default_target
from .reading import is_number, naming_fields, parsed

if TYPE_CHECKING:
    from ...server.arrivals import Arrival
    from ...server.store import Shelf
    from ...server.uploads import Upload

SUFFIXES = (*MODEL_SUFFIXES, *TABLE_SUFFIXES, ".toml")

_READING = "Reading the table…"


class Draft(param.Parameterized):
    """The upload that a start page is working on, if there is one yet."""

    table = param.DataFrame(None, doc="The table as it was last read.")
    busy = param.String(doc="What is being waited for.")
    problem = param.String(doc="What last went wrong.")
    opened = param.Boolean(doc="Whether the upload has become a model.")

    def __init__(self, shelf: Shelf, upload: Upload | None = None) -> None:
        super().__init__()
        self.shelf, self.upload = shelf, upload
        self.arrival: Arrival | None = None
        self.was_unreadable = False
        self._suggested: list[str] = []
        self._jobs = Jobs(self.fail)
        self._training = threading.Lock()

    @property
    def files(self) -> dict[str, Path]:
        """The files that have arrived, by kind."""
        return self.upload.files if self.upload else {}

    @property
    def columns(self) -> list[str]:
        """The table's."""
        return [] if self.table is None else list(self.table.columns)

    @property
    def targets(self) -> list[str]:
        """The columns to predict: those chosen that this reading has, or else a likely one."""
        return self._present(self._stored().record.targets) or self._suggested

    @property
    def can_open(self) -> bool:
        """Whether all that is needed is there."""
        files = self.files
        # A model may settle what its table alone leaves ambiguous.
        is_whole = "model" in files or (self.table is not None and bool(self.targets))
        return is_whole and not (self.busy or self.arrival)

    def fail(self, message: str) -> None:
        """Say what went wrong."""
        # A visitor need not learn where the server keeps its files.
        message = re.sub(re.escape(str(self.shelf.store.folder)) + r"[\w/\\]*[/\\]", "", message)
        self.param.update(busy="", problem=naming_fields(message) if self.files else message)

    def run(
        self, doing: str, work: Callable[[Job], Any], done: Callable[[Any], Any], **options: Any
    ) -> None:
        """Do something slow, in place of whatever was being done."""

        def finish(outcome: Any) -> None:
            with param.parameterized.batch_call_watchers(self):
                self.busy = ""
                done(outcome)

        self.param.update(busy=doing, problem="")
        self._jobs.run("start", work, finish, **options)

    def cancel(self) -> None:
        """Stop waiting."""
        self._jobs.drop("start")
        self.busy = ""

    def close(self) -> None:
        """Stop all work. The files that have arrived stay."""
        self._jobs.close()
        self._drop_arrival()

    def receive(self, name: str, size: int, offset: int, piece: str) -> None:
        """Take the next piece of a file, given in base64."""
        try:
            self._receive(name, size, offset, piece)
        except OSError as error:
            self._drop_arrival()
            raise DataError(f"The server cannot store {name}: {error.strerror}.") from None

    def _receive(self, name: str, size: int, offset: int, piece: str) -> None:
        if offset == 0:
            self._drop_arrival()
            self.upload, self.arrival = self.shelf.admit(self.upload, str(name), size)
        if (arrival := self.arrival) is None:
            return  # The rest of a refused file.
        try:
            arrival.add(offset, piece)
        except DataError:
            self._drop_arrival()
            raise
        if arrival.received == size:
            self.arrival, kind = None, arrival.kind
            self._stored().put(kind, arrival.path, arrival.name)
            self._files_changed(kind)

    def remove(self, kind: str) -> None:
        """Take a file out again."""
        self._stored().remove(kind)
        self._files_changed(kind)
        if not self.files:
            self.discard()

    def discard(self) -> None:
        """Delete the upload."""
        self.cancel()
        self._stored().delete()
        self.upload = self.arrival = self.table = None

    def choose(self, **choices: Any) -> None:
        """Store fields of the upload's record."""
        if self.busy != _READING:
            self.cancel()  # A model must be what its stored choices say.
        self._stored().check_unopened()
        self._stored().change(**choices)

    def set_reading(self, option: str, text: str) -> None:
        """Read the table again with another value of one option; empty text is automatic."""
        reading = self._stored().record.reading | {option: parsed(option, str(text))}
        self.choose(reading={name: value for name, value in reading.items() if value is not None})
        self.read()

    def set_target(self, place: int, name: str) -> None:
        """Replace one of the targets, or add one past the last; an empty name removes it."""
        targets = [*self.targets[:place], name, *self.targets[place + 1 :]]
        self.choose(targets=self._present(dict.fromkeys(targets)))

    def set_used(self, name: str, used: bool) -> None:
        """Whether to learn from a column."""
        others = set(self._stored().record.excluded) - {name}
        self.choose(excluded=sorted(others | {*self._present([] if used else [name])}))

    def set_direction(self, name: str, direction: str) -> None:
        """Whether more of a column only "raises" or "lowers" the prediction, or may do either."""
        if name in self.columns and direction in ("raises", "lowers", ""):
            self.choose(directions=self._stored().record.directions | {name: direction})

    def read(self) -> None:
        """Read the table, if there is one."""
        if path := self.files.get("table"):
            work = partial(_read, path, self._stored().record.reading)
            self.run(_READING, work, self._take_table, failed=self._unreadable)

    def open(self) -> None:
        """Make a model of the files, if they are all there."""
        if not self.can_open:
            return
        upload, is_given = self._stored(), "model" in self.files
        if upload.record.outcomes not in self.columns:
            self.choose(outcomes="")
        if not is_given:
            self.choose(targets=self.targets)
        choices = {} if is_given else self._training_choices()

        def work(job: Job) -> None:
            with self._training:  # A cancelled run may still be writing.
                self.shelf.store.finish(upload, job.cancel, **choices)

        doing = "Opening the model…" if is_given else "Training…"
        self.run(doing, work, lambda _: self.param.update(opened=True, busy="Opening the model…"))

    def _training_choices(self) -> dict[str, Any]:
        record, targets = self._stored().record, self.targets
        excluded = [name for name in self._present(record.excluded) if name not in targets]
        inputs = [name for name in self.columns if name not in {*targets, *excluded}]
        choices: dict[str, Any] = {"target": targets, "exclude": excluded}
        for name in inputs:
            if (direction := record.directions.get(name)) and is_number(self.table[name]):
                choices.setdefault(direction, []).append(name)
        return choices | {"keep": inputs if record.keeps_all else [], "task": record.task or None}

    def _files_changed(self, kind: str) -> None:
        if kind == "table":
            self.cancel()
            self.choose(reading={})
            self.param.update(table=None, problem="")
        if self.table is None:
            self.read()
        else:
            self.cancel()
            self.problem = ""

    def _take_table(self, found: tuple[pd.DataFrame, str | None]) -> None:
        self.table, target = found
        self._suggested = [target] if target else []

    def _unreadable(self, message: str) -> None:
        self.table, self.was_unreadable = None, True
        self.fail(message)

    def _drop_arrival(self) -> None:
        if self.arrival:
            self.arrival.path.unlink(missing_ok=True)
            self.arrival = None
            if not self.files:
                self.discard()

    def _present(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.table is not None and name in self.table.columns]

    def _stored(self) -> Upload:
        if self.upload is None:
            raise DataError("There is no file yet; drop a model or a table.")
        return self.upload


def _read(path: Path, options: dict[str, Any], _: Job) -> tuple[pd.DataFrame, str | None]:
    table = read_table(path, **options)
    return table, default_target(table)
