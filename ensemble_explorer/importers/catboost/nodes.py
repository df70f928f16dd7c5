"""CatBoost's two ways of writing trees, as flat arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats
from ..imported import damaged

Entries = list[dict[str, Any]]


class Nodes(NamedTuple):
    """As in `RawTrees`; ``threshold`` is a border, or the hash that a split sends right."""

    sizes: NDArray[np.int64]
    left: NDArray[np.int64]
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: Floats
    value: Floats
    cover: Floats


def _test(split: dict[str, Any], numeric: Entries, categorical: Entries) -> tuple[int, float]:
    if split["split_type"] == "FloatFeature":
        entries, index, threshold = numeric, split["float_feature_index"], split["border"]
    else:
        entries, index, threshold = categorical, split["cat_feature_index"], split["value"] % 2**32
    if not 0 <= index < len(entries):
        raise damaged("a split tests a feature that the model does not have")
    return entries[index]["flat_feature_index"], float(threshold)


def oblivious_nodes(trees: Entries, numeric: Entries, categorical: Entries) -> Nodes:
    """Symmetric trees, level by level. The last split is the root, so leaves keep their order."""
    parts = []
    for tree in trees:
        tests = [_test(split, numeric, categorical) for split in reversed(tree["splits"] or [])]
        n_leaves = 2 ** len(tests)
        leaves = np.array(tree["leaf_values"], np.float64).reshape(n_leaves, -1)
        if not leaves.size:
            raise damaged("a tree has no leaves")
        weights = np.array(tree.get("leaf_weights") or np.ones(n_leaves), np.float64)
        widths = 2 ** np.arange(len(tests) + 1)
        feature, threshold = np.repeat(np.array([*tests, (0, 0.0)]), widths, axis=0).T
        node = np.arange(2 * n_leaves - 1)
        left = np.where(node < n_leaves - 1, 2 * node + 1, -1)
        value = np.concatenate([np.zeros_like(leaves[1:]), leaves])
        cover = np.concatenate([weights.reshape(width, -1).sum(axis=1) for width in widths])
        parts.append(
            ([len(node)], left, left + 1, feature.astype(np.int64), threshold, value, cover)
        )
    return Nodes(*map(np.concatenate, zip(*parts, strict=True)))


def nested_nodes(trees: Entries, numeric: Entries, categorical: Entries) -> Nodes:
    """Trees of any shape, in preorder."""
    rows: list[tuple[int, int, int, float, float]] = []
    leaves, sizes = [], []

    def add(node: dict[str, Any], root: int) -> float:
        place = len(rows)
        if "split" not in node:
            leaves.append(node["value"])
            rows.append((-1, -1, 0, 0.0, node.get("weight", 1.0)))
            return rows[place][-1]
        rows.append((-1, -1, 0, 0.0, 0.0))
        cover = add(node["left"], root)
        right = len(rows) - root
        cover += add(node["right"], root)
        rows[place] = (place + 1 - root, right, *_test(node["split"], numeric, categorical), cover)
        return cover

    for tree in trees:
        root = len(rows)
        add(tree, root)
        sizes.append(len(rows) - root)
    columns = np.array(rows, np.float64).T
    left, right, feature = columns[:3].astype(np.int64)
    leaf_values = np.array(leaves, np.float64).reshape(len(leaves), -1)
    value = np.zeros((len(rows), leaf_values.shape[1]))
    value[left == -1] = leaf_values
    return Nodes(np.array(sizes), left, right, feature, columns[3], value, columns[4])
