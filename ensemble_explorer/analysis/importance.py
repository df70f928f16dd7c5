"""What each input, and each pair of inputs, contributes to the predictions over the data."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..model.ensemble import Model
from ..model.features import Segments
from ..support.accounts import Account, Accounted, plain
from ..support.errors import DataError
from ..support.numbers import Floats
from .density import cells_to_average, representative_cells
from .evaluation import rival_classes
from .moves import moved_margins

_PAIRED_INPUTS, _MOST_PAIRS = 14, 10
_DONORS, _PAIR_WALKS, _FEWEST_PAIR_ROWS, _MOST_PAIR_ROWS = 8, 250_000, 50, 500


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Accounted):
    """What a model leans on, in the prediction's unit; for a class, in chance.

    Attributes
    ----------
    inputs : DataFrame
        A row per feature, strongest first. ``importance`` is how far a row's prediction lies,
        on average, from its mean over all the data's values of that ``feature``. ``share`` is
        that as a share of their sum. Over several classes, it is the chance that changes class.
    """

    model: Model
    outputs: tuple[int, ...]
    cells: Segments
    inputs: pd.DataFrame

    @property
    def order(self) -> list[str]:
        """The features' names, strongest first."""
        return list(self.inputs["feature"])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The strongest pairs: ``first``, ``second`` and ``importance``.

        That is what two inputs add together beyond what each adds alone, so it is 0 if their
        effects on the margin simply add up. It is estimated on a sample, for the strongest inputs.
        """
        model, rng = self.model, np.random.default_rng(0)
        count = _PAIR_WALKS // (_DONORS * (model.n_trees + len(model.features)))
        count = min(max(count, _FEWEST_PAIR_ROWS), _MOST_PAIR_ROWS)
        cells = self.cells[rng.permutation(len(self.cells))[:count]]
        repeated, own = np.tile(cells, (_DONORS, 1)), model.margins(cells)
        used = self.inputs[self.inputs["importance"] > 0]["feature"][:_PAIRED_INPUTS]
        donated = {
            index: rng.choice(self.cells[:, index], len(repeated))
            for index in map(model.feature_index, used)
        }

        def averaged(*indices: int) -> Floats:
            mixed = repeated.copy()
            for index in indices:
                mixed[:, index] = donated[index]
            return model.margins(mixed).reshape(_DONORS, len(cells), -1).mean(axis=0)

        alone, rows = {index: averaged(index) for index in donated}, []
        for first, second in combinations(donated, 2):
            additive = alone[first] + alone[second] - averaged(first, second)
            moves = np.abs(model.apply_link(own) - model.apply_link(additive))
            size = _in_all(moves.mean(axis=0), self.outputs)
            if size > 1e-9 * self.inputs["importance"].max():
                rows.append((model.names[first], model.names[second], size))
        frame = pd.DataFrame(rows, columns=["first", "second", "importance"])
        return frame.sort_values("importance", ascending=False, ignore_index=True)[:_MOST_PAIRS]

    def account(self) -> Account:
        from ..wording.measures import importance_account

        return importance_account(self)

    def to_frame(self) -> pd.DataFrame:
        """A copy of ``inputs``."""
        return self.inputs.copy()

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return plain({"inputs": self.inputs, "pairs": self.pairs})


def importance(model: Model, rows: Any = None, *, output: Hashable | None = None) -> Importance:
    """Measure what each input contributes over the data, and find the strongest pairs.

    Parameters
    ----------
    model : Model
    rows : DataFrame, optional
        By default the model's data. Of a large table, a fixed sample is used.
    output : name, class label or position
        Needed for several targets. Several classes count together unless one is named.

    Returns
    -------
    Importance

    Examples
    --------
    >>> sorted(ee.importance(ee.demo()).order[:2])
    ['age', 'cement']
    """
    if not isinstance(model, Model):
        raise DataError(f"Expected a model from ee.load, not {type(model).__name__}.")
    outputs = tuple(rival_classes(model, 0))
    if output is not None or len(outputs) < len(model.outputs):
        outputs = (model.output_index(output),)

    def measure() -> Importance:
        cells = representative_cells(model, cells_to_average(model, rows, "Weighing the inputs"))
        sizes = _in_all(_mean_distances(model, cells), outputs)
        inputs = pd.DataFrame(
            {"feature": model.names, "importance": sizes, "share": sizes / (sizes.sum() or 1)}
        )
        inputs = inputs.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
        return Importance(model, outputs, cells, inputs)

    return model.derived(("importance", outputs), measure) if rows is None else measure()


def _mean_distances(model: Model, cells: Segments) -> Floats:
    """``mean over rows of |f(row) - mean over donors of f(row with a donor's value)|``."""
    starts = model.trees.offsets[:-1]
    shares = np.bincount((cells + starts).ravel(), minlength=model.trees.offsets[-1]) / len(cells)
    totals = np.zeros((len(starts), len(model.base)))
    for margins, current in moved_margins(model, cells, "Weighing the inputs"):
        changes = model.apply_link(margins) - model.apply_link(current)[:, None]
        totals += np.abs(np.add.reduceat(changes * shares[:, None], starts, axis=1)).sum(axis=0)
    return totals / len(cells)


def _in_all(sizes: Floats, outputs: tuple[int, ...]) -> Any:
    # Chance that one class gains is lost by the others, and would count twice.
    return sizes[..., outputs].sum(axis=-1) / min(len(outputs), 2)
