"""The one compilation policy for hot loops."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core import caching, event
from numba.core.runtime import rtsys

type Kernel = Callable[..., Any]

# All that compiled code is made from: the kernels, the constants that they freeze, this policy.
KERNEL_SOURCES = ("**/_kernels.py", "**/kernels/*.py", "model/trees.py", "support/compiling.py")


@cache
def _sources_digest() -> bytes:
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for path in sorted(path for pattern in KERNEL_SOURCES for path in package.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.digest()


# numba has no public way to say what makes a cache stale, or to survive a damaged one, so these
# two classes extend its private ones. tests/support/test_compiling.py fails if they move.
class _CacheFiles(caching.IndexDataCacheFile):
    """Entries carry a checksum, since LLVM would run damaged machine code or abort on it."""

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # Unpickling damaged bytes can raise anything.
            return {}

    def save(self, key: Any, data: Any) -> None:
        content = self._dump(data)
        with suppress(OSError):  # A full disk costs only the next run's time.
            super().save(key, (self._checksum(key, content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, content = super().load(key)
            if checksum == self._checksum(key, content):
                return pickle.loads(content)
        return None

    def _checksum(self, key: Any, content: bytes) -> bytes:
        # Two processes that compile at once may give one file name to different signatures.
        return hashlib.sha256(_sources_digest() + str(key[0]).encode() + content).digest()


class _Cache(caching.FunctionCache):
    """Stale after an edit to any kernel; numba's own looks only at the kernel's own file."""

    def __init__(self, function: Kernel) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, _sources_digest())

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first load all that it needs to compile, a fifth of a second per command.
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def _compile(function: Kernel, **options: Any) -> Kernel:
    # No fastmath, because NaN means missing; no parallel, because it aborts under concurrent
    # callers and after a fork.
    dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # Nowhere to write the cache.
        dispatcher._cache = _Cache(function)
    return dispatcher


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
    dispatcher: Any = _compile(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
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
