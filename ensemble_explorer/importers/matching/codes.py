"""Checking labels that were numbered from the table, for a file that holds only their codes.

A table that lacks a label, has a new one or sorts them otherwise gives labels each other's codes.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from ...model.ensemble import Model
from ...model.features import Segments
from ...model.outcomes import outcomes_of
from ...support.errors import DataError, listing
from ...support.numbers import Floats
from .doubts import with_doubt
from .traffic import Nodes, early_splits, misfit, rows_each_way

_ROWS = 2_000
_MOST_LABELS = 40
_MOST_SWAPPED = 8
_MOST_CANDIDATES = 10
_ENOUGH_ROWS = 10  # For each label.
_ENOUGH_SPLITS = 10  # For each label.
_NO_MISFIT, _CLEAR_MISFIT = 1e-6, 8
_CLEAR_ERRORS = 4  # In standard errors.


def with_checked_codes(model: Model, name: str) -> Model:
    """The model, saying so if a feature's codes cannot be confirmed. Wrong ones are refused."""
    index, data = model.feature_index(name), model.require_data("Checking the labels")
    feature, kind = model.features[index], data[name].dtype
    is_declared = isinstance(kind, pd.CategoricalDtype) and (
        kind.ordered or data[name].nunique() < len(kind.categories)
    )
    if is_declared or index not in model.trees.feature:
        return model
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:_ROWS])
    cells = model.data_cells[rows]
    splits = early_splits(model.trees, np.flatnonzero(model.trees.feature == index))
    present = misfit(model.trees, splits, rows_each_way(model.trees, splits, cells))
    if present < _NO_MISFIT:
        return model  # These are the training rows, to the last one.
    is_small = len(feature.levels) <= _MOST_LABELS
    if is_small and (
        _cover_disagrees(model, index, cells, splits, present)
        or any(_outcomes_disagree(model, index, cells, own[rows]) for own in _outcomes(model))
    ):
        raise DataError(
            f"The model holds no labels for {name!r}, and its splits do not fit the data's, "
            f"{listing(feature.levels, 6)}, in that order; give the table that it was trained on, "
            "or a pandas category that lists every label in the order of training."
        )
    if is_small and model.target is not None and len(cells) >= _ENOUGH_ROWS * len(feature.levels):
        return model  # Wrong codes would have shown in the outcomes.
    if (known := _codes_in_use(model, index)) and len(feature.levels) > max(known, 2):
        raise DataError(
            f"The model holds no labels for {name!r} and uses {known} categories, but the data has "
            f"{len(feature.levels)}; give the table that it was trained on, or a pandas category "
            "that lists every label in the order of training."
        )
    return with_doubt(
        model,
        f"The model holds no labels for {name!r}, so they are taken from the data, in the order "
        f"{listing(feature.levels, 6)}. Unless training had just these, predictions are wrong.",
    )


def _codes_in_use(model: Model, index: int) -> int:
    """One more than the highest code that a split lists; 0 if too few splits could show it."""
    count = len(model.features[index].levels)
    splits = np.flatnonzero(model.trees.feature == index)[:_ROWS]
    if len(splits) < _ENOUGH_SPLITS * count:
        return 0
    sides = np.array([model.trees.left_segments(node) for node in splits])
    is_listed = (sides[:, :count] != sides[:, [count]]).any(axis=0)
    return int(np.flatnonzero(is_listed).max(initial=-1)) + 1


def _outcomes(model: Model) -> Iterator[Floats]:
    """The real outcomes, shape (rows, outputs). Wrong codes may hide which column holds them."""
    others = [name for name in model.require_data("") if name not in model.names]
    for target in others[:_MOST_CANDIDATES] if model.target is None else [model.target]:
        found = [outcomes_of(replace(model, target=target), i) for i in range(len(model.outputs))]
        if all(column is not None for column in found):
            yield np.array(found).T


def _recoded(cells: Segments, index: int, codes: list[int] | Segments) -> Segments:
    """The cells with label ``i`` as code ``codes[i]``; unseen and missing stay."""
    moved = cells.copy()
    moved[:, index] = np.r_[codes, len(codes), len(codes) + 1][cells[:, index]]
    return moved


def _other_numberings(count: int) -> Iterator[tuple[list[int], int | None]]:
    """Each label's code, and the code that the table then lacks. No split lists code ``count``."""
    labels = range(count)
    for place in labels:
        yield [label + (label >= place) for label in labels], place
        yield [count if label == place else label - (label > place) for label in labels], None
    for first, second in combinations(labels if count <= _MOST_SWAPPED else (), 2):
        yield [{first: second, second: first}.get(label, label) for label in labels], None


def _cover_disagrees(
    model: Model, index: int, cells: Segments, splits: Nodes, present: float
) -> bool:
    trees, count = model.trees, len(model.features[index].levels)

    def counts(codes: list[int]) -> Floats:
        return rows_each_way(trees, splits, _recoded(cells, index, codes))

    if present <= _CLEAR_MISFIT:
        return False
    for codes, lacking in _other_numberings(count):
        own = counts(codes)
        # The rows of a lacking label are added, in several amounts.
        added = 0 * own if lacking is None else counts([lacking] * count)
        best = min(misfit(trees, splits, own + added * odds / count) for odds in (0.3, 1, 3))
        if best < present / 2 and present - best > _CLEAR_MISFIT:
            return True
    return False


def _outcomes_disagree(model: Model, index: int, cells: Segments, outcomes: Floats) -> bool:
    count = len(model.features[index].levels)
    is_usable = ~np.isnan(outcomes).any(axis=1) & (cells[:, index] < count)
    outcomes, cells = outcomes[is_usable], cells[is_usable]
    if len(cells) <= count:
        return False
    labels = cells[:, index]

    def predicted(codes: list[int] | Segments) -> Floats:
        return model.apply_link(model.margins(_recoded(cells, index, codes)))

    present = predicted(list(range(count)))
    residuals = _residuals(present, outcomes)
    totals = np.array([np.bincount(labels, column, count) for column in residuals.T]).T
    sizes = np.bincount(labels, minlength=count)[:, None]
    if (totals**2 <= 4 * sizes * residuals.var(axis=0)).all():
        return False  # No label is off by two standard errors.
    from scipy.optimize import linear_sum_assignment

    errors = [
        ((predicted([code] * count) - outcomes) ** 2).sum(axis=1) for code in range(count + 1)
    ]
    _, best = linear_sum_assignment(np.array([np.bincount(labels, e, count) for e in errors]).T)
    before = (residuals**2).sum(axis=1)
    better = predicted(best)
    gains = before - (_residuals(better, outcomes) ** 2).sum(axis=1)
    is_clear = gains.mean() * len(gains) ** 0.5 > _CLEAR_ERRORS * gains.std()
    is_predicted = ((better - outcomes) ** 2).mean() < outcomes.var(axis=0).mean()
    return bool(is_clear and is_predicted and gains.mean() > before.mean() / 10)


def _residuals(predictions: Floats, outcomes: Floats) -> Floats:
    """After a rising straight line, so that a timid model gains nothing from a bolder code."""
    x, y = predictions - predictions.mean(axis=0), outcomes - outcomes.mean(axis=0)
    return y - x * ((x * y).sum(axis=0) / ((x * x).sum(axis=0) + 1e-300)).clip(0)
