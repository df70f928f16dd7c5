"""The one compilation policy for hot loops."""

import atexit
import gc
import hashlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from numba import typeof
from numba.core import caching, event
from numba.core.runtime import rtsys

from .linking import Linked

type Kernel = Callable[..., Any]

# All that compiled code is made from: the kernels, the constants that they freeze, this policy.
KERNEL_SOURCES = (
    *("**/_kernels.py", "**/kernels/*.py"),
    *("model/trees.py", "support/compiling.py", "support/linking.py"),
)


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

    def holds(self, signature: Any, context: Any) -> bool:
        return self._index_key(signature, context.codegen()) in self._cache_file._load_index()


def _compile(function: Kernel, **options: Any) -> Kernel:
    # No fastmath, because NaN means missing; no parallel, because it aborts under concurrent
    # callers and after a fork.
    dispatcher = Linked(function, nogil=True, error_model="numpy", **options)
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


class Elsewhere:
    """Compiles a kernel into the cache in another process, while this one goes on.

    A thread would not do: compiling holds the GIL and numba's lock, and cannot be interrupted.
    If that process fails, the first call compiles the kernel as usual, and shows why.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel, self._lock = kernel, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, arguments: Callable[[], tuple[Any, ...]]) -> None:
        """Begin, unless the kernel is ready for arguments of these types or has no cache."""
        kernel = self._kernel
        if kernel.overloads or not isinstance(kernel._cache, _Cache):
            return
        signature = tuple(map(typeof, arguments()))
        if kernel._cache.holds(signature, kernel.targetctx):
            return
        about = {"dispatcher": kernel, "args": signature, "return_type": None}
        with self._lock, event.trigger_event("numba:compile", about), suppress(OSError):
            if self._process is None:
                job = pickle.dumps((kernel.__module__, kernel.__name__, signature))
                code = f"import {__name__} as own; own._compile_job({job!r})"
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", code],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                )
                atexit.register(self._process.terminate)

    def wait(self, cancel: threading.Event | None) -> bool:
        """Wait for the process, if there is one. False if Cancel or Ctrl-C came first."""
        with suppress(KeyboardInterrupt):
            while self._process and self._process.poll() is None:
                if (cancel or threading.Event()).wait(0.02):
                    return False
            return True
        return False


def _compile_job(job: bytes) -> None:
    gc.disable()  # Collecting takes a tenth of the time, and this process is about to end.
    module, name, signature = pickle.loads(job)
    getattr(import_module(module), name).compile(signature)
    os._exit(0)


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
