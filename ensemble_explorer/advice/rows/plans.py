"""Whom to treat first, and how far a budget goes."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...model.outputs import Output
from ...support.errors import ConstraintError, DataError, suggestion
from ...support.numbers import Floats


@dataclass(frozen=True, eq=False)
class Plan:
    """The rows that advice helps, by gain per unit of cost, and those that a budget pays for.

    Attributes
    ----------
    order : DataFrame
        With the rows' index, best first: ``position`` in the table, ``cost``, ``gain`` and
        ``treat``. Without prices each row costs 1, so the budget is a number of rows.
    budget : float or None

    Examples
    --------
    >>> rows, limits = ee.demo().data.head(9), ee.Constraints(free=["cement"])
    >>> advice = ee.advise_rows(ee.demo(), rows, limits, at_least=45, prices={"cement": 1})
    >>> plan = advice.plan(budget=200)
    >>> plan.spent <= 200, list(plan.curve.columns)
    (True, ['rows', 'spent', 'gain'])
    """

    order: pd.DataFrame = field(repr=False)
    budget: float | None
    output: Output = field(repr=False)
    is_priced: bool = field(repr=False)
    is_expected: bool = field(repr=False)
    worth: str | None = field(repr=False)

    @property
    def treated(self) -> pd.DataFrame:
        """The part of ``order`` that the budget pays for."""
        return self.order[self.order["treat"]]

    @property
    def spent(self) -> float:
        return math.fsum(self.treated["cost"])

    @property
    def gain(self) -> float:
        return math.fsum(self.treated["gain"])

    @property
    def curve(self) -> pd.DataFrame:
        """The total gain against spending, from nothing to all of ``order``, row by row."""
        spent, gain = (np.append(0, self.order[key].cumsum()) for key in ("cost", "gain"))
        return pd.DataFrame({"rows": np.arange(len(spent)), "spent": spent, "gain": gain})

    def summary(self) -> str:
        """What the budget buys, in plain sentences."""
        from ...wording.rows import plan_sentences

        return " ".join(plan_sentences(self))


def check_budget(budget: Any) -> None:
    if budget is not None and not (hasattr(budget, "__float__") and budget >= 0):
        raise ConstraintError(f"The budget must be a number from 0 up, not {budget!r}.")


def worths_in(rows: pd.DataFrame, column: Hashable | None) -> Floats | float:
    """What multiplies each row's gain. A row without a value is not ranked."""
    if column is None:
        return 1.0
    if column not in rows.columns:
        raise DataError(f"The table has no column {column!r}; {suggestion(column, rows)}")
    numbers = pd.to_numeric(rows[column], errors="coerce")
    if numbers.count() < rows[column].count() / 2:
        raise DataError(f"{column!r} is mostly text; name a column of plain numbers.")
    return numbers.to_numpy(np.float64, na_value=np.nan)


def ranked(candidates: pd.DataFrame, budget: float | None) -> pd.DataFrame:
    """Rows with ``cost`` and ``gain`` above 0, in order, with ``treat`` for those within budget."""
    check_budget(budget)
    cost, gain = candidates["cost"].to_numpy(), candidates["gain"].to_numpy()
    order = np.lexsort((-gain, cost / gain))
    treat = np.ones(len(order), np.bool_)
    if budget is not None:
        treat = _affordable(cost[order], gain[order], budget)
    return candidates.iloc[order].assign(treat=treat)


def _affordable(costs: Floats, gains: Floats, budget: float) -> np.ndarray:
    """Go down the list, and take each row that what is left still pays for."""
    # Prices such as 0.1 add up to a trifle more than they should.
    room, treat = budget * (1 + 1e-12), np.zeros(len(costs), np.bool_)
    left = room
    for row, cost in enumerate(costs.tolist()):
        if cost <= left:
            treat[row], left = True, left - cost
    # One dear row may bring more than all the cheap ones that crowd it out.
    alone = np.where(costs <= room, gains, 0)
    if alone.max(initial=0) > gains[treat].sum():
        return (np.arange(len(costs)) == alone.argmax()) | (costs == 0)
    return treat
