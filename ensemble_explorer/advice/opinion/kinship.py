"""Rows that share their errors, and so say less than their number suggests."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ...model.ensemble import Model
from ...support.numbers import Floats
from .axes import Indices

_MOST_CORRELATION = 0.8


@dataclass(frozen=True, eq=False)
class Kinship:
    """For some of a table's rows: their positions, and a number that repeats of a design share."""

    positions: Indices
    groups: Indices
    in_sequence: bool

    @classmethod
    def of(cls, model: Model, outcomes: Floats, positions: Indices) -> Self:
        from ...training.folds import honest_folds

        folds = honest_folds(model.require_data("This"), model.names, outcomes)
        groups = pd.factorize(folds.group[positions])[0]
        return cls(positions, groups, folds.scheme in ("time", "runs"))

    @property
    def is_absent(self) -> bool:
        """Whether the rows are independent, all but a few."""
        return not self.in_sequence and int(self.groups.max()) >= 0.97 * len(self.groups)

    def trust(self, errors: Floats) -> Floats:
        """What each row is worth beside an independent one, from errors on rows held out.

        ``m`` rows whose errors have the correlation ``r`` are worth ``m / (1 + (m - 1) r)``, and
        a row in a sequence whose neighbours have it is worth ``(1 - r) / (1 + r)``.
        """
        tested = ~np.isnan(errors)
        errors = np.where(tested, errors - errors[tested].mean(), 0)
        variance = np.mean(errors[tested] ** 2) + 1e-300
        counts = np.bincount(self.groups, tested)
        products = np.bincount(self.groups, errors) ** 2 - np.bincount(self.groups, errors**2)
        # Each row counts once, however large its group.
        within = (products / (counts - 1).clip(1)).sum() / max(counts[counts > 1].sum(), 1)
        sizes = np.bincount(self.groups)[self.groups]
        trust = 1 / (1 + (sizes - 1) * np.clip(within / variance, 0, 1))
        if self.in_sequence:
            ordered = errors[tested][self.positions[tested].argsort()]
            serial = np.clip(np.mean(ordered[1:] * ordered[:-1]) / variance, 0, _MOST_CORRELATION)
            trust = np.minimum(trust, (1 - serial) / (1 + serial))
        return trust
