"""The folder in which a server keeps uploads, which all its processes share."""

import math
import os
import re
import secrets
import threading
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import panel as pn
from platformdirs import user_data_path

from ..model.ensemble import Model
from ..support.errors import DataError
from ..support.files import write_atomically
from .arrivals import Arrival, stored_name
from .logins import digest
from .uploads import GONE, Upload

_MODELS_IN_MEMORY = 4
_ID = re.compile("[0-9a-f]{32}")


class Store:
    """Holds ``uploads/OWNER/ID/``, ``logins/`` and ``secret``. It is made on first use."""

    def __init__(self, args: Namespace) -> None:
        for option in "keep_days", "visitor_limit", "store_limit":
            if not 0 < (value := getattr(args, option)) < math.inf:
                raise DataError(f"--{option.replace('_', '-')} is a number above 0, not {value}.")
        self.folder = Path(args.store).expanduser().absolute() if args.store else _usual(args)
        self.days: float = args.keep_days
        self.file_limit = int(args.upload_limit * 1e6)
        self.visitor_limit = int(args.visitor_limit * 1e6)
        self.total_limit = int(args.store_limit * 1e6)
        self._models: dict[str, Model] = {}  # The most recently opened is last.
        self._lock = threading.Lock()

    def prepared(self, name: str) -> Path:
        """A folder in the store that only the server's account can enter."""
        try:
            (self.folder / name).mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise DataError(
                f"Cannot keep {name} on this server: {error.strerror}; "
                "start it with a --store folder that it can write to."
            ) from None
        return self.folder / name

    def secret(self) -> str:
        """Signs cookies. It is kept, so that a restart logs nobody out."""
        path = self.prepared("logins") / "secret"
        if not path.exists():
            write_atomically(path, secrets.token_hex(32).encode())
        return path.read_text()

    def uploads(self, owner: str = "*", name: str = "*") -> list[Upload]:
        """Those that are there, deleting any that have expired."""
        return [*filter(None, map(Upload.at, self.folder.glob(f"uploads/{owner}/{name}")))]

    def sweep(self) -> None:
        """Delete what has expired, and let go of the models of what has been deleted."""
        there = {upload.id for upload in self.uploads()}
        with self._lock:
            self._models = {key: model for key, model in self._models.items() if key in there}

    def is_loaded(self, upload: Upload) -> bool:
        """Whether `open` has nothing slow to do."""
        return upload.id in self._models

    def finish(self, upload: Upload, cancel: threading.Event, **choices: Any) -> None:
        """Make an upload ready, by training on it if need be."""
        upload.check_unopened()
        upload.train(cancel, **choices)
        model = upload.load()
        if not cancel.is_set():
            upload.change(is_ready=True)
            self._remember(upload, model)

    def open(self, upload: Upload) -> Model:
        """A ready upload's model. Opening it starts its days anew."""
        model = self._models.get(upload.id) or upload.load()
        upload.touch()
        self._remember(upload, model)
        return model

    def _remember(self, upload: Upload, model: Model) -> None:
        with self._lock:
            self._models.pop(upload.id, None)
            self._models[upload.id] = model
            self._models = dict([*self._models.items()][-_MODELS_IN_MEMORY:])


@dataclass(frozen=True)
class Shelf:
    """The store as one visitor may use it."""

    store: Store
    owner: str

    def uploads(self) -> list[Upload]:
        """Their own, the newest first."""
        return sorted(self.store.uploads(self.owner), key=lambda upload: -upload.record.made)

    def own(self, name: str) -> Upload:
        """One of theirs, by its id."""
        if not self.owns(upload := self.find(name)):
            raise DataError("Only whoever uploaded this model can do that; ask them.")
        return upload

    def owns(self, upload: Upload) -> bool:
        """Whether they uploaded it."""
        return upload.folder.parent.name == self.owner

    def find(self, name: str) -> Upload:
        """One of theirs, or a shared one. Another's private upload looks like none at all."""
        for upload in self.store.uploads(name=name) if _ID.fullmatch(str(name)) else ():
            if self.owns(upload) or upload.record.is_shared:
                return upload
        raise DataError(GONE)

    def admit(self, upload: Upload | None, name: str, size: int) -> tuple[Upload, Arrival]:
        """Begin to take a file, for an upload or else a new one."""
        name = stored_name(name, size, self.store.file_limit)
        self._check_room(size)
        if upload is None:
            folder = self.store.prepared("uploads") / self.owner / secrets.token_hex(16)
            upload = Upload.create(folder, self.store.days)
        upload.check_unopened()
        return upload, Arrival(upload.folder, name, size)

    def copy(self, name: str) -> Upload:
        """A new upload with the files and choices of one of theirs, to be opened another way."""
        original, upload = self.own(name), None
        self._check_room(original.size)
        for kind, path in original.files.items():
            upload, arrival = self.admit(upload, path.name, 0)
            upload.put(kind, path.copy(arrival.path), path.name)
        assert upload is not None
        fresh = {"made": upload.record.made, "days": upload.record.days}
        upload.change(**vars(original.record) | fresh | {"is_ready": False, "is_shared": False})
        return upload

    def _check_room(self, size: int) -> None:
        """Refuse what does not fit. Nothing is ever deleted to make room."""
        store = self.store
        if sum(upload.size for upload in store.uploads(self.owner)) + size > store.visitor_limit:
            raise DataError(
                f"Your uploads may take {store.visitor_limit / 1e6:,g} MB together, and this "
                "would be more; delete one that you no longer need."
            )
        if sum(upload.size for upload in store.uploads()) + size > store.total_limit:
            raise DataError(
                "This server has no room for more uploads; delete one of yours, or ask whoever "
                "runs it to raise --store-limit."
            )


def _usual(args: Namespace) -> Path:
    """A folder for each list of users, since "guest" may be someone else on another server."""
    users = getattr(args, "basic_auth", None) or pn.config.basic_auth
    realm = os.path.realpath(users) if isinstance(users, str) else pn.config.oauth_key
    return user_data_path("ensemble-explorer", False) / (digest(realm) if realm else "no-login")
