"""What a model is trained to predict."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..model.date_parts import as_dates
from ..model.features import Value
from ..support.errors import DataError
from ..support.numbers import Floats
from .inputs import choose_inputs, words

TASKS = ("regression", "classification")
MAX_CLASSES = 50

_CLASS_NAME = re.compile(r"\b(class|label|type|category|species|group|cluster|kind|variety)\b")
_NEGATIVE = re.compile(r"(no|not|non|none|false|negative|absent|nein|não|nao)\b|<", re.IGNORECASE)


@dataclass(frozen=True)
class Outcomes:
    """The target's values in the rows that have one: numbers, or categories for classes."""

    column: pd.Series

    @classmethod
    def of(cls, column: pd.Series, task: str | None) -> Self:
        """Read a column as the task says or, without one, as its values suggest."""
        if task not in (None, *TASKS):
            raise DataError(f"The task is 'regression' or 'classification', not {task!r}.")
        name, column = column.name, column.dropna().infer_objects()
        numeric = column.dtype.kind in "iuf"
        if numeric:
            column = column[np.isfinite(column)].astype(np.float64)
        distinct = column.nunique()
        if distinct < 2 or column.dtype.kind in "mM":
            held = "dates" if distinct > 1 else "one value" if distinct else "no values"
            raise DataError(f"The target {name!r} holds only {held}; choose another column.")
        if task == "regression" and not numeric:
            raise DataError(f"The target {name!r} holds labels; regression needs numbers.")
        if task == "regression" or (task is None and numeric and not _are_codes(column)):
            return cls(column)
        if distinct > MAX_CLASSES or (distinct > 10 and distinct > len(column) / 2):
            raise DataError(
                f"The target {name!r} has {distinct:,} different labels, too many to learn; "
                f"choose a column of numbers, or of at most {MAX_CLASSES} labels that each recur."
            )
        if not numeric:
            column = column.astype(str)
        elif (column == column.round()).all():
            column = column.astype(np.int64)
        classes = sorted(column.unique().tolist())
        # A binary model predicts the second class, which should be the "yes".
        if (
            distinct == 2
            and _NEGATIVE.match(str(classes[1]))
            and not _NEGATIVE.match(str(classes[0]))
        ):
            classes.reverse()
        return cls(column.astype(pd.CategoricalDtype(classes)))

    @property
    def classes(self) -> list[Value]:
        """Empty for regression."""
        return self.column.cat.categories.tolist() if self.column.dtype == "category" else []

    @property
    def labels(self) -> Floats:
        """What XGBoost is given."""
        return (self.column.cat.codes if self.classes else self.column).to_numpy(np.float64)

    @property
    def name(self) -> str:
        return str(self.column.name)

    @property
    def is_amount(self) -> bool:
        """Whether the outcome is a number that is never negative."""
        return not self.classes and self.column.min() >= 0


def default_target(table: pd.DataFrame) -> str | None:
    """The column to offer first: the last that can be learned, and is no remark or identifier."""
    for name in table.columns[::-1]:
        column = table[name]
        if as_dates(column) is not None or choose_inputs(column.to_frame(), ()).left_out:
            continue
        text = column.dropna().head(200).astype(str)
        is_remark = text.str.count(" ").mean() >= 3 or len(column) > 2 * column.count()
        if column.dtype.kind == "O" and is_remark:
            continue
        with suppress(DataError):
            return Outcomes.of(column, None).name
    return None


def _are_codes(numbers: pd.Series) -> bool:
    """Whether numbers stand for classes. Scores and counts do not, however few they are."""
    distinct, name = numbers.unique(), words(str(numbers.name))
    if len(distinct) == 2:
        return True
    if len(distinct) > 10 or (distinct != distinct.round()).any():
        return False
    from_zero = distinct.min() == 0 and distinct.max() == len(distinct) - 1
    return bool(_CLASS_NAME.search(name)) or (from_zero and name == "target")
