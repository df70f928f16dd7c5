"""The order in which the page and the report list a result's changes."""

import numpy as np

from ..model.ensemble import Model
from ..model.features import Feature, Point, same_value


def changed_features(model: Model, start: Point, point: Point, output: str) -> list[Feature]:
    """What differs from the start at a found point; first what would be missed most."""
    changed = [i for i, name in enumerate(model.names) if not same_value(start[name], point[name])]
    cells = np.tile(model.cell(point), (len(changed) + 1, 1))
    cells[np.arange(len(changed)), changed] = model.cell(start)[changed]
    predictions = model.apply_link(model.margins(cells))[:, model.output_index(output)]
    order = np.argsort(-np.abs(predictions[:-1] - predictions[-1]), kind="stable")
    return [model.features[changed[place]] for place in order]
