"""Smooth effects of one input, and of two together, as groups of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, Self

import numpy as np

from ...support.numbers import Floats
from .axes import Axis, Indices, Rows

# A line; a gentle curve; a rough one; a line with a gentle curve; a level; being missing.
Shape = Literal["line", "curve", "wiggle", "bend", "level", "gap"]

_TABLE_ROWS = 1_001


@cache
def _table(shape: Shape) -> Floats:
    """The leading eigenfunctions of a kernel on [0, 1], less what simpler shapes cover."""
    fine, coarse = np.linspace(0, 1, _TABLE_ROWS), np.linspace(0, 1, 51)
    if shape == "line":
        return fine[:, None]
    if shape == "bend":
        line, curve = _table("line") - 0.5, _table("curve")[:, :2]
        return np.hstack([line / line.std(), 0.7 * curve / curve[:, 0].std()])
    gaps = np.abs(fine[:, None] - coarse)
    if shape == "curve":
        kernel, degree, count = np.exp(-0.5 * (gaps / 0.45) ** 2), 1, 3
    else:
        kernel, degree, count = (1 + 7 * gaps) * np.exp(-7 * gaps), 2, 9
    step = (_TABLE_ROWS - 1) // 50
    powers = np.vander(fine, degree + 1)
    removal = np.linalg.pinv(powers[::step])
    kernel -= powers @ (removal @ kernel[::step])
    kernel -= (kernel @ removal.T) @ powers[::step].T
    sizes, vectors = np.linalg.eigh(kernel[::step])
    return kernel @ (vectors[:, : -count - 1 : -1] / np.sqrt(sizes[: -count - 1 : -1]))


@dataclass(frozen=True, eq=False)
class Basis:
    """Columns of one input that average 0 over the data, with a total variance of 1."""

    axis: int
    shape: Shape
    table: Floats

    @classmethod
    def fitted(cls, axes: Sequence[Axis], axis: int, shape: Shape, rows: Rows) -> Self:
        size = axes[axis].size
        if shape == "level":
            table = np.eye(size)
        elif shape == "gap":
            table = (np.arange(size + 1.0) == size)[:, None].astype(float)
        else:
            table = _table(shape)
        seen = cls(axis, shape, np.pad(table, [(0, 1), (0, 0)], constant_values=np.nan))
        columns = seen.columns(rows)
        columns = columns[~np.isnan(columns[:, 0])] if len(columns) else columns
        if not len(columns):
            return replace(seen, table=np.zeros_like(seen.table))
        table = (seen.table - columns.mean(axis=0)) / (np.sqrt(columns.var(axis=0).sum()) or 1)
        return replace(seen, table=np.nan_to_num(table))

    @property
    def is_smooth(self) -> bool:
        """Whether ``table`` has a row per place, and not per bin."""
        return self.shape not in ("level", "gap")

    def columns(self, rows: Rows) -> Floats:
        at = table_rows(rows.places[:, self.axis]) if self.is_smooth else rows.bins[:, self.axis]
        return self.table.take(at, axis=0)


def table_rows(places: Floats) -> Indices:
    """Where places are in a smooth table. NaN gets the last row, which has the average effect."""
    return np.fmin(places * (_TABLE_ROWS - 1) + 0.5, _TABLE_ROWS).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Term:
    """One basis, or all products of the columns of two. Its columns share a prior variance."""

    bases: tuple[Basis, ...]

    @property
    def kind(self) -> str:
        """Terms of one kind learn from each other how large they tend to be."""
        return self.bases[0].shape if len(self.bases) == 1 else "pair"

    @cached_property
    def width(self) -> int:
        return int(np.prod([basis.table.shape[1] for basis in self.bases]))

    def columns(self, rows: Rows) -> Floats:
        first = self.bases[0].columns(rows)
        if len(self.bases) == 1:
            return first
        return (first[:, :, None] * self.bases[1].columns(rows)[:, None]).reshape(len(first), -1)


def main_shapes(axis: Axis, bins: Indices, detailed: bool) -> list[Shape]:
    """The shapes that an input's own effect may have, given its column of bins."""
    if axis.codes is not None:
        return ["level"]
    shapes: list[Shape] = ["line", "curve", "wiggle"]
    count = min(axis.size - 1, 3 if detailed else 1)
    return shapes[:count] + (["gap"] if (bins == axis.size).any() else [])
