"""LightGBM: Boosters, estimators, and their text from version 2 on."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...model.ensemble import Model
from ...model.features import Feature
from ...model.grid import RawTrees, coarser_segments, regrid
from ...model.outputs import Link, Output
from ...support.errors import ModelError
from ...support.numbers import Floats
from ..imported import (
    MAX_CATEGORY_TESTS,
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
    own_predict,
    unfitted,
    unknown_objective,
    value_outputs,
)
from ..thresholds import cut_at_most, gap_as_missing, with_gap
from .labels import labels_by_feature, seen_codes

Section = dict[str, str]

_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING_NONE, _MISSING_ZERO = 0, 1

# LightGBM reads every value from the first of these to below the second as zero.
_ZERO = -float(np.float32(1e-35)), float(cut_at_most(np.float32(1e-35)))

_LINKS: dict[str, Link] = {
    "binary": "sigmoid",
    "cross_entropy": "sigmoid",
    "cross_entropy_lambda": "softplus",
    "fair": "identity",
    "gamma": "exp",
    "huber": "identity",
    "lambdarank": "identity",
    "mape": "identity",
    "multiclass": "softmax",
    "multiclassova": "sigmoid",
    "poisson": "exp",
    "quantile": "identity",
    "rank_xendcg": "identity",
    "regression": "identity",
    "regression_l1": "identity",
    "tweedie": "exp",
    "xentlambda": "softplus",
    "xentropy": "sigmoid",
}


def read_live(source: Any, peek: Peek) -> Imported:
    """Import a Booster or a fitted estimator."""
    is_estimator = hasattr(source, "get_params")
    if is_estimator and not source.__sklearn_is_fitted__():
        raise unfitted(source)
    if is_estimator and source.get_params().get("pred_early_stop"):
        raise ModelError(
            "With pred_early_stop, the trees that count vary by row; switch it off with set_params."
        )
    booster = source.booster_ if is_estimator else source
    imported, codes = _read(booster.model_to_string(), peek, getattr(source, "classes_", None))
    features = imported.model.features
    # LightGBM pairs a frame's categories with its lists of labels by position.
    labelled = [feature for feature in features if feature.levels and feature.codes_above is None]
    takes_frame = imported.named and len(labelled) == len(booster.pandas_categorical or ())

    inputs = None if takes_frame else partial(coded_matrix, features, codes)
    return replace(imported, predict=own_predict(source), inputs=inputs)


def read_text(text: str, peek: Peek) -> Imported:
    """Import a saved model."""
    with distrusting("LightGBM"):
        return _read(text.replace("\r\n", "\n"), peek, None)[0]


def _section(text: str) -> Section:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _read(text: str, peek: Peek, classes: Any) -> tuple[Imported, dict[int, list[int]]]:
    body, ending, footer = text.partition("\nend of trees\n")
    if not ending:
        body, ending, footer = text.partition("\nfeature importances:\n")
    header, *trees = map(_section, body.split("\nTree="))
    if not ending or len(header.get("tree_sizes", "").split() or trees) != len(trees):
        raise damaged("it is cut short")
    if any(tree.get("is_linear") == "1" for tree in trees):
        raise ModelError("The model has linear leaves; train it with linear_tree=False.")
    outputs, factor = _outputs(header, classes)
    if "average_output" in header:
        factor /= max(len(trees) // len(outputs), 1)
    names = feature_names(header["feature_names"].split(" "), int(header["max_feature_idx"]) + 1)
    raw, kind, threshold = _raw_trees(trees, len(outputs), factor)
    if ((raw.feature < 0) | (raw.feature >= len(names))).any():
        raise damaged("a split tests a feature that the model does not have")

    _, has_labels, stored = footer.rpartition("\npandas_categorical:")
    if not has_labels and "\nparameters:" in footer and "\nend of parameters" not in footer:
        raise damaged("it is cut short")  # Its labels came after the parameters.
    ranges = header["feature_infos"].split(" ")
    if len(ranges) != len(names):
        raise damaged("it does not describe every feature")
    labels = labels_by_feature((has_labels and json.loads(stored)) or [], names, ranges, peek)
    nodes, listed = _listed_categories(trees, raw, kind, threshold)

    features = [Feature(name) for name in names]
    left_segments: LeftSegments = {}
    codes = {}
    coded = {index for index, text in enumerate(ranges) if seen_codes(text)}
    for index in {*labels, *coded, *raw.feature[kind & _CATEGORICAL > 0].tolist()}:
        own = raw.feature[nodes] == index
        if index in labels:
            codes[index] = list(range(len(labels[index])))
            features[index] = Feature(names[index], levels=labels[index], accepts_unseen=True)
        else:
            codes[index] = sorted({*seen_codes(ranges[index]), *listed[own].tolist()}) or [0]
            features[index] = Feature(
                names[index], levels=tuple(codes[index]), accepts_unseen=True, codes_above=-1
            )
        splits = np.flatnonzero((raw.left != -1) & (raw.feature == index))
        rows = splits.searchsorted(nodes[own])
        goes_left = category_matrix(len(splits), rows, listed[own], codes[index])
        # An ordered pandas category is split on its codes, and its unseen labels become NaN.
        by_size = kind[splits] & _CATEGORICAL == 0
        goes_left[by_size, :-2] = np.array(codes[index]) < raw.cut[splits[by_size], None]
        goes_left[by_size, -2:] = raw.missing_left[splits[by_size], None]
        zero_is_missing = by_size & (kind[splits] >> 2 == _MISSING_ZERO)
        goes_left[zero_is_missing, 0] = goes_left[zero_is_missing, -1]
        left_segments.update(zip(splits.tolist(), goes_left, strict=True))
    model = _assemble(replace(raw, left_segments=left_segments), kind, features, outputs)
    model = _with_flags(model, ranges)
    named = names != [f"Column_{index}" for index in range(len(names))]
    return Imported(model, named=named, underscored=True), codes


def _with_flags(model: Model, ranges: list[str]) -> Model:
    """A feature that ran from 0 to 1, and is only ever tested for being 0, is a yes or no."""
    features = (
        replace(feature, whole=True)
        if text == "[0:1]" and not feature.levels and (np.abs(feature.cuts) < 1e-30).all()
        else feature
        for feature, text in zip(model.features, ranges, strict=True)
    )
    return replace(model, features=tuple(features))


def _outputs(header: Section, classes: Any) -> tuple[tuple[Output, ...], float]:
    """The outputs, and the factor that the link puts on the margin."""
    name, *words = header.get("objective", "custom").split()
    if name == "custom":
        raise custom_objective()
    if name not in _LINKS:
        raise unknown_objective(name)
    options = dict(word.partition(":")[::2] for word in words)
    link = "signed_square" if "sqrt" in options and _LINKS[name] == "identity" else _LINKS[name]
    count = int(header.get("num_tree_per_iteration", header["num_class"]))
    if count < 1:
        raise damaged("it has no outputs")
    if link in ("sigmoid", "softmax"):
        return class_outputs(count, link, classes), float(options.get("sigmoid", 1))
    return value_outputs(count, link), 1.0


def _numbers(trees: list[Section], key: str, counts: NDArray[np.int64], dtype: DTypeLike) -> Any:
    """One entry of every tree, end to end, where each tree must have its count of numbers."""
    texts = [tree[key] for tree, count in zip(trees, counts, strict=True) if count]
    if [text.count(" ") + bool(text) for text in texts] != counts[counts != 0].tolist():
        raise damaged("its trees' arrays differ in length")
    return np.loadtxt([" ".join(texts)], dtype, None, " ", ndmin=1) if texts else np.empty(0, dtype)


def _raw_trees(
    trees: list[Section], n_outputs: int, factor: float
) -> tuple[RawTrees, NDArray[np.int64], Floats]:
    """Each tree's splits, then its leaves; with every node's decision type and threshold."""
    n_leaves = np.array([int(tree["num_leaves"]) for tree in trees], np.int64)
    if (n_leaves < 1).any():
        raise damaged("a tree has no leaves")
    leaf_values = _numbers(trees, "leaf_value", n_leaves, np.float64)
    n_splits = n_leaves - 1
    is_split = np.repeat(np.tile([True, False], len(trees)), np.c_[n_splits, n_leaves].ravel())
    own_splits = np.repeat(n_splits, n_splits)

    def per_split(key: str, dtype: DTypeLike) -> Any:
        spread = np.zeros(len(is_split), dtype)
        spread[is_split] = _numbers(trees, key, n_splits, dtype)
        return spread

    def children(key: str) -> NDArray[np.int64]:
        child, spread = _numbers(trees, key, n_splits, np.int64), np.full(len(is_split), -1)
        if ((child >= own_splits) | (~child > own_splits)).any():
            raise damaged("a split points to a node that does not exist")
        spread[is_split] = np.where(child < 0, own_splits + ~child, child)
        return spread

    kind, threshold = per_split("decision_type", np.int64), per_split("threshold", np.float64)
    cut = cut_at_most(threshold)
    near_zero = (cut > _ZERO[0]) & (cut < _ZERO[1])
    cut[near_zero] = np.where(threshold[near_zero] < 0, *_ZERO)
    value = np.zeros((len(is_split), 1))
    value[~is_split, 0] = leaf_values * factor
    cover = per_split("internal_count", np.int64)
    is_counted = ~is_split & np.repeat(n_splits > 0, n_splits + n_leaves)
    cover[~is_split] = 1
    cover[is_counted] = _numbers(trees, "leaf_count", n_leaves * (n_splits > 0), np.int64)
    raw = RawTrees(
        sizes=n_splits + n_leaves,
        output=np.arange(len(trees)) % n_outputs,
        left=children("left_child"),
        right=children("right_child"),
        feature=per_split("split_feature", np.int64),
        cut=cut,
        missing_left=np.where(kind >> 2 == _MISSING_NONE, cut > 0, kind & _DEFAULT_LEFT > 0),
        value=value,
        cover=cover,
    )
    return raw, kind, threshold


def _listed_categories(
    trees: list[Section], raw: RawTrees, kind: NDArray[np.int64], threshold: Floats
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A (node, code) pair for each category that a split sends to the left."""
    nodes, listed = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for root, size, tree in zip(np.cumsum(raw.sizes) - raw.sizes, raw.sizes, trees, strict=True):
        splits = root + np.flatnonzero(kind[root : root + size] & _CATEGORICAL)
        if not len(splits):
            continue
        bounds = np.array(tree["cat_boundaries"].split(), np.int64)
        words = np.array(tree["cat_threshold"].split(), "<u4")
        checked_count(32 * len(words), "category tests in one tree", MAX_CATEGORY_TESTS)
        order = threshold[splits].argsort()
        if (
            not np.array_equal(threshold[splits[order]], np.arange(len(bounds) - 1))
            or (np.diff(bounds) < 0).any()
            or (bounds[0], bounds[-1]) != (0, len(words))
        ):
            raise damaged("a split's categories are out of range")
        bits = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
        owner = bounds.searchsorted(bits // 32, "right") - 1
        nodes.append(splits[order][owner])
        listed.append(bits - 32 * bounds[owner])
    return np.concatenate(nodes), np.concatenate(listed)


def _assemble(
    raw: RawTrees, kind: NDArray[np.int64], features: list[Feature], outputs: tuple[Output, ...]
) -> Model:
    """Build the model, in which some splits may treat zero as missing."""
    is_numeric = np.array([not feature.levels for feature in features])
    on_zero = (kind >> 2 == _MISSING_ZERO) & is_numeric[raw.feature]
    if not on_zero.any():
        return assemble(raw, features, outputs)
    # Such splits first test a twin of their feature, since other splits on it may not do so.
    originals, twin = np.unique(raw.feature[on_zero], return_inverse=True)
    tested = raw.feature.copy()
    tested[on_zero] = len(features) + twin
    twins = [Feature(f"twin of {index}") for index in originals]
    model = assemble(replace(raw, feature=tested), features + twins, outputs)
    plain, twins = model.features[: len(features)], list(model.features[len(features) :])
    merged, twin_sources = list(plain), []
    for index, old in zip(originals.tolist(), twins, strict=True):
        both = replace(old, name=plain[index].name, cuts=np.union1d(old.cuts, plain[index].cuts))
        merged[index] = with_gap(both, *_ZERO)
        twin_sources.append((index, gap_as_missing(merged[index], old, *_ZERO)))
    sources = list(enumerate(map(coarser_segments, merged, plain, strict=True))) + twin_sources
    return replace(model, features=tuple(merged), trees=regrid(model.trees, merged, sources))
