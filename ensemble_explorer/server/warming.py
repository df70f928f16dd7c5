"""Getting kernels and caches ready, so that the first visitor waits for neither."""

import atexit
import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

import ensemble_explorer as ee

from ..model.ensemble import Model

_log = logging.getLogger(__name__)


class Warming(event.Listener):
    """Says when numba has to compile, and leaves the kernels that can wait to another process.

    A thread would not do: compiling holds the GIL and numba's lock, so the page would stall.
    """

    def __init__(self) -> None:
        self._compiler: subprocess.Popen[bytes] | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        with event.install_listener("numba:compile", self):
            yield

    def on_start(self, _: Any) -> None:
        if self._compiler is None:
            print("First run: compiling, which takes some seconds. Later runs skip it.", flush=True)
            self._compiler = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            atexit.register(self._compiler.terminate)

    def on_end(self, _: Any) -> None:
        pass

    def finish_in_background(self) -> None:
        """Load the remaining kernels, once they have been compiled."""
        threading.Thread(target=self._finish, name="explorer-warming", daemon=True).start()

    def _finish(self) -> None:
        if self._compiler:
            self._compiler.wait()
        _use_remaining_kernels()


def use_first_kernels(model: Model) -> None:
    """Run what the first paint needs."""
    ee.local_dependence(model, model.typical_point())


def _use_remaining_kernels() -> None:
    model = ee.demo("concrete")
    ee.optimize(model, time_limit=0.1, threads=1)


if __name__ == "__main__":
    _use_remaining_kernels()
