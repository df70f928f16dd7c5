"""The models that a server offers, each loaded once per process and shared read-only."""

import os
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ..data.descriptions import describe
from ..data.tables import TABLE_SUFFIXES
from ..importers.loading import MODEL_SUFFIXES, PICKLE_SUFFIXES, load
from ..model.combining import combine
from ..model.ensemble import Model
from ..support.errors import DataError, ExplorerError, ModelError, listing, suggestion
from ..training.demos import DEMOS, demo_files
from ..training.train import train
from .table_options import table_options, training_options

MAX_TOGETHER = 8

_NOT_MODELS = ("readme", "license", "licence", "notes", "requirements")


@dataclass(frozen=True)
class Entry:
    """The files of one model. Without a model file, one is trained on the table."""

    model: Path | None
    table: Path | None
    description: Path | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.model, self.table, self.description) if path]

    def stamp(self) -> tuple[object, ...]:
        """Changes whenever a file does."""
        files = [file for path in self.paths for file in (path, *path.glob("*"))]
        stats = [file.stat() for file in files if file.exists()]
        return self, *((stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size) for stat in stats)


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    stamp: tuple[object, ...] = ()
    outcome: Model | str = ""  # The model, or why it does not open.


class Catalogue:
    """The models named by `options.add_catalogue_arguments`.

    Visitors choose by name among `entries`, so nothing that they send is ever used as a path.
    """

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._paths = [Path(name).expanduser() for name in args.models]
        self._slots: dict[str, _Slot] = {}
        self.trained: tuple[str, str] | None = None  # The name and text of a trained model's file.
        self._demos = {name for name in args.models if name in DEMOS and not Path(name).exists()}
        for name in {*args.models} - self._demos | {args.data, args.description}:
            if name and not Path(name).expanduser().exists():
                raise DataError(f"There is no file or folder {name}; check the path.")
        if args.target and not args.data and not self._paths:
            raise DataError("--target needs a table to learn from; give one with --data.")
        if args.data and not args.target and not self._paths:
            raise DataError("Name a model for the table, or the column to predict with --target.")
        self.is_choice = any(map(_holds_models, self._paths)) or not (self._paths or args.data)
        if args.description and self.is_choice:
            raise DataError(
                "--description is for one model; in a folder, put NAME.toml beside each."
            )
        if self._paths and not self.entries():
            raise DataError(
                f"There is no model file in {args.models[0]}; save one there as "
                f"{listing(MODEL_SUFFIXES, 4)}, or add --allow-pickle."
            )
        # An unchanged set of models is combined once, not for each visitor.
        self._joining = threading.Lock()
        self._joined = lru_cache(maxsize=16)(self._join)

    def entries(self) -> dict[str, Entry]:
        """What is there now, so that a model copied into a folder appears at once."""
        table = Path(self._args.data).expanduser() if self._args.data else None
        if table and not self._paths:
            return {table.stem: Entry(None, table, None)}
        found: list[tuple[str, Entry]] = []
        for path in self._paths:
            if _holds_models(path):
                found += self._folder(path, table)
            elif str(path) in self._demos:
                files = demo_files(path.name)
                found.append(
                    (path.name, Entry(files.model, table or files.table, files.description))
                )
            else:
                beside = path.with_suffix(".toml")
                found.append((path.stem, Entry(path, table, beside if beside.is_file() else None)))
        return _uniquely_named(found)

    def _folder(self, root: Path, table: Path | None) -> Iterator[tuple[str, Entry]]:
        suffixes = MODEL_SUFFIXES + (PICKLE_SUFFIXES if self._args.allow_pickle else ())
        for folder, inner, names in os.walk(root):
            is_root = Path(folder) == root
            whole = [name for name in inner if not _holds_models(Path(folder, name))]
            inner[:] = sorted(n for n in inner if is_root and not (n.startswith(".") or n in whole))
            files = [Path(folder, n) for n in sorted([*names, *whole]) if not n.startswith(".")]
            tables = {p.stem: p for p in reversed(files) if p.suffix.lower() in TABLE_SUFFIXES}
            descriptions = {p.stem: p for p in files if p.suffix.lower() == ".toml"}
            for path in files:
                is_model = path.suffix.lower() in suffixes or path.name in whole
                if is_model and path.stem.lower() not in _NOT_MODELS:
                    own = tables.get(path.stem) or tables.get("data") or table
                    name = path.relative_to(root).with_suffix("").as_posix()
                    yield name, Entry(path, own, descriptions.get(path.stem))

    def problem(self, name: str) -> str:
        """Why a model did not open when it was last tried; empty if nothing is known."""
        outcome = self._slots.get(name, _Slot()).outcome
        return outcome if isinstance(outcome, str) else ""

    def is_loaded(self, names: Sequence[str]) -> bool:
        """Whether `open` has nothing slow to do."""
        entries = self.entries()
        return all(
            name in entries and self._slots.get(name, _Slot()).stamp == entries[name].stamp()
            for name in names
        )

    def open(self, names: Sequence[str]) -> Model:
        """One model, or several as one with all their outputs."""
        entries, names = self.entries(), list(dict.fromkeys(names))
        if self.is_choice and len(names) > MAX_TOGETHER:
            raise ModelError(f"At most {MAX_TOGETHER} models open together; choose fewer.")
        for name in names:
            if name not in entries:
                hint = suggestion(name, entries) if entries else "upload one."
                raise ModelError(f"There is no model {name[:80]!r} here; {hint}")
        models = tuple(self._cached(name, entries[name]) for name in names)
        if len(models) == 1 and not self._args.description:
            return models[0]
        with self._joining:
            return self._joined(models)

    def _join(self, models: tuple[Model, ...]) -> Model:
        model = models[0] if len(models) == 1 else combine(models)
        return describe(model, self._args.description) if self._args.description else model

    def _cached(self, name: str, entry: Entry) -> Model:
        slot = self._slots.setdefault(name, _Slot())
        with slot.lock:
            if slot.stamp != (stamp := entry.stamp()):
                slot.outcome = self._attempt(name, entry)
                slot.stamp = stamp
            if isinstance(slot.outcome, str):
                raise ModelError(slot.outcome)
            return slot.outcome

    def _attempt(self, name: str, entry: Entry) -> Model | str:
        try:
            return self._load(name, entry)
        except ExplorerError as error:
            message = str(error)
            for path in entry.paths:  # A visitor need not learn where the server keeps its files.
                message = message.replace(str(path), path.name)
            is_named = any(path.name in message for path in entry.paths)
            return message if is_named else f"{entry.paths[0].name}: {message}"

    def _load(self, name: str, entry: Entry) -> Model:
        args = self._args
        if entry.model is None:
            with TemporaryDirectory() as folder:
                path = Path(folder, f"{name}.json")
                model = train(args.data, args.target, save=path, **training_options(args))
                self.trained = path.name, path.read_text(encoding="utf-8")
        else:
            model = load(
                entry.model,
                entry.table,
                target=args.target,
                allow_pickle=args.allow_pickle,
                table_options=table_options(args),
            )
        model = replace(model, name=name)
        return describe(model, entry.description) if entry.description else model


def _holds_models(path: Path) -> bool:
    """Whether a path is a folder of models. One that MLflow wrote is a single model."""
    return path.is_dir() and not (path / "MLmodel").exists()


def _uniquely_named(found: list[tuple[str, Entry]]) -> dict[str, Entry]:
    seen: Counter[str] = Counter()
    entries = {}
    for name, entry in found:
        seen[name] += 1
        entries[name if seen[name] == 1 else f"{name} ({seen[name]})"] = entry
    return entries
