"""Immutable tree arrays whose splits test segments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.numbers import Floats

if TYPE_CHECKING:  # It would bring pandas into the process that only compiles kernels.
    from .features import Feature

Ints = NDArray[np.int32]

LEAF = -1
MISSING_RIGHT, MISSING_LEFT, IN_SET = 0, 1, 2


class Trees(NamedTuple):
    """All trees' nodes in preorder: a split's left child is the next node.

    Every index has been checked (see `grid.build_trees`), so kernels trust them. A branch may
    be unreachable, when splits above it contradict each other.

    Attributes
    ----------
    roots : (trees + 1,)
        Tree ``t`` owns nodes ``roots[t] <= n < roots[t + 1]``.
    output, width : (trees,)
        Tree ``t`` adds ``value[leaf, k]`` to output ``output[t] + k``, for ``k < width[t]``.
    feature : (nodes,)
        The feature tested, or ``LEAF``.
    kind, split : (nodes,)
        ``MISSING_RIGHT`` and ``MISSING_LEFT`` send intervals below ``split`` to the left.
        ``IN_SET`` sends left the segments whose bit is set, from byte ``split`` of ``sets`` on.
        Categorical features always use sets; numeric ones sometimes do.
    right : (nodes,)
        The right child.
    value : (nodes, widest tree)
        Leaves' contributions to the margin; zero at splits.
    cover : (nodes,)
        The training weight that reached the node; comparable within a tree only.
    sets : (bytes,)
        Bit sets over a feature's segments, lowest bit first.
    offsets : (features + 1,)
        In an array with an entry per segment, feature ``f`` starts at ``offsets[f]``.
    """

    roots: Ints
    output: Ints
    width: Ints
    feature: Ints
    kind: NDArray[np.int8]
    split: Ints
    right: Ints
    value: Floats
    cover: NDArray[np.float32]
    sets: NDArray[np.uint8]
    offsets: Ints

    def frozen(self) -> Trees:
        """Make the arrays read-only; writable ones would also compile every kernel again."""
        for array in self:
            array.flags.writeable = False
        return self

    def left_segments(self, node: int) -> NDArray[np.bool_]:
        """Which segments of its feature a split sends to the left."""
        feature, split = self.feature[node], self.split[node]
        count = int(self.offsets[feature + 1] - self.offsets[feature])
        if self.kind[node] == IN_SET:
            return np.unpackbits(self.sets[split:], count=count, bitorder="little").view(np.bool_)
        left = np.arange(count) < split
        left[-1] = self.kind[node] == MISSING_LEFT
        return left


def segment_offsets(features: Sequence[Feature]) -> Ints:
    """Where each feature starts in an array with an entry per segment."""
    return np.cumsum([0, *(feature.n_segments for feature in features)], dtype=np.int32)
