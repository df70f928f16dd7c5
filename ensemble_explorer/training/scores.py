"""How well a model predicted held-out rows, in figures and in plain words."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..model.held_out import HeldOut, Scheme
from ..support.numbers import Floats, format_number
from .outcomes import Outcomes


@dataclass(frozen=True)
class Tested:
    """Outcomes and predictions, of shape (rows,) or (rows, classes).

    ``guesses`` are the averages of the rows that each prediction was learned from.
    """

    truth: Floats
    predictions: Floats
    guesses: Floats

    @property
    def skill(self) -> float:
        """The share of the squared error of the guesses that the predictions remove."""
        spread = ((self.truth - self.guesses) ** 2).sum()
        return float(1 - ((self.truth - self.predictions) ** 2).sum() / spread) if spread else 0.0


def score(outcomes: Outcomes, tested: Tested, scheme: Scheme) -> HeldOut:
    """The figures that a model keeps."""
    truth, predictions = tested.truth, tested.predictions
    record = HeldOut(
        target=outcomes.name,
        scheme=scheme,
        trained_rows=len(outcomes.column),
        tested_rows=len(truth),
        r2=replace(tested, guesses=truth.mean(axis=0)).skill,
    )
    if not outcomes.classes:
        return replace(
            record,
            mae=float(np.abs(truth - predictions).mean()),
            rmse=float(np.sqrt(((truth - predictions) ** 2).mean())),
            baseline_mae=float(np.abs(truth - tested.guesses).mean()),
        )
    codes = _codes(truth)
    counts, auc = np.bincount(codes, minlength=2), None
    if predictions.ndim == 1 and counts.all():
        ranks = pd.Series(predictions).rank().to_numpy()
        auc = float((ranks[codes == 1].mean() - (counts[1] + 1) / 2) / counts[0])
    return replace(
        record,
        accuracy=float(np.mean(_codes(predictions) == codes)),
        baseline_accuracy=float(counts.max() / len(codes)),
        auc=auc,
    )


def _codes(chances: Floats) -> np.ndarray:
    return chances.argmax(axis=1) if chances.ndim == 2 else (chances > 0.5).astype(int)


def verdict(outcomes: Outcomes, tested: Tested, record: HeldOut) -> list[str]:
    """Sentences on how good predictions for unseen rows were."""
    if record.mae is None or record.baseline_mae is None:
        commonest = outcomes.classes[np.bincount(_codes(tested.truth)).argmax()]
        result = (
            f"it named the right {record.target} {record.accuracy:.0%} of the time, "
            f"against {record.baseline_accuracy:.0%} for always answering “{commonest}”."
        )
        # With a rare class, the share of right answers says little; the ranking does.
        if record.auc is not None:
            no, yes = outcomes.classes
            result += f" It rated a “{yes}” row above a “{no}” row in {record.auc:.0%} of pairs."
    else:
        result = (
            f"it missed {record.target} by {format_number(record.mae, 3)} on average, against "
            f"{format_number(record.baseline_mae, 3)} for always guessing the average. "
            f"It explains {max(record.r2, 0):.0%} of the variation."
        )
    sentences = [f"On {record.rows}, {result}"]
    if tested.skill < 0.05:
        sentences.append("That is hardly better than guessing, so do not rely on this model.")
    elif record.r2 > 0.995:
        sentences.append(
            "That is almost perfect: check that no column is known only after the outcome."
        )
    return sentences
