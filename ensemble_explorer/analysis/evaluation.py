"""How far a model's predictions are from real outcomes."""

import os
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..importers.loading import load
from ..model.ensemble import Model
from ..model.held_out import HeldOut
from ..model.outcomes import outcome_column, outcomes_of
from ..support.accounts import Account, Accounted, plain
from ..support.errors import DataError, listing
from ..support.numbers import Floats
from .weak_groups import weak_groups

type Basis = Literal["own", "mixed", "new", "unknown"]

_CALIBRATION_BANDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Accounted):
    """A model's error on some rows. The measures of the other kind of model are None.

    Attributes
    ----------
    basis : {"own", "mixed", "new", "unknown"}
        Whether all, some or none of the rows are among those that the model came with, which it
        may have learned from; unknown if it came with none. Only ``"new"`` is a fair test.
    rows, shared_rows : int
        The rows with an outcome, and how many of those are also the model's own.
    mae, rmse, bias, baseline_mae : float or None
        In the outcome's unit. The bias is predicted minus real. The baseline always guesses
        the average outcome of these rows.
    r2 : float
        The share of that guess's squared error that the model removes, for chances too.
    accuracy, baseline_accuracy, auc : float or None
        The baseline always guesses the commonest class. ``auc`` is for one class against the rest.
    threshold : float or None
        The chance from which a row counts as that class. None where the likeliest class wins.
    """

    model: Model
    outputs: tuple[int, ...]
    threshold: float | None
    table: pd.DataFrame
    predicted: Floats  # (rows, outputs), as is `real`.
    real: Floats
    is_shared: NDArray[np.bool_]

    @property
    def rows(self) -> int:
        return len(self.real)

    @property
    def shared_rows(self) -> int:
        return int(self.is_shared.sum())

    @property
    def basis(self) -> Basis:
        if self.model.data is None:
            return "unknown"
        return "own" if self.is_shared.all() else "mixed" if self.is_shared.any() else "new"

    @cached_property
    def unseen(self) -> Evaluation | None:
        """The same on just the rows that are not the model's own, if there are any."""
        if self.basis != "mixed":
            return self if self.basis == "new" else None
        new = ~self.is_shared
        parts = self.table[new], self.predicted[new], self.real[new], self.is_shared[new]
        return Evaluation(self.model, self.outputs, self.threshold, *parts)

    @property
    def held_out(self) -> HeldOut | None:
        """The error on rows held out in training, where the model recorded it."""
        return self.model.output_info[self.outputs[0]].held_out

    @property
    def is_classifier(self) -> bool:
        return self.model.output_info[self.outputs[0]].probability

    def _for_numbers(self, value: Any) -> float | None:
        return None if self.is_classifier else float(value)

    @property
    def mae(self) -> float | None:
        return self._for_numbers(np.abs(self.predicted - self.real).mean())

    @property
    def rmse(self) -> float | None:
        return self._for_numbers(np.sqrt(((self.predicted - self.real) ** 2).mean()))

    @property
    def bias(self) -> float | None:
        return self._for_numbers((self.predicted - self.real).mean())

    @property
    def baseline_mae(self) -> float | None:
        return self._for_numbers(np.abs(self.real - self.real.mean()).mean())

    @property
    def r2(self) -> float:
        spread = self.real.var(axis=0).mean()
        return float(1 - ((self.predicted - self.real) ** 2).mean() / spread) if spread else np.nan

    @cached_property
    def _classes(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's real and predicted class; with a threshold, 0 is the output's own."""
        if self.threshold is None:
            return self.real.argmax(axis=1), self.predicted.argmax(axis=1)
        return 1 * (self.real[:, 0] == 0), 1 * (self.predicted[:, 0] < self.threshold)

    @property
    def errors(self) -> Floats:
        """Each row's absolute error or, for classes, 1 where it is put in the wrong one."""
        if self.is_classifier:
            return np.not_equal(*self._classes).astype(np.float64)
        return np.abs(self.predicted - self.real)[:, 0]

    @property
    def accuracy(self) -> float | None:
        return float(1 - self.errors.mean()) if self.is_classifier else None

    @property
    def baseline_accuracy(self) -> float | None:
        if not self.is_classifier:
            return None
        return float(np.bincount(self._classes[0]).max() / self.rows)

    @cached_property
    def auc(self) -> float | None:
        is_class = self.real[:, 0] == 1
        if self.threshold is None or is_class.all() or not is_class.any():
            return None
        # Mann and Whitney's U, which spares the second that importing scikit-learn takes.
        ranks, count = pd.Series(self.predicted[:, 0]).rank().to_numpy(), is_class.sum()
        return float((ranks[is_class].mean() - (count + 1) / 2) / (self.rows - count))

    @cached_property
    def confusion(self) -> pd.DataFrame | None:
        """For classes, the number of rows by ``real`` (the index) and ``predicted`` class."""
        if not self.is_classifier:
            return None
        names = [self.model.output_info[index].title for index in self.outputs]
        names += [] if self.threshold is None else [f"not {names[0]}"]
        counts = np.zeros((len(names), len(names)), np.int64)
        np.add.at(counts, self._classes, 1)
        return pd.DataFrame(counts, pd.Index(names, name="real"), pd.Index(names, name="predicted"))

    @cached_property
    def calibration(self) -> pd.DataFrame | None:
        """For classes, per tenth of predicted chance: ``predicted``, ``real`` and ``rows``.

        Where the likeliest class wins, a row counts with its chance of that class.
        """
        if not self.is_classifier:
            return None
        chosen = np.arange(self.rows), self.predicted.argmax(axis=1)
        pairs = pd.DataFrame({"predicted": self.predicted[chosen], "real": self.real[chosen]})
        band = (pairs["predicted"] * _CALIBRATION_BANDS // 1).clip(0, _CALIBRATION_BANDS - 1)
        bands = pairs.groupby(band.to_numpy())
        return bands.mean().assign(rows=bands.size()).reset_index(drop=True)

    @cached_property
    def worst_groups(self) -> pd.DataFrame:
        """Groups of rows with a clearly larger error, worst first.

        The columns are ``group`` (in words), ``rows``, ``error`` (the mean of `errors`),
        ``other_error`` (that of all other rows) and ``example``, the label of a typical row.
        """
        return weak_groups(self.model, self.table, self.errors)

    def account(self) -> Account:
        from ..wording.measures import evaluation_account

        return evaluation_account(self)

    def to_frame(self) -> pd.DataFrame:
        """Each row's ``predicted`` and ``real`` value, or class where the likeliest wins."""
        predicted, real = self.predicted[:, 0], self.real[:, 0]
        if len(self.outputs) > 1:
            real, predicted = np.array(self.model.outputs)[[*self.outputs]][np.array(self._classes)]
        return pd.DataFrame({"predicted": predicted, "real": real}, self.table.index)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        keys = "basis rows shared_rows r2 mae rmse bias baseline_mae accuracy baseline_accuracy auc"
        entries = {key: getattr(self, key) for key in [*keys.split(), "threshold", "calibration"]}
        confusion = None if self.confusion is None else self.confusion.to_dict("index")
        unseen = self.unseen.to_dict() if self.basis == "mixed" and self.unseen else None
        more = {"confusion": confusion, "worst_groups": self.worst_groups, "unseen": unseen}
        return plain(entries | more | {"held_out": self.held_out and vars(self.held_out)})


def evaluate(
    model: Model,
    rows: pd.DataFrame | str | os.PathLike[str] | None = None,
    *,
    output: Hashable | None = None,
    threshold: float | None = None,
    target: str | None = None,
    table_options: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Measure a model's error on rows with real outcomes.

    Parameters
    ----------
    model : Model
    rows : DataFrame or path, optional
        A test table. By default the model's own rows, and the result then says that the error
        on new ones may be larger. Rows without an outcome are left out.
    output : name, class label or position
        Needed for several targets. One class of many is judged against the rest.
    threshold : float, optional
        The chance from which a row counts as the class; by default 0.5.
    target : str, optional
        The column of real outcomes, if the model does not know it.
    table_options : mapping, optional
        For `read_table`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> measured = ee.evaluate(ee.demo())
    >>> measured.basis, measured.mae < measured.baseline_mae
    ('own', True)
    """
    outputs = _judged_outputs(model, output, threshold)
    if rows is None:
        rows = model.require_data("Measuring the error without a test table")
    tested = model
    if rows is not model.data or target is not None:
        tested = load(model, rows, target=target, table_options=table_options)
    table = tested.require_data("Measuring the error")
    if isinstance(rows, pd.DataFrame):
        table = table.set_axis(rows.index)
    # The model knows its classes better than a table that may lack some of them.
    is_known = target is None and outcome_column(model, outputs[0]) in table.columns
    real = _outcomes(model if is_known else tested, outputs, table)
    kept = ~np.isnan(real).any(axis=1)
    if len(outputs) > 1:
        kept &= real.any(axis=1)
    predicted = tested.apply_link(tested.margins(tested.data_cells))[:, outputs]
    is_shared = np.full(len(table), tested is model)
    if tested is not model and model.data is not None:
        is_shared = np.isin(_digests(model, table), _digests(model, model.data))
    if model.output_info[outputs[0]].probability and len(outputs) == 1:
        threshold = 0.5 if threshold is None else float(threshold)
    parts = table[kept], predicted[kept], real[kept], is_shared[kept]
    return Evaluation(model, tuple(outputs), threshold, *parts)


def rival_classes(model: Model, output: int) -> list[int]:
    """The classes of which the likeliest wins, if an output is one of several; or just it."""

    def question(index: int) -> Hashable:
        info = model.output_info[index]
        # Importers number the questions of a model that answers several.
        numbered = re.match(r"label \d+$|target \d+: ", info.name)
        return (info.group, info.column, numbered and numbered[0]) if info.probability else index

    return [index for index in range(len(model.outputs)) if question(index) == question(output)]


def _judged_outputs(model: Model, output: Hashable | None, threshold: Any) -> list[int]:
    if not isinstance(model, Model):
        raise DataError(f"Expected a model from ee.load, not {type(model).__name__}.")
    classes = rival_classes(model, 0)
    if output is None and threshold is None and len(classes) == len(model.outputs):
        return classes
    index = model.output_index(output)
    if threshold is not None:
        if not model.output_info[index].probability:
            raise DataError(f"{model.outputs[index]!r} is not a chance; leave out the threshold.")
        if not (hasattr(threshold, "__float__") and 0 <= threshold <= 1):
            raise DataError(f"The threshold must be a chance from 0 to 1, not {threshold!r}.")
    return [index]


def _outcomes(model: Model, outputs: list[int], table: pd.DataFrame) -> Floats:
    columns = [outcomes_of(model, index, table) for index in outputs]
    if all(column is not None for column in columns):
        return np.column_stack(columns)  # type: ignore[arg-type]
    name = outcome_column(model, outputs[0])
    if name in table.columns:
        titles = listing(model.outputs[index] for index in outputs)
        raise DataError(f"The column {name!r} holds no outcomes for {titles}; fill it in.")
    others = [column for column in table.columns if column not in model.names]
    remedy = f"name their column as the target, one of {listing(others)}" if others else None
    raise DataError(
        "The table has no real outcomes to compare the predictions with; "
        f"{remedy or 'add a column of them'}."
    )


def _digests(model: Model, table: pd.DataFrame) -> NDArray[np.uint64]:
    """A number per row, the same for equal inputs even after a trip through a file."""
    with np.errstate(over="ignore"):
        columns = {
            f.name: f.segments(table[f.name])
            if f.levels
            else f.numbers(table[f.name]).astype(np.float32) + np.float32(0)
            for f in model.features
        }
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
