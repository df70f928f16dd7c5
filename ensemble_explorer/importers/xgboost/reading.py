"""XGBoost: Boosters, estimators, and their JSON or UBJSON documents from 1.0 on."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...data.recipes import ATTRIBUTE
from ...model.features import Feature
from ...model.grid import RawTrees
from ...model.outputs import Link, Output
from ...support.errors import ModelError
from ...support.numbers import Floats
from ..columns import peeked_column
from ..imported import (
    MAX_OUTPUTS,
    Imported,
    LeftSegments,
    Peek,
    assemble,
    category_matrix,
    checked_count,
    class_outputs,
    coded_matrix,
    custom_objective,
    damaged,
    distrusting,
    feature_names,
    label_outputs,
    own_predict,
    unfitted,
    unknown_objective,
    value_outputs,
)
from ..thresholds import cut_below_float32, value_as_missing
from .labels import categories_of
from .ubjson import parse_ubjson

Document = dict[str, Any]

_LINKS: dict[str, Link] = {
    "binary:hinge": "step",
    "binary:logistic": "sigmoid",
    "binary:logitraw": "identity",
    "count:poisson": "exp",
    "multi:softmax": "softmax",
    "multi:softprob": "softmax",
    "rank:map": "identity",
    "rank:ndcg": "identity",
    "rank:pairwise": "identity",
    "reg:absoluteerror": "identity",
    "reg:expectileerror": "identity",
    "reg:gamma": "exp",
    "reg:linear": "identity",
    "reg:logistic": "sigmoid",
    "reg:normal": "identity",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "reg:squarederror": "identity",
    "reg:squaredlog1perror": "expm1",
    "reg:squaredlogerror": "identity",
    "reg:tweedie": "exp",
    "survival:aft": "exp",
    "survival:cox": "exp",
}


def read_live(source: Any, peek: Peek) -> Imported:
    """Import a Booster or a fitted estimator."""
    is_estimator = hasattr(source, "get_booster")
    if is_estimator and callable(source.objective):
        raise custom_objective()
    if is_estimator and not source.__sklearn_is_fitted__():
        raise unfitted(source)
    booster = source.get_booster() if is_estimator else source
    document = parse_ubjson(bytes(booster.save_raw("ubj")))
    imported, codes = _read(document, peek, stops_early=is_estimator)
    model = imported.model
    if is_estimator and source.missing is not None and np.isfinite(source.missing):
        model = value_as_missing(model, source.missing, codes)
    is_vote = document["learner"]["objective"]["name"] == "multi:softmax"
    takes_frame = is_estimator and imported.named and all(map(_is_safely_coded, model.features))

    def predict(rows: Any) -> Any:
        if hasattr(source, "predict_proba") or (is_estimator and not is_vote):
            return own_predict(source)(rows)
        from xgboost import DMatrix

        rows = rows if is_estimator else DMatrix(rows)
        found = source.predict(rows, validate_features=False, output_margin=is_vote)
        return model.apply_link(found.astype(np.float64)) if is_vote else found

    inputs = None if takes_frame else partial(coded_matrix, model.features, codes)
    return replace(imported, model=model, predict=predict, inputs=inputs)


def _is_safely_coded(feature: Feature) -> bool:
    """XGBoost re-codes labels only if their type is as in training, and it kept them whole."""
    return all(isinstance(level, str) and level.isascii() for level in feature.levels)


def read_document(document: Document, peek: Peek) -> Imported:
    """Import a saved model."""
    with distrusting("XGBoost"):
        by_estimator = "scikit_learn" in document["learner"].get("attributes", {})
        return _read(document, peek, stops_early=by_estimator)[0]


def _read(
    document: Document, peek: Peek, *, stops_early: bool
) -> tuple[Imported, dict[int, list[int]]]:
    learner, version = document["learner"], tuple(document["version"][:2])
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise ModelError("The model is linear (gblinear) and has no trees; train with gbtree.")
    forest = booster.get("gbtree", booster)["model"]
    outputs = _outputs(learner, version)
    trees = forest["trees"]
    if len(trees) != int(forest["gbtree_model_param"]["num_trees"]):
        raise damaged("some of its trees are absent")
    attributes = learner.get("attributes", {})
    # Estimators, and the files that they save, stop at the best round; Boosters use every tree.
    if stops_early and "best_iteration" in attributes:
        rounds = checked_count(attributes["best_iteration"], "rounds", 2**31) + 1
        trees = trees[: _trees_before(rounds, learner, forest, len(outputs))]
    raw = _raw_trees(trees, forest, booster.get("weight_drop", forest.get("weight_drop")))

    names = learner.get("feature_names")
    features = [
        Feature(name)
        for name in feature_names(names, learner["learner_model_param"]["num_feature"])
    ]
    kinds = learner.get("feature_types", ())
    for index, kind in enumerate(kinds):
        if kind in ("i", "int"):  # "i" is an indicator: true or false.
            limits = (0.0, 1.0) if kind == "i" else None
            features[index] = replace(features[index], whole=True, limits=limits)
    nodes, listed = _listed_categories(trees, raw)
    declared = [i for i, kind in enumerate(kinds) if kind == "c"]
    stored = forest.get("cats", {}).get("enc", [])
    left_segments: LeftSegments = {}
    codes = {}
    is_split = raw.left != -1
    categorical = sorted({*declared, *np.unique(raw.feature[nodes]).tolist()})
    is_numeric = _joined(trees if categorical else [], "split_type", np.int64) == 0
    for index in categorical:
        name, own = features[index].name, raw.feature[nodes] == index
        column = partial(peeked_column, peek, name) if names else lambda: None
        features[index], codes[index] = categories_of(
            name, stored[index] if stored else None, version, listed[own], column
        )
        splits = np.flatnonzero(is_split & (raw.feature == index))
        rows = splits.searchsorted(nodes[own])
        goes_left = ~category_matrix(len(splits), rows, listed[own], codes[index])
        # The exact method ignores the type, and compares codes as numbers.
        by_size = is_numeric[splits]
        goes_left[by_size, :-2] = np.array(codes[index]) < raw.cut[splits[by_size], None]
        goes_left[:, -1] = raw.missing_left[splits]
        left_segments.update(zip(splits.tolist(), goes_left, strict=True))
    base = _base_margin(learner, version, outputs[0].link)
    model = assemble(replace(raw, left_segments=left_segments), features, outputs, base)
    # Labels that the file holds are all that it accepts, and bare codes are no labels.
    borrowed = tuple(f.name for f in features if f.accepts_unseen and f.codes_above is None)
    imported = Imported(replace(model, absent=np.nan), bool(names), borrowed=borrowed)
    return replace(imported, recipe=attributes.get(ATTRIBUTE)), codes


def _estimator_details(learner: Document) -> Document:
    return json.loads(learner.get("attributes", {}).get("scikit_learn", "{}"))


def _trees_before(rounds: int, learner: Document, forest: Document, n_outputs: int) -> int:
    if "iteration_indptr" in forest:
        return int(forest["iteration_indptr"][: rounds + 1][-1])
    parallel = forest["gbtree_model_param"].get("num_parallel_tree")
    parallel = parallel or _estimator_details(learner).get("num_parallel_tree")
    return rounds * n_outputs * int(parallel or 1)


def _outputs(learner: Document, version: tuple[int, ...]) -> tuple[Output, ...]:
    objective, parameters = learner["objective"], learner["learner_model_param"]
    name = objective["name"]
    if name not in _LINKS:
        raise unknown_objective(name)
    link = _LINKS[name]
    count = max(int(parameters["num_class"]), int(parameters.get("num_target", 1)), 1)
    count = checked_count(count, "outputs", MAX_OUTPUTS)
    if name == "reg:expectileerror" and count > 1:
        raise ModelError(
            "The model's expectiles are not independent sums of trees; train one model for each."
        )
    if name == "reg:normal" and count == 2:
        return Output("mean"), Output("log variance")
    if name == "reg:quantileerror" and count > 1:
        link = "sorted" if version >= (3, 4) else link
        alphas = json.loads(objective["quantile_loss_param"]["quantile_alpha"])
        if len(set(alphas)) == count:
            alphas = sorted(alphas) if link == "sorted" else alphas
            return tuple(Output(f"quantile {alpha:g}", link) for alpha in alphas)
    if link == "softmax" or (name == "binary:logistic" and count == 1):
        return class_outputs(count, link, _estimator_details(learner).get("classes_"))
    if name == "binary:logistic":
        return label_outputs(count)
    return value_outputs(count, link)


def _base_margin(learner: Document, version: tuple[int, ...], link: Link) -> Floats:
    scores = learner["learner_model_param"]["base_score"].strip("[]").split(",")
    base = np.array(scores, np.float32)
    # Before 1.3, logitraw's base score was a probability too.
    if link == "sigmoid" or (version < (1, 3) and learner["objective"]["name"].endswith("raw")):
        if version >= (3, 2):
            base = base.clip(np.float32(1e-6), 1 - np.float32(1e-6))
        return -np.log(1 / base - 1).astype(np.float64)
    if link in ("exp", "expm1"):
        base = np.log(base) if link == "exp" else np.log1p(base)
    return base.astype(np.float64)


def _joined(trees: list[Document], key: str, dtype: DTypeLike) -> NDArray[Any]:
    return np.concatenate([np.empty(0, dtype), *(np.asarray(t[key], dtype) for t in trees)])


def _raw_trees(trees: list[Document], forest: Document, weights: Any) -> RawTrees:
    sizes = np.array([len(tree["left_children"]) for tree in trees], np.int64)
    for key in ("right_children", "split_indices", "split_conditions", "default_left"):
        if [len(tree[key]) for tree in trees] != sizes.tolist():
            raise damaged("its trees' arrays differ in length")
    left = _joined(trees, "left_children", np.int64)
    conditions = _joined(trees, "split_conditions", np.float32)
    if trees and int(trees[0]["tree_param"].get("size_leaf_vector", 1)) > 1:
        value = np.concatenate([_vector_leaves(tree) for tree in trees]).astype(np.float64)
    else:
        value = conditions.astype(np.float64)[:, None]
    if weights is not None and len(weights):
        value *= np.repeat(np.asarray(weights, np.float32)[: len(trees)], sizes)[:, None]
    has_cover = all(len(t.get("sum_hessian", ())) == len(t["left_children"]) for t in trees)
    return RawTrees(
        sizes=sizes,
        output=np.asarray(forest["tree_info"], np.int64)[: len(trees)],
        left=left,
        right=_joined(trees, "right_children", np.int64),
        feature=_joined(trees, "split_indices", np.int64),
        cut=cut_below_float32(conditions),
        missing_left=_joined(trees, "default_left", np.bool_),
        value=value,
        cover=_joined(trees, "sum_hessian", np.float32) if has_cover else np.ones(len(left)),
    )


def _vector_leaves(tree: Document) -> NDArray[np.float32]:
    width = int(tree["tree_param"]["size_leaf_vector"])
    if "leaf_weights" not in tree:
        return np.asarray(tree["base_weights"], np.float32).reshape(-1, width)
    leaves = np.asarray(tree["leaf_weights"], np.float32).reshape(-1, width)
    rows = np.where(np.equal(tree["left_children"], -1), tree["right_children"], 0)
    if (rows < 0).any():
        raise damaged("a leaf has no value")
    return leaves[rows]


def _listed_categories(
    trees: list[Document], raw: RawTrees
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A (node, code) pair for each category that a split sends to the right."""
    nodes, listed = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for root, tree in zip(np.cumsum(raw.sizes) - raw.sizes, trees, strict=True):
        if len(tree.get("categories_nodes", ())):
            splits = np.asarray(tree["categories_nodes"], np.int64)
            counts = np.asarray(tree["categories_sizes"], np.int64)
            codes = np.asarray(tree["categories"], np.int64)
            if (
                not 0 <= splits.min() <= splits.max() < len(tree["left_children"])
                or not 0 <= counts.min() <= counts.max() <= len(codes) == counts.sum()
                or not np.array_equal(tree["categories_segments"], counts.cumsum() - counts)
            ):
                raise damaged("a split's categories are out of range")
            nodes.append(root + np.repeat(splits, counts))
            listed.append(codes)
    node, code = np.concatenate(nodes), np.concatenate(listed)
    is_split = raw.left[node] != -1  # Pruning leaves the lists of former splits behind.
    if (code < 0).any() or (raw.feature[node[is_split]] < 0).any():
        raise damaged("a split's categories are out of range")
    return node[is_split], code[is_split]
