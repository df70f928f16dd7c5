"""Choosing and writing numbers that people can read."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def format_number(value: float, digits: int = 4) -> str:
    """Write about ``digits`` significant digits, never rounding the whole part."""
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "-∞"}.get(value, "missing")
    if value == 0:
        return "0"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    # Four digits stay ungrouped, so that years read as years.
    text = f"{value:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def roundest_between(low: Floats, high: Floats) -> Floats:
    """For each closed, finite interval, a short decimal near its middle."""
    middle = low / 2 + high / 2
    chosen = np.clip(middle, low, high)
    todo = np.flatnonzero(low < high)
    decimals = -np.ceil(np.log10(high[todo] - low[todo]))
    with np.errstate(all="ignore"):
        for _ in range(3):
            scale = 10.0 ** np.abs(decimals)
            centre = middle[todo]
            rounded = np.where(
                decimals > 0, np.rint(centre * scale) / scale, np.rint(centre / scale) * scale
            )
            fits = (low[todo] <= rounded) & (rounded <= high[todo])
            chosen[todo[fits]] = rounded[fits]
            todo, decimals = todo[~fits], decimals[~fits] + 1
    return chosen + 0.0  # Turns -0.0 into 0.0.


def nearest_readable(near: float, low: float, high: float, decimals: int) -> float:
    """``near`` if it lies in ``[low, high]``; otherwise the closest value there that has
    ``decimals`` places, or as few more as it takes.
    """
    if low <= near <= high:
        return near
    edge, inward = (float(low), 1) if near < low else (float(high), -1)
    for places in range(decimals, decimals + 17):
        value = round(edge, places)
        if (value - edge) * inward < 0:
            value = round(value + inward * 10.0**-places, places)
        if low <= value <= high:
            return value + 0.0
    return edge


def shortest_near(value: float, tolerance: float) -> float:
    """The shortest decimal within ``tolerance`` of ``value``."""
    if abs(value) <= tolerance:
        return 0.0
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(short for short in candidates if abs(short - value) <= tolerance)


def round_numbers(low: float, high: float, most: int) -> list[float]:
    """At most that many multiples, from ``low`` to ``high``, of 1, 2 or 5 times a power of ten."""
    least = (high - low) / (most - 1)
    if not least > 0:
        return []
    power = math.floor(math.log10(least))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= least)
    return [
        round(k * step, -power) for k in range(math.ceil(low / step), math.floor(high / step) + 1)
    ]
