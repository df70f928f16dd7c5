"""Noticing columns that are not in the units in which the model was trained."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...model.ensemble import Model
from ...model.features import Feature, Segments
from ...model.outputs import OUTCOME_SCALES, Output
from ...model.trees import IN_SET
from ...support.errors import DataError, listing
from ...support.numbers import Floats, format_number
from .doubts import with_doubt
from .traffic import child_shares

_SAMPLE = 2_000

# The table that a model was trained on has rows between any two of its thresholds. These are
# shares of the segments that a column could fill.
_POORLY_FILLED, _HARDLY_FILLED = 0.7, 0.15


def with_checked_scales(model: Model) -> Model:
    """The model, saying so if columns miss its splits. If most do, the table is refused."""
    data = model.require_data("Checking the scales")
    rows, cells = model.sample_cells(_SAMPLE)
    judged = [i for i, feature in enumerate(model.features) if len(_thresholds(feature))]
    strays, later, n_clear = list[Feature](), list[Feature](), 0
    for index in judged:
        feature = model.features[index]
        occupied = _occupied(feature, cells[:, index])
        if occupied > _POORLY_FILLED * feature.n_values:
            continue
        numbers = feature.numbers(data[feature.name])
        if occupied > max(1, _POORLY_FILLED * len(np.unique(numbers[rows]))):
            continue
        segments, numbers = feature.segments(data[feature.name]), numbers[np.isfinite(numbers)]
        possible = min(feature.n_values, len(np.unique(numbers)))
        occupied = _occupied(feature, segments)
        is_far, is_hardly_filled = (
            _is_far(feature, numbers),
            occupied <= max(1, _HARDLY_FILLED * possible),
        )
        # A part of the training table fills few segments too, but lies among the thresholds.
        is_beside = np.isin(segments, (0, feature.n_values - 1)).mean() > 1 / 4
        is_odd = occupied < _POORLY_FILLED * possible and (is_beside or is_hardly_filled)
        if is_far or (is_odd and _starves(model, index, segments)):
            is_later = _is_later(feature, numbers)
            (later if is_later else strays).append(feature)
            n_clear += not is_later and (is_far or is_hardly_filled)
    if later:
        note = (
            f"The data runs on beyond the model's last split in {listing(f.name for f in later)}. "
            "Trees follow no trend, so later rows are treated as the last ones that they saw."
        )
        model = replace(model, notes=tuple(dict.fromkeys([*model.notes, note])))
    if not strays:
        return model
    first = strays[0]
    found = (
        f"The model splits {first.name!r} {_extent(_thresholds(first)[[0, -1]])}, but the data "
        f"runs {_extent(first.limits or (first.low, first.high))}"
    )
    if len(strays) > 1:
        found += f", and it is so for {listing((f.name for f in strays[1:]), 3)} too"
    # Flags are left as they are by most scalers, so they say nothing for the table.
    n_quantities = sum(len(_thresholds(model.features[index])) > 1 for index in judged)
    if n_clear > max(n_quantities / 2, len(judged) > 1):
        raise DataError(
            f"{found}; give the columns in the order and units that it was trained on, or load "
            "the whole pipeline with its scaler."
        )
    return with_doubt(
        model, f"{found}. Unless the units are as in training, predictions are wrong."
    )


def _thresholds(feature: Feature) -> Floats:
    """The cuts that came from the data, without those that only isolate zero or missing."""
    sizes = np.abs(feature.cuts)
    return feature.cuts[(sizes > 1e-30) & (sizes < 1e30)]


def _extent(ends: Floats | tuple[float, float]) -> str:
    low, high = (format_number(float(end)) for end in ends)
    return f"at {low}" if low == high else f"from {low} to {high}"


def _occupied(feature: Feature, segments: Segments) -> int:
    return int(np.count_nonzero(np.bincount(segments)[: feature.n_values]))


def _is_far(feature: Feature, numbers: Floats) -> bool:
    """Whether every value is far beyond many thresholds, which even one row can show."""
    cuts = _thresholds(feature)
    reach = 3 * (cuts[-1] - cuts[0])
    is_beyond = (numbers > cuts[-1] + reach).all() or (numbers < cuts[0] - reach).all()
    return len(cuts) >= 10 and len(numbers) > 0 and bool(is_beyond)


def _is_later(feature: Feature, numbers: Floats) -> bool:
    """Whether a column tells the time, as years or a rising count do, and has merely moved on."""
    cuts = _thresholds(feature)
    if not len(numbers) or numbers.min() < cuts[0] or numbers.max() <= cuts[-1]:
        return False
    if cuts[0] >= 1900 and numbers.max() <= 2100 and feature.whole:
        return True
    # A change of unit would also stretch the column, or move it far off.
    steps, reach = np.diff(numbers), 3 * (cuts[-1] - cuts[0])
    is_clock = len(steps) >= 10 and (steps >= 0).all() and feature.whole
    return bool(is_clock and numbers.min() > cuts[-1] and numbers.max() < cuts[-1] + reach)


def _starves(model: Model, index: int, segments: Segments) -> bool:
    """Whether most splits have a side that many training rows took, and few of these would."""
    trees, feature = model.trees, model.features[index]
    splits = np.flatnonzero((trees.feature == index) & (trees.kind != IN_SET))
    counts = np.bincount(segments, minlength=feature.n_segments)
    below = np.r_[0, counts[:-1].cumsum()][trees.split[splits]]
    could_go = np.array([below, counts[:-1].sum() - below]) + counts[-1]
    expected = len(segments) * child_shares(trees, splits)
    is_telling = expected.min(axis=0) >= 5
    is_starved = (4 * could_go < expected).any(axis=0)
    return bool(2 * (is_telling & is_starved).sum() > is_telling.sum())


def _comparable(
    outputs: Sequence[Output], predictions: Floats, column: pd.Series
) -> tuple[Floats, Floats] | None:
    """One quantity's predictions and outcomes, if there are enough and both vary."""
    if len(outputs) > 1 or outputs[0].probability or column.dtype.kind not in "iuf":
        return None
    outcomes = column.to_numpy(np.float64, na_value=np.nan)
    known = np.isfinite(outcomes)
    pair = predictions[known, 0], outcomes[known]
    return pair if known.sum() >= 10 and np.ptp(pair[0]) > 0 and np.ptp(pair[1]) > 0 else None


