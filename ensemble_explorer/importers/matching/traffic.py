"""Comparing where a table's rows go in the trees with where the training rows went.

Each node records its cover: the weight of training rows that reached it. That is all that a
model's file says about its data, and enough to tell which reading of a table it was fitted on.
"""

import numpy as np
from numpy.typing import NDArray

from ...model._kernels import count_visits
from ...model.features import Segments
from ...model.trees import LEAF, Trees
from ...support.numbers import Floats

Nodes = NDArray[np.intp]

# Boosting weighs rows by their errors, so cover resembles a count only in its early trees.
_TREES = 30
_EXPECTED_REPEATS = 7  # None at all then happens once in a thousand.


def tree_of(trees: Trees, nodes: Nodes) -> Nodes:
    """The tree that each node is in."""
    return trees.roots.searchsorted(nodes, "right") - 1


def child_shares(trees: Trees, splits: Nodes) -> Floats:
    """The share of its tree's cover that went each way at each split, shape (2, splits)."""
    total = trees.cover[trees.roots[tree_of(trees, splits)]].astype(np.float64)
    return trees.cover[np.array([splits + 1, trees.right[splits]])] / np.maximum(total, 1e-300)


def has_two_values(trees: Trees, feature: int) -> bool:
    """Whether a feature is never split twice on one path, where a quantity often would be."""
    splits = np.flatnonzero(trees.feature == feature)
    ends = splits.copy()
    while (is_open := trees.feature[ends] != LEAF).any():
        ends[is_open] = trees.right[ends[is_open]]
    if (splits[1:] < ends[:-1]).any():
        return False
    # A subtree of n nodes has (n - 1) / 2 splits, its own among them.
    below, total = ((ends - splits) // 2 - 1).sum(), (len(trees.feature) - len(trees.output)) / 2
    return bool(below * len(splits) / total >= _EXPECTED_REPEATS)


def early_splits(trees: Trees, splits: Nodes) -> Nodes:
    """Those of these splits that are in the first trees to have any."""
    owner = tree_of(trees, splits)
    return splits[np.isin(owner, np.unique(owner)[:_TREES])]


def rows_each_way(trees: Trees, splits: Nodes, cells: Segments) -> Floats:
    """How many rows go left and right at each split, shape (2, splits)."""
    visits = np.zeros(len(trees.feature), np.int32)
    roots = trees.roots[np.unique(tree_of(trees, splits))]
    count_visits(trees, roots, np.require(cells, np.int32, ["C", "W"]), visits)
    return visits[np.array([splits + 1, trees.right[splits]])].astype(np.float64)


def misfit(trees: Trees, splits: Nodes, counts: Floats) -> float:
    """The deviance of `rows_each_way` from the cover, per tree, since trees share their rows.

    It is 2 Σ observed · log(observed / expected), and about the number of splits in a tree for
    a fresh sample of the training data.
    """
    shares = child_shares(trees, splits) + 1e-9
    expected = counts.sum(axis=0) * shares / shares.sum(axis=0)
    seen = counts > 0
    deviance = 2 * counts[seen] @ np.log(counts[seen] / expected[seen])
    return float(deviance) / max(len(np.unique(tree_of(trees, splits))), 1)
