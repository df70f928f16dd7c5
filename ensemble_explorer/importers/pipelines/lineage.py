"""Which original column each column after a pipeline's steps is made from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, feature_extraction, feature_selection, impute, pipeline, preprocessing

from ...model.features import Value, is_missing
from ...support.errors import ModelError
from ..imported import plain_labels

# Each column of these rises, or stays level, as its own input rises.
_RISING = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)

_TINY = float(np.finfo(np.float32).tiny)

# Rising functions, and the lowest value that each turns into a finite number.
FUNCTION_FLOORS = {
    np.arcsinh: -np.inf,
    np.cbrt: -np.inf,
    np.log: _TINY,
    np.log10: _TINY,
    np.log1p: -1 + 2.0**-24,
    np.log2: _TINY,
    np.sqrt: 0.0,
}


@dataclass(frozen=True)
class Lineage:
    """How a column was made.

    Attributes
    ----------
    origin : int
        The original column.
    steps : tuple of int
        The identities of the steps that it went through.
    rescaled : bool
        Whether its values have left the original units.
    categories : tuple or None
        The labels known to the encoder that it went through, with any missing marker.
    floor : float
        The lowest original value that its steps can transform.
    edges : tuple of float
        Where it changes, if it is one bin's flag and so does not simply rise.
    marker, filler
        The value that an imputer treats as missing, and any constant that it fills in.
    """

    origin: int
    steps: tuple[int, ...] = ()
    rescaled: bool = False
    categories: tuple[Value, ...] | None = None
    floor: float = -np.inf
    edges: tuple[float, ...] = ()
    marker: Value = np.nan
    filler: Value = np.nan


class Tracer:
    """Follows columns through fitted steps. ``met`` collects all that any step was given."""

    def __init__(self) -> None:
        self.met: list[Lineage] = []

    def trace(self, step: Any, columns: Sequence[Lineage]) -> list[Lineage]:
        """The columns that come out of a step, given those that go in."""
        if is_idle(step):
            return list(columns)
        if isinstance(step, str) or not columns:
            return []  # "drop"
        if isinstance(step, pipeline.Pipeline):
            for _, inner in step.steps:
                columns = self.trace(inner, columns)
            return list(columns)
        if isinstance(step, pipeline.FeatureUnion):
            _require_positive(step.transformer_weights)
            return [new for _, inner in step.transformer_list for new in self.trace(inner, columns)]
        if isinstance(step, compose.ColumnTransformer):
            _require_positive(step.transformer_weights)
            # No public attribute resolves names, masks and selectors to positions.
            places = step._transformer_to_input_indices
            return [
                new
                for name, inner, _ in step.transformers_
                for new in self.trace(inner, [columns[place] for place in places[name]])
            ]
        marked = [replace(column, steps=(*column.steps, id(step))) for column in columns]
        made = _through(step, marked)
        self.met += marked + made
        return made


def is_idle(step: Any) -> bool:
    """Whether a step leaves rows alone when predicting, as imbalanced-learn's samplers do."""
    return step is None or step == "passthrough" or hasattr(step, "fit_resample")


def _require_positive(weights: dict[str, float] | None) -> None:
    if any(weight <= 0 for weight in (weights or {}).values()):
        raise ModelError("The pipeline has a transformer weight that is not positive; remove it.")


