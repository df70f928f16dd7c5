"""scikit-learn objects: tree models themselves, and whatever is wrapped around one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from sklearn import (
    compose,
    ensemble,
    feature_selection,
    frozen,
    model_selection,
    multioutput,
    pipeline,
    preprocessing,
)

from ...model.combining import combine
from ...model.ensemble import Model
from ...model.outputs import Link
from ...support.errors import ModelError
from ..imported import (
    UNNAMED_OUTPUT,
    Imported,
    Peek,
    own_predict,
    unfitted,
    unsupported,
    value_outputs,
)
from ..pipelines import reading as pipelines
from . import reading as sklearn

Reader = Callable[[Any, Peek], Imported]

_THRESHOLD_TUNERS = (
    model_selection.FixedThresholdClassifier,
    model_selection.TunedThresholdClassifierCV,
)
_TARGET_LINKS: dict[Any, Link] = {None: "identity", np.exp: "exp", np.expm1: "expm1"}
_LINEAR_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_REASONS = {
    "AdaBoostClassifier": "weighs its trees' votes in a way that is not supported",
    "AdaBoostRegressor": "takes a median of its trees, not their sum",
    "CalibratedClassifierCV": "recalibrates its trees' sum in a way that is no known link",
    "IsolationForest": "scores the depth of leaves, not their values",
    "OneVsRestClassifier": "rescales several models' chances together",
    "StackingClassifier": "feeds its trees into another model",
    "StackingRegressor": "feeds its trees into another model",
    "VotingClassifier": "averages chances, which is no sum of trees",
}


def read_live(source: Any, peek: Peek, read: Reader) -> Imported:
    """Import an estimator, using ``read`` for any model inside it."""
    if isinstance(source, sklearn.ESTIMATORS):
        return sklearn.read_live(source)
    # The check asks the outermost object, since a subclass may predict in its own way.
    return replace(_unwrapped(source, peek, read), predict=own_predict(source))


def _unwrapped(source: Any, peek: Peek, read: Reader) -> Imported:
    kind = type(source).__name__
    if isinstance(source, pipeline.Pipeline):
        return pipelines.read_live(source, peek, read)
    if isinstance(source, frozen.FrozenEstimator):
        return read(source.estimator, peek)
    if isinstance(source, _THRESHOLD_TUNERS):
        return read(_fitted(source, "estimator_"), peek)
    if hasattr(source, "refit") and hasattr(source, "estimator"):
        if not source.refit:
            raise ModelError(f"The {kind} kept no model; fit it with refit=True.")
        return read(_fitted(source, "best_estimator_"), peek)
    if isinstance(source, feature_selection.RFE):
        steps = [("select", source), ("model", _fitted(source, "estimator_"))]
        return read(pipeline.Pipeline(steps), peek)
    if isinstance(source, compose.TransformedTargetRegressor):
        return _with_target_transform(source, read(_fitted(source, "regressor_"), peek))
    if isinstance(source, multioutput.MultiOutputRegressor | multioutput.MultiOutputClassifier):
        return _side_by_side([read(one, peek) for one in _fitted(source, "estimators_")])
    if isinstance(source, ensemble.VotingRegressor):
        members = [read(one, peek) for one in _fitted(source, "estimators_")]
        given = repeat(1) if source.weights is None else source.weights
        pairs = zip(source.estimators, given, strict=False)
        weights = [weight for (_, member), weight in pairs if member != "drop"]
        return _averaged(_side_by_side(members), weights)
    if kind in _REASONS:
        raise ModelError(f"The {kind} {_REASONS[kind]}; load a tree model from inside it instead.")
    raise unsupported(source)


def _fitted(source: Any, attribute: str) -> Any:
    if not hasattr(source, attribute):
        raise unfitted(source)
    return getattr(source, attribute)


def _rescaled(model: Model, factors: Any, base: Any) -> Model:
    """The model with each output's leaves multiplied by its factor, and another base."""
    trees = model.trees
    padded = np.r_[factors, np.zeros(trees.value.shape[1])]
    per_tree = padded[trees.output[:, None] + np.arange(trees.value.shape[1])]
    value = trees.value * np.repeat(per_tree, np.diff(trees.roots), axis=0)
    return replace(model, trees=trees._replace(value=value), base=np.array(base, np.float64))


def _is_plain_sum(model: Model) -> bool:
    return all(output.link == "identity" for output in model.output_info)


def _with_target_transform(source: Any, inner: Imported) -> Imported:
    model, transformer = inner.model, source.transformer_
    is_function = type(transformer) is preprocessing.FunctionTransformer
    if _is_plain_sum(model) and is_function and transformer.inverse_func in _TARGET_LINKS:
        link = _TARGET_LINKS[transformer.inverse_func]
        model = replace(model, output_info=value_outputs(len(model.outputs), link))
    elif _is_plain_sum(model) and type(transformer) in _LINEAR_SCALERS:
        # A long step keeps the slope accurate beside a large offset.
        start, far = transformer.inverse_transform(np.array([model.base, model.base + 2.0**20]))
        model = _rescaled(model, (far - start) / 2.0**20, start)
    else:
        raise ModelError(
            "The model's target is transformed in a way that is no known link; use np.log, "
            "np.log1p or a linear scaler, or load its regressor_."
        )
    return replace(inner, model=model)


def _side_by_side(members: list[Imported]) -> Imported:
    first = members[0]
    if not first.named or first.underscored:  # Libraries name the same columns differently.
        first = next((one for one in members if one.named and not one.underscored), first)
    models = {}
    for index, member in enumerate(members):
        model = member.model
        if len(model.names) == len(first.model.names) and (member.underscored or not member.named):
            pairs = zip(model.features, first.model.names, strict=True)
            model = replace(model, features=tuple(replace(f, name=name) for f, name in pairs))
        models[f"{UNNAMED_OUTPUT} {index}"] = model

    floors: dict[str, float] = {}
    for name, floor in (pair for member in members for pair in member.floors.items()):
        floors[name] = max(floor, floors.get(name, floor))
    joined = replace(first, model=combine(models), floors=floors, inputs=None)

    return replace(joined, inputs=partial(_for_all, joined, members, list(models.values())))


def _for_all(
    joined: Imported, members: list[Imported], models: list[Model], rows: pd.DataFrame
) -> Any:
    """Rows in a form that every member takes."""
    forms = [
        member.as_trained(rows[list(model.names)].set_axis(member.model.names, axis=1))
        for member, model in zip(members, models, strict=True)
    ]
    frames = [form for form in forms if isinstance(form, pd.DataFrame)]
    if not frames:
        return forms[0]
    table = replace(joined, named=True).as_trained(rows)
    # A pipeline also takes columns that it drops, and these may be another member's features.
    whole = next((frame for frame in frames if {*frame} >= {*table}), table)
    return whole.assign(**dict(table.items()))


def _averaged(joined: Imported, weights: Sequence[float]) -> Imported:
    model = joined.model
    if not _is_plain_sum(model):
        raise ModelError(
            "The VotingRegressor averages models that have a link, which is no sum of trees; "
            "load one of them instead."
        )
    shares = np.array(weights, np.float64) / np.sum(weights)
    trees = _rescaled(model, shares, model.base).trees
    trees = trees._replace(output=np.zeros_like(trees.output))
    base = np.array([shares @ model.base])
    return replace(
        joined, model=replace(model, output_info=value_outputs(1), trees=trees, base=base)
    )
