"""Running a pipeline's own steps on values of our choosing."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ...model.features import Value
from ..imported import as_category
from .lineage import takes_records

_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class InputColumn:
    """How to hand one original column to the pipeline.

    Attributes
    ----------
    usual : a value that the steps accept, for rows that probe other columns
    dtype : float64, float32, object or "category"
    levels : the categories, in the order that gives their codes
    missing : the missing marker that the steps met in training
    """

    usual: Value = 1.0
    dtype: Any = np.float64
    levels: tuple[Value, ...] = ()
    missing: Value = np.nan

    def filled(self, values: Any, length: int) -> Any:
        """``values``, then the usual one up to ``length``."""
        column = np.full(length, self.usual, self.dtype if self._is_numeric else object)
        column[: len(values)] = values
        if self._is_numeric:
            return column
        if self.dtype is object:
            column[pd.isna(column)] = self.missing
            return pd.Series(column, dtype=object)
        return as_category(column, self.levels)

    @property
    def _is_numeric(self) -> bool:
        return self.dtype in (np.float64, np.float32)


@dataclass(frozen=True)
class Probe:
    """The steps in front of a model.

    ``names`` is None if they were fitted on an array. ``width`` counts the columns they make.
    """

    steps: Sequence[Any]
    names: Sequence[str] | None
    inputs: Sequence[InputColumn]
    width: int

    def rows(self, values: Mapping[int, Any]) -> Any:
        """What the pipeline takes, with these values in some of its columns."""
        length = max(map(len, values.values()), default=1)
        frame = pd.DataFrame(
            {i: column.filled(values.get(i, ()), length) for i, column in enumerate(self.inputs)}
        )
        return self.as_taken(frame)

    def as_taken(self, frame: pd.DataFrame) -> Any:
        """A table of all the original columns, in the form on which the first step was fitted."""
        if self.names is None:
            return frame.to_numpy()
        frame = frame.set_axis(self.names, axis=1)
        return frame.to_dict("records") if takes_records(self.steps[0]) else frame

    def transform(self, rows: Any) -> Any:
        """What the model is given for these rows."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for step in self.steps:
                rows = step.transform(rows)
        return rows

    def columns(
        self, values: Mapping[int, Any], wanted: Sequence[int], absent: float = 0.0
    ) -> list[NDArray[Any]]:
        """Some of the model's columns. Entries that a sparse matrix leaves out are ``absent``."""
        length = max(map(len, values.values()), default=1)
        batch = max(_CELLS_AT_ONCE // (self.width + len(self.inputs)), 256)
        parts = []
        for start in range(0, max(length, 1), batch):
            some = {origin: column[start : start + batch] for origin, column in values.items()}
            made = self.transform(self.rows(some))
            if sparse.issparse(made):
                entries = made.tocoo()
                made = np.full(entries.shape, absent)
                made[entries.row, entries.col] = entries.data
            parts.append(np.asarray(made)[:, wanted])
        return list(np.concatenate(parts).T)
