"""How plausible a combination of inputs is, as a tree ensemble."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.ensemble import Model
from ...model.features import Feature
from .columns import Column, columns_of
from .forks import Fork, Question, Tree, highest, tree_model
from .mixing import learn_mixing
from .per_table import per_table

# How far from the data a value may lie, as a share of the data's range.
SLACK = 0.1
# The chance of a new label in the next real row above which such labels pass.
_NEW_LABELS = 0.02


@dataclass(frozen=True, eq=False)
class Classifier:
    """Trees whose margin is at least ``cut`` for rows like the data's.

    A tree that gives ``veto`` fails a row, whatever the rest say.
    """

    model: Model
    trees: Sequence[Tree]
    cut: float
    veto: float


def classifier_of(model: Model, ignored: frozenset[str] = frozenset()) -> Classifier:
    """The classifier of the model's data. It judges ``ignored`` features by their range alone."""
    return per_table(model, ("classifier", ignored), lambda: _learn(model, ignored))


def _learn(model: Model, ignored: frozenset[str]) -> Classifier:
    columns = columns_of(model)
    trees, cut = learn_mixing([column for column in columns if column.name not in ignored])
    veto = cut - sum(map(highest, trees)) - 1
    trees += [_extremes(*pair, veto) for pair in zip(model.features, columns, strict=True)]
    return Classifier(tree_model(model.features, trees, "realism"), trees, cut, veto)


def _extremes(feature: Feature, column: Column, veto: float) -> Tree:
    """A tree that vetoes values unlike any in a column."""
    if feature.levels:
        counts = np.bincount(column.cells, minlength=feature.n_segments)
        absent = counts == 0
        # Levels seen once tell how often the next real row will bring a new one (Good-Turing).
        if np.count_nonzero(counts == 1) + 1 > _NEW_LABELS * counts.sum():
            absent[: feature.n_values] = False
        members = frozenset(np.flatnonzero(absent).tolist())
        return Fork(Question(feature.name, members=members), veto, 0.0)
    numbers = column.cells[~np.isnan(column.cells)]
    if not len(numbers):
        return 0.0  # A search must give it some value.
    low, high = float(numbers.min()), float(numbers.max())
    slack = (high - low) * max(SLACK, 3 / len(numbers))
    has_gaps = len(numbers) < len(column.cells)
    upper = Question(feature.name, math.nextafter(high + slack, math.inf), has_gaps)
    return Fork(Question(feature.name, low - slack), veto, Fork(upper, 0.0, veto))
