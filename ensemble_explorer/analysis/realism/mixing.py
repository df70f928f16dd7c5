"""Trees that tell real rows from rows whose columns come from different rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats
from .classes import cut_between
from .columns import Column
from .forks import Fork, Question, Tree
from .per_table import sampled_rows

Bins = NDArray[np.float32]

_FEWEST_ROWS, _SMALL_TABLE, _MOST_ROWS, _MOST_COLUMNS = 60, 600, 4_000, 100
_CUTS, _LEVELS = 20, 32
_TREES, _FAKES_PER_ROW = 60, 4
_SETTINGS = {
    "objective": "binary:logistic",
    "base_score": 1 / (1 + _FAKES_PER_ROW),
    "max_depth": 0,
    "max_leaves": 20,
    "grow_policy": "lossguide",
    "eta": 0.45,
    "lambda": 4,
    # Shuffling keeps each column's distribution, so only chance can suggest a first split.
    "subsample": 0.7,
    "max_cat_to_onehot": 1,
    # One thread leaves the page its core, and adds in the same order on every machine.
    "nthread": 1,
}
_LEAST_EVIDENCE = 4.0  # In log-likelihood of unseen rows.
# The share of unseen real rows that are turned away. It is well under the 5% that is promised,
# because a sample measures it only roughly and the laws turn some away too.
_REJECTED = 0.015


@dataclass(frozen=True)
class _Binned:
    """A sample of a column as XGBoost sees it. The bins part at ``cuts``, or are ``segments``."""

    name: str
    bins: Bins
    cuts: Floats | None = None
    segments: Sequence[Sequence[int]] = ()

    def ask(self, tree: dict[str, Any], node: int, listed: dict[int, list[int]]) -> Question:
        """The question to which XGBoost's left child is yes for a number, and no for a category."""
        if self.cuts is None:
            members = frozenset().union(*(self.segments[code] for code in listed[node]))
            return Question(self.name, members=members)
        edges = [-np.inf, *self.cuts, np.inf]
        first_right = int(np.clip(np.ceil(tree["split_conditions"][node]), 0, len(edges) - 1))
        return Question(self.name, edges[first_right], bool(tree["default_left"][node]))


def learn_mixing(columns: Sequence[Column]) -> tuple[list[Tree], float]:
    """Trees that score real rows high, and a cut set on real rows that they did not see."""
    columns = [column for column in columns if column.distinct > 1]
    if len(columns) < 2 or len(columns[0].cells) < _FEWEST_ROWS:
        return [], -1.0
    rows = sampled_rows(len(columns[0].cells), _MOST_ROWS)
    binned = _most_related([_binned(column, rows) for column in columns])
    real = np.column_stack([column.bins for column in binned])
    # A small table cannot spare a quarter of its rows, and is quick to learn several times.
    is_small, folds = len(real) < _SMALL_TABLE, np.random.default_rng(0).permutation(len(real)) % 4
    margins, evidence = [], np.zeros(_TREES)
    for fold in range(4 if is_small else 1):
        fit = _Fit(real[folds != fold], binned)
        margins.append(fit.sums(real[folds == fold]))
        evidence += fit.evidence(real[folds == fold])
    # If columns have nothing to do with each other, every combination is as good as another.
    if evidence.max() < _LEAST_EVIDENCE:
        return [], -1.0
    fit = _Fit(real, binned) if is_small else fit
    count = int(evidence.argmax()) + 1
    unseen = np.sort(np.hstack(margins)[count - 1])
    cut = unseen[max(0, int(_REJECTED * len(unseen)) - 1)]
    # The cut stays clear of a margin that rows have, so that rounding cannot decide.
    return fit.trees()[:count], float(cut) - 1e-6


