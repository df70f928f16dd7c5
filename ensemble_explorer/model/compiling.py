"""The one compilation policy for hot loops."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba import njit, types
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


def inner_kernel(function: Kernel) -> Kernel:
    """Compile a `lean_kernel` that only other kernels call, once for all integer types.

    Left alone, numba compiles it again for each literal and each integer width that a caller
    passes, and adds an entry from Python that is never used.
    """
    dispatcher = _compile(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    if hasattr(dispatcher, "get_call_template"):  # Not so under NUMBA_DISABLE_JIT.
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: template(tuple(map(_widest, args)), kws)
    return dispatcher


def _widest(kind: types.Type) -> types.Type:
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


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
