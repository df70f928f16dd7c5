"""What an opinion makes of moving one input at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats
from .axes import Rows
from .jumps import Jump
from .opinions import Blend, Judge

_PROBES = 32
# An effect is real if it is this many deviations from none, or this share of the spread.
_CLEAR, _LARGE = 1.3, 0.15


def probe(
    judge: Judge, numbers: Floats, ranges: Floats, spread: float, tick: Callable[[], None]
) -> tuple[Floats, NDArray[np.bool_]]:
    """An opinion's ``doubts`` and ``idle``, from real rows with one input moved across its range.

    Outside the data, an input may have any effect as steep as the one that it has inside.
    """
    doubts, idle = np.zeros(numbers.shape[1]), np.zeros(numbers.shape[1], np.bool_)
    before, rng = numbers[:_PROBES], np.random.default_rng(0)
    margins = judge.predict(before)[0]
    for index, (low, high) in enumerate(ranges.T):
        tick()
        values = np.linspace(low, high, 9) if low < high else np.unique(numbers[:, index])
        count = max(_PROBES, min(len(values), 200))
        rows = np.arange(count) % len(before)
        after = before[rows]
        after[:, index] = rng.permutation(np.resize(values, count))
        effects = np.abs(judge.predict(after)[0] - margins[rows])
        if low < high:
            doubts[index] = (1.5 * effects.max() + spread / 20) / (high - low)
        if isinstance(judge, Blend) and not _has_jump(judge, index):
            noise = _CLEAR * _deviations(judge, before[rows], after) + spread / 100
            idle[index] = (effects < noise.clip(max=_LARGE * spread)).all()
    return doubts, idle


def _has_jump(blend: Blend, index: int) -> bool:
    """A small box matters although no probe may land in it."""
    jumps = (part for part in blend.structure.parts if isinstance(part, Jump))
    return any(blend.axes[side.axis].index == index for jump in jumps for side in jump.sides)


def _deviations(blend: Blend, before: Floats, after: Floats) -> Floats:
    """The standard deviation of the change in the margin, with a little for the committee."""
    columns = blend.structure.columns(Rows.of(blend.axes, np.vstack([after, before])))
    variances = blend.structure.posterior.variances(np.subtract(*np.split(columns, 2)))
    return np.sqrt(variances + blend.weight**2 * blend.discord / 50)
