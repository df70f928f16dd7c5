"""How closely rules follow their model, on points that no fit has seen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.numbers import Floats
from .sampling import data_column, segments, split_rows, uniform_column

_UNIFORM_POINTS = 5_000
_ROWS_FOR_RANGE = 10_000
_MOST_VALUES = 5_000_000


@dataclass(frozen=True)
class Deviation:
    """How far rules' predictions lie from the model's. Each array has an entry per output.

    Attributes
    ----------
    mean, largest : ndarray
        The mean and the largest absolute difference, in the prediction's own units.
    normalised : ndarray
        ``mean`` over the range of the model's predictions on the data (without data, on
        uniformly random points).
    rmse : ndarray
        The root of the mean squared difference, over the standard deviation of the model's
        predictions at the same points.
    points : int
    """

    mean: Floats
    largest: Floats
    normalised: Floats
    rmse: Floats
    points: int


@dataclass(frozen=True)
class Fidelity:
    """What a rule set saves, and what that costs.

    Attributes
    ----------
    reduction : float
        The share of the unpruned rules, one per leaf, that are gone.
    data : Deviation or None
        On real rows that the fit did not see; None without data.
    uniform : Deviation
        On points drawn uniformly from the features' ranges and categories.
    """

    reduction: float
    data: Deviation | None
    uniform: Deviation


class Probe(NamedTuple):
    """Points, as a column per feature, and the model's predictions there."""

    columns: list[Floats]
    predictions: Floats

    def cells(self, model: Model) -> Segments:
        return _cells(model, self.columns)


def _cells(model: Model, columns: list[Floats]) -> Segments:
    return np.stack([*map(segments, model.features, columns, strict=True)], axis=1)


def _probe(model: Model, columns: list[Floats]) -> Probe:
    return Probe(columns, model.apply_link(model.margins(_cells(model, columns))))


def uniform_probe(model: Model) -> Probe:
    def draw() -> Probe:
        rng = np.random.default_rng(1)
        count = min(_UNIFORM_POINTS, _MOST_VALUES // len(model.features))
        return _probe(model, [uniform_column(f, count, rng) for f in model.features])

    return model.derived("uniform points", draw)


def unseen_probe(model: Model) -> Probe:
    def gather() -> Probe:
        rows = split_rows(model)[1]
        return _probe(model, [data_column(model, i, rows) for i in range(len(model.features))])

    return model.derived("unseen rows", gather)


def _prediction_range(model: Model) -> Floats:
    if model.data is None:
        return np.ptp(uniform_probe(model).predictions, axis=0)
    seen = model.data_cells[split_rows(model)[0][:_ROWS_FOR_RANGE]]
    others = model.apply_link(model.margins(seen))
    return np.ptp(np.concatenate([others, unseen_probe(model).predictions]), axis=0)


def deviation(model: Model, truth: Floats, predictions: Floats) -> Deviation:
    """Compare predictions of shape (points, outputs) with the model's own."""
    gaps = np.abs(predictions - truth)
    gaps[gaps <= 1e-11 * np.abs(truth).max(axis=0)] = 0  # The order of summing.
    mean, root = gaps.mean(axis=0), np.sqrt((gaps**2).mean(axis=0))
    span = model.derived("prediction range", lambda: _prediction_range(model))
    with np.errstate(all="ignore"):
        ratios = np.where(mean > 0, [mean / span, root / truth.std(axis=0)], 0)
    return Deviation(mean, gaps.max(axis=0), ratios[0], ratios[1], len(truth))
