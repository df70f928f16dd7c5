"""Three or more columns that come in certain combinations only, as in a catalogue.

A group grows from two columns. Another joins if it fixes the group's combination or is fixed by
it, or if the list of combinations says more than all the pairs in it do.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...support.numbers import Floats
from .classes import ABOVE
from .columns import Column, risk_of_more
from .laws import Combinations

Codes = NDArray[np.intp]

# The share of unseen rows that all groups together may turn away.
_RISK = 0.015
_MOST_COMBINATIONS, _MOST_COLUMNS = 256, 40
_LEAST_EMPTY = 0.005
# In cells counted, for all the pairs from which a group might grow.
_WORK = 30_000_000


def find_groups(columns: Sequence[Column], codes: Codes, dependence: Floats) -> list[Combinations]:
    """Groups that share no column. The arguments are those of `find_pairs`, and its result."""
    sizes = np.array([len(column.classes.values) for column in columns if column.classes])
    listable = np.array([ABOVE not in c.classes.values for c in columns if c.classes])
    seeds = np.argwhere(np.triu(np.outer(listable, listable), 1))
    order = np.argsort(-dependence[tuple(seeds.T)], kind="stable")[: _WORK // codes.size]
    grower = _Grower(codes, sizes, listable, dependence)
    laws, spare = [], _RISK
    for seed in seeds[order].tolist():
        if not grower.free[seed].all() or len(members := grower.grow(seed, spare)) < 3:
            continue
        law, risk = _listed([columns[index] for index in sorted(members)])
        if risk <= spare and len(law.allowed) <= _MOST_COMBINATIONS:
            laws.append(law)
            spare -= risk
            grower.free[members] = False
    return laws


class _Grower:
    """``free`` marks the columns that may still join a group."""

    def __init__(
        self, codes: Codes, sizes: Codes, free: NDArray[np.bool_], dependence: Floats
    ) -> None:
        self._codes, self._sizes, self.free = codes, sizes, free
        self._starts = np.cumsum(sizes + 1) - sizes - 1
        self._slots, self._width = codes + self._starts, int((sizes + 1).sum())
        self._needed = 3 * math.log(len(sizes)) + 5
        self._linked = dependence > self._needed
        self._met: dict[int, NDArray[np.bool_]] = {}
        self._tried: set[frozenset[int]] = set()

    def grow(self, members: list[int], risk: float) -> list[int]:
        """The group around two columns, which they need not end up in."""
        while len(members) < _MOST_COLUMNS:
            newcomer = next((i for i in self._tied(members, risk) if self.free[i]), None)
            if newcomer is None:
                break
            members = [*members, newcomer]
            if frozenset(members) in self._tried:
                return []
            self._tried.add(frozenset(members))
        for index in members[:2] if len(members) > 2 else ():
            rest = [other for other in members if other != index]
            if not self._fixes_any(index, rest) and index not in self._tied(rest, risk):
                members = rest
        return self._without_bystanders(members) if len(members) > 2 else members

    def _without_bystanders(self, members: list[int]) -> list[int]:
        """Drop each family of columns that meets the others in nearly every combination."""

        def count(indices: Codes) -> int:
            return len(_distinct(self._codes[:, indices], self._sizes[indices])[2])

        every = np.array(members)
        reach = self._linked[np.ix_(every, every)] | np.eye(len(every), dtype=np.bool_)
        families = np.linalg.matrix_power(reach, len(every)).argmax(axis=1)
        apart = [
            family
            for family in set(families.tolist())
            if families.any()
            and count(every)
            > 0.9 * count(every[families == family]) * count(every[families != family])
        ]
        return every[~np.isin(families, apart)].tolist()

    def _per_column(self, cells: NDArray) -> NDArray:
        return np.add.reduceat(cells + 0, self._starts, axis=-1)

    def _counts(self, rows: Codes | slice, kinds: Codes, count: int) -> Codes:
        """How often each kind of row has each class of every column; missing is not counted."""
        cells = self._slots[rows] + (kinds * self._width)[:, None]
        counts = np.bincount(cells.ravel(), minlength=count * self._width).reshape(count, -1)
        counts[:, self._starts + self._sizes] = 0
        return counts

    def _has_met(self, index: int) -> NDArray[np.bool_]:
        if index not in self._met:
            counts = self._counts(slice(None), self._codes[:, index], self._sizes[index] + 1)
            self._met[index] = counts[:-1] > 0
        return self._met[index]

    def _fixes_any(self, index: int, others: list[int]) -> bool:
        return bool((self._per_column(self._has_met(index))[:, others] <= 1).all(axis=0).any())

    def _tied(self, members: list[int], risk: float) -> Iterator[int]:
        """The other columns that could join these, the most firmly tied first."""
        rows, kinds, examples = _distinct(self._codes[:, members], self._sizes[members])
        if len(examples) > _MOST_COMBINATIONS or risk_of_more(np.bincount(kinds)) > risk:
            return
        counts = self._counts(rows, kinds, len(examples))
        seen, totals = counts > 0, counts.sum(axis=0)
        partners = self._per_column(seen)
        repeats, covered = self._per_column(counts) - partners, self._per_column(seen * totals)

        def evidence(possible: NDArray[np.bool_]) -> Floats:
            """Against the empty cells, if all that are ``possible`` went by the columns' shares."""
            chances = covered.clip(1) / self._per_column(possible * totals).clip(1)
            return -(repeats * np.log(chances)).sum(axis=0)

        by_pairs = np.logical_and.reduce(
            [self._has_met(index)[self._codes[examples, index]] for index in members]
        )
        is_fixed = (partners <= 1).all(axis=0) | (self._per_column(seen.sum(axis=0) > 1) == 0)
        strength = np.where(is_fixed, evidence(np.ones_like(seen)), evidence(by_pairs))
        # Where columns merely depend on each other, a sliver of the table is always empty.
        needed = self._needed + np.where(is_fixed, 0, _LEAST_EMPTY * len(rows))
        strength[members] = 0
        for index in np.argsort(needed - strength, kind="stable")[: (strength > needed).sum()]:
            own = counts[:, self._starts[index] :][:, : self._sizes[index]]
            if (own > 0).sum() <= _MOST_COMBINATIONS and risk_of_more(own[own > 0]) <= risk:
                yield int(index)


def _distinct(codes: Codes, sizes: Codes) -> tuple[Codes, Codes, Codes]:
    """The complete rows, the combination that each has, and a row with each combination."""
    rows = np.flatnonzero((codes < sizes).all(axis=1))
    kinds = np.zeros(len(rows), np.intp)
    for column, size in zip(codes[rows].T, sizes, strict=True):
        joint = kinds * size + column
        kinds = (np.cumsum(np.bincount(joint) > 0) - 1)[joint]
    examples = np.empty(kinds.max(initial=-1) + 1, np.intp)
    examples[kinds] = rows
    return rows, kinds, examples


def _listed(columns: Sequence[Column]) -> tuple[Combinations, float]:
    """The combinations in all the rows, and the risk that there are more."""
    classes = tuple(column.classes for column in columns if column.classes)
    codes = np.column_stack([column.codes() for column in columns])
    _, kinds, examples = _distinct(codes, np.array([len(each.values) for each in classes]))
    allowed = frozenset(
        tuple(each.values[code] for each, code in zip(classes, row, strict=True))
        for row in codes[examples].tolist()
    )
    return Combinations("group", classes, allowed), risk_of_more(np.bincount(kinds))
