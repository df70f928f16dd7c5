"""scikit-learn's trees, forests, bagged trees and both kinds of gradient boosting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import dummy, ensemble, tree
from sklearn.utils import get_tags

from ...model.ensemble import Model
from ...model.features import Feature
from ...model.grid import MAX_NODES, RawTrees
from ...model.outputs import Link, Output
from ...support.errors import ModelError
from ...support.numbers import Floats
from ..imported import (
    Imported,
    LeftSegments,
    assemble,
    checked_count,
    class_outputs,
    custom_objective,
    damaged,
    feature_names,
    own_predict,
    unfitted,
    value_outputs,
)
from ..thresholds import cut_at_most, cut_at_most_float32
from .categories import (
    as_fitted,
    in_bitsets,
    known_labels,
    labelled,
    segment_codes,
    tree_categories,
)

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BAGS = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAMS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)

ESTIMATORS = _TREES + _FORESTS + _BAGS + _BOOSTERS + _HISTOGRAMS

_HISTOGRAM_LINKS: dict[str, Link] = {
    "IdentityLink": "identity",
    "LogLink": "exp",
    "LogitLink": "sigmoid",
    "MultinomialLogit": "softmax",
}


def read_live(source: Any) -> Imported:
    """Import one of `ESTIMATORS`."""
    if not hasattr(source, "n_features_in_"):
        raise unfitted(source)
    own_names = getattr(source, "feature_names_in_", None)
    features = [Feature(name) for name in feature_names(own_names, source.n_features_in_)]
    if isinstance(source, _HISTOGRAMS):
        model = _histogram_boosting(source, features)
    elif isinstance(source, _BOOSTERS):
        model = _gradient_boosting(source, features)
    else:
        model = _average(source, features)
    # Boosting refuses what its trees would take; otherwise the trees' own settings decide.
    judge = (
        source if isinstance(source, _TREES + _BOOSTERS + _HISTOGRAMS) else source.estimators_[0]
    )
    if not get_tags(judge).input_tags.allow_nan:
        strict = tuple(replace(feature, accepts_missing=False) for feature in model.features)
        model = replace(model, features=strict)
    imported = Imported(model, named=own_names is not None, predict=own_predict(source))
    return replace(imported, inputs=partial(as_fitted, source, model.features, imported.named))


def _raw_trees(
    estimators: Sequence[Any],
    values: Sequence[Floats],
    output: NDArray[np.integer],
    columns: Sequence[NDArray[np.integer]] | None = None,
) -> RawTrees:
    """``columns`` holds the features that each tree was given, where it was not given all."""
    trees = [estimator.tree_ for estimator in estimators]

    def joined(key: str, dtype: Any) -> Any:
        return np.concatenate([getattr(one, key) for one in trees], dtype=dtype)

    if columns is None:
        tested = joined("feature", np.int64)
    else:
        pairs = zip(trees, columns, strict=True)
        tested = np.concatenate(
            [np.r_[-1, given][one.feature.clip(-1) + 1] for one, given in pairs]
        )
    left = joined("children_left", np.int64)
    cut = np.zeros(len(left))
    cut[left != -1] = cut_at_most_float32(joined("threshold", np.float64)[left != -1])
    return RawTrees(
        sizes=np.array([one.node_count for one in trees]),
        output=output,
        left=left,
        right=joined("children_right", np.int64),
        feature=tested,
        cut=cut,
        missing_left=joined("missing_go_to_left", np.uint8) != 0,
        value=np.concatenate(values),
        cover=joined("weighted_n_node_samples", np.float32),
    )


def _check_trees(estimators: Sequence[Any]) -> None:
    for estimator in estimators:
        if not isinstance(estimator, _TREES):
            raise ModelError(
                f"The ensemble holds a {type(estimator).__name__}, which is no tree; "
                "build it from decision trees."
            )
        # scikit-learn's compiled code trusts these, and the check against it will run that code.
        nodes = estimator.tree_
        if nodes.node_count != nodes.capacity or nodes.feature.max() >= estimator.n_features_in_:
            raise damaged("a tree's nodes are out of range")
    checked_count(sum(one.tree_.node_count for one in estimators), "nodes", MAX_NODES)


def _average(source: Any, features: list[Feature]) -> Model:
    estimators = [source] if isinstance(source, _TREES) else source.estimators_
    _check_trees(estimators)
    if hasattr(source, "classes_"):
        targets = source.classes_ if isinstance(source.classes_, list) else [source.classes_]
        outputs = _class_share_outputs(targets)
        values = [_class_shares(estimator, targets, source) for estimator in estimators]
    else:
        values = [estimator.tree_.value[:, :, 0] for estimator in estimators]
        outputs = value_outputs(values[0].shape[1])
    columns = getattr(source, "estimators_features_", None)
    raw = _raw_trees(estimators, values, np.zeros(len(estimators), np.int64), columns)
    np.divide(raw.value, len(estimators), out=raw.value)
    features, left_segments = tree_categories(source, estimators, features)
    return assemble(replace(raw, left_segments=left_segments), features, outputs)


def _class_share_outputs(targets: list[Any]) -> tuple[Output, ...]:
    outputs: list[Output] = []
    for index, classes in enumerate(targets):
        for label in classes[1:] if len(classes) == 2 else classes:
            name = f"target {index}: {label}" if len(targets) > 1 else str(label)
            outputs.append(Output(name, probability=True))
    return tuple(outputs)


def _class_shares(estimator: Any, targets: list[Any], source: Any) -> Floats:
    parts = []
    for index, classes in enumerate(targets):
        counts = estimator.tree_.value[:, index, : len(classes)]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        if isinstance(source, _BAGS):  # A bagged tree may have met only some of the classes.
            shares = shares @ np.eye(len(classes))[estimator.classes_.astype(np.intp)]
        parts.append(shares[:, 1:] if len(classes) == 2 else shares)
    return np.hstack(parts)


def _gradient_boosting(source: Any, features: list[Feature]) -> Model:
    start = source.init_
    is_dummy = isinstance(start, dummy.DummyClassifier | dummy.DummyRegressor)
    if not isinstance(start, str) and (not is_dummy or start.strategy == "stratified"):
        raise ModelError(
            "The model starts from another model's prediction, which varies by row; "
            "train it without init."
        )
    estimators, count = source.estimators_.ravel(), source.estimators_.shape[1]
    _check_trees(estimators)
    factor = 2.0 if source.loss == "exponential" else 1.0
    values = [one.tree_.value[:, :, 0] * (source.learning_rate * factor) for one in estimators]
    if hasattr(source, "classes_"):
        outputs = class_outputs(count, "sigmoid" if count == 1 else "softmax", source.classes_)
    else:
        outputs = value_outputs(count)
    # The public methods give only the sum of the start and the trees.
    base = source._raw_predict_init(np.zeros((1, len(features)), np.float32))[0]
    raw = _raw_trees(estimators, values, np.arange(len(estimators)) % count)
    return assemble(raw, features, outputs, base * factor)


def _histogram_boosting(source: Any, features: list[Feature]) -> Model:
    # Nothing public gives this estimator's trees, its start or its link.
    link = _HISTOGRAM_LINKS.get(type(source._loss.link).__name__)
    if link is None:
        raise custom_objective()
    count = source.n_trees_per_iteration_
    if hasattr(source, "classes_"):
        outputs = class_outputs(count, link, source.classes_)
    else:
        outputs = value_outputs(count, link)
    predictors = [predictor for round_ in source._predictors for predictor in round_]
    nodes = np.concatenate([predictor.nodes for predictor in predictors])
    sizes = np.array([len(predictor.nodes) for predictor in predictors])
    is_split = nodes["is_leaf"] == 0

    # The estimator's own encoder puts categorical columns first, and splits count from there.
    is_categorical = np.zeros(len(features), bool)
    if source.is_categorical_ is not None:
        is_categorical[:] = source.is_categorical_
    order = np.argsort(~is_categorical, kind="stable")
    if (nodes["feature_idx"] < 0).any():
        raise damaged("a split tests a feature that the model does not have")
    tested = order[nodes["feature_idx"]]
    if ((nodes["is_categorical"] != 0) != is_categorical[tested])[is_split].any():
        raise damaged("a split is not of its feature's kind")
    owner = np.repeat(np.arange(len(predictors)), sizes)
    left_segments: LeftSegments = {}
    for index, known in known_labels(source).items():
        features[index] = labelled(features[index], known)
        splits = np.flatnonzero(is_split & (tested == index))
        words = [predictors[owner[n]].raw_left_cat_bitsets[nodes["bitset_idx"][n]] for n in splits]
        codes = segment_codes(features[index], known)
        missing_left = nodes["missing_go_to_left"][splits, None] != 0
        goes_left = np.where(codes < 0, missing_left, in_bitsets(np.array(words), codes))
        left_segments.update(zip(splits.tolist(), goes_left, strict=True))
    raw = RawTrees(
        sizes=sizes,
        output=np.arange(len(predictors)) % count,
        left=np.where(is_split, nodes["left"].astype(np.int64), -1),
        right=nodes["right"],
        feature=tested,
        cut=cut_at_most(nodes["num_threshold"]),
        missing_left=nodes["missing_go_to_left"] != 0,
        value=nodes["value"][:, None],
        cover=nodes["count"],
        left_segments=left_segments,
    )
    return assemble(raw, features, outputs, source._baseline_prediction.ravel())
