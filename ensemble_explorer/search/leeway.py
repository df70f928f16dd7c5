"""How far each value of a point can move without changing the prediction."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..analysis.local import segment_margins
from ..analysis.realism.judge import realism_of
from ..model.features import Feature, Point, Value, is_missing
from .compile.region import Region


@dataclass(frozen=True)
class Leeway:
    """Numbers from ``low`` to ``high``, both included and maybe infinite, or some ``levels``.

    They lie within the feature's own limits, and are realistic if the point had to be. A
    relation may allow less.
    """

    text: str
    low: float = math.nan
    high: float = math.nan
    levels: tuple[Value, ...] = ()


def find_leeway(region: Region, point: Point, output: int) -> dict[str, Leeway]:
    """Each feature's leeway at a point of a region."""
    model, limits = region.model, region.limits
    cell, coupled = model.cell(point), model.coupled_outputs(output)
    margins, current = segment_margins(model, cell)
    same = (margins[:, coupled] == current[coupled]).all(axis=1)
    if limits.realistic:
        same &= realism_of(model).segment_mask(point)
    leeway = {}
    for index, (feature, value) in enumerate(zip(model.features, point.values(), strict=True)):
        own = same[region.part(index)]
        if feature.levels:
            kept = [level for level, flat in zip(feature.levels, own, strict=False) if flat]
            levels = [level for level in kept if limits.permits(feature.name, level)]
            levels += [] if cell[index] < feature.n_values else [value]
            anything = len(levels) == len(kept) == len(feature.levels) > 1
            text = "any category" if anything else ", ".join(map(feature.format, levels))
            leeway[feature.name] = Leeway(text, levels=tuple(levels))
        elif is_missing(value):
            leeway[feature.name] = Leeway("missing")
        else:
            leeway[feature.name] = _interval(feature, value, own[:-1], region.range(feature))
    return leeway


def _interval(
    feature: Feature, value: float, same: NDArray[np.bool_], limits: tuple[float, float]
) -> Leeway:
    steps, here = np.flatnonzero(~same), feature.segment(value)
    first = int(steps[steps < here].max(initial=-1)) + 1
    stop = int(steps[steps > here].min(initial=len(same)))
    low, high = feature.span(first, stop, min(limits[0], value), max(limits[1], value))
    low, high = min(low, value), max(high, value)
    if math.isfinite(low):
        low = low if low == limits[0] else feature.nearest(-math.inf, low, value)
    if math.isfinite(high):
        high = high if high == limits[1] else feature.nearest(math.inf, value, high)
    if low == high:
        text = f"only {feature.format(value)}"
    elif math.isinf(low):
        text = "any value" if math.isinf(high) else f"up to {feature.format(high)}"
    else:
        text = f"{feature.format(low)} " + (
            "or more" if math.isinf(high) else f"to {feature.format(high)}"
        )
    return Leeway(text, float(low), float(high))
