"""Planes that lie above a prediction while its sums stay within bounds.

The mean of many rows' probabilities is no sum of trees, but the mean of such planes is.
"""

from functools import cache, reduce

import numpy as np
from scipy.special import expit, softmax

from ...search.compile.scores import OutputScore
from ...search.kernels.layout import PLAIN, RANKED, SOFT_MAX
from ...support.numbers import Floats

_NARROW, _ROUNDING = 1e-9, 1e-15
_CONVEX_SLOPES = {"exp": np.exp, "expm1": np.exp, "softplus": expit}


def merit(score: OutputScore, sums: Floats) -> Floats:
    """Each row's prediction times the sign of the goal. It rises with all its ``sums``."""
    return _linked(score, _combined(score, sums))


def planes_above(
    score: OutputScore, low: Floats, near: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """Slopes and heights: ``merit(sums) <= height + slopes @ (sums - near)`` in each row.

    That holds for ``low <= sums <= high``, all of shape (rows, sums), and is tightest at ``near``.
    """
    start, middle, end = (_combined(score, sums) for sums in (low, near, high))
    slope, height = _line_above(score, start, middle, end)
    if score.kind in (PLAIN, RANKED):
        return slope[:, None] * np.ones_like(near), height
    if score.kind != SOFT_MAX:  # A smooth minimum is concave, so its tangent lies above it.
        return slope[:, None] * softmax(-near, axis=1), height
    # log(x) <= log(a) + x / a - 1, and each exponential lies below its chord. Those are too steep
    # to be of use where the bounds are wide, and there the upper bound itself serves.
    is_wide = end - middle > 3
    first, last = (np.exp(np.minimum(sums - middle[:, None], 3)) for sums in (low, high))
    chords = (last - first) / np.maximum(high - low, _NARROW)
    excess = (last - chords * (high - near)).sum(axis=1) - 1
    slopes = np.where(is_wide[:, None], 0, slope[:, None] * chords)
    return slopes, np.where(is_wide, _linked(score, end), height + slope * excess)


def _combined(score: OutputScore, sums: Floats) -> Floats:
    if score.kind == PLAIN:
        return sums[:, 0]
    if score.kind == RANKED:
        return np.sort(sums, axis=1)[:, -score.rank]
    sign = 1 if score.kind == SOFT_MAX else -1
    return sign * reduce(np.logaddexp, sign * sums.T)


def _linked(score: OutputScore, scores: Floats) -> Floats:
    return score.sign * score.scale.apply_link(score.sign * scores)


def _line_above(
    score: OutputScore, low: Floats, near: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """The slope of a line above the link from ``low`` to ``high``, and its height at ``near``."""
    link, top = score.scale.link, _linked(score, high)
    chord = (top - _linked(score, low)) / np.maximum(high - low, _NARROW)
    slope, touch = chord, high
    if link == "sigmoid":
        # It is convex below 0. Tangents clear the lower end only from some point on.
        depths, touches = _sigmoid_touches()
        first = np.where(low < 0, touches[depths.searchsorted(-low)], low)
        point = np.clip(first, near, high)
        is_chord = (high <= 0) | (chord <= expit(high) * expit(-high))
        slope = np.where(is_chord, chord, expit(point) * expit(-point))
        touch = np.where(is_chord, high, point)
    elif link not in _CONVEX_SLOPES:
        slope = np.zeros_like(chord)
    elif score.sign < 0:
        slope, touch = _CONVEX_SLOPES[link](-near), near
    height = _linked(score, touch)
    return slope, height + slope * (near - touch) + _ROUNDING * np.abs(height)


@cache
def _sigmoid_touches() -> tuple[Floats, Floats]:
    """For rising ``d``, a point whose tangent passes above the sigmoid at ``-d``; the last is ∞."""
    depths = np.geomspace(1e-3, 1e3, 1024)
    low, high = np.zeros_like(depths), depths
    for _ in range(40):
        middle = (low + high) / 2
        dips = expit(middle) * (1 - expit(-middle) * (middle + depths)) < expit(-depths) + 1e-15
        low, high = np.where(dips, middle, low), np.where(dips, high, middle)
    return depths, np.append(high, np.inf)
