"""Recommended changes and how sure they are, in a client's words."""

from collections.abc import Sequence
from typing import Any

from ..model.ensemble import Model
from ..model.features import Point
from ..model.outputs import Output
from ..search.results import SearchResult
from ..state.changes import changed_features
from ..support.markup import Node, h
from ..wording.phrases import counted, difference, has_room
from .comparison import Column

Advice = SearchResult | str  # Or the sentence that says why there is no result.

_FEW_CHANGES = 3
_IMPOSSIBLE = h("span.badge.warn", "Limits cannot be met")


def summary_table(
    model: Model, columns: Sequence[Column], charted: Sequence[int], advice: Sequence[list[Advice]]
) -> Node:
    """A line for each scenario and each piece of advice on it."""
    lines = []
    for column, index, own in zip(columns, charted, advice, strict=True):
        for result in own or [""]:
            shown = model.output_index(result.output) if isinstance(result, SearchResult) else index
            output = model.output_info[shown]
            cells = [
                h("td", h("b", column.scenario.name)),
                h(
                    "td",
                    output.format(column.predictions[shown]),
                    len(model.outputs) > 1 and h("div.small.muted", output.quantity),
                ),
            ]
            if isinstance(result, SearchResult):
                cells += [
                    h("td", _outcome(result, output)),
                    h("td", _badge(result), _doubt(result)),
                ]
            elif any(advice):
                cells += [h("td.muted", "none"), h("td", bool(result) and _IMPOSSIBLE)]
            lines.append(h("tr", cells))
    now = model.output_info[0].quantity if len(model.outputs) == 1 else "Prediction"
    titles = ["Scenario", now, *["With the advised changes", "Status"] * any(advice)]
    return h("table.summary", h("thead", h("tr", (h("th", t) for t in titles))), h("tbody", lines))


def _outcome(result: SearchResult, output: Output) -> list[Any]:
    if result.point is None:
        return ["none found"]
    return [
        h("b", output.format(result.prediction)),
        " ",
        difference(output, result.start_prediction, result.prediction),
        h("div.small.muted", f"{_aim(result, output)}; {_in_brief(result)}"),
    ]


def _in_brief(result: SearchResult) -> str:
    if not result.changes:
        return "already there"
    if len(result.changes) > _FEW_CHANGES:
        return counted(len(result.changes), "change")
    features = ((result.model.feature(change.feature), change.after) for change in result.changes)
    return ", ".join(f"{one.title} to {one.with_unit(value)}" for one, value in features)


def _doubt(result: SearchResult) -> Node | None:
    if result.beyond_outcomes:
        return h("span.badge.warn", "Beyond every real outcome")
    if result.realistic is False:
        return h("span.badge.warn", "Unlike the real data")
    return None


def _aim(result: SearchResult, output: Output) -> str:
    if result.target is None:
        return "the highest" if result.goal == "max" else "the lowest"
    return f"{'at least' if result.goal == 'max' else 'at most'} {output.format(result.target)}"


def _badge(result: SearchResult) -> Node:
    if result.is_alternative:
        return h("span.badge", "Alternative")
    if result.status == "optimal":
        proven = "Proven best" if result.target is None else "Proven smallest change"
        return h("span.badge.good", proven)
    if result.status == "infeasible":
        return h("span.badge.warn", "Out of reach")
    return h("span.badge", "Best found, not proven")


def advice_section(model: Model, result: Advice) -> list[Any]:
    """One search's answer, with what to change."""
    if isinstance(result, str):
        return [h("h3", "Advice"), h("p", _IMPOSSIBLE, result)]
    output = model.output_info[model.output_index(result.output)]
    subject = f" for {output.title}" if len(model.outputs) > 1 else ""
    return [
        h("h3", f"How to reach {_aim(result, output)}{subject}"),
        h("p", _badge(result), result.summary()),
        result.point is not None
        and (_changes(model, result, result.point) or h("p", "Nothing needs to change.")),
    ]


def _changes(model: Model, result: SearchResult, point: Point) -> Node | None:
    lines = []
    for feature in changed_features(model, result.start, point, result.output):
        leeway = result.leeway[feature.name]
        lines.append(
            h(
                "tr",
                h("td", feature.title),
                h("td", feature.with_unit(result.start[feature.name])),
                h("td", h("b", feature.with_unit(point[feature.name]))),
                h("td.muted", leeway.text if has_room(leeway) else "only this"),
            )
        )
    heads = h("tr", (h("th", t) for t in ("Input", "Now", "Change to", "Same result for")))
    return h("table.changes", h("thead", heads), h("tbody", lines)) if lines else None