def _binned(column: Column, rows: NDArray[np.intp]) -> _Binned:
    cells = column.cells[rows]
    if not column.is_numeric:
        # The rarest labels share the last bin.
        order = np.argsort(-np.bincount(cells), kind="stable")
        lookup = np.argsort(order).clip(max=_LEVELS - 1)
        segments = [np.flatnonzero(lookup == code).tolist() for code in range(_LEVELS)]
        return _Binned(column.name, lookup[cells].astype(np.float32), segments=segments)
    present = cells[~np.isnan(cells)]
    distinct = np.unique(present)
    above = np.arange(1, len(distinct))
    if len(above) > _CUTS:
        # Shares from 1% to 99%, closer together in the tails.
        shares = 0.5 - 0.49 * np.cos(np.linspace(0, np.pi, _CUTS))
        marks = np.quantile(present, shares, method="lower")
        above = np.unique(distinct.searchsorted(marks, "right").clip(max=len(distinct) - 1))
    cuts = cut_between(distinct[above - 1], distinct[above])
    bins = np.where(np.isnan(cells), np.nan, cuts.searchsorted(cells, "right"))
    return _Binned(column.name, bins.astype(np.float32), cuts)


def _most_related(binned: list[_Binned]) -> list[_Binned]:
    """The columns that correlate most with another; the rest have least to teach."""
    if len(binned) <= _MOST_COLUMNS:
        return binned
    scores = np.nan_to_num(np.array([column.bins for column in binned]), nan=-1)
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-9)
    closest = [np.sort(np.abs(scores @ own))[-2].round(3) for own in scores]
    return [binned[i] for i in np.sort(np.argsort(closest, kind="stable")[-_MOST_COLUMNS:])]


def _with_fakes(real: Bins, *, extreme: bool = False) -> tuple[Bins, NDArray[np.bool_]]:
    """The rows, then copies in which some columns come from other rows; and which are real.

    People move a few inputs of a real row, and searches move them all, so the share varies.
    If ``extreme``, the last copy takes rare values as often as common ones, as a search does.
    """
    rng = np.random.default_rng(0)
    (rows, width), fakes = real.shape, len(real) * _FAKES_PER_ROW
    shares = width ** -rng.uniform(0, 0.5, fakes)
    both = np.tile(real, (1 + _FAKES_PER_ROW, 1))
    for column in both.T:
        moved = rows + np.flatnonzero(rng.random(fakes) < shares)
        column[moved] = column[rng.permutation(moved)]
        if extreme:
            last = moved[moved >= fakes]
            column[last] = rng.choice(np.unique(column[:rows]), len(last))
    return both, np.arange(len(both)) < rows


class _Fit:
    """A booster fitted to some real rows and their fakes."""

    def __init__(self, real: Bins, binned: Sequence[_Binned]) -> None:
        import xgboost  # Opening a model does not need it.

        self._binned = binned
        types = ["c" if column.cuts is None else "q" for column in binned]
        self._matrix = partial(
            xgboost.DMatrix, feature_types=types, enable_categorical=True, nthread=1
        )
        booster = xgboost.train(_SETTINGS, self._matrix(*_with_fakes(real, extreme=True)), _TREES)
        self._booster, document = booster, json.loads(booster.save_raw("json"))
        self._trees = document["learner"]["gradient_booster"]["model"]["trees"]

    def sums(self, rows: Bins) -> Floats:
        """Each row's margin after each tree, shape (trees, rows), as `trees` would give it."""
        reached = self._booster.predict(self._matrix(rows), pred_leaf=True).astype(np.intp).T
        pairs = zip(self._trees, reached, strict=True)
        return np.cumsum([np.take(tree["split_conditions"], leaf) for tree, leaf in pairs], axis=0)

    def evidence(self, real: Bins) -> Floats:
        """The log-likelihood gained on these rows and their fakes, after each tree."""
        both, is_real = _with_fakes(real)
        odds = np.vstack([np.zeros(len(both)), self.sums(both)]) - np.log(_FAKES_PER_ROW)
        losses = np.logaddexp(0, np.where(is_real, -odds, odds)).sum(axis=1)
        return losses[0] - losses[1:]

    def trees(self) -> list[Tree]:
        return [self._nested(tree) for tree in self._trees]

    def _nested(self, tree: dict[str, Any]) -> Tree:
        spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        codes = [tree["categories"][start : start + size] for start, size in spans]
        listed = dict(zip(tree["categories_nodes"], codes, strict=True))

        def grow(node: int) -> Tree:
            if tree["left_children"][node] < 0:
                return float(tree["split_conditions"][node])
            left, right = grow(tree["left_children"][node]), grow(tree["right_children"][node])
            column = self._binned[tree["split_indices"][node]]
            sides = (right, left) if column.cuts is None else (left, right)
            return Fork(column.ask(tree, node, listed), *sides)

        return grow(0)
