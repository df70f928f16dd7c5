"""How far a search has got, and a bar that shows it in a terminal or a notebook."""

import html
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..model.features import Point
from ..model.numbers import format_number

# Most searches are over before a bar could be read.
_QUIET_SECONDS = 0.3

Draw = Callable[[float, str], None]


@dataclass(frozen=True)
class Progress:
    """A search so far.

    Attributes
    ----------
    point : dict or None
        The best point yet; None until one obeys all limits.
    prediction : float
        The prediction there, or NaN.
    bound : float
        What no point can beat.
    gap : float
        How much the answer could still improve; 0 is a proof.
    seconds : float
    """

    point: Point | None
    prediction: float
    bound: float
    gap: float
    seconds: float


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A progress callback that draws the share of the first gap that has been closed."""
    widest = 0.0
    with _notebook_bar() if _in_notebook() else _terminal_bar() as draw:

        def show(progress: Progress) -> None:
            nonlocal widest
            known = math.isfinite(progress.gap)
            widest = max(widest, progress.gap if known else 0)
            if progress.seconds >= _QUIET_SECONDS:
                draw(1 - progress.gap / widest if known and widest else 0, _caption(progress))

        yield show


def _caption(progress: Progress) -> str:
    best = "none yet" if progress.point is None else format_number(progress.prediction)
    gap = f", gap {format_number(progress.gap, 2)}" if math.isfinite(progress.gap) else ""
    return f"best {best}, bound {format_number(progress.bound)}{gap}, {progress.seconds:.1f} s"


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
