"""The margins of many rows, while some features are set alike for all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ...support.numbers import Floats
from ..ensemble import Model
from ..features import Segments
from ..grid import MAX_DEPTH
from ..outputs import Output
from ..trees import Ints
from ._kernels import list_leaves
from .boxes import Bits, Boxes


class FixedRows:
    """Rows whose features stay as they are, but for the ``free`` ones.

    Attributes
    ----------
    cells : (distinct rows, features)
    shares : (distinct rows,)
        The share of all rows that each stands for.
    boxes : Boxes
        What the leaves ask of the free features.
    """

    def __init__(self, model: Model, cells: Segments, free: Sequence[int]) -> None:
        self.model = model
        self._is_free = np.isin(np.arange(len(model.features)), free)
        fixed = np.ascontiguousarray(np.where(self._is_free, 0, cells), np.int32)
        distinct, counts = np.unique(fixed.view(f"V{fixed[0].nbytes}"), return_counts=True)
        self.cells = distinct.view(np.int32).reshape(len(counts), -1)
        self.shares = counts / len(cells)
        self.boxes, self.box_of = Boxes.of_nodes(model, free)

    def reach(self) -> Iterator[tuple[Ints, Ints]]:
        """For each tree: row ``r`` can reach the nodes ``leaves[ends[r]:ends[r + 1]]``."""
        trees, stack = self.model.trees, np.empty(MAX_DEPTH + 2, np.int32)
        ends, leaves = np.empty(len(self.cells) + 1, np.int32), np.empty(0, np.int32)
        for root in trees.roots[:-1].tolist():
            arguments = trees, root, self.cells, self._is_free, stack, ends
            while (count := list_leaves(*arguments, leaves)) > len(leaves):
                leaves = np.empty(2 * count, np.int32)
            yield ends, leaves[:count]

    def leaf_values(self, weights: Floats) -> Floats:
        """What each node adds to the sums ``weights @ margins``, shape (nodes, sums)."""
        trees = self.model.trees
        first = np.repeat(trees.output, np.diff(trees.roots))
        padded = np.pad(weights.T, ((0, trees.value.shape[1]), (0, 0)))
        values = np.zeros((len(first), len(weights)))
        for k, own in enumerate(trees.value.T):
            values += own[:, None] * padded[first + k]
        return values

    def summed(
        self, values: Floats, base: Floats, outputs: Sequence[Output], domain: Bits
    ) -> Model:
        """The model of the free features that adds ``values`` (boxes, outputs) to ``base``."""
        trees, constant = self.boxes.summed(values, domain)
        features, data = self.boxes.features, self.model.data
        return Model(features, tuple(outputs), trees, base + constant, self.model.name, data)

    def averaged(self, outputs: Sequence[int]) -> Model:
        """The model whose outputs are the rows' mean margins."""
        trees = self.model.trees
        reached = np.zeros(len(trees.feature))
        for root, (ends, leaves) in zip(trees.roots.tolist(), self.reach(), strict=False):
            shares = np.bincount(leaves - root, np.repeat(self.shares, np.diff(ends)))
            reached[root : root + len(shares)] = shares
        values = np.zeros((len(self.boxes.bits), len(outputs)))
        chosen = np.eye(len(self.model.base))[outputs]
        np.add.at(values, self.box_of, reached[:, None] * self.leaf_values(chosen))
        infos = [replace(self.model.output_info[index], link="identity") for index in outputs]
        return self.summed(values, chosen @ self.model.base, infos, self.boxes.whole)


class RowSums:
    """Each row's sums ``weights @ margins``, over any box of the free features.

    Within one tree, most rows reach the same leaves as many others. Such a set of leaves is a
    *pattern*, and all work on leaves is done once per pattern.
    """

    def __init__(self, rows: FixedRows, weights: Floats) -> None:
        self.rows, self.base = rows, weights @ rows.model.base
        values = rows.leaf_values(weights)
        # Two sets of leaves have the same sum of keys with a chance of 2 ** -64.
        keys = np.random.default_rng(0).integers(2**64, size=len(values), dtype=np.uint64)
        patterns, leaves_of, sizes, count = [], [], [], 0
        for ends, leaves in rows.reach():
            sums = np.add.reduceat(keys[leaves], ends[:-1])
            which, distinct = pd.factorize(sums)
            examples = np.empty(len(distinct), np.intp)
            examples[which] = np.arange(len(which))
            size = ends[examples + 1] - ends[examples]
            shift = np.repeat(ends[examples] - size.cumsum() + size, size)
            leaves_of.append(leaves[shift + np.arange(len(shift))])
            sizes.append(size)
            patterns.append((which + count).astype(np.int32))
            count += len(size)
        # A matrix of rows by patterns for each sum, without the trees that add nothing to it.
        feeds = np.logical_or.reduceat(values != 0, rows.model.trees.roots[:-1])
        by_tree = np.array(patterns)
        self._patterns = [_incidence(by_tree[own].T, count) for own in feeds.T]
        self._sizes, leaves = np.concatenate(sizes), np.concatenate(leaves_of)
        self._starts = self._sizes.cumsum() - self._sizes
        self._box, self._values = rows.box_of[leaves], values[leaves]

    def extreme(self, domain: Bits, sign: int) -> Floats:
        """What no sum exceeds (``sign`` 1) or falls below (-1) in a box, shape (rows, sums)."""
        pairs = zip(self._patterns, self._per_pattern(domain, sign).T, strict=True)
        return self.base + np.column_stack([patterns @ values for patterns, values in pairs])

    def _per_pattern(self, domain: Bits, sign: int) -> Floats:
        is_live = self.rows.boxes.meeting(domain)[self._box, None]
        values = np.where(is_live, sign * self._values, -np.inf)
        return sign * np.maximum.reduceat(values, self._starts)

    def weighted(self, weights: Floats) -> Floats:
        """What each box adds to the total of all sums, times ``weights`` (rows, sums)."""
        return self._per_box(weights, self._values)

    def shortfalls(self, weights: Floats, domain: Bits) -> Floats:
        """As `weighted`, for how far each leaf is below its pattern's best in a box."""
        best = np.repeat(self._per_pattern(domain, 1), self._sizes, axis=0)
        return self._per_box(weights, best - self._values) * self.rows.boxes.meeting(domain)

    def _per_box(self, weights: Floats, values: Floats) -> Floats:
        pairs = zip(self._patterns, weights.T, strict=True)
        totals = np.column_stack([own @ patterns for patterns, own in pairs])
        spread = np.repeat(totals, self._sizes, axis=0)
        return np.bincount(self._box, (spread * values).sum(axis=1), len(self.rows.boxes.bits))


def _incidence(patterns: Ints, count: int) -> csr_array:
    """A 1 for each row's pattern in each tree, given as (rows, trees)."""
    starts = np.arange(len(patterns) + 1, dtype=np.int32) * patterns.shape[1]
    return csr_array((np.ones(patterns.size), patterns.ravel(), starts), (len(patterns), count))