def _through(step: Any, columns: list[Lineage]) -> list[Lineage]:
    # Exact types, because a subclass may do anything.
    kind = type(step)
    if kind in _RISING or (kind is preprocessing.KBinsDiscretizer and step.encode == "ordinal"):
        is_box_cox = getattr(step, "method", None) == "box-cox"
        return [_rescaled(column, _TINY if is_box_cox else -np.inf) for column in columns]
    if kind is preprocessing.FunctionTransformer and step.func is None:
        return columns
    if kind is preprocessing.FunctionTransformer and step.func in FUNCTION_FLOORS:
        return [_rescaled(column, FUNCTION_FLOORS[step.func]) for column in columns]
    if kind is preprocessing.KBinsDiscretizer and not any(one.rescaled for one in columns):
        return [
            replace(column, rescaled=True, edges=tuple(edges[1:-1]))
            for column, edges in zip(columns, step.bin_edges_, strict=True)
            for _ in edges[1:]
        ]
    if takes_records(step):
        return _vectorized(step, columns)
    if kind in _ENCODERS:
        return list(_encoded(step, columns))
    if kind is impute.SimpleImputer:
        return _imputed(step, columns)
    if kind is impute.MissingIndicator:
        return _indicators(step, columns)
    if isinstance(step, feature_selection.SelectorMixin):
        return [columns[place] for place in step.get_support(indices=True)]
    raise unknown_step(step)


def takes_records(step: Any) -> bool:
    """Whether a step is a fitted DictVectorizer, which takes a dict for each row."""
    return type(step) is feature_extraction.DictVectorizer and hasattr(step, "vocabulary_")


def record_fields(step: Any) -> dict[str, list[str]]:
    """The keys that a DictVectorizer met, each with its labels; a number has none."""
    fields: dict[str, list[str]] = {}
    for name in step.feature_names_:
        key, is_label, label = name.partition(step.separator)
        fields.setdefault(key, []).extend([label] if is_label else [])
    return fields


def _vectorized(step: Any, columns: list[Lineage]) -> list[Lineage]:
    made = {
        key: replace(column, categories=tuple(labels), rescaled=True) if labels else column
        for (key, labels), column in zip(record_fields(step).items(), columns, strict=True)
    }
    return [made[name.partition(step.separator)[0]] for name in step.feature_names_]


def unknown_step(step: Any) -> ModelError:
    """The error for a step that may mix columns, or reorder a column's values."""
    name = type(step).__name__
    if isinstance(step, preprocessing.FunctionTransformer):
        name += f"({getattr(step.func, '__name__', 'func')})"
    return ModelError(
        f"The pipeline's step {name} is not known to act on one column at a time, in order; use "
        "SimpleImputer, scalers and encoders only, or load the last step with transformed data."
    )


def _rescaled(column: Lineage, floor: float) -> Lineage:
    return replace(column, rescaled=True, floor=column.floor if column.rescaled else floor)


def _encoded(step: Any, columns: list[Lineage]) -> Iterable[Lineage]:
    if isinstance(step, preprocessing.OneHotEncoder):
        widths = step._n_features_outs  # Nothing public counts dropped and infrequent labels.
    else:
        per_class = getattr(step, "target_type_", None) == "multiclass"
        widths = [len(step.classes_) if per_class else 1] * len(columns)
    for column, known, width in zip(columns, step.categories_, widths, strict=True):
        if column.categories is None and column.rescaled:
            raise ModelError(
                f"The pipeline's {type(step).__name__} encodes a column that was rescaled first, "
                "so its categories are not the original values; encode the original column."
            )
        encoded = replace(column, categories=column.categories or plain_labels(known))
        yield from [replace(encoded, rescaled=True)] * width


def _marked(step: Any, column: Lineage) -> Lineage:
    if is_missing(step.missing_values):
        return column
    if column.rescaled and column.categories is None:
        raise ModelError(
            f"The pipeline looks for the missing value {step.missing_values!r} after rescaling; "
            "impute first."
        )
    return column if column.rescaled else replace(column, marker=step.missing_values)


def _indicators(step: Any, columns: list[Lineage]) -> list[Lineage]:
    return [replace(_marked(step, columns[place]), rescaled=True) for place in step.features_]


def _imputed(step: Any, columns: list[Lineage]) -> list[Lineage]:
    kept = ~pd.isna(step.statistics_) | step.keep_empty_features
    made = [
        replace(_marked(step, column), filler=filler if step.strategy == "constant" else np.nan)
        for column, filler, is_kept in zip(columns, step.statistics_, kept, strict=True)
        if is_kept
    ]
    return made + (_indicators(step.indicator_, columns) if step.add_indicator else [])
