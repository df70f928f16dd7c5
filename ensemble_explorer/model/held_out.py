"""How well a model did on rows that it had not seen, as recorded when it was trained."""

from dataclasses import dataclass
from typing import Literal

type Scheme = Literal["random", "designs", "runs", "time"]


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """One target's error on held-out rows. The final model then learned from those rows too.

    Attributes
    ----------
    target : str
        The table's column of real outcomes.
    scheme : {"random", "designs", "runs", "time"}
        What was held out: single rows, rows that repeat a design, runs of consecutive rows,
        or later dates.
    trained_rows, tested_rows : int
    r2 : float
        The share of variation explained; for classes, the Brier skill score.
    mae, rmse, baseline_mae : float or None
        For numbers, in the target's unit. The baseline always guesses the average.
    accuracy, baseline_accuracy, auc : float or None
        For classes. The baseline always guesses the commonest; ``auc`` is for two classes.
    """

    target: str
    scheme: Scheme
    trained_rows: int
    tested_rows: int
    r2: float
    mae: float | None = None
    rmse: float | None = None
    baseline_mae: float | None = None
    accuracy: float | None = None
    baseline_accuracy: float | None = None
    auc: float | None = None

    @property
    def rows(self) -> str:
        """The rows that were tested, in words that follow "On"."""
        return {
            "random": "unseen rows",
            "designs": "unseen rows (repeats of a design were held out together)",
            "runs": "unseen rows (consecutive rows were held out together)",
            "time": "unseen rows of later dates",
        }[self.scheme]
