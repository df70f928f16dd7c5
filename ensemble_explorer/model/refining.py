"""The same model on a finer grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..support.numbers import Floats
from .ensemble import Model
from .grid import coarser_segments, regrid


def with_cuts(model: Model, cuts: Mapping[str, Sequence[float] | Floats]) -> Model:
    """A model that predicts the same, with more cuts in some numeric features."""
    if not any(map(len, cuts.values())):
        return model
    features = tuple(
        replace(one, cuts=np.union1d(one.cuts, cuts[one.name])) if one.name in cuts else one
        for one in model.features
    )
    pairs = enumerate(zip(features, model.features, strict=True))
    trees = regrid(model.trees, features, [(i, coarser_segments(*pair)) for i, pair in pairs])
    return replace(model, features=features, trees=trees)
