"""The lowest and highest leaf below each node, for trees with more leaves than lanes."""

import numpy as np
from numpy.typing import NDArray

from ...model.compiling import lean_kernel
from ...model.trees import LEAF, Trees


@lean_kernel
def fill_extremes(trees: Trees, extremes: NDArray[np.float32]) -> None:
    """Fill an array of shape (nodes, width, 2), rounding outward."""
    for node in range(len(trees.feature) - 1, -1, -1):
        for k in range(extremes.shape[1]):
            if trees.feature[node] == LEAF:
                value = trees.value[node, k]
                leeway = abs(value) * 2.0**-23 + 1e-44
                low, high = value - leeway, value + leeway
            else:
                low = min(extremes[node + 1, k, 0], extremes[trees.right[node], k, 0])
                high = max(extremes[node + 1, k, 1], extremes[trees.right[node], k, 1])
            extremes[node, k, 0], extremes[node, k, 1] = low, high
