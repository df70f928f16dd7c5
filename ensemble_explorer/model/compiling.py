"""The one compilation policy for hot loops."""

from collections.abc import Callable
from typing import Any

from numba import njit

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
