"""Comparing an imported model with the live one: beside its thresholds, and on real rows."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Feature, Segments
from ..model.outputs import JOINT_LINKS
from ..support.errors import ModelError
from ..support.numbers import Floats
from .imported import Imported, first_line

_ROWS = 500
_MOST_LEAVES = 200_000  # A small model is checked on more real rows.
_FLOAT32 = np.finfo(np.float32)


def check_thresholds(imported: Imported) -> None:
    """Refuse a model unless it predicts as its live source does, on and beside its thresholds."""
    if imported.predict is not None:
        random = np.random.default_rng(0)
        edges = {
            f.name: _edge_values(f, imported.floors.get(f.name, -np.inf), random)
            for f in imported.model.features
        }
        _compare_rows(imported, pd.DataFrame(edges), "a test row")


def check_real_rows(imported: Imported, rows: pd.DataFrame) -> None:
    """As `check_thresholds`, for rows that have the imported model's features, in order."""
    if imported.predict is None:
        return
    most = max(_ROWS, _MOST_LEAVES // max(imported.model.n_trees, 1))
    rows = rows.iloc[:: -(-len(rows) // most)]
    columns, is_finite = {}, np.ones(len(rows), np.bool_)
    for feature, (_, column) in zip(imported.model.features, rows.items(), strict=True):
        if feature.levels:
            codes, labels = pd.factorize(column)
            columns[feature.name] = np.array([*map(feature.parse, labels), np.nan], object)[codes]
        else:
            columns[feature.name] = feature.numbers(column)
            is_finite &= ~(np.abs(columns[feature.name]) > _FLOAT32.max)  # Libraries refuse these.
    if is_finite.any():
        usable = pd.DataFrame(columns)[is_finite].reset_index(drop=True)
        _compare_rows(imported, usable, "a row of the data")


def check_sparse_rows(imported: Imported, model: Model, matrix: Any) -> None:
    """As `check_thresholds`, for the finished model and the sparse matrix that gave its data."""
    # A model with named columns may refuse a matrix.
    if imported.predict is not None and not imported.named:
        rows, cells = model.sample_cells(_ROWS)
        _compare(
            model,
            cells,
            partial(imported.predict, matrix.tocsr()[rows]),
            "a row of the data",
        )


def _compare_rows(imported: Imported, rows: pd.DataFrame, which: str) -> None:
    model, predict = imported.model, imported.predict
    assert predict is not None
    _compare(model, model.cells(rows), lambda: predict(imported.as_trained(rows)), which)


def _compare(model: Model, cells: Segments, predict: Callable[[], Any], which: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            theirs = _as_outputs(predict(), len(cells), len(model.outputs))
    except Exception as error:  # The source is the user's own object, and may raise anything.
        raise ModelError(
            f"The model cannot be checked, as its own predict failed ({first_line(error)}); "
            "give one that predicts from its columns alone."
        ) from error
    margins = model.margins(cells)
    ours = model.apply_link(margins)
    if theirs.shape != ours.shape:
        fault = f"{theirs.shape[1]} outputs, where its trees have {ours.shape[1]}"
    else:
        with np.errstate(invalid="ignore"):
            close = (np.abs(theirs - ours) <= _slack(model, margins, ours)) | (theirs == ours)
        wrong = np.argwhere(~close & ~(np.isposinf(theirs) & (ours > _FLOAT32.max)))
        if not len(wrong):
            return
        place = tuple(wrong[0])
        fault = f"{theirs[place]:.7g} for {which}, where its trees give {ours[place]:.7g}"
    raise ModelError(
        f"The model cannot be reproduced exactly: it predicts {fault}; "
        "give the plain estimator, without code that alters its inputs or predictions."
    )


def _edge_values(feature: Feature, floor: float, random: np.random.Generator) -> NDArray[Any]:
    if feature.levels:
        values = random.choice(feature.values, _ROWS)
    else:
        values = random.choice(feature.cuts if len(feature.cuts) else np.ones(1), _ROWS)
        values = np.where(random.random(_ROWS) < 0.5, values, np.nextafter(values, -np.inf))
        values = values.clip(max(floor, float(_FLOAT32.min)), _FLOAT32.max)
    if feature.accepts_missing:
        values[random.random(_ROWS) < 0.05] = np.nan
    return values


def _as_outputs(predictions: Any, n_rows: int, count: int) -> Floats:
    """Shape (rows, outputs). Of two classes' chances, a binary model keeps the second."""
    if isinstance(predictions, list):
        return np.hstack([_as_outputs(part, n_rows, 1) for part in predictions])
    table = np.asarray(predictions, np.float64).reshape(n_rows, -1)
    return table[:, 1:] if count == 1 and table.shape[1] == 2 else table


def _slack(model: Model, margins: Floats, predictions: Floats) -> Floats:
    """The most by which summing in float32 can move each prediction."""
    trees, eps = model.trees, float(_FLOAT32.eps)
    largest = np.maximum.reduceat(np.abs(trees.value).max(axis=1), trees.roots[:-1])
    sums = np.bincount(trees.output, largest, minlength=1).max() + np.abs(model.base).max()
    drift = eps * sums * (np.bincount(trees.output, minlength=1).max() / 2 + 4)
    if any(output.link in JOINT_LINKS for output in model.output_info):
        slack = np.full_like(margins, drift)
    else:
        slack = model.apply_link(margins + drift) - model.apply_link(margins - drift)
    floor = [0.0 if output.link == "identity" else eps for output in model.output_info]
    return slack + 16 * eps * np.abs(predictions) + floor
