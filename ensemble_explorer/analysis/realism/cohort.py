"""The real rows that share a search's locks, such as the days of July."""

from dataclasses import dataclass

import numpy as np

from ...model.constraints import Constraints
from ...model.ensemble import Model
from ...model.features import is_missing

# The range of fewer rows says little about what is possible.
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Cohort:
    """Those rows' range of each numeric feature where it is narrower than the whole table's."""

    ranges: dict[str, tuple[float, float]]
    sentence: str


def cohort_of(model: Model, limits: Constraints) -> Cohort | None:
    """What a realistic search keeps to besides the classifier, if its locks narrow anything.

    The classifier must pass nearly all real rows, so from one July it cannot rule out a summer's
    heat in that month. A search would go straight there. A user's own range still counts instead.
    """
    data = model.data
    if data is None or not (limits.realistic and limits.locked):
        return None
    shared = np.arange(len(data))
    for name, value in limits.locked.items():
        index = model.feature_index(name)
        feature = model.features[index]
        if feature.levels or is_missing(value):
            shared = shared[model.data_cells[shared, index] == feature.segment(value)]
        else:
            shared = shared[feature.numbers(data[name].iloc[shared]) == value]
        if len(shared) < _FEWEST_ROWS:
            return None
    ranges, limited = {}, {*limits.locked, *limits.ranges, *limits.levels, *limits.steps}
    for feature in model.features:
        if not (feature.levels or feature.name in limited):
            values = feature.numbers(data[feature.name].iloc[shared])
            values = values[(feature.low <= values) & (values <= feature.high)]
            if len(values) and (values.min() > feature.low or values.max() < feature.high):
                ranges[feature.name] = float(values.min()), float(values.max())
    locks = " and ".join(
        f"{model.feature(name).title} {model.feature(name).with_unit(value)}"
        for name, value in limits.locked.items()
    )
    sentence = f"To stay realistic, numbers keep to the range of the {len(shared):,} real rows with"
    return Cohort(ranges, f"{sentence} {locks}.") if ranges else None
