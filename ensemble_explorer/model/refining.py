"""The same model on a finer grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..support.numbers import Floats
from .ensemble import Model
from .grid import coarser_segments, regrid
from .trees import IN_SET, segment_offsets


def with_cuts(model: Model, cuts: Mapping[str, Sequence[float] | Floats]) -> Model:
    """A model that predicts the same, with more cuts in some numeric features."""
    if not any(map(len, cuts.values())):
        return model
    features = tuple(
        replace(one, cuts=np.union1d(one.cuts, cuts[one.name])) if one.name in cuts else one
        for one in model.features
    )
    trees, changed = model.trees, [model.feature_index(name) for name in cuts]
    split = trees.split.copy()
    for index in changed:
        nodes = np.flatnonzero(trees.feature == index)
        if (trees.kind[nodes] == IN_SET).any():
            pairs = enumerate(zip(features, model.features, strict=True))
            sources = [(i, coarser_segments(*pair)) for i, pair in pairs]
            return replace(model, features=features, trees=regrid(trees, features, sources))
        # A threshold only moves up by the cuts that are added below it.
        intervals = coarser_segments(features[index], model.features[index])[:-1]
        split[nodes] = intervals.searchsorted(split[nodes])
    trees = trees._replace(split=split, offsets=segment_offsets(features))
    return replace(model, features=features, trees=trees)
