"""The logins that are in force, as files, so that every process and a restart agree on them."""

import hashlib
import json
import secrets
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Logins:
    """A folder per user, with an empty file per login that is as old as the login.

    A signed cookie alone could not be taken back. The names are digests, so the folder gives
    nobody a key.
    """

    folder: Path
    seconds: float
    passwords: Mapping[str, str]

    def begin(self, user: str) -> str:
        """Log a user in, and return the key for their cookie."""
        key = secrets.token_urlsafe(32)
        path = self._path(user, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        for earlier in path.parent.iterdir():
            if not self._is_fresh(earlier):
                earlier.unlink(missing_ok=True)
        path.touch()
        return key

    def holds(self, user: str, key: str) -> bool:
        """Whether a login has neither ended nor expired."""
        return self._is_fresh(self._path(user, key))

    def end(self, user: str) -> None:
        """Log a user out, in every browser."""
        shutil.rmtree(self.folder / digest(user), ignore_errors=True)

    def _path(self, user: str, key: str) -> Path:
        # With the password in the name, changing it or removing the user ends their logins.
        return self.folder / digest(user) / digest(key, self.passwords.get(user))

    def _is_fresh(self, path: Path) -> bool:
        try:
            return time.time() < path.stat().st_mtime + self.seconds
        except FileNotFoundError:
            return False


def digest(*parts: str | None) -> str:
    """A file name that stands for some texts, whatever they hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
