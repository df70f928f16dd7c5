"""Checking labels that were numbered from the table, for a file that holds only their codes.

A table that lacks a label, has a new one or sorts them otherwise gives labels each other's codes.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from ...model.ensemble import Model
from ...model.features import Segments
from ...model.outcomes import outcomes_of
from ...support.errors import DataError, listing
from ...support.numbers import Floats
from .doubts import with_note
from .traffic import early_splits, misfit, rows_each_way

_ROWS = 2_000
_MOST_LABELS = 40
_MOST_SWAPPED = 8
_CLEAR_MISFIT = 8
_CLEAR_ERRORS = 4  # In standard errors.


def with_checked_codes(model: Model, name: str) -> Model:
    """The model, saying how a feature's labels were numbered. A wrong order is refused."""
    index, data = model.feature_index(name), model.require_data("Checking the labels")
    feature, kind = model.features[index], data[name].dtype
    is_declared = isinstance(kind, pd.CategoricalDtype) and (
        kind.ordered or data[name].nunique() < len(kind.categories)
    )
    if is_declared or index not in model.trees.feature:
        return model
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:_ROWS])
    cells = model.data_cells[rows]
    if len(feature.levels) <= _MOST_LABELS and (
        _cover_disagrees(model, index, cells) or _outcomes_disagree(model, index, cells, rows)
    ):
        raise DataError(
            f"The model holds no labels for {name!r}, and its splits do not fit the data's, "
            f"{listing(feature.levels, 6)}, in that order; give the table that it was trained on, "
            "or a pandas category that lists every label in the order of training."
        )
    return with_note(
        model,
        f"The model holds no labels for {name!r}, so they are taken from the data, in the order "
        f"{listing(feature.levels, 6)}.",
    )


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


def _cover_disagrees(model: Model, index: int, cells: Segments) -> bool:
    trees, count = model.trees, len(model.features[index].levels)
    splits = early_splits(trees, np.flatnonzero(trees.feature == index))

    def counts(codes: list[int]) -> Floats:
        return rows_each_way(trees, splits, _recoded(cells, index, codes))

    present = misfit(trees, splits, counts(list(range(count))))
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


def _outcomes_disagree(model: Model, index: int, cells: Segments, rows: np.ndarray) -> bool:
    known = {
        i: o[rows] for i in range(len(model.outputs)) if (o := outcomes_of(model, i)) is not None
    }
    if not known:
        return False
    outcomes, count = np.column_stack([*known.values()]), len(model.features[index].levels)
    is_usable = ~np.isnan(outcomes).any(axis=1) & (cells[:, index] < count)
    outcomes, cells = outcomes[is_usable], cells[is_usable]
    if len(cells) <= count:
        return False
    labels = cells[:, index]

    def predicted(codes: list[int] | Segments) -> Floats:
        return model.apply_link(model.margins(_recoded(cells, index, codes)))[:, [*known]]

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
    gains = before - (_residuals(predicted(best), outcomes) ** 2).sum(axis=1)
    is_clear = gains.mean() * len(gains) ** 0.5 > _CLEAR_ERRORS * gains.std()
    return bool(is_clear and gains.mean() > before.mean() / 10)


def _residuals(predictions: Floats, outcomes: Floats) -> Floats:
    """After a rising straight line, so that a timid model gains nothing from a bolder code."""
    x, y = predictions - predictions.mean(axis=0), outcomes - outcomes.mean(axis=0)
    return y - x * ((x * y).sum(axis=0) / ((x * x).sum(axis=0) + 1e-300)).clip(0)
