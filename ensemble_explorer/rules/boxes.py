"""The conditions of many rules, and which rows meet them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..analysis.row_sets._kernels import Bits, fill_rows_below
from ..model.features import Feature, Segments
from ..model.trees import Ints
from ..support.numbers import Floats
from ._kernels import Flags, add_values, fill_boxes

Condition = tuple[int, int]  # A feature, and a bit for each of its segments where it holds.
Box = tuple[Condition, ...]  # In the features' order.

_WORDS_AT_ONCE = 4_000_000


def to_mask(flags: Flags) -> int:
    """A flag per segment as the bits of one number."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def to_flags(mask: int, count: int) -> Flags:
    """The inverse of `to_mask`."""
    packed = np.frombuffer(mask.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)


def possible_mask(feature: Feature) -> int:
    """The segments that the model can score."""
    mask = (1 << feature.n_values) - 1
    if feature.levels and feature.accepts_unseen:
        mask |= 1 << feature.unseen_segment
    return mask | feature.accepts_missing << feature.missing_segment


@lru_cache(maxsize=16_384)
def mask_edges(mask: int) -> tuple[int, ...]:
    """The segments at which a mask switches on and off, in turn."""
    flips, edges = mask ^ (mask << 1), []
    while flips:
        edges.append((flips & -flips).bit_length() - 1)
        flips &= flips - 1
    return tuple(edges)


def rows_below(cells: Segments, offsets: Ints) -> Bits:
    """A table from which XOR gives the rows in any run of one feature's segments.

    The rows in segments ``a <= s < b`` are ``below[a] ^ below[b]``.
    """
    below = np.zeros((offsets[-1] + 1, -(-len(cells) // 64)), np.uint64)
    fill_rows_below(np.require(cells, np.int32, ["C", "W"]), np.array(offsets, np.int32), below)
    return below


def pack_rows(flags: Flags) -> Bits:
    """Flags of shape (sets, rows) as words."""
    padded = np.pad(flags, [(0, 0), (0, -flags.shape[1] % 64)])
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.uint64)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Boxes of a segment grid, each with at most one condition per feature.

    Attributes
    ----------
    members : (boxes, most conditions)
        Each box's conditions in the features' order, padded with condition 0, which always holds.
    feature : (conditions,)
        -1 for condition 0.
    starts : (conditions + 1,)
    edges : (edges,)
        Condition ``c`` switches on and off, in turn, at ``edges[starts[c]:starts[c + 1]]``.
        Segments are numbered through all features.
    offsets : (features + 1,)
        Where each feature's segments start.
    """

    members: Ints
    feature: Ints
    starts: Ints
    edges: Ints
    offsets: Ints

    @classmethod
    def from_masks(cls, boxes: Sequence[Box], offsets: Ints) -> Self:
        numbers: dict[Condition, int] = {}
        width = max(map(len, boxes), default=0)
        members = [
            [numbers.setdefault(c, len(numbers) + 1) for c in box] + [0] * (width - len(box))
            for box in boxes
        ]
        edges = [mask_edges(mask) for _, mask in numbers]
        counts = [0, *map(len, edges)]
        feature = np.array([-1, *(feature for feature, _ in numbers)], np.int32)
        return cls(
            np.array(members, np.int32).reshape(len(boxes), width),
            feature,
            np.cumsum([0, *counts], dtype=np.int32),
            np.array([e for run in edges for e in run], np.int32) + offsets[feature].repeat(counts),
            offsets,
        )

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, which: slice | NDArray[np.integer] | Flags) -> Self:
        return replace(self, members=np.ascontiguousarray(self.members[which]))

    @property
    def lengths(self) -> NDArray[np.intp]:
        """The number of conditions in each box."""
        return np.count_nonzero(self.members, axis=1)

    def conditions(self, box: int) -> list[int]:
        return [condition for condition in self.members[box].tolist() if condition]

    def runs(self, condition: int) -> list[tuple[int, int]]:
        """Where a condition holds, as ``first <= s < stop`` in its own feature's segments."""
        edges = self.edges[self.starts[condition] : self.starts[condition + 1]]
        local = (edges - self.offsets[self.feature[condition]]).tolist()
        return list(zip(local[::2], local[1::2], strict=True))

    def holding(self, cell: Segments) -> Flags:
        """Which conditions hold in one cell."""
        marks = np.zeros(self.offsets[-1] + 1, np.bool_)
        marks[self.offsets[:-1] + cell + 1] = True
        flips = np.logical_xor.accumulate(marks).take(self.edges)
        return np.append(True, np.logical_xor.reduceat(flips, self.starts[1:-1]))

    def all_of(self, conditions: Flags) -> Flags:
        """Which boxes have only flagged conditions; the flag of condition 0 must be set."""
        flags = np.ones(len(self), np.bool_)
        for column in conditions.take(self.members).T:
            flags &= column
        return flags

    def rows_inside(self, below: Bits, n_rows: int) -> Bits:
        """For each box, the rows of a `rows_below` table that lie in it."""
        inside = np.tile(pack_rows(np.ones((1, n_rows), np.bool_)), (len(self), 1))
        scratch = np.empty(below.shape[1], np.uint64)
        fill_boxes(below, self.members, self.starts, self.edges, scratch, inside)
        return inside

    def _blocks(self, cells: Segments) -> Iterator[tuple[slice, slice, Bits]]:
        """Rows, boxes, and which of those rows lie in those boxes, in pieces of bounded size."""
        # The table of a block has a line per occupied segment, of a word per 64 rows.
        by_rows = math.isqrt(_WORDS_AT_ONCE // (64 * cells.shape[1]))
        words = int(np.clip(max(_WORDS_AT_ONCE // self.offsets[-1], by_rows), 1, 64))
        for row in range(0, len(cells), words * 64):
            rows = slice(row, row + words * 64)
            segments = cells[rows] + self.offsets[:-1]
            rank = np.zeros(self.offsets[-1] + 1, np.int32)
            rank[segments + 1] = 1
            rank = rank.cumsum(dtype=np.int32)
            ranked = replace(self, edges=rank.take(self.edges), offsets=rank[self.offsets])
            below = rows_below(rank[segments] - ranked.offsets[:-1], ranked.offsets)
            for box in range(0, len(self), 4096):
                boxes = slice(box, box + 4096)
                yield rows, boxes, ranked[boxes].rows_inside(below, len(segments))

    def sums(self, values: Floats, cells: Segments) -> Floats:
        """For each cell, the summed ``values`` (boxes, outputs) of the boxes that hold it."""
        sums = np.zeros((len(cells), values.shape[1]))
        for rows, boxes, inside in self._blocks(cells):
            add_values(inside, values[boxes].copy(), sums[rows])
        return sums

    def shares(self, cells: Segments) -> Floats:
        """For each box, the share of the cells that lie in it."""
        counts = np.zeros(len(self))
        for _, boxes, inside in self._blocks(cells):
            counts[boxes] += np.bitwise_count(inside).sum(axis=1)
        return counts / len(cells)
