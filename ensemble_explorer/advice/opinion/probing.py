"""What an opinion makes of moving one input at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats
from .axes import Indices, Rows
from .jumps import Jump
from .opinions import Blend, Deference, Judge

_PROBES, _MOST_LEVELS, _INPUTS_AT_ONCE = 32, 200, 40
# An effect is real if it is this many deviations from none, or this share of the spread.
_CLEAR, _LARGE = 1.3, 0.15


def probe(
    judge: Judge, numbers: Floats, ranges: Floats, spread: float, tick: Callable[[], None]
) -> tuple[Floats, NDArray[np.bool_]]:
    """An opinion's ``doubts`` and ``idle``, from real rows with one input moved across its range.

    Outside the data, an input may have any effect as steep as the one that it has inside.
    """
    doubts, idle = np.zeros(numbers.shape[1]), np.zeros(numbers.shape[1], np.bool_)
    real, rng = numbers[:_PROBES], np.random.default_rng(0)
    for first in range(0, len(doubts), _INPUTS_AT_ONCE):
        tick()
        indices = range(first, min(first + _INPUTS_AT_ONCE, len(doubts)))
        values = [_values(numbers[:, index], ranges[:, index], rng) for index in indices]
        owners = np.repeat(indices, list(map(len, values)))
        rows = np.arange(len(owners)) % len(real)
        moved = real[rows]
        moved[np.arange(len(owners)), owners] = np.concatenate(values)
        effects = np.abs(judge.predict(moved)[0] - judge.predict(real)[0][rows])
        noise = np.zeros(len(effects))
        if isinstance(judge, Blend):
            noise = (_CLEAR * _deviations(judge, real, rows, moved) + spread / 100).clip(
                max=_LARGE * spread
            )
        elif isinstance(judge, Deference):
            noise += min(np.sqrt(judge.variance), _LARGE * spread)
        for index in indices:
            own, width = owners == index, np.ptp(ranges[:, index])
            doubts[index] = (1.5 * effects[own].max() + spread / 20) / width if width > 0 else 0
            idle[index] = (effects[own] < noise[own]).all() and not _has_jump(judge, index)
    return doubts, idle


def _values(column: Floats, ends: Floats, rng: np.random.Generator) -> Floats:
    low, high = ends.tolist()
    values = np.linspace(low, high, 9) if low < high else np.unique(column)[:_MOST_LEVELS]
    return rng.permutation(np.resize(values, max(_PROBES, len(values))))


def _has_jump(judge: Judge, index: int) -> bool:
    """A small box matters although no probe may land in it."""
    if not isinstance(judge, Blend):
        return False
    jumps = (part for part in judge.structure.parts if isinstance(part, Jump))
    return any(judge.axes[side.axis].index == index for jump in jumps for side in jump.sides)


def _deviations(blend: Blend, real: Floats, rows: Indices, moved: Floats) -> Floats:
    """The deviation of each change from ``real[rows]``, with a little for the committee."""
    before, after = (
        blend.structure.design.columns(Rows.of(blend.axes, one)) for one in (real, moved)
    )
    variances = blend.structure.posterior.variances(after - before[rows])
    return np.sqrt(variances + blend.weight**2 * blend.discord / 50)
