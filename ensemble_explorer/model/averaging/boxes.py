"""Leaves as boxes over the free features alone, and sums of such boxes as trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats
from ..ensemble import Model
from ..features import Feature
from ..trees import IN_SET, LEAF, Trees, segment_offsets

type Bits = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Boxes:
    """Sets of segments. A row of ``bits`` has one per segment; each feature starts a new byte."""

    features: tuple[Feature, ...]
    bits: Bits

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Each feature's first byte, and the end."""
        return np.cumsum([0, *(-(-feature.n_segments // 8) for feature in self.features)])

    @cached_property
    def whole(self) -> Bits:
        """The box that holds every cell."""
        return self.pack([np.ones(feature.n_segments, np.bool_) for feature in self.features])

    def pack(self, members: Sequence[NDArray[np.bool_]]) -> Bits:
        """The box with these segments of each feature."""
        return np.concatenate([np.packbits(own, bitorder="little") for own in members])

    def members(self, bits: Bits, index: int) -> NDArray[np.bool_]:
        """One feature's segments in a box, or in each of several."""
        own, count = bits[..., self.starts[index] :], self.features[index].n_segments
        return np.unpackbits(own, axis=-1, count=count, bitorder="little").view(np.bool_)

    def meeting(self, domain: Bits) -> NDArray[np.bool_]:
        """Which boxes have a cell in the box ``domain``."""
        return self._per_feature(self.bits & domain).all(axis=1)

    def _per_feature(self, bits: Bits) -> NDArray[np.bool_]:
        return np.bitwise_or.reduceat(bits, self.starts[:-1], axis=1) > 0

    @classmethod
    def of_nodes(cls, model: Model, free: Sequence[int]) -> tuple[Self, NDArray[np.intp]]:
        """The distinct boxes of a model's leaves, and which one each leaf has, by node."""
        trees = model.trees
        layout = cls(tuple(model.features[index] for index in free), np.empty(0, np.uint8))
        whole = [np.ones(feature.n_segments, np.bool_) for feature in layout.features]
        # Entry 0 stands for every split on a fixed feature.
        sides = [[layout.whole] * 2]
        test = np.zeros(len(trees.feature), np.intp)
        for place, index in enumerate(free):
            nodes = np.flatnonzero(trees.feature == index)
            keys = trees.split[nodes].astype(np.int64) * 4 + trees.kind[nodes]
            _, examples, which = np.unique(keys, return_index=True, return_inverse=True)
            test[nodes] = len(sides) + which
            for left in map(trees.left_segments, nodes[examples]):
                halves = ([*whole[:place], half, *whole[place + 1 :]] for half in (left, ~left))
                sides.append(list(map(layout.pack, halves)))
        halves_of = np.array(sides)
        bits = np.tile(halves_of[0, 0], (len(test), 1))
        level = trees.roots[:-1]
        while len(level := level[trees.feature[level] != LEAF]):
            bits[level + 1] = bits[level] & halves_of[test[level], 0]
            bits[trees.right[level]] = bits[level] & halves_of[test[level], 1]
            level = np.concatenate([level + 1, trees.right[level]])
        is_leaf, box = trees.feature == LEAF, np.zeros(len(test), np.intp)
        distinct, box[is_leaf] = _distinct(bits[is_leaf])
        return cls(layout.features, distinct), box

    def summed(self, values: Floats, domain: Bits) -> tuple[Trees, Floats]:
        """Trees and a base that add up ``values`` (boxes, outputs) within the box ``domain``.

        Outside it, the first output is lower than anywhere inside. Boxes that are the same within
        the domain share a tree.
        """
        chosen = self.meeting(domain) & values.any(axis=1)
        bits, which = _distinct(self.bits[chosen] & domain)
        totals = np.zeros((len(bits), values.shape[1]))
        np.add.at(totals, which, values[chosen])
        tested = self._per_feature(domain & ~bits)
        varies = tested.any(axis=1)
        # One more tree for each feature fines it for leaving the domain.
        count, fine = len(self.features), 4 * np.abs(totals[varies, 0]).sum() or 1.0
        trees = self._chains(
            np.vstack([bits[varies], np.tile(domain, (count, 1))]),
            np.vstack([tested[varies], np.eye(count, dtype=np.bool_)]),
            np.pad(totals[varies], ((0, count), (0, 0))),
        )
        value = trees.value.copy()
        value[trees.roots[-count:] - 1, 0] = -fine
        return trees._replace(value=value).frozen(), totals[~varies].sum(axis=0)

    def _chains(self, bits: Bits, tested: NDArray[np.bool_], values: Floats) -> Trees:
        """A tree per box: its value inside the box, judged by its ``tested`` features, or 0."""
        depths = tested.sum(axis=1)
        roots = np.concatenate([[0], np.cumsum(2 * depths + 1)])
        box, index = tested.nonzero()
        depth = np.arange(len(box)) - (np.cumsum(depths) - depths)[box]
        # In preorder a chain is its tests, the leaf that they lead to, and their other leaves.
        nodes, count = roots[box] + depth, roots[-1]
        feature, right = np.full((2, count), LEAF, np.int32)
        split, value = np.zeros(count, np.int32), np.zeros((count, values.shape[1]))
        feature[nodes], right[nodes] = index, roots[box + 1] - 1 - depth
        split[nodes] = box * bits.shape[1] + self.starts[index]
        value[roots[:-1] + depths] = values
        return Trees(
            roots=roots.astype(np.int32),
            output=np.zeros(len(bits), np.int32),
            width=np.full(len(bits), values.shape[1], np.int32),
            feature=feature,
            kind=np.full(count, IN_SET, np.int8),
            split=split,
            right=right,
            value=value,
            cover=np.ones(count, np.float32),
            sets=bits.ravel(),
            offsets=segment_offsets(self.features),
        ).frozen()


def _distinct(bits: Bits) -> tuple[Bits, NDArray[np.intp]]:
    # Whole rows compare far quicker as bytes than with `axis=0`.
    rows = np.ascontiguousarray(bits).view(f"V{bits.shape[1]}").ravel()
    _, examples, which = np.unique(rows, return_index=True, return_inverse=True)
    return bits[examples], which
