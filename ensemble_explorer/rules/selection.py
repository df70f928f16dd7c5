"""Choosing among candidate rules by their exact effect on a least-squares fit."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ..analysis.row_sets._kernels import Bits
from ..support.numbers import Floats
from ._kernels import best_swaps, count_shared, subtract_outer
from .boxes import pack_rows
from .parts import in_parts

_PLANES = 14
# An error below this share of the variance is only the rounding of the targets.
_NEGLIGIBLE = 1e-7
_MOST_SCANS, _SWAPS_PER_SCAN = 20, 12
# A candidate that differs from a mix of the chosen rules by less than this many rows is one.
_LEAST_NOVELTY = 0.01


def shared_rows(first: Bits, second: Bits) -> Floats:
    """How many rows each of the first sets shares with each of the second."""
    counts = np.empty((len(first), len(second)))
    count_shared(first, second, counts)
    return counts


def shared_among(sets: Bits) -> Floats:
    """``shared_rows(sets, sets)``, counting most pairs only once."""
    counts = np.empty((len(sets), len(sets)))

    def count(part: slice) -> None:
        counts[part, part.start :] = shared_rows(sets[part], sets[part.start :])
        counts[part.start :, part] = counts[part, part.start :].T

    in_parts(count, *sets.shape)
    return counts


def steadied(shared: Floats) -> Floats:
    """Shared rows that can be inverted even if some rule has none, or repeats others."""
    return shared + 1e-4 * np.eye(len(shared))


class Targets:
    """What rules are fitted to, shape (rows, outputs), rounded and stored as bit planes.

    Summing a target over a set of rows then takes a few population counts.
    """

    def __init__(self, values: Floats) -> None:
        low = values.min(axis=0)
        self._step = (np.ptp(values, axis=0).max() or 1.0) / (2**_PLANES - 1)
        whole = np.rint((values - low) / self._step).astype(np.uint16)
        self.values = whole * self._step
        flags = (whole.T[:, None] >> np.arange(_PLANES, dtype=np.uint16)[:, None]) & 1
        self._planes = pack_rows(flags.reshape(-1, len(values)).astype(np.bool_))

    def sums(self, inside: Bits) -> Floats:
        """Shape (outputs, sets)."""
        counts = shared_rows(self._planes, inside).reshape(-1, _PLANES, len(inside))
        return self._step * 2.0 ** np.arange(_PLANES) @ counts


class Products(NamedTuple):
    """The inner products that least squares needs, with each candidate as a flag per row.

    What some **settled** rules can explain is taken out of every candidate. A fit to these
    products is then the fit in which those rules stay, with their values refitted too.

    Attributes
    ----------
    shared : (leading candidates, candidates)
    sizes : (candidates,)
        Each one's product with itself.
    sums : (outputs, candidates)
        Each one's product with the targets.
    along : (candidates, settled rules)
        The part taken out, in an orthonormal basis.
    rows : int
    """

    shared: Floats
    sizes: Floats
    sums: Floats
    along: Floats
    rows: int

    @classmethod
    def against(
        cls,
        rules: Bits,
        settled: Floats,
        candidates: Callable[[slice], Bits],
        count: int,
        targets: Targets,
    ) -> Self:
        """Enough to judge ``count`` candidates, of which the unsettled ``rules`` are the first.

        The settled ones lead in ``rules``, and share the rows ``settled``. The constant is next.
        """
        n_settled = len(settled)
        counts, sums = np.empty((count, len(rules))), np.empty((targets.values.shape[1], count))

        def measure(part: slice) -> None:
            count_shared(inside := candidates(part), rules, counts[part])
            sums[:, part] = targets.sums(inside)

        in_parts(measure, count, rules.shape[1])
        along, shared = counts[:, :n_settled], counts[:, n_settled:].T.copy()
        sizes = shared[0].copy()
        if n_settled:
            factor = cholesky(steadied(settled), lower=True)
            along = solve_triangular(factor, along.T, lower=True, check_finite=False).T
            theirs = solve_triangular(factor, targets.sums(rules[:n_settled]).T, lower=True)
            shared -= along[: len(shared)] @ along.T
            sizes -= np.einsum("ij,ij->i", along, along)
            sums -= (along @ theirs).T
        return cls(shared, sizes, sums, along, len(targets.values))

    def among(self, kept: list[int], inside: Bits) -> Products:
        """Every product among some of the candidates, whose rows are ``inside``."""
        along = self.along[kept]
        shared = shared_among(inside) - along @ along.T
        return Products(shared, self.sizes[kept], self.sums[:, kept], along, self.rows)


class Selection:
    """The least-squares fit of some candidates, updated exactly as they come and go.

    Parameters
    ----------
    products : Products
        The first candidate holds every row, and is always chosen. Only leading ones can be added.
    n_chosen : int
        The first so many candidates are chosen at the start.
    slots : int
        The most that will be chosen at once.
    prices : (candidates,)
        The squared error that each is taken to cost its reader.
    """

    def __init__(self, products: Products, n_chosen: int, slots: int, prices: Floats) -> None:
        self._all_shared, sizes, sums, _, rows = products
        self._prices, self._negligible = prices, _NEGLIGIBLE * rows
        self._chosen = np.full(slots, -1)  # The candidate in each slot.
        self._chosen[:n_chosen] = np.arange(n_chosen)
        self._shared = np.zeros((slots, len(prices)))
        self._shared[:n_chosen] = products.shared[:n_chosen]
        self._inverse = np.zeros((slots, slots))
        self._inverse[:n_chosen, :n_chosen] = np.linalg.inv(
            steadied(self._shared[:n_chosen, :n_chosen])
        )
        self._values = sums[:, :n_chosen] @ self._inverse[:n_chosen]
        # Each candidate regressed on the chosen ones: the slopes, the squared length of what
        # they leave unexplained, and that part's product with the errors.
        self._slopes = self._inverse @ self._shared
        self._novelty = sizes - np.einsum("ij,ij->j", self._slopes, self._shared)
        self._pull = sums - self._values @ self._shared

    def __len__(self) -> int:
        """The number of rules, not counting the constant."""
        return int((self._chosen > 0).sum())

    def rules(self) -> list[int]:
        """The chosen candidates, without the constant."""
        return self._chosen[self._chosen > 0].tolist()

    def promising(self, count: int) -> list[int]:
        """Before any change: the chosen candidates, and the others that would gain most."""
        if not len(self):
            return list(range(len(self._prices)))
        gains = self._swap_gains()
        gains[: len(self) + 1] = np.inf
        return np.sort(np.argsort(-gains)[: len(self) + 1 + count]).tolist()

    def grow(self, size: int) -> None:
        """Add the candidates that gain most for their price, up to ``size`` rules."""
        while len(self) < size:
            novelty = np.where(self._novelty > _LEAST_NOVELTY, self._novelty, np.inf)
            gains = (self._pull**2).sum(axis=0) / novelty
            if gains.max() <= self._negligible:
                return
            self._add(
                int(np.where(gains > self._negligible, gains - self._prices, -np.inf).argmax())
            )

    def shrink(self, size: int) -> None:
        """Remove the rules that do nothing, then those missed least, down to ``size``."""
        while len(slots := np.flatnonzero(self._chosen > 0)):
            losses = (self._values[:, slots] ** 2).sum(axis=0) / self._inverse.diagonal()[slots]
            if losses.min() > self._negligible:
                if len(slots) <= size:
                    return
                losses -= self._prices[self._chosen[slots]]
            self._remove(slots[losses.argmin()])

    def swap(self) -> None:
        """Replace rules by better candidates, all values refitted, until none is better."""
        for _ in range(_MOST_SCANS):
            gains = self._swap_gains()
            # Most swaps leave the others' gains as they were, so one scan serves several.
            promising = np.argsort(-gains)[:_SWAPS_PER_SCAN]
            promising = promising[gains[promising] > 1e-3 * self._prices[promising] + 1e-9]
            if not sum(self._swap_in(c, gains[c] / 2) for c in promising.tolist()):
                return

    def _swap_gains(self) -> Floats:
        gains = np.full(len(self._prices), -np.inf)
        best_swaps(
            self._slopes,
            np.abs(self._novelty) + _LEAST_NOVELTY,
            (self._pull**2).sum(axis=0),
            self._values.T @ self._pull,
            np.where(self._chosen > 0, self._inverse.diagonal(), 0),
            (self._values**2).sum(axis=0),
            self._prices[self._chosen],
            gains,
        )
        gains -= self._prices
        return gains

    def _swap_in(self, candidate: int, least_gain: float) -> bool:
        pivots = np.where(self._chosen > 0, self._inverse.diagonal(), np.nan)
        shift = self._slopes[:, candidate] / pivots
        pull = self._pull[:, [candidate]] + shift * self._values
        novelty = abs(self._novelty[candidate]) + shift * self._slopes[:, candidate]
        gains = (pull**2).sum(axis=0) / (novelty + _LEAST_NOVELTY)
        gains -= (self._values**2).sum(axis=0) / pivots
        gains += self._prices[self._chosen] - self._prices[candidate]
        slot = int(np.where(novelty > _LEAST_NOVELTY, gains, -np.inf).argmax())
        if not (gains[slot] > least_gain and novelty[slot] > _LEAST_NOVELTY):
            return False
        self._remove(slot)
        self._add(candidate)
        return True

    def _add(self, candidate: int) -> None:
        slot, novelty = int(self._chosen.argmin()), self._novelty[candidate]
        slopes, pull = self._slopes[:, candidate].copy(), self._pull[:, candidate].copy()
        self._shared[slot] = self._all_shared[candidate]
        unexplained = self._shared[slot] - slopes @ self._shared
        slopes[slot] = -1
        subtract_outer(self._slopes, slopes / novelty, unexplained)
        subtract_outer(self._inverse, -slopes / novelty, slopes)
        subtract_outer(self._values, pull / novelty, slopes)
        subtract_outer(self._pull, pull / novelty, unexplained)
        self._novelty -= unexplained**2 / novelty
        self._chosen[slot] = candidate

    def _remove(self, slot: int) -> None:
        column, value = self._inverse[slot].copy(), self._values[:, slot].copy()
        slopes, pivot = self._slopes[slot].copy(), column[slot]
        subtract_outer(self._slopes, column / pivot, slopes)
        subtract_outer(self._inverse, column / pivot, column)
        subtract_outer(self._values, value / pivot, column)
        subtract_outer(self._pull, -value / pivot, slopes)
        self._novelty += slopes**2 / pivot
        self._slopes[slot] = self._inverse[slot] = self._inverse[:, slot] = 0
        self._values[:, slot], self._chosen[slot] = 0, -1
