"""Pairs of values that never occur together, such as October and winter.

The evidence against an empty cell is minus the log of the chance that independent columns would
have left it empty. It is the strongest of three readings: the cell alone; all the empty cells of
one value, if that has met each of its partners twice; and the whole table, if every value has a
single partner.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats
from .classes import ABOVE
from .columns import Column, risk_of_more
from .laws import Combinations

# The share of unseen rows that all pair laws together may turn away.
_RISK = 0.01
_MOST_LAWS = 200
_CAUTION = 2.5


def find_pairs(
    columns: Sequence[Column], codes: NDArray[np.intp]
) -> tuple[list[Combinations], Floats]:
    """The laws, and how strongly each two columns depend on each other.

    ``codes`` is `Column.codes` for a sample of rows, shape (rows, columns). What it suggests is
    checked on every row.
    """
    sizes = np.array([len(column.classes.values) + 1 for column in columns if column.classes])
    starts = np.cumsum(sizes) - sizes
    slots = codes + starts
    evidence = np.zeros((sizes.sum(), sizes.sum()), np.float32)
    dependence, surprises, tests = np.zeros((len(columns),) * 2), np.zeros(len(codes)), 0
    for index, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        cells = slots + (codes[:, index] * len(evidence))[:, None]
        counts = np.bincount(cells.ravel(), minlength=size * len(evidence)).reshape(size, -1)
        counts[-1] = counts[:, starts + sizes - 1] = counts[:, start : start + size] = 0
        tables = _Tables(counts, starts, sizes)
        evidence[start : start + size] = tables.against_empty_cells()
        dependence[index] = tables.dependence()
        tests += int(np.count_nonzero(tables.rows * tables.shares > 3))
        if (unlucky := tables.against_single_rows()).any():
            surprises = np.maximum(surprises, unlucky.ravel()[cells].max(axis=1))
    # Each cell is another chance of a coincidence. Besides, only a few rows may be such that
    # they would have broken a law, had they been left out.
    needed = max(math.log(tests + 1) + 3, np.sort(surprises)[-1 - int(_RISK * len(codes))])
    needed += 1e-3  # Clear of float32's rounding.
    evidence = np.maximum(evidence, evidence.T)
    strongest = np.maximum.reduceat(np.maximum.reduceat(evidence, starts), starts, axis=1)
    suspects = np.argwhere(np.triu(strongest > needed))
    suspects = suspects[np.argsort(-dependence[tuple(suspects.T)], kind="stable")[:_MOST_LAWS]]
    laws = []
    for first, second in sorted(suspects.tolist()):
        block = tuple(slice(starts[i], starts[i] + sizes[i]) for i in (first, second))
        if law := _confirmed(columns[first], columns[second], evidence[block] / needed):
            laws.append(law)
    return laws, dependence


class _Tables:
    """One column's table of counts with each other column, side by side."""

    def __init__(
        self, counts: NDArray[np.intp], starts: NDArray[np.intp], sizes: NDArray[np.intp]
    ) -> None:
        self.counts, self._starts, self._sizes = counts, starts, sizes
        self.rows = self._per_table(counts)
        self.shares = counts.sum(axis=0) / np.maximum(self.rows.sum(axis=0), 1)
        self._partners = self._per_table(counts > 0)
        self._singles = self._per_table(counts == 1)
        self._covered = self._per_table((counts > 0) * self.shares)

    def _per_table(self, cells: NDArray) -> NDArray:
        """Each cell gets the sum of its row within its own table."""
        return np.add.reduceat(cells + 0, self._starts, axis=1).repeat(self._sizes, axis=1)

    def against_empty_cells(self) -> Floats:
        alone = self.rows * _surprise(1 - self.shares)
        # A value's first meeting with each partner is no surprise.
        by_value = (self.rows - self._partners) * _surprise(self._covered)
        by_table = (self._partners <= 1).all(axis=0) * by_value.sum(axis=0) * (self.rows > 0)
        best = np.maximum(np.maximum(alone, by_value * (self._singles == 0)), by_table)
        return best * (self.counts == 0) * (self.shares > 0)

    def against_single_rows(self) -> Floats:
        """The evidence that there would be against each cell with one row, without that row."""
        alone = (self.rows - 1) * _surprise(1 - self.shares)
        by_value = (self.rows - self._partners) * _surprise(self._covered - self.shares)
        return np.maximum(alone, by_value * (self._singles == 1)) * (self.counts == 1)

    def dependence(self) -> Floats:
        """Half of each table's G statistic, less what chance would give."""
        expected = np.maximum(self.rows * self.shares, 1e-9)
        terms = self.counts * np.log(np.maximum(self.counts, 1) / expected) - (self.counts > 0) / 2
        return np.add.reduceat(terms.sum(axis=0), self._starts)


def _surprise(chance: Floats) -> Floats:
    return -np.log(np.clip(chance, 1e-9, 1))


def _confirmed(first: Column, second: Column, strength: Floats) -> Combinations | None:
    """The law left by all the rows; ``strength`` is each cell's evidence over what is needed."""
    assert first.classes and second.classes
    cells = first.codes() * strength.shape[1] + second.codes()
    counts = np.bincount(cells, minlength=strength.size).reshape(strength.shape)[:-1, :-1]
    # Where counts fade away to 1 and 2, an empty cell is likely to be just the next step down.
    fades = risk_of_more(counts[counts > 0]) == math.inf
    forbidden = (strength[:-1, :-1] > (_CAUTION if fades else 1)) & (counts == 0)
    across, up = first.classes.values, second.classes.values
    if not forbidden.any():
        return None
    if (ABOVE in across) != (ABOVE in up):
        # The other column must be what decides on the floor, as "no garage" does on its area.
        tally, empty = (counts, forbidden) if ABOVE in across else (counts.T, forbidden.T)
        if (tally[:, empty.any(axis=0)].sum(axis=1) < tally.sum(axis=1) / 2).all():
            return None
    allowed = frozenset((across[i], up[j]) for i, j in np.argwhere(~forbidden).tolist())
    return Combinations("pair", (first.classes, second.classes), allowed)
