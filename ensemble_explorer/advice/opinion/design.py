"""All columns of a structure in a few array operations, so that one row costs little."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ...support.numbers import Floats
from .axes import Rows
from .jumps import Jump
from .learning import Part
from .surface import Surface
from .terms import Basis, table_rows


class Design:
    """Each column is a product of factors, and each factor is a look-up by one input's slot.

    A row's slots are its bins, and then the rows of its places in the tables of smooth shapes.
    A surface's columns are computed from such columns for its inputs.

    Attributes
    ----------
    jumps : ndarray
        The columns of the jumps.
    surface : slice
        The columns of the surface, if there is one.
    """

    def __init__(self, parts: Sequence[Part], n_axes: int) -> None:
        tables, starts = [np.empty(0)], {}

        def factors(owner: object, slot: int, table: Floats) -> list[tuple[int, int]]:
            """A slot, and where its table starts, for each column of a table."""
            if owner not in starts:
                first = sum(map(len, tables))
                starts[owner] = range(first, first + table.size, len(table))
                tables.append(table.T.ravel())
            return [(slot, start) for start in starts[owner]]

        def of_basis(basis: Basis) -> list[tuple[int, int]]:
            return factors(basis, basis.axis + n_axes * basis.is_smooth, basis.table)

        columns: list[Sequence[tuple[int, int]]] = []
        self._surface, self.surface, self._first, jumps = None, slice(0), 0, []
        for part in parts:
            if isinstance(part, Jump):
                jumps.append(len(columns) + self.surface.stop - self._first)
                columns.append([factors(s, s.axis, s.inside[:, None])[0] for s in part.sides])
            elif isinstance(part, Surface):
                self._surface, self._first = part, len(columns)
                self.surface = slice(len(columns), len(columns) + part.width)
            else:
                columns += product(*map(of_basis, part.bases))
        self._count, self.jumps = len(columns), np.array(jumps, np.intp)
        for basis in self._surface.bases if self._surface else ():
            columns += product(of_basis(basis))
        self._values, self._width, self._layers = np.concatenate(tables), len(columns), []
        for layer in range(max(map(len, columns))):
            owners = [index for index, column in enumerate(columns) if len(column) > layer]
            self._layers.append(
                (np.array(owners), *np.array([columns[i][layer] for i in owners]).T)
            )

    def columns(self, rows: Rows) -> Floats:
        """The parts' columns side by side."""
        slots = np.vstack([rows.bins.T, table_rows(rows.places.T)])
        columns = np.ones((self._width, len(rows.bins)))
        for owners, inputs, starts in self._layers:
            columns[owners] *= self._values.take(slots[inputs] + starts[:, None])
        if self._surface is None:
            return columns.T
        smooth = self._surface.columns_at(columns[self._count :].T).T
        return np.vstack([columns[: self._first], smooth, columns[self._first : self._count]]).T
