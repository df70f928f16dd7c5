"""The bar that someone waiting at a terminal or in a notebook sees."""

import html
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

# Most work is over before a bar could be read.
_QUIET_SECONDS = 0.4
_SECONDS_PER_FRAME = 0.1

T = TypeVar("T")
Draw = Callable[[float, str], None]


@dataclass(eq=False)
class _Task:
    caption: str
    share: float = 0.0

    def advance(self, share: float) -> None:
        self.share = share


# The main thread's work, outermost first.
_tasks: list[_Task] = []


@contextmanager
def waiting(caption: str) -> Iterator[Callable[[float], None]]:
    """Show a bar if the work inside drags on, and yield a function for the share that is done.

    Nested work takes over the one bar. Nothing is drawn into a log, or for a page's background
    jobs, which show their own progress.
    """
    task = _Task(caption)
    if threading.current_thread() is not threading.main_thread() or not _is_watched():
        yield task.advance
        return
    with nullcontext() if _tasks else _ticking():
        _tasks.append(task)
        try:
            yield task.advance
        finally:
            _tasks.remove(task)


@contextmanager
def _ticking() -> Iterator[None]:
    """Draw from another thread, so that the bar also runs during one long call of a library."""
    start, done = time.monotonic(), threading.Event()

    def tick() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        with open_bar() as draw:
            while not done.wait(_SECONDS_PER_FRAME):
                for task in _tasks[-1:]:
                    draw(task.share, f"{task.caption}, {time.monotonic() - start:.0f} s")

    # The context tells a notebook which cell the bar belongs to.
    thread = threading.Thread(target=copy_context().run, args=(tick,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def each[T](items: Sequence[T], caption: str) -> Iterator[T]:
    """The items, under a bar."""
    with waiting(caption) as advance:
        for done, item in enumerate(items):
            advance(done / len(items))
            yield item


def blocks(count: int, size: int, caption: str) -> Iterator[slice]:
    """Slices that cover ``count`` rows, under a bar. Ctrl-C takes effect between them."""
    return (slice(start, start + size) for start in each(range(0, count, size), caption))


def open_bar() -> AbstractContextManager[Draw]:
    """A bar that appears when it is first drawn, and leaves no trace."""
    return _notebook_bar() if _in_notebook() else _terminal_bar()


def _is_watched() -> bool:
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _terminal_bar() -> Iterator[Draw]:
    bar: Any = None

    def draw(share: float, caption: str) -> None:
        nonlocal bar
        if bar is None:
            from tqdm import tqdm

            bar = tqdm(total=1, bar_format="|{bar:20}| {desc}", leave=False, dynamic_ncols=True)
        bar.n = share
        bar.set_description_str(caption)

    try:
        yield draw
    finally:
        if bar is not None:
            bar.close()


@contextmanager
def _notebook_bar() -> Iterator[Draw]:
    # tqdm's notebook bar needs ipywidgets, and a display handle needs nothing.
    from IPython.display import display

    handle: Any = None

    def draw(share: float, caption: str) -> None:
        nonlocal handle
        markup = f'<progress value="{share:.3f}"></progress> {html.escape(caption)}'
        views = {"text/html": markup, "text/plain": caption}
        if handle is None:
            handle = display(views, raw=True, display_id=True)
        else:
            handle.update(views, raw=True)

    try:
        yield draw
    finally:
        if handle is not None:
            handle.update({"text/html": "", "text/plain": ""}, raw=True)
