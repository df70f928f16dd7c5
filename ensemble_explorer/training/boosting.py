"""Fitting XGBoost to one target, and testing it on held-out rows."""

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from ..model.held_out import Scheme
from ..support.errors import DataError
from ..support.numbers import Floats
from ..support.progress import waiting
from .documents import Document, centre_splits, scale_base
from .folds import Folds, Indices
from .outcomes import Outcomes
from .scores import Tested

type _Result = tuple[Floats, Floats, Floats]

_MAX_ROUNDS = 300
_MAX_TREES = 1_500
_TRIAL_ROWS = 100_000
_SMALL_TABLE_CELLS = 30_000
_FORBIDDEN_IN_NAMES = str.maketrans("[]<\\", "()__")


@dataclass(frozen=True)
class Trial:
    """How a model fared on held-out rows, and on the rows by which it was stopped."""

    scheme: Scheme
    rounds: int
    tested: Tested
    stopped: Tested


class _Watch(xgboost.callback.TrainingCallback):
    def __init__(self, report: Callable[[int], None], cancel: threading.Event | None) -> None:
        self._report, self._cancel = report, cancel

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if self._cancel is not None and self._cancel.is_set():
            raise DataError("Training was cancelled.")
        self._report(epoch + 1)
        return False


class Learner:
    """XGBoost, set up for one target.

    Parameters
    ----------
    columns : mapping of name to Series
    outcomes : Outcomes
    directions : mapping of name to int
        1 for an input that only raises the outcome, and -1 for one that only lowers it.
    in_logs : bool
        Whether the trees add up to the logarithm of the prediction, which is then positive.
    cancel : threading.Event or None
    """

    def __init__(
        self,
        columns: Mapping[str, pd.Series],
        outcomes: Outcomes,
        directions: Mapping[str, int],
        *,
        in_logs: bool,
        cancel: threading.Event | None,
    ) -> None:
        self._rows = rows = _storable(columns).loc[outcomes.column.index]
        self._labels, self._cancel, self._in_logs = outcomes.labels, cancel, in_logs
        self._n_classes = n_classes = len(outcomes.classes)
        # Poisson's curvature is the prediction itself. With this weight, a row counts as about 1
        # towards `min_child_weight` and the penalty, in whatever unit it was measured.
        self._weight = 1 / self._labels.mean() if in_logs else 1.0
        self._settings: dict[str, Any] = {
            # Shallow trees predict nearly as well, read better, and make proofs far quicker.
            "max_depth": 4 if len(rows) < 10_000 or rows.shape[1] > 30 else 6,
            "eta": 0.1 if len(rows) < 10_000 else 0.15,
            "min_child_weight": 1 if n_classes or len(rows) < 100 else 3,
            "subsample": 0.8,
            "seed": 0,
        }
        if n_classes > 2:
            self._settings |= {"objective": "multi:softprob", "num_class": n_classes}
        elif n_classes:
            self._settings |= {"objective": "binary:logistic"}
        elif in_logs:
            self._settings |= {"objective": "count:poisson", "eval_metric": "rmse"}
        if directions:
            self._settings["monotone_constraints"] = tuple(directions.get(n, 0) for n in columns)

    def _matrix(self, places: Indices | slice) -> xgboost.DMatrix:
        labels = self._labels[places]
        weight = None if self._weight == 1 else np.full(len(labels), self._weight)
        return xgboost.DMatrix(
            self._rows.iloc[places], labels, weight=weight, enable_categorical=True
        )

    def _shortfall(self, booster: xgboost.Booster, places: Indices | slice, rounds: int) -> float:
        """The factor that gives predictions the outcomes' mean.

        Steps in the logarithm are capped, so rare large amounts are otherwise predicted too low.
        """
        predictions = booster.predict(self._matrix(places), iteration_range=(0, rounds))
        return float(self._labels[places].mean() / predictions.mean()) or 1.0

    def fit(self, rounds: int) -> Document:
        """Learn from all rows."""
        with waiting("Learning from all rows") as advance:
            watch = _Watch(lambda done: advance(done / rounds), self._cancel)
            booster = xgboost.train(
                self._settings, self._matrix(slice(None)), rounds, callbacks=[watch]
            )
        document = json.loads(booster.save_raw("json"))
        if self._in_logs:
            scale_base(document, self._shortfall(booster, slice(None), rounds))
        centre_splits(document, self._rows)
        return document

    def trial(self, folds: Folds) -> Trial:
        """Test on held-out rows, stopping early by a fifth of the others.

        One split is enough for a large table of unrelated rows; otherwise each has its turn.
        """
        splits, rows = folds.splits, self._rows
        if folds.scheme in ("time", "runs"):
            # Periods differ, so one says little. Every other one will do where trials are slow.
            splits = splits[:: 2 if rows.size > 10 * _SMALL_TABLE_CELLS else 1]
        elif rows.size >= _SMALL_TABLE_CELLS and folds.group.max() >= 500:
            splits = splits[:1]
        rng = np.random.default_rng(0)
        rounds, tested, stopped = list[int](), list[_Result](), list[_Result]()
        for known, testing in splits:
            groups = pd.factorize(folds.group[known])[0]
            if groups.max() < 4:
                groups = np.arange(len(known))
            place = rng.permutation(groups.max() + 1)[groups] / (groups.max() + 1)
            place *= max(1.0, len(known) / (0.8 * _TRIAL_ROWS))
            learning, stopping = known[(place >= 0.2) & (place < 1)], known[place < 0.2]
            if not len(learning):
                continue
            booster = self._stopped_early(learning, stopping)
            rounds.append(booster.best_iteration + 1)
            factor = self._shortfall(booster, learning, rounds[-1]) if self._in_logs else 1.0
            for results, places in (tested, testing), (stopped, stopping):
                predictions = booster.predict(self._matrix(places), iteration_range=(0, rounds[-1]))
                average = self._truth(known).mean(axis=0)
                guesses = np.broadcast_to(average, predictions.shape)
                results.append((self._truth(places), factor * predictions, guesses))
        if not rounds:
            raise DataError("Too few rows are left to learn from once the others are held out.")
        return Trial(folds.scheme, round(np.mean(rounds)), _pooled(tested), _pooled(stopped))

    def _truth(self, places: Indices) -> Floats:
        labels = self._labels[places]
        return np.eye(self._n_classes)[labels.astype(int)] if self._n_classes > 2 else labels

    def _stopped_early(self, learning: Indices, stopping: Indices) -> xgboost.Booster:
        most = min(_MAX_ROUNDS, _MAX_TREES // max(1, self._n_classes))
        noticeable = 1e-4 * (3 if self._n_classes else self._labels.std())
        with waiting("Testing how well it learns") as advance:
            return xgboost.train(
                self._settings,
                self._matrix(learning),
                most,
                evals=[(self._matrix(stopping), "stopping")],
                verbose_eval=False,
                callbacks=[
                    _Watch(lambda done: advance(done / most), self._cancel),
                    xgboost.callback.EarlyStopping(rounds=20, min_delta=noticeable),
                ],
            )


def _pooled(results: list[_Result]) -> Tested:
    return Tested(*map(np.concatenate, zip(*results, strict=True)))


def _storable(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """The columns, under names that XGBoost accepts."""
    stored = {}
    for name, column in columns.items():
        name = name.translate(_FORBIDDEN_IN_NAMES)
        while name in stored:
            name += "_"
        stored[name] = column
    return pd.DataFrame(stored)
