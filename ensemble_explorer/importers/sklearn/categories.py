"""The splits of estimators with ``categorical_features``.

scikit-learn publishes neither their encoders nor the nodes' bit sets, so this reads private ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.features import Feature, Value, is_missing
from ...support.errors import ModelError
from ..imported import MAX_CATEGORY_TESTS, LeftSegments, checked_count, damaged, plain_labels

_BY_BITSET, _BY_HASH = 1, 2

Known = Sequence[Value]  # An encoder's labels in the order of their codes, with missing markers.


def known_labels(estimator: Any) -> dict[int, Known]:
    """The labels of each column that an estimator encodes itself."""
    is_categorical = getattr(estimator, "is_categorical_", None)
    if is_categorical is None:
        return {}
    steps = estimator._preprocessor.named_transformers_
    encoder = steps["categorical" if "categorical" in steps else "encoder"]
    places = np.flatnonzero(is_categorical).tolist()
    return dict(zip(places, map(plain_labels, encoder.categories_), strict=True))


def labelled(feature: Feature, known: Known) -> Feature:
    """The feature as a category with these labels."""
    levels = tuple(label for label in dict.fromkeys(known) if not is_missing(label))
    return replace(feature, levels=levels or ("any",), accepts_unseen=True)


def segment_codes(feature: Feature, known: Known) -> NDArray[np.int64]:
    """The code of each segment; -1 for NaN, which unknown labels become. None has a code."""
    codes = {label: code for code, label in enumerate(known)}
    return np.array([*(codes.get(level, -1) for level in feature.levels), -1, codes.get(None, -1)])


def in_bitsets(words: NDArray[np.uint32], codes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each set of 256 bits holds each code, shape (sets, codes)."""
    bits = np.ascontiguousarray(words, "<u4").reshape(-1, 8).view(np.uint8)
    return np.unpackbits(bits, axis=1, bitorder="little").view(np.bool_)[:, codes % 256]


def _by_hash(seeds: NDArray[np.uint32], codes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Random splits go by the lowest bit of lowbias32(seed ^ code); shape (seeds, codes)."""
    mixed = seeds[:, None] ^ codes.astype(np.uint32)
    mixed = (mixed ^ mixed >> 16) * np.uint32(0x7FEB352D)
    mixed = (mixed ^ mixed >> 15) * np.uint32(0x846CA68B)
    return (mixed ^ mixed >> 16) & 1 == 1


def tree_categories(
    source: Any, estimators: Sequence[Any], features: list[Feature]
) -> tuple[list[Feature], LeftSegments]:
    """The features with their labels, and the segments that each categorical split sends left."""
    # A forest encodes once. Bagged trees each encode their own draw of rows and columns.
    is_bag = hasattr(source, "estimators_features_")
    columns = (
        source.estimators_features_ if is_bag else [np.arange(len(features))] * len(estimators)
    )
    own = [known_labels(one) for one in estimators] if is_bag else [known_labels(source)]
    labels: dict[int, list[Value]] = {}
    for given, known in zip(columns, own, strict=False):
        for place, some in known.items():
            labels.setdefault(int(given[place]), []).extend(some)
    if not labels:
        return features, {}
    features = [labelled(f, labels[i]) if i in labels else f for i, f in enumerate(features)]
    left_segments: LeftSegments = {}
    root, n_tests = 0, 0
    for number, (estimator, given) in enumerate(zip(estimators, columns, strict=True)):
        nodes, known = estimator.tree_, own[number if is_bag else 0]
        for place in np.unique(nodes.feature[nodes.children_left != -1]).tolist():
            feature, splits = features[given[place]], np.flatnonzero(nodes.feature == place)
            if bool(feature.levels) != (place in known):
                raise ModelError(
                    f"Some bagged trees take {feature.name!r} as a category and others as a "
                    "number; draw no features, or use a random forest."
                )
            if feature.levels:
                n_tests += len(splits) * feature.n_segments
                checked_count(n_tests, "category tests", MAX_CATEGORY_TESTS)
                goes_left = _goes_left(nodes, splits, segment_codes(feature, known[place]))
                left_segments.update(zip((root + splits).tolist(), goes_left, strict=True))
        root += nodes.node_count
    return features, left_segments


def _goes_left(nodes: Any, splits: NDArray[np.intp], codes: NDArray[np.int64]) -> NDArray[np.bool_]:
    kind, words = nodes.split_kind[splits, None], nodes._left_cat_bitset[splits]
    if not np.isin(kind, (_BY_BITSET, _BY_HASH)).all():
        raise damaged("a split is not of its feature's kind")
    listed = np.where(kind == _BY_HASH, _by_hash(words[:, 0], codes), in_bitsets(words, codes))
    return np.where(codes < 0, nodes.missing_go_to_left[splits, None] != 0, listed)


def as_fitted(source: Any, features: Sequence[Feature], named: bool, rows: pd.DataFrame) -> Any:
    """Rows as the estimator takes them, with the missing marker that its encoder met."""
    table = rows.infer_objects()
    for index, known in known_labels(source).items():
        if any(label is None for label in known):
            column = table[features[index].name].astype(object)
            table[features[index].name] = column.where(column.notna(), None)
    return table if named else table.to_numpy()
