"""The lowest and highest leaf below each node, for trees with more leaves than lanes."""

from ...model.trees import LEAF, Ints, Trees
from ...support.compiling import lean_kernel


@lean_kernel
def fill_extremes(trees: Trees, extremes: Ints) -> None:
    """Fill an array of shape (nodes, width, 2) with leaves, which take less room than values.

    ``extremes[n, k]`` is the argmin and the argmax of ``value[:, k]`` over the leaves below ``n``.
    """
    for node in range(len(trees.feature) - 1, -1, -1):
        for k in range(extremes.shape[1]):
            for side in range(2):
                leaf = node
                if trees.feature[node] != LEAF:
                    left, right = extremes[node + 1, k, side], extremes[trees.right[node], k, side]
                    leaf = left if (trees.value[left, k] > trees.value[right, k]) == side else right
                extremes[node, k, side] = leaf
