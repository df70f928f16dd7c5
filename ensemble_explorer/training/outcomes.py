"""What a model is trained to predict, and how well it does so, in plain words."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..model.features import Value
from ..support.errors import DataError
from ..support.numbers import Floats, format_number
from .inputs import words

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
                "choose a column of numbers, or of a few labels."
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
    def objective(self) -> dict[str, Any]:
        if len(self.classes) > 2:
            return {"objective": "multi:softprob", "num_class": len(self.classes)}
        return {"objective": "binary:logistic" if self.classes else "reg:squarederror"}

    def skill(self, truth: Floats, predictions: Floats) -> float:
        """The share of the squared error of a constant guess that predictions remove."""
        if len(self.classes) > 2:
            truth = np.eye(len(self.classes))[truth.astype(int)]
        spread = ((truth - truth.mean(axis=0)) ** 2).sum()
        return float(1 - ((truth - predictions) ** 2).sum() / spread) if spread else 0.0

    def verdict(self, truth: Floats, predictions: Floats) -> list[str]:
        """Sentences on how good predictions for unseen rows were."""
        start, skill = "On unseen rows", self.skill(truth, predictions)
        if self.classes:
            sentences = [f"{start}, {self._class_scores(truth.astype(int), predictions)}."]
        else:
            miss = format_number(np.abs(truth - predictions).mean(), 3)
            blind = format_number(np.abs(truth - truth.mean()).mean(), 3)
            sentences = [
                f"{start}, it missed {self.column.name} by {miss} on average, against {blind} for "
                f"always guessing the average. It explains {max(skill, 0):.0%} of the variation."
            ]
        if skill < 0.05:
            sentences.append("That is hardly better than guessing, so do not rely on this model.")
        elif skill > 0.995:
            sentences.append(
                "That is almost perfect: check that no column is known only after the outcome."
            )
        return sentences

    def _class_scores(self, truth: np.ndarray, chances: Floats) -> str:
        guesses = chances.argmax(axis=1) if chances.ndim == 2 else chances > 0.5
        counts = np.bincount(truth, minlength=2)
        scores = (
            f"it named the right {self.column.name} {np.mean(guesses == truth):.0%} of the time, "
            f"against {counts.max() / len(truth):.0%} for always answering "
            f"“{self.classes[counts.argmax()]}”"
        )
        if chances.ndim == 2 or not counts.all():
            return scores
        # With a rare class, the share of right answers says little; the ranking does.
        ranks = pd.Series(chances).rank().to_numpy()
        ranked = (ranks[truth == 1].mean() - (counts[1] + 1) / 2) / counts[0]
        no, yes = self.classes
        return f"{scores}. It rated a “{yes}” row above a “{no}” row in {ranked:.0%} of pairs"


def _are_codes(numbers: pd.Series) -> bool:
    """Whether numbers stand for classes. Scores and counts do not, however few they are."""
    distinct, name = numbers.unique(), words(str(numbers.name))
    if len(distinct) == 2:
        return True
    if len(distinct) > 10 or (distinct != distinct.round()).any():
        return False
    from_zero = distinct.min() == 0 and distinct.max() == len(distinct) - 1
    return bool(_CLASS_NAME.search(name)) or (from_zero and name == "target")
