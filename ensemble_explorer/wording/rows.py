"""The advice for a table in plain sentences and table rows."""

import numpy as np
import pandas as pd

from ..advice.rows.plans import Plan
from ..advice.rows.results import RowAdvice, changes_in
from ..advice.rows.stores import Part
from ..model.ensemble import Model
from ..model.outputs import Output
from ..model.query import Query
from ..support.accounts import Account, Table
from ..support.numbers import format_number
from .limits import bounds_text
from .phrases import counted

_VERDICTS = {
    "advised": "advice for {}",
    "already there": "{} already there",
    "out of reach": "{} out of reach",
    "out of time": "{} out of time",
    "stopped": "{} not reached before the run was stopped",
    "unreadable": "{} unreadable",
}
_MOST_CHANGES = 8
CHANGE_HEADER = ["Change", "Rows", "Average size"]


def money(amount: float) -> str:
    """A price, to the cent unless it is whole or tiny."""
    if 0 < abs(amount) < 0.1:
        return format_number(amount, 2)
    return f"{amount:,.2f}".removesuffix(".00")


def quantity(output: Output) -> str:
    """What the number is, within a sentence."""
    return f"chance of {output.title}" if output.probability else output.title


def aim(query: Query, output: Output) -> str:
    """Such as "Chance of churn at most 30.0%"."""
    target = bounds_text(output, (query.at_least, query.at_most))
    extreme = f"as {'high' if query.goal == 'max' else 'low'} as possible"
    if query.objective:
        return (
            f"{query.objective} {extreme}"
            + f", with {quantity(output)} {target}" * query.has_target
        )
    return f"{output.quantity} {target if query.has_target else extreme}"


def sentences(advice: RowAdvice) -> list[str]:
    """The verdicts, what the advice brings and costs, and the commonest change."""
    totals, output = advice.totals, advice.output_info
    counts = [text.format(f"{totals[key]:,}") for key, text in _VERDICTS.items() if totals[key]]
    if not counts:
        return ["The table has no rows."]
    said = [f"Of {counted(int(totals['rows']), 'row')}: {', '.join(counts)}."]
    if not totals["advised"]:
        return said
    before, after = (output.format(totals[key]) for key in ("before", "prediction"))
    cost = f", at a total cost of {money(totals['cost'])}" if advice.query.prices else ""
    said.append(
        f"For the advised rows, that takes the average predicted {quantity(output)} "
        f"from {before} to {after}{cost}."
    )
    if "expected" in totals:
        before, after = (output.format(totals[key]) for key in ("expected_before", "expected"))
        said.append(f"Going by the real outcomes, expect {after} instead of {before}.")
    for change, rows, _ in common_change_rows(advice)[:1]:
        said.append(f"The commonest change, for {rows}: {change}.")
    return said


def common_change_rows(advice: RowAdvice) -> list[list[str]]:
    """For each kind of change: what it is, for how many rows, and its average size."""
    rows = []
    for name, change, count, move in advice.common_changes.itertuples(index=False):
        feature = advice.model.feature(name)
        text = f"{change.capitalize()} {feature.title}"
        if change.startswith("to "):
            text = f"Change {feature.title} {change}"
        size = "" if pd.isna(move) else f"{format_number(abs(move), 3)} {feature.unit}".rstrip()
        rows.append([text, f"{count:,}", size])
    return rows


def change_texts(model: Model, part: Part, changes: pd.DataFrame | None = None) -> list[str]:
    """For each row of a part, such as "Price: 80 → 72 €; Plan: Basic → Gold"."""
    changes = changes_in(model, part) if changes is None else changes
    texts = [""] * len(part.results)
    for row, name, before, after, *_ in changes.itertuples(index=False):
        feature = model.feature(name)
        text = f"{feature.title}: {feature.format(before)} → {feature.with_unit(after)}"
        texts[row] += f"; {text}" if texts[row] else text
    return texts


def notes(model: Model, rows: pd.DataFrame, reasons: pd.Series) -> list[str]:
    """For each row, why it has no answer, or else a label of its that the model never saw."""
    texts = reasons.tolist()
    for feature in model.features:
        if feature.levels and feature.accepts_unseen and feature.name in rows:
            column = rows[feature.name]
            for row in np.flatnonzero(~column.isin(feature.levels) & column.notna()).tolist():
                if not texts[row] and feature.is_outside(label := column.iloc[row]):
                    texts[row] = f"The model never saw {label!r} as {feature.title}."
    return texts


def gain_name(plan: Plan) -> str:
    """What a plan's gain is measured in."""
    output, kind = plan.output, "Expected" if plan.is_expected else "Predicted"
    if plan.worth:
        return f"{kind} gain in {plan.worth}" + f" × {output.title}" * (not output.probability)
    unit = "cases" if output.probability else output.unit or output.title
    return f"{kind} gain ({unit})"


def spending_name(plan: Plan) -> str:
    return "Spending" if plan.is_priced else "Rows treated"


def plan_sentences(plan: Plan) -> list[str]:
    """What the budget buys, beside what everything would."""
    if plan.order.empty:
        return ["There is no row that a change would help."]
    count, everything = len(plan.treated), plan.order[["cost", "gain"]].sum()
    if not count:
        cheapest = money(plan.order["cost"].min())
        return [f"The budget pays for no row; the cheapest costs {cheapest}."]
    rows = f"all {counted(count, 'row')} that can be helped"
    if count < len(plan.order):
        rows = f"the best {count:,} of the {len(plan.order):,} rows that can be helped"
    price = f" costs {money(plan.spent)} and" if plan.is_priced else ""
    amount, kind = format_number(plan.gain, 3), "an expected" if plan.is_expected else "a predicted"
    unit = (
        f"in {plan.worth}"
        if plan.worth
        else "cases"
        if plan.output.probability
        else plan.output.unit
    )
    said = [f"Treating {rows}{price} brings {kind} gain of {f'{amount} {unit}'.rstrip()}."]
    if count < len(plan.order):
        share = f"{plan.gain / everything['gain']:.0%} of the possible gain"
        part = (
            f"{plan.spent / everything['cost']:.0%} of the {'cost' if plan.is_priced else 'rows'}"
        )
        said.append(f"That is {share} for {part}.")
    return said


def advice_account(advice: RowAdvice) -> Account:
    rows = common_change_rows(advice)[:_MOST_CHANGES]
    return Account(
        sentences(advice), [Table("Commonest changes", CHANGE_HEADER, rows)] * bool(rows)
    )
