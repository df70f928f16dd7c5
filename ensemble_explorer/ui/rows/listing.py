"""A page of the answer's rows, in which a click opens one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...advice.rows.plans import Plan
from ...advice.rows.policies import Policy
from ...advice.rows.results import RowAdvice
from ...advice.rows.stores import Part
from ...model.ensemble import Model
from ...support.markup import Node, h
from ...wording.phrases import difference
from ...wording.rows import change_texts, notes

PAGE_ROWS = 25
TO_TREAT, EVERY_ROW, BETTER, WORSE = "to treat", "all", "better off", "worse off"
_LOOKS = {"advised": ".good", "already there": ""}


def selections(answer: RowAdvice | Policy, plan: Plan | None) -> dict[str, Any]:
    """The positions of the rows in each list that has any, in that list's order."""
    if isinstance(answer, Policy):
        gain = answer.effects["gain"].to_numpy()
        order = np.argsort(gain, kind="stable")
        lists = {WORSE: order[gain[order] < 0], BETTER: order[gain[order] > 0][::-1]}
        lists["unreadable"] = np.flatnonzero(answer.effects["reason"] != "")
        count = len(gain)
    else:
        verdicts, count = answer.results["verdict"], len(answer.results)
        lists = {TO_TREAT: plan.treated["position"].to_numpy()} if plan else {}
        lists |= {verdict: np.flatnonzero(verdicts == verdict) for verdict in answer.counts}
    return {name: own for name, own in lists.items() if len(own)} | {EVERY_ROW: np.arange(count)}


def name_column(model: Model, rows: pd.DataFrame) -> Any:
    """The first column that tells rows apart, such as a customer's number; or None."""
    others = (name for name in rows if name not in model.names and rows[name].dtype.kind != "f")
    return next((name for name in others if rows[name].head(1_000).is_unique), None)


def listing(answer: RowAdvice | Policy, rows: pd.DataFrame, positions: Any) -> Node:
    """A table of these rows."""
    if isinstance(answer, Policy):
        header, cells = _effects(answer, positions)
    else:
        header, cells = _advice(answer, rows, positions)
    column = name_column(answer.model, rows)
    names = [f"Row {position + 1:,}" for position in positions]
    if column is not None:
        names = list(map(str, rows[column].iloc[positions]))
    lines = [
        h(
            "tr",
            h("td", h("button.link", h("span.clip", name))),
            own,
            on_click=("open", position),
            key=position,
            title="Open this row",
        )
        for position, name, own in zip(positions.tolist(), names, cells, strict=True)
    ]
    head = h("tr", h("th", "Row" if column is None else str(column)), header)
    return h("table.listing", h("thead", head), h("tbody", lines))


def _advice(advice: RowAdvice, rows: pd.DataFrame, positions: Any) -> tuple[Any, Sequence[Any]]:
    results, show = advice.results.iloc[positions], advice.output_info.format
    texts = change_texts(
        advice.model, Part(rows.iloc[positions], advice.points.iloc[positions], results)
    )
    columns = {"before": ("Now", show), "prediction": ("With advice", show)}
    if "expected" in results:
        columns["expected"] = "Expect", show
    if advice.query.prices:
        columns["cost"] = "Cost", "{:,.2f}".format
    cells, noted = [], notes(advice.model, rows.iloc[positions], results["reason"])
    for text, note, result in zip(texts, noted, results.to_dict("records"), strict=True):
        verdict = result["verdict"]
        badge = h(f"span.badge{_LOOKS.get(verdict, '.warn')}", verdict)
        text = f"Nearest miss: {text}" if text and verdict == "out of reach" else text
        advised = h(
            "td.advice",
            None if verdict == "advised" else [badge, " "],
            text,
            note and h(".small.muted", note),
        )
        cells.append([advised, *(_figure(result[key], form) for key, (_, form) in columns.items())])
    return [h("th", "Advice"), *(h("th.number", name) for name, _ in columns.values())], cells


def _effects(policy: Policy, positions: Any) -> tuple[Any, Sequence[Any]]:
    output, cells = policy.output_info, []
    for before, after, _, reason in policy.effects.iloc[positions].itertuples(index=False):
        change = reason if pd.isna(after) else difference(output, before, after)
        figures = [_figure(value, output.format) for value in (before, after)]
        cells.append([*figures, h("td.number", change)])
    return [h("th.number", name) for name in ("Now", "With the setting", "Change")], cells


def _figure(value: float, form: Any) -> Node:
    return h("td.number", "" if pd.isna(value) else form(value))
