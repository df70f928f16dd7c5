"""The one compilation policy for hot loops."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba import njit
from numba.core import event

Kernel = Callable[..., Any]


def _compile(function: Kernel, **options: Any) -> Kernel:
    # No fastmath, because NaN means missing; no parallel, because it aborts under concurrent
    # callers and after a fork.
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Nowhere to write the cache.
        return njit(**options)(function)


def kernel(function: Kernel) -> Kernel:
    """Compile a serial loop that releases the GIL."""
    return _compile(function)


def lean_kernel(function: Kernel) -> Kernel:
    """Compile a kernel that allocates nothing.

    Without reference counting, passing tuples of arrays between kernels is free, and
    compilation is several times faster.
    """
    return _compile(function, _nrt=False)


class _FirstCompilation(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callbacks = [callback]

    def on_start(self, _: Any) -> None:
        if self._callbacks:
            self._callbacks.pop()()

    def on_end(self, _: Any) -> None:
        pass


def on_first_compilation(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """While this is open, call back once if a kernel is not in the cache."""
    return event.install_listener("numba:compile", _FirstCompilation(callback))
