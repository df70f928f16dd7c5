"""Sudden effects: boxes inside which the outcome is higher or lower."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from ...support.numbers import Floats
from .axes import Axis, Rows

_PRICE, _SIDE_PRICE = 10.0, 5.0
# A side's posterior takes the other terms as known, although they were fitted around it.
_TEMPERING = 0.75
_MOST_SIDES = 4
_SPLITS_PER_PARENT = 2


@dataclass(frozen=True, eq=False)
class Side:
    """For each bin of one axis, the chance that it is inside; ``below`` tells which end is."""

    axis: int
    inside: Floats
    below: bool
    price: float = _SIDE_PRICE

    def opposite(self) -> Side:
        return replace(self, inside=1 - self.inside, below=not self.below)


@dataclass(frozen=True, eq=False)
class Jump:
    """A box. Its one column is the chance that a row is inside."""

    sides: tuple[Side, ...]
    kind = "jump"
    width = 1

    def inside(self, rows: Rows) -> Floats:
        chance = np.ones(len(rows.bins))
        for side in self.sides:
            chance *= side.inside[rows.bins[:, side.axis]]
        return chance

    def columns(self, rows: Rows) -> Floats:
        return self.inside(rows)[:, None]

    @property
    def price(self) -> float:
        """Twice the log-likelihood that it must earn, having been picked from thousands."""
        return _PRICE + sum(side.price for side in self.sides)

    def without(self, side: Side) -> Jump:
        return Jump(tuple(other for other in self.sides if other is not side))

    @property
    def key(self) -> frozenset[tuple[int, bytes]]:
        """Equal for boxes that are alike but for the doubt about their sides."""
        return frozenset((side.axis, (side.inside > 0.5).tobytes()) for side in self.sides)


def proposals(
    jumps: Sequence[Jump],
    axes: Sequence[Axis],
    among: Sequence[int],
    rows: Rows,
    weights: Floats,
    residuals: Floats,
) -> list[Jump]:
    """Boxes worth trying: the present ones with a side dropped, turned round, or added."""
    parents = {Jump(()).key: Jump(())}
    for jump in jumps:
        parents[jump.key] = jump
        for side in jump.sides:
            fewer = jump.without(side)
            for parent in fewer, Jump((*fewer.sides, side.opposite())), Jump((side,)):
                parents.setdefault(parent.key, parent)
    found = {key: parent for key, parent in parents.items() if key}
    stride = max(axes[axis].size for axis in among) + 1
    slots = np.ascontiguousarray(rows.bins[:, among] + stride * np.arange(len(among)))
    for parent in parents.values():
        inside = parent.inside(rows) > 0.5
        if len(parent.sides) < _MOST_SIDES and inside.any():
            sums = [
                np.bincount(
                    slots[inside].ravel(), np.repeat(v[inside], len(among)), stride * len(among)
                )
                for v in (weights, weights * residuals)
            ]
            count = _SPLITS_PER_PARENT * (1 if parent.sides else 4)
            totals, pulls = np.reshape(sums, (2, -1, stride))
            for side in _best_sides(axes, among, totals, pulls, count):
                for way in (side, side.opposite())[: 1 + bool(parent.sides)]:
                    child = Jump((*parent.sides, way))
                    found.setdefault(child.key, child)
    return list(found.values())


def _best_sides(
    axes: Sequence[Axis], among: Sequence[int], weights: Floats, sums: Floats, count: int
) -> Iterator[Side]:
    """The best split of the best few axes, from sums of shape (axes, bins)."""
    sums = sums - weights * sums[0].sum() / weights[0].sum()
    orders = {}
    for row, axis in enumerate(among):
        if axes[axis].codes is not None:
            means = sums[row] / (weights[row] + weights[row].max() / 100)
            orders[row] = order = means[: axes[axis].size].argsort(kind="stable")
            weights[row, : len(order)], sums[row, : len(order)] = (
                weights[row, order],
                sums[row, order],
            )
    left, total = weights.cumsum(axis=1), weights[0].sum()
    gains = sums.cumsum(axis=1) ** 2 / (left * (total - left) + 1e-4 * total**2)
    for row in np.argsort(-gains.max(axis=1), kind="stable")[:count].tolist():
        inside, last = np.zeros(axes[among[row]].size + 1), gains[row].argmax()
        inside[orders[row][: last + 1] if row in orders else slice(last + 1)] = 1
        # A set of levels was picked from all their subsets.
        subsets = 2 * np.log(2) * (len(inside) - 3) * (row in orders)
        yield Side(among[row], inside, True, max(_SIDE_PRICE, subsets))


def refined(
    jump: Jump, height: float, axes: Sequence[Axis], rows: Rows, precisions: Floats, rest: Floats
) -> Jump:
    """Replace each side in turn by its posterior, and drop those that do not earn their price.

    ``rest`` is what the other terms leave unexplained. Putting a row inside adds
    ``precision * height * (rest - height / 2)`` to the log-likelihood.
    """
    worth = precisions * height * (rest - height / 2)
    for side in jump.sides:
        others, size = jump.without(side), axes[side.axis].size
        bins = rows.bins[:, side.axis]
        gains = np.bincount(bins, worth * others.inside(rows), size + 1)
        inside = expit(gains)
        if axes[side.axis].codes is None:
            way = slice(None) if side.below else slice(None, None, -1)
            chances = softmax(_TEMPERING * gains[:size][way].cumsum())
            inside[:size] = chances[::-1].cumsum()[::-1][way].clip(0, 1)
        kept = 2 * (inside @ gains - gains.sum()) > side.price or not others.sides
        jump = Jump((*others.sides, replace(side, inside=inside))) if kept else others
    return jump
