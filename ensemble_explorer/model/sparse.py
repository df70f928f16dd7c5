"""A sparse matrix as a table."""

from typing import Any

import numpy as np
import pandas as pd

from ..support.errors import DataError

MAX_CELLS = 200_000_000


def is_sparse(rows: Any) -> bool:
    """Whether these are one of SciPy's sparse matrices, which is slow to import."""
    return hasattr(type(rows), "tocoo")


def dense_table(matrix: Any, absent: float | None) -> pd.DataFrame:
    """The matrix with ``absent`` wherever it stores nothing."""
    if absent is None:
        raise DataError(
            "These models differ on whether a sparse matrix's gaps are zeros or missing; "
            "give a dense table."
        )
    if (cells := np.prod(matrix.shape, dtype=np.int64)) > MAX_CELLS:
        raise DataError(
            f"The sparse matrix has {cells:,} cells, and the limit is {MAX_CELLS:,}; "
            "give fewer rows."
        )
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    table = np.full(entries.shape, absent, order="F")
    table[entries.coords] = entries.data
    return pd.DataFrame(table, copy=False)
