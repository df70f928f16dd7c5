"""What is learned from a table, kept for every model that has that table."""

import weakref
from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import NDArray

from ...model.ensemble import Model
from .forks import tree_model

_keepers: dict[Hashable, Model] = {}


def per_table[T](model: Model, key: Hashable, compute: Callable[[], T]) -> T:
    """As `Model.derived`, but shared by the models with the same data and features.

    ``compute`` may not read the trees or cuts. Its result may not refer to the DataFrame, or
    neither would ever be freed.
    """
    return model.derived("table keeper", lambda: _keeper(model)).derived(key, compute)


def _keeper(model: Model) -> Model:
    data = model.require_data("Learning what real rows look like")
    key = id(data), tuple((f.name, f.levels, f.unit) for f in model.features)
    if key not in _keepers:
        _keepers.setdefault(key, tree_model(model.features, [], "table"))
        weakref.finalize(data, _keepers.pop, key, None)
    return _keepers[key]


def sampled_rows(count: int, most: int) -> NDArray[np.intp]:
    """The positions of up to ``most`` of ``count`` rows, the same on every run."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
