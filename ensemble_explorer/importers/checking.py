"""Comparing an imported model with the live one, on and beside its thresholds."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import Feature
from ..model.outputs import JOINT_LINKS
from ..support.errors import ModelError
from ..support.numbers import Floats
from .imported import Imported, first_line

_ROWS = 500
_FLOAT32 = np.finfo(np.float32)


def check_against_source(imported: Imported) -> None:
    """Refuse a model unless it predicts as its live source does."""
    if imported.predict is None:
        return
    model, random = imported.model, np.random.default_rng(0)
    rows = pd.DataFrame({f.name: _edge_values(f, random) for f in model.features})
    try:
        with warnings.catch_warnings(action="ignore"):
            theirs = _as_outputs(imported.predict(rows), len(model.outputs))
    except Exception as error:  # The source is the user's own object, and may raise anything.
        raise ModelError(
            f"The model cannot be checked, as its own predict failed ({first_line(error)}); "
            "give one that predicts from its columns alone."
        ) from error
    margins = model.margins(model.cells(rows))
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
        fault = f"{theirs[place]:.7g} for a test row, where its trees give {ours[place]:.7g}"
    raise ModelError(
        f"The model cannot be reproduced exactly: it predicts {fault}; "
        "give the plain estimator, without code that alters its inputs or predictions."
    )


def _edge_values(feature: Feature, random: np.random.Generator) -> NDArray[Any]:
    if feature.levels:
        values = random.choice(feature.values, _ROWS)
    else:
        values = random.choice(feature.cuts if len(feature.cuts) else np.ones(1), _ROWS)
        values = np.where(random.random(_ROWS) < 0.5, values, np.nextafter(values, -np.inf))
        values = values.clip(_FLOAT32.min, _FLOAT32.max)
    if feature.accepts_missing:
        values[random.random(_ROWS) < 0.05] = np.nan
    return values


def _as_outputs(predictions: Any, count: int) -> Floats:
    """Shape (rows, outputs). Of two classes' chances, a binary model keeps the second."""
    if isinstance(predictions, list):
        return np.hstack([_as_outputs(part, 1) for part in predictions])
    table = np.asarray(predictions, np.float64).reshape(_ROWS, -1)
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