def outcome_scale(outputs: Sequence[Output], predictions: Floats, column: pd.Series) -> str | None:
    """The function of a column that the model predicts, if that is clearly not the column."""
    if (pair := _comparable(outputs, predictions, column)) is None:
        return None
    predicted, outcomes = pair

    def errors(values: Floats) -> tuple[float, float]:
        """The share of the variance that is left, and the bias."""
        misses = values - predicted
        return round(float(np.mean(misses**2) / values.var()), 3), abs(float(misses.mean()))

    with np.errstate(all="ignore"):
        left, bias = errors(outcomes)
        tried = {scale: errors(function(outcomes)) for scale, function in OUTCOME_SCALES.items()}
    if bias < predicted.std() / 4:
        return None
    better = [s for s, (rest, off) in tried.items() if rest < min(left, 1.2) and off < bias / 3]
    return min(better, key=lambda scale: tried[scale][0], default=None)


def _is_shrunk(predicted: Floats, outcomes: Floats) -> bool:
    """Whether predictions follow the outcomes in small. A timid model has their mean at least."""
    is_off = abs(predicted.mean() - outcomes.mean()) > outcomes.std() / 4
    is_small = predicted.std() < outcomes.std() / (5 if is_off else 50)
    return bool(is_small and np.corrcoef(predicted, outcomes)[0, 1] > 0.5)


def with_outcome_scale(model: Model, predictions: Floats, column: pd.Series) -> Model:
    """The model, saying so if its predictions are not on the scale of these outcomes."""
    if (pair := _comparable(model.output_info, predictions, column)) is None:
        return model
    predicted, outcomes = pair
    if scale := outcome_scale(model.output_info, predictions, column):
        quantity = scale.format(column.name)
        output = replace(model.output_info[0], label=quantity, scale=scale)
        model = replace(model, output_info=(output,))
        note = (
            f"The model predicts {quantity}, not {column.name!r} itself. Predictions, targets and "
            "errors are on that scale."
        )
    elif np.mean((outcomes - predicted) ** 2) > 4 * outcomes.var() or _is_shrunk(*pair):
        ends = [_extent((values.min(), values.max())) for values in pair]
        note = (
            f"The model's predictions run {ends[0]}, but {column.name!r} runs {ends[1]}. "
            "It may have been trained on another scale, or on another column."
        )
    else:
        return model
    return with_doubt(model, note)
