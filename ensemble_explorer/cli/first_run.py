"""Telling someone at a terminal why the very first run is slow."""

import sys
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


class _Notice(event.Listener):
    given = False

    def on_start(self, _: Any) -> None:
        if not self.given and sys.stderr.isatty():
            print("First run: compiling, which takes some seconds.", file=sys.stderr, flush=True)
        self.given = True

    def on_end(self, _: Any) -> None:
        pass


def announcing_compilation() -> AbstractContextManager[Any]:
    """While this is open, the first compilation is announced."""
    return event.install_listener("numba:compile", _Notice())
