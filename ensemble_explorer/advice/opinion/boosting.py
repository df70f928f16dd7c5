"""Boosted trees on bins, by XGBoost, as arrays that our own kernels walk."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...model.ensemble import Model
from ...model.features import Feature
from ...model.grid import RawTrees, build_trees, regrid
from ...model.outputs import Output
from ...support.numbers import Floats
from .axes import Axis, Indices, Rows
from .families import Family

if TYPE_CHECKING:
    import xgboost

_OBJECTIVES = {"identity": "reg:squarederror", "sigmoid": "binary:logistic", "exp": "count:poisson"}
_FOLDS = 5
_PATIENCE = 4
_ROUNDS_PER_LOOK = 5


def matrix_of(
    bins: Indices, sizes: Sequence[int], labels: Floats, **options: Any
) -> xgboost.DMatrix:
    """Bins for XGBoost, in which the bin after a column's ``size`` ordinary ones is missing."""
    import xgboost

    values = np.where(bins == np.asarray(sizes), np.float32("nan"), bins.astype(np.float32))
    return xgboost.DMatrix(values, labels, **options)


def model_of(boosters: Sequence[xgboost.Booster], sizes: Sequence[int], base: float) -> Model:
    """The mean of some boosters' trees, plus ``base``, as a model whose cells are the bins."""
    trees = [
        tree
        for booster in boosters
        for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
            "trees"
        ]
    ]

    def joined(key: str) -> Any:
        return np.concatenate([tree[key] for tree in trees])

    numbers = joined("split_conditions")  # A leaf's entry is its value.
    raw = RawTrees(
        sizes=np.array([len(tree["parents"]) for tree in trees]),
        output=np.zeros(len(trees), np.int32),
        left=joined("left_children"),
        right=joined("right_children"),
        feature=joined("split_indices"),
        cut=numbers,
        missing_left=joined("default_left").astype(bool),
        value=numbers[:, None] / len(boosters),
        cover=joined("sum_hessian"),
    )
    features = [Feature(str(i), np.arange(1.0, size)) for i, size in enumerate(sizes)]
    built, used = build_trees(raw, [Feature(f.name) for f in features], 1)
    lookups = [
        (i, np.append(f.cuts.searchsorted(np.arange(size), "right"), f.missing_segment))
        for i, (f, size) in enumerate(zip(used, sizes, strict=True))
    ]
    return Model(
        tuple(features), (Output("margin"),), regrid(built, features, lookups), np.array([base])
    )


@dataclass(frozen=True, eq=False)
class Committee:
    """Boosters that each left out a fifth of the rows, and what they predicted for those."""

    model: Model
    left_out: Floats

    def predict(self, rows: Rows) -> Floats:
        return self.model.margins(rows.bins[:, : len(self.model.features)])[:, 0]


def _settings(family: Family, count: int) -> dict[str, Any]:
    return {
        "objective": _OBJECTIVES[family.link],
        "max_depth": 3 if count < 500 else 4 if count < 10_000 else 6,
        "eta": 0.12 if count < 10_000 else 0.2,
        "min_child_weight": 3 if family.noisy else 1,
        "lambda": 5,
        "subsample": 0.7,
        "colsample_bynode": 0.6,
        "max_bin": 64 if count < 10_000 else 128,
        "nthread": 1,
    }


def _bins(axes: Sequence[Axis], numbers: Floats) -> Indices:
    return np.column_stack([axis.bins(numbers[:, axis.index]).astype(np.int16) for axis in axes])


def rank_axes(
    axes: Sequence[Axis],
    numbers: Floats,
    outcomes: Floats,
    family: Family,
    tick: Callable[[], None],
) -> Indices:
    """Positions in ``axes``, strongest first, by the gains of a quick booster."""
    import xgboost

    matrix = matrix_of(_bins(axes, numbers), [axis.size for axis in axes], outcomes, nthread=1)
    settings = _settings(family, len(outcomes)) | {"eta": 0.2, "max_bin": 16}
    booster = xgboost.Booster(settings, [matrix])
    for step in range(30):
        tick()
        booster.update(matrix, step)
    gains = booster.get_score(importance_type="total_gain")
    return np.argsort([-np.sum(gains.get(f"f{i}", 0)) for i in range(len(axes))], kind="stable")


def fit_committee(
    axes: Sequence[Axis],
    numbers: Floats,
    outcomes: Floats,
    folds: Indices,
    family: Family,
    tick: Callable[[], None],
) -> Committee:
    """Grow the boosters in step, until together they stop improving on the rows they left out.

    Rows with one number in ``folds`` are left out together.
    """
    import xgboost

    settings, base = _settings(family, len(outcomes)), float(family.margin(outcomes.mean()))
    sizes, margins = [axis.size for axis in axes], np.full(len(outcomes), base)
    whole = matrix_of(_bins(axes, numbers), sizes, outcomes, base_margin=margins, nthread=1)
    held = [np.flatnonzero(folds % _FOLDS == fold) for fold in range(_FOLDS)]
    held = [rows for rows in held if 0 < len(rows) < len(folds)][
        : 2 if len(folds) > 30_000 else None
    ]
    tests = [whole.slice(rows) for rows in held]
    trains = [whole.slice(np.setdiff1d(np.arange(len(folds)), rows)) for rows in held]
    boosters = [
        xgboost.Booster(settings | {"seed": seed}, pair)
        for seed, pair in enumerate(zip(trains, tests, strict=True))
    ]
    tested = np.concatenate(held)
    best, best_loss, best_margins = 0, np.inf, np.empty(0)
    for look in range(1, 61):
        margins = np.full(len(outcomes), np.nan)
        for booster, train, test, rows in zip(boosters, trains, tests, held, strict=True):
            tick()
            for step in range(_ROUNDS_PER_LOOK):
                booster.update(train, (look - 1) * _ROUNDS_PER_LOOK + step)
            margins[rows] = booster.predict(test, output_margin=True)
        loss = family.deviance(outcomes[tested], margins[tested]).mean()
        if loss < best_loss - 1e-3 * loss:
            best, best_loss, best_margins = look, loss, margins
        elif look - best >= _PATIENCE:
            break
    kept = [booster[: best * _ROUNDS_PER_LOOK] for booster in boosters]
    return Committee(model_of(kept, sizes, base), best_margins)
