"""The table in which dependence is returned: a row per segment and output."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.features import MISSING, Feature
from ..support.numbers import Floats


def listed_segments(feature: Feature) -> NDArray[np.intp]:
    """The segments that have a value to show: the ordinary ones, and missing if it is scored."""
    ordinary = np.arange(feature.n_values)
    return np.append(ordinary, feature.missing_segment) if feature.accepts_missing else ordinary


def segment_columns(feature: Feature) -> dict[str, NDArray[np.generic]]:
    """``low``, ``high`` and ``value`` of the listed segments; only intervals have ends."""
    edges = np.full(feature.n_values + 1, np.nan) if feature.levels else feature.edges
    columns = {"low": edges[:-1], "high": edges[1:], "value": feature.values}
    missing = [MISSING] * feature.accepts_missing
    return {name: np.append(column, missing) for name, column in columns.items()}


class _Layout(NamedTuple):
    segments: NDArray[np.intp]
    template: pd.DataFrame


def _layout(model: Model) -> _Layout:
    listed = [listed_segments(feature) for feature in model.features]
    parts = [segment_columns(feature) for feature in model.features]
    segments = np.concatenate([s + o for s, o in zip(listed, model.trees.offsets, strict=False)])
    columns = {
        "feature": np.repeat(np.array(model.names, object), [len(some) for some in listed]),
        **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
    }
    template = pd.DataFrame({name: c.repeat(len(model.outputs)) for name, c in columns.items()})
    template["output"] = np.tile(np.array(model.outputs, object), len(segments))
    template["prediction"] = np.nan
    return _Layout(segments, template.copy())  # Copying joins the columns into few blocks.


def segment_table(model: Model, predictions: Floats) -> pd.DataFrame:
    """Label predictions of shape (segments, outputs)."""
    # Building a DataFrame takes far longer than the trees do, so a finished one is copied.
    segments, template = model.derived("segment table", lambda: _layout(model))
    table = template.copy()
    table.isetitem(table.shape[1] - 1, predictions.take(segments, axis=0).ravel())
    return table
