"""What a search is given, and the parts and answers that it deals in."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...model.features import Segments
from ...model.trees import Trees
from ..kernels.layout import Program
from .relations import RelationSolver


@dataclass(frozen=True, eq=False)
class Partition:
    """Part of the grid: its segments as packed bits, and a score that none of its cells beats."""

    domain: NDArray[np.uint8]
    bound: float


@dataclass(frozen=True, eq=False)
class Incumbent:
    """A cell that obeys every limit."""

    score: float
    cell: Segments


@dataclass(frozen=True, eq=False)
class Problem:
    """Trees, what to maximise over them, and who has the last word on a cell.

    ``relations`` finds real values that obey the relations, where there are any.
    """

    trees: Trees
    program: Program
    relations: RelationSolver | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.trees, self.program, self.relations)

    def __post_init__(self) -> None:
        # Pickling may change the flags, and each mix of them would be compiled anew.
        self.trees.frozen()
        for array in self.program:
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @cached_property
    def fingerprint(self) -> str:
        """A digest that differs between any two questions."""
        digest = hashlib.sha256(self.relations.fingerprint if self.relations else b"")
        for part in (*self.trees, *self.program):
            digest.update(np.ascontiguousarray(part).tobytes())
        return digest.hexdigest()

    def allows(self, cell: Segments) -> bool:
        """Whether a cell from outside, such as a file, is one that the kernels may be given."""
        counts = np.diff(self.trees.offsets)
        in_grid = cell.shape == counts.shape and ((cell >= 0) & (cell < counts)).all()
        return bool(in_grid and self.program.allowed[self.trees.offsets[:-1] + cell].all())

    def around(self, cell: Segments, held: Sequence[bool]) -> Partition:
        """All that the limits allow, with the ``held`` features where an allowed cell has them."""
        domain = self.program.allowed & ~np.repeat(held, np.diff(self.trees.offsets))
        domain[self.trees.offsets[:-1] + cell] = True
        return Partition(np.packbits(domain), math.inf)

    def root(self) -> Partition:
        """All that the limits allow."""
        return Partition(np.packbits(self.program.allowed), math.inf)
