"""The form that makes an answer really differ from an earlier one."""

import numpy as np

from ...model.features import Point, is_missing, same_value
from .builder import Terms
from .region import Region

# A number really differs from another if they are this share of the range apart.
_FAR = 0.2


def differing_form(
    region: Region, changes: Terms, point: Point, by_changes: bool
) -> tuple[Terms, float]:
    """Terms and their level: do without one of a point's changes, or else go far from it."""
    if not by_changes:
        return _somewhere_else(region, point)
    names = region.model.names
    changed = {
        index: terms
        for index, terms in changes.items()
        if not same_value(point[names[index]], region.start[names[index]])
    }
    return changed, 1 - len(changed)


def _somewhere_else(region: Region, point: Point) -> tuple[Terms, float]:
    terms = {}
    for index, feature in enumerate(region.model.features):
        value, far = point[feature.name], np.ones(feature.n_segments)
        if feature.levels or is_missing(value):
            far[feature.segment(value)] = 0
        else:
            # Each interval is judged at the value that a result would give it.
            near, (starts, ends) = region.start[feature.name], region.domain(index).spans
            values = np.minimum(np.maximum(value if is_missing(near) else near, starts), ends)
            far[:-1] = np.abs(values - value) >= _FAR * feature.width
        # A feature that no tree tests would make every answer look different.
        if (len(feature.cuts) or feature.levels) and far[region.allowed[region.part(index)]].any():
            terms[index] = far
    most = region.limits.max_changes
    return terms, 2 if min(len(terms), len(terms) if most is None else most) > 2 else 1
