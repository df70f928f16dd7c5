"""The spreadsheets of advice and of a policy: the user's own table, with further columns."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..advice.rows.plans import Plan
from ..advice.rows.policies import Policy
from ..advice.rows.results import RowAdvice, changes_in
from ..advice.rows.stores import Part
from ..data.spreadsheets import Sheet
from ..model.outputs import Output
from . import policies
from .rows import (
    CHANGE_HEADER,
    aim,
    change_texts,
    common_change_rows,
    notes,
    plan_sentences,
    sentences,
)

_PREDICTIONS = {
    "before": "Predicted now",
    "prediction": "Predicted with advice",
    "expected_before": "Expected now",
    "expected": "Expected with advice",
    "low": "Expected, low",
    "high": "Expected, high",
}
_MONEY = "#,##0.00"
_CAVEAT = (
    "Predictions are the model's. Advice holds only if changing an input has the effect that it "
    "is associated with in the data, so try it on a few rows first."
)


def advice_sheets(advice: RowAdvice, plan: Plan | None) -> Iterator[Sheet]:
    """Every row in its order; with a plan, the rows to treat in theirs; and a summary."""
    layout = _Layout(advice, plan)
    yield Sheet("Advice", layout.blocks(), layout.formats, layout.names.values())
    if plan is not None and not plan.treated.empty:
        yield Sheet("To treat", [layout.treated(plan)], layout.formats, layout.names.values())
    said = [f"Goal: {aim(advice.query, advice.output_info)}.", *sentences(advice)]
    said += [*(plan_sentences(plan) if plan else ()), _CAVEAT]
    yield Sheet("Summary", [pd.DataFrame({"Summary": said})], ours=["Summary"])
    if rows := common_change_rows(advice):
        changes = pd.DataFrame(rows, columns=CHANGE_HEADER)
        yield Sheet("Common changes", [changes.assign(Rows=advice.common_changes["rows"])])


def policy_sheets(policy: Policy, rows: pd.DataFrame) -> Iterator[Sheet]:
    """Every row with what the policy does to it, the setting, and a summary."""
    ours = policy.effects.set_axis(
        ["Predicted now", "Predicted with policy", "Gain", "Note"], axis=1
    )
    names = _free_names(ours.columns, rows.columns)
    formats = dict.fromkeys(list(names.values())[:3], _number_format(policy.output_info))
    yield Sheet("Rows", [_beside(rows, ours.rename(columns=names))], formats, names.values())
    header, settings = policies.policy_table(policy)
    yield Sheet("Policy", [pd.DataFrame(settings, columns=header)])
    said = [*policies.sentences(policy), _CAVEAT]
    yield Sheet("Summary", [pd.DataFrame({"Summary": said})], ours=["Summary"])


class _Layout:
    """The columns that follow the user's, which are the same in every block."""

    def __init__(self, advice: RowAdvice, plan: Plan | None) -> None:
        self._advice, self._plan, model = advice, plan, advice.model
        first = next(iter(advice.store))
        changed = {name for part in advice.store for name in changes_in(model, part)["feature"]}
        self._features = [f for f in model.features if f.name in changed]
        self._predictions = {k: v for k, v in _PREDICTIONS.items() if k in first.results}
        wanted = ["Verdict", "Advice", *(["Treat", "Priority"] if plan else [])]
        wanted += ["Cost"] * bool(advice.query.prices) + list(self._predictions.values())
        wanted += [*(f"Advised {feature.name}" for feature in self._features), "Note"]
        self.names = _free_names(wanted, first.rows.columns)
        formats = dict.fromkeys(self._predictions.values(), _number_format(advice.output_info))
        self.formats = {
            self.names.get(k, k): v
            for k, v in (formats | {"Cost": _MONEY}).items()
            if k in self.names
        }

    def blocks(self) -> Iterator[pd.DataFrame]:
        first = 0
        for part in self._advice.store:
            yield self._block(part, first + np.arange(len(part.rows)))
            first += len(part.rows)

    def treated(self, plan: Plan) -> pd.DataFrame:
        """The rows to treat, best first, with what to do ahead of the user's columns."""
        names = self.names
        rows = pd.concat(block[block[names["Treat"]]] for block in self.blocks())
        leading = [names[key] for key in ("Priority", "Advice", "Cost") if key in names]
        rest = ~rows.columns.isin([*leading, *(names[key] for key in ("Treat", "Verdict", "Note"))])
        return _beside(rows[leading], rows.loc[:, rest]).sort_values(names["Priority"])

    def _block(self, part: Part, positions: Any) -> pd.DataFrame:
        results, changes = part.results, changes_in(self._advice.model, part)
        texts = pd.Series(change_texts(self._advice.model, part, changes), dtype="str")
        is_miss = (results["status"] == "infeasible").to_numpy() & (texts != "")
        columns: dict[str, Any] = {
            "Verdict": results["verdict"].astype("str").array,
            "Advice": texts.mask(is_miss, "Nearest miss: " + texts).array,
            "Cost": results["cost"].array,
            "Note": pd.array(notes(self._advice.model, part.rows, results["reason"]), dtype="str"),
        }
        if self._plan:
            order = self._plan.order
            ranks = pd.DataFrame(
                {"rank": np.arange(1, len(order) + 1), "treat": order["treat"].array}
            )
            ranks = ranks.set_axis(order["position"].array).reindex(positions)
            columns["Priority"] = ranks["rank"].astype("Int64").array
            columns["Treat"] = ranks["treat"].eq(True).to_numpy()
        columns |= {name: results[key].array for key, name in self._predictions.items()}
        for feature in self._features:
            is_changed = np.isin(
                np.arange(len(results)), changes["row"][changes["feature"] == feature.name]
            )
            columns[f"Advised {feature.name}"] = part.points[feature.name].where(is_changed).array
        ours = pd.DataFrame({name: columns[key] for key, name in self.names.items()})
        return _beside(part.rows, ours)


def _beside(rows: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """The user's columns and then ours. A named index, such as a customer's number, leads."""
    is_named = any(name is not None and name not in rows for name in rows.index.names)
    theirs = rows.reset_index(drop=not is_named, allow_duplicates=True)
    return pd.concat([theirs, ours.reset_index(drop=True)], axis=1).set_axis(
        rows.index.set_names([None] * rows.index.nlevels)
    )


def _free_names(wanted: Iterable[str], taken: Iterable[Any]) -> dict[str, str]:
    """A name for each of our columns that none of the user's has, in any case."""
    used, names = {str(name).casefold() for name in taken}, {}
    for name in wanted:
        tries = (
            name if number == 1 else f"{name} ({number})" for number in range(1, len(used) + 2)
        )
        names[name] = next(one for one in tries if one.casefold() not in used)
    return names


def _number_format(output: Output) -> str:
    return "0.0%" if output.probability else "#,##0.00##"
