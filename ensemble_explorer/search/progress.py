"""How far a search has got, and a bar that shows it in a terminal or a notebook."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..model.features import Point
from ..support.numbers import format_number
from ..support.progress import open_bar

# Most searches are over before a bar could be read.
_QUIET_SECONDS = 0.3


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
        What no point's objective can beat.
    gap : float
        How much the answer could still improve; 0 is a proof.
    seconds : float
    objective : float
        The objective's value at the point: the prediction, a formula's value or a price.
    """

    point: Point | None
    prediction: float
    bound: float
    gap: float
    seconds: float
    objective: float = math.nan

    @classmethod
    def at(
        cls, point: Point | None, prediction: float, objective: float, bound: float, seconds: float
    ) -> Progress:
        """Progress with the gap that follows from the rest."""
        gap = abs(bound - objective)
        return cls(
            point, prediction, bound, math.inf if math.isnan(gap) else gap, seconds, objective
        )


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A progress callback that draws the share of the first gap that has been closed."""
    widest = 0.0
    with open_bar() as draw:

        def show(progress: Progress) -> None:
            nonlocal widest
            known = math.isfinite(progress.gap)
            widest = max(widest, progress.gap if known else 0)
            if progress.seconds >= _QUIET_SECONDS:
                draw(1 - progress.gap / widest if known and widest else 0, _caption(progress))

        yield show


def _caption(progress: Progress) -> str:
    value = progress.prediction if math.isnan(progress.objective) else progress.objective
    best = "none yet" if progress.point is None else format_number(value)
    gap = f", gap {format_number(progress.gap, 2)}" if math.isfinite(progress.gap) else ""
    return f"best {best}, bound {format_number(progress.bound)}{gap}, {progress.seconds:.1f} s"
