"""Fitting a sensible XGBoost model to a table."""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray

from ..data.names import match_names
from ..data.recipes import ATTRIBUTE, recipe_text
from ..support.errors import DataError, listing, suggestion
from ..support.numbers import Floats
from ..support.progress import waiting
from .inputs import Inputs, choose_inputs, find_leaks
from .outcomes import Outcomes

MIN_ROWS = 20

_MAX_ROUNDS = 300
_MAX_TREES = 1_500
_TRIAL_ROWS = 100_000
_SMALL_TABLE_CELLS = 30_000
_FORBIDDEN_IN_NAMES = str.maketrans("[]<\\", "()__")
# Earlier releases cut non-ASCII labels short when they save them.
_KEEPS_ANY_LABEL = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)


@dataclass(frozen=True)
class _Trial:
    """How a model fared on rows that it had not seen."""

    rounds: int
    truth: Floats
    predictions: Floats


class _Watch(xgboost.callback.TrainingCallback):
    def __init__(self, report: Callable[[int], None], cancel: threading.Event | None) -> None:
        self._report, self._cancel = report, cancel

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if self._cancel is not None and self._cancel.is_set():
            raise DataError("Training was cancelled.")
        self._report(epoch + 1)
        return False


def fit_booster(
    table: pd.DataFrame,
    target: str,
    *,
    exclude: Iterable[str] = (),
    keep: Iterable[str] = (),
    task: str | None = None,
    cancel: threading.Event | None = None,
) -> xgboost.Booster:
    """Fit a booster that carries its recipe. See `ensemble_explorer.train` for the arguments."""
    if table.columns.has_duplicates:
        twice = listing(table.columns[table.columns.duplicated()].unique())
        raise DataError(f"The table has several columns named {twice}; keep one.")
    table, target = table.reset_index(drop=True), _column_name(table, target)
    excluded = [_column_name(table, name) for name in exclude]
    kept = [_column_name(table, name) for name in keep]
    outcomes = Outcomes.of(table[target], task)
    if len(outcomes.column) < MIN_ROWS:
        raise DataError(
            f"Only {len(outcomes.column)} rows have a value for {target!r}; "
            f"training needs at least {MIN_ROWS}."
        )
    inputs = choose_inputs(table.drop(columns=[target, *excluded]), kept)
    inputs.left_out |= {name: "as asked" for name in excluded if name != target}
    if not inputs.columns:
        raise DataError(
            f"No column is left to predict {target!r} from. {_left_out(inputs)} "
            "Add columns, or use one all the same with --keep."
        )
    trial = _trial_without_leaks(inputs, outcomes, kept, cancel)
    rows = _rows(inputs.columns, outcomes)
    with waiting("Learning from all rows") as advance:
        booster = xgboost.train(
            _settings(rows, outcomes),
            _matrix(rows, outcomes.labels),
            trial.rounds,
            callbacks=[_Watch(lambda done: advance(done / trial.rounds), cancel)],
        )
    description = {
        "target": target,
        "features": {
            name: inputs.described[name] for name in inputs.columns if name in inputs.described
        },
        "notes": _notes(inputs, outcomes, trial, len(table)),
    } | ({"classes": outcomes.classes} if outcomes.classes else {})
    levels: dict[str, list[Any]] = {
        name: column.cat.categories.tolist() if column.dtype == "category" else []
        for name, column in inputs.columns.items()
    }
    booster.set_attr(**{ATTRIBUTE: recipe_text(levels, description)})
    return booster


def _column_name(table: pd.DataFrame, wanted: object) -> str:
    name = match_names([str(wanted)], table.columns).get(str(wanted))
    if name is None:
        raise DataError(f"The table has no column {wanted!r}; {suggestion(wanted, table)}")
    return name


def _trial_without_leaks(
    inputs: Inputs, outcomes: Outcomes, kept: Collection[str], cancel: threading.Event | None
) -> _Trial:
    """Try the inputs, first dropping any that give the outcome away.

    They stay if the others predict nothing: the outcome is then simply a formula of them.
    """
    leaks = find_leaks(inputs.columns, outcomes.column)
    leaks = {name: reason for name, reason in leaks.items() if name not in kept}
    honest = {name: column for name, column in inputs.columns.items() if name not in leaks}
    if leaks and honest:
        trial = _try(_rows(honest, outcomes), outcomes, cancel)
        if outcomes.skill(trial.truth, trial.predictions) > 0.1:
            inputs.columns, inputs.left_out = honest, inputs.left_out | leaks
            return trial
    return _try(_rows(inputs.columns, outcomes), outcomes, cancel)


