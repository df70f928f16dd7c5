"""The advice for a table, and what a team does with it."""

import os
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...data.spreadsheets import save_sheets
from ...model.ensemble import Model
from ...model.outputs import Output
from ...model.query import Query
from ...support.accounts import Account, Accounted, plain
from ...support.errors import DataError
from ..recommending import Recommendation, recommended
from .advisers import Adviser
from .blocks import VERDICTS
from .plans import Plan, ranked, worths_in
from .reading import read_starts
from .stores import Part, Store


@dataclass(frozen=True, eq=False, repr=False)
class RowAdvice(Accounted):
    """Advice for each row of a table.

    Attributes
    ----------
    points : DataFrame
        With the rows' index: each feature's advised value. For a row out of reach it is the
        nearest miss, and for a row without an answer it is missing.
    results : DataFrame
        With the same index: ``status``, the prediction ``before`` and the advised ``prediction``,
        the number of ``changes``, their ``cost``, the ``gain`` towards the goal, the ``verdict``
        in words, and the ``reason`` why a row has no answer. With real outcomes, also
        ``expected_before``, ``expected``, its ``low`` and ``high``, and ``expected_gain``.

    For a streamed table, both are Dask DataFrames.

    Examples
    --------
    >>> model = ee.demo()
    >>> advice = ee.advise_rows(model, model.data.head(9), at_least=45)
    >>> advice.totals["rows"], list(advice.common_changes.columns)
    (9, ['feature', 'change', 'rows', 'mean_move'])
    """

    adviser: Adviser
    store: Store
    seconds: float = 0.0

    @property
    def model(self) -> Model:
        return self.adviser.model

    @property
    def query(self) -> Query:
        """What was asked; each row is the start in its turn."""
        return self.adviser.query

    @property
    def output_info(self) -> Output:
        return self.model.output_info[self.model.output_index(self.query.output)]

    @cached_property
    def results(self) -> Any:
        return self.store.frame("results")

    @cached_property
    def points(self) -> Any:
        points, rows = self.store.frame("points"), next(self.store.each("rows"))
        if not self.store.is_streamed:
            for name in points.columns.intersection(rows.columns):
                points[name] = _as_kind(points[name], rows[name].dtype)
        return points

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many rows have each verdict."""
        counts: Any = sum(
            results["verdict"].value_counts() for results in self.store.each("results")
        )
        return {verdict: int(counts[verdict]) for verdict in VERDICTS.categories}

    @cached_property
    def totals(self) -> dict[str, float]:
        """``rows``, the `counts`, and for the advised rows their mean ``before`` and ``prediction``
        and their summed ``gain`` and ``cost``; with real outcomes, the expected ones too."""
        sums: Any = sum(
            results[results["verdict"] == "advised"].select_dtypes(float).sum()
            for results in self.store.each("results")
        )
        count, totals = (
            self.counts["advised"] or np.nan,
            dict(sums.drop(["low", "high"], errors="ignore").items()),
        )
        for key in totals.keys() & {"before", "prediction", "expected_before", "expected"}:
            totals[key] /= count
        totals["cost"] = totals["cost"] if self.query.prices else np.nan
        return {"rows": sum(self.counts.values()), **self.counts, **totals}

    @cached_property
    def common_changes(self) -> pd.DataFrame:
        """The changes for the advised rows, commonest first.

        ``change`` is "raise", "lower", or "to" and a label. ``mean_move`` is NaN for labels.
        """
        tallies = []
        for part in self.store:
            moves = changes_in(self.model, part)
            moves = moves[(part.results["verdict"] == "advised").to_numpy()[moves["row"]]]
            tallies.append(moves.groupby(["feature", "change"])["move"].agg(["size", "sum"]))
        tally = pd.concat(tallies).groupby(level=[0, 1]).sum()
        means = (tally["sum"] / tally["size"]).where(tally["sum"] != 0)
        table = pd.DataFrame({"rows": tally["size"], "mean_move": means}).reset_index()
        return table.sort_values("rows", ascending=False, kind="stable", ignore_index=True)

    def plan(self, budget: float | None = None, *, worth: Hashable | None = None) -> Plan:
        """Rank the rows by gain per unit of cost, and choose those that a budget pays for.

        The gain is the expected one where the model has real outcomes. A row out of reach is
        never chosen.

        Parameters
        ----------
        budget : float, optional
            In the prices' unit or, without prices, a number of rows.
        worth : column, optional
            Multiplies each row's gain: a customer's yearly spending, say.
        """
        candidates, first, is_expected = [], 0, False
        for results, rows in zip(self.store.each("results"), self.store.each("rows"), strict=True):
            is_expected = "expected_gain" in results
            gain = results["expected_gain" if is_expected else "gain"].to_numpy() * worths_in(
                rows, worth
            )
            cost = results["cost"].to_numpy() if self.query.prices else 1.0
            columns = {"position": first + np.arange(len(gain)), "cost": cost, "gain": gain}
            is_usable = (results["changes"] > 0) & (results["status"] != "infeasible")
            candidates.append(
                pd.DataFrame(columns, results.index)[is_usable.to_numpy() & (gain > 0)]
            )
            first += len(results)
        order, name = ranked(pd.concat(candidates), budget), None if worth is None else str(worth)
        return Plan(order, budget, self.output_info, bool(self.query.prices), is_expected, name)

    def explain(self, position: int) -> Recommendation:
        """One row's advice in full, as `recommend` gives it. Rows are counted from 0."""
        first = 0
        for rows in self.store.each("rows"):
            if first <= position < first + len(rows):
                starts = read_starts(self.model, rows.iloc[[position - first]])
                if starts.faults[0]:
                    raise DataError(starts.faults[0])
                query = self.adviser.query_at(starts.point(self.model, 0))
                return recommended(self.model, query, time_limit=self.adviser.row_seconds)
            first += len(rows)
        raise DataError(f"There is no row {position}; choose from 0 to {first - 1}.")

    def to_frame(self, plan: Plan | None = None) -> pd.DataFrame:
        """The user's table, with the advice in words and figures in further columns."""
        from ...wording.row_sheets import advice_sheets

        return pd.concat(next(advice_sheets(self, plan)).blocks)

    def save(self, path: str | os.PathLike[str], plan: Plan | None = None) -> None:
        """Write `to_frame` as .xlsx, .csv or .parquet. A workbook also sums it up."""
        from ...wording.row_sheets import advice_sheets

        save_sheets(path, advice_sheets(self, plan))

    def account(self) -> Account:
        from ...wording.rows import advice_account

        return advice_account(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON: the totals and the commonest changes, without the rows."""
        changes = self.common_changes.to_dict("records")
        return plain({**self.totals, "common_changes": changes, "seconds": self.seconds})


def changes_in(model: Model, part: Part) -> pd.DataFrame:
    """A part's changes: the ``row``'s position, feature, before, after, change and move."""
    rows = np.flatnonzero(part.results["changes"] > 0)
    # With no row to go by, a table's derived columns could not be made.
    starts = read_starts(model, part.rows.iloc[rows] if len(rows) else part.points.iloc[:0])
    found = []
    for feature in model.features:
        before = starts.values[feature.name]
        after = part.points[feature.name].iloc[rows].to_numpy(before.dtype)
        moved = (before != after) & ~(pd.isna(before) & pd.isna(after))
        before, after = before[moved], after[moved]
        is_label = bool(feature.levels or feature.value_labels)
        move = np.full(len(after), np.nan) if is_label else after - before
        change = np.where(move > 0, "raise", "lower").astype(object)
        for place in np.flatnonzero(np.isnan(move)).tolist():
            change[place] = f"to {feature.format(after.item(place))}" if is_label else "set"
        values = {"before": before.astype(object), "after": after.astype(object)}
        columns = {"row": rows[moved], "feature": feature.name, **values}
        found.append(pd.DataFrame(columns | {"change": change, "move": move}))
    return pd.concat(found, ignore_index=True).sort_values("row", kind="stable")


def _as_kind(column: pd.Series, kind: Any) -> pd.Series:
    """A column in the kind that the user's had, if that changes no value."""
    if isinstance(kind, pd.CategoricalDtype) and isinstance(column.dtype, pd.CategoricalDtype):
        added = column.cat.remove_unused_categories().cat.categories.difference(kind.categories)
        return column.cat.set_categories([*kind.categories, *added], kind.ordered)
    # Numbers that came as text, or among words, stay numbers.
    if column.dtype.kind != "f" or kind.kind in "biuf":
        with suppress(TypeError, ValueError):
            cast = column.astype(kind)
            return cast if cast.astype(column.dtype).equals(column) else column
    return column
