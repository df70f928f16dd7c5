"""One reading of a table: the options that settle what is ambiguous, and what was assumed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..model.features import Feature
from ..support.errors import DataError, listing
from .codes import suspected_code, values_of


@dataclass(kw_only=True)
class Reading:
    """The options are `read_table`'s.

    ``notes`` are sentences on how the file was read; ``doubts`` are those that deserve a warning.
    """

    decimal: str | None
    day_first: bool | None
    missing: Sequence[str]
    real: Sequence[str]
    labels: Sequence[str]
    as_written: bool
    keep_totals: bool
    strict: bool
    features: Sequence[Feature]
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    _columns: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    def note_column(self, before: str, name: str, after: str) -> None:
        """Add a sentence around a column's name. Columns with the same sentence share it."""
        self._columns.setdefault((before, after), []).append(name)

    @property
    def sentences(self) -> list[str]:
        """All that there is to say, the doubts first."""
        shared = [f"{start}{listing(names)}{end}" for (start, end), names in self._columns.items()]
        return [*self.doubts, *self.notes, *shared]

    def known_labels(self, name: str) -> Sequence[str]:
        """The text that the model knows for a column."""
        if feature := self.by_name.get(name):
            return feature.levels if {*map(type, feature.levels)} == {str} else ()
        return ()

    def check_codes(self, name: str, numbers: NDArray[np.number]) -> None:
        """Ask about a value that may stand for "missing", unless the model splits it off."""
        if self.real:
            numbers = numbers[~np.isin(numbers, values_of(self.real))]
        if not len(numbers) or not (suspected := suspected_code(numbers)):
            return
        low, high = sorted(suspected)
        if feature := self.by_name.get(name):
            # Libraries split anywhere from just above the lower value up to the upper one.
            reach = 1e-6 * max(abs(low), abs(high))
            if feature.levels or ((low < feature.cuts) & (feature.cuts <= high + reach)).any():
                return
        code = f"{suspected[0]:.12g}"
        question = (
            f"{code} recurs in {name!r}, far from all its other values; if it means missing, use "
            f"--missing={code}, and otherwise --real={code}."
        )
        # A code cannot change the predictions of a model that does not split its column.
        if self.strict and (not self.features or (feature and len(feature.cuts))):
            raise DataError(question)
        self.doubts.append(question)