def _rows(columns: dict[str, pd.Series], outcomes: Outcomes) -> pd.DataFrame:
    """The rows that have an outcome, spelled as XGBoost can store them."""
    stored = {}
    for name, column in columns.items():
        if column.dtype == "category" and not _KEEPS_ANY_LABEL:
            column = column.cat.rename_categories(_ascii)
        name = name.translate(_FORBIDDEN_IN_NAMES)
        while name in stored:
            name += "_"
        stored[name] = column
    return pd.DataFrame(stored).loc[outcomes.column.index]


def _ascii(label: Any) -> Any:
    return label.encode("ascii", "backslashreplace").decode() if isinstance(label, str) else label


def _matrix(rows: pd.DataFrame, labels: Floats) -> xgboost.DMatrix:
    return xgboost.DMatrix(rows, labels, enable_categorical=True)


def _settings(rows: pd.DataFrame, outcomes: Outcomes) -> dict[str, Any]:
    # Shallow trees predict nearly as well, read better, and make proofs far quicker.
    return outcomes.objective | {
        "max_depth": 4 if len(rows) < 10_000 or rows.shape[1] > 30 else 6,
        "eta": 0.1 if len(rows) < 10_000 else 0.15,
        "min_child_weight": 1 if outcomes.classes or len(rows) < 100 else 3,
        "subsample": 0.8,
        "seed": 0,
    }


def _try(rows: pd.DataFrame, outcomes: Outcomes, cancel: threading.Event | None) -> _Trial:
    """Learn on 65% of the rows, stop early by 15%, and test on the other 20%.

    A small table's parts are too small to trust, so there every row takes a turn in the test.
    """
    labels = outcomes.labels
    place = _shuffled_places(rows, labels) * max(1.0, len(rows) / _TRIAL_ROWS)
    most = min(_MAX_ROUNDS, _MAX_TREES // max(1, len(outcomes.classes)))
    rounds, truth, predictions = [], [], []
    for turn in range(5 if rows.size < _SMALL_TABLE_CELLS else 1):
        turned = np.where(place < 1, (place + turn / 5) % 1, 1)
        part = np.searchsorted([0.65, 0.8, 1.0], turned, "right")
        learning, stopping, testing = (
            _matrix(rows[part == i], labels[part == i]) for i in range(3)
        )
        noticeable = 1e-4 * (3 if outcomes.classes else labels.std())
        with waiting("Testing how well it learns") as advance:
            booster = xgboost.train(
                _settings(rows, outcomes),
                learning,
                most,
                evals=[(stopping, "stopping")],
                verbose_eval=False,
                callbacks=[
                    _Watch(lambda done: advance(done / most), cancel),
                    xgboost.callback.EarlyStopping(rounds=20, min_delta=noticeable),
                ],
            )
        rounds.append(booster.best_iteration + 1)
        truth.append(labels[part == 2])
        predictions.append(booster.predict(testing, iteration_range=(0, rounds[-1])))
    return _Trial(round(np.mean(rounds)), np.concatenate(truth), np.concatenate(predictions))


def _shuffled_places(rows: pd.DataFrame, labels: Floats) -> NDArray[np.float64]:
    """A place in [0, 1) for each row. Copies of a row share one, or a test would flatter."""
    digests = pd.util.hash_pandas_object(rows, index=False).to_numpy() ^ pd.util.hash_array(labels)
    groups, distinct = pd.factorize(digests)
    # Among few possible rows, equal ones are separate cases.
    if len(distinct) < len(rows) / 2:
        groups = np.arange(len(rows))
    count = groups.max() + 1
    return np.random.default_rng(0).permutation(count)[groups] / count


def _notes(inputs: Inputs, outcomes: Outcomes, trial: _Trial, n_rows: int) -> list[str]:
    used, target = len(outcomes.column), outcomes.column.name
    notes = [f"The model learned to predict {target} from {used:,} rows."]
    if used < n_rows:
        notes[0] += f" Another {n_rows - used:,} had no value for it."
    notes += outcomes.verdict(trial.truth, trial.predictions)
    return [*notes, _left_out(inputs)] if inputs.left_out else notes


def _left_out(inputs: Inputs) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in inputs.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    parts = [f"{', '.join(names)} ({reason})" for reason, names in by_reason.items()]
    return f"Left out: {'; '.join(parts)}." if parts else "The table has no other."
