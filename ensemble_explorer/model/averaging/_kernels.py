"""A compiled walk that takes both sides of every split on a free feature."""

import numpy as np
from numpy.typing import NDArray

from ...support.compiling import lean_kernel
from .._kernels import goes_left
from ..trees import LEAF, Ints, Trees


@lean_kernel
def list_leaves(
    trees: Trees,
    root: int,
    cells: Ints,
    is_free: NDArray[np.bool_],
    stack: Ints,
    ends: Ints,
    leaves: Ints,
) -> int:
    """List the leaves whose conditions on the fixed features each cell obeys, in preorder.

    Cell ``r`` gets ``leaves[ends[r]:ends[r + 1]]``. Returns how many entries there are; any that
    do not fit are not written. ``stack`` has an entry per level of depth.
    """
    count, ends[0] = 0, 0
    for row in range(len(cells)):
        cell, top = cells[row], 1
        stack[0] = root
        while top:
            top -= 1
            node = stack[top]
            while trees.feature[node] != LEAF:
                feature = trees.feature[node]
                stack[top] = trees.right[node]
                top += int(is_free[feature])
                left = is_free[feature] or goes_left(trees, node, cell[feature])
                node = node + 1 if left else trees.right[node]
            if count < len(leaves):
                leaves[count] = node
            count += 1
        ends[row + 1] = count
    return count
