"""Scenarios side by side, for the page and the report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.query import Query
from ..model.scenarios import Scenario
from ..support.icons import icon
from ..support.markup import Node, beside, h
from ..support.numbers import Floats
from ..wording.limits import bounds_text, free_text
from ..wording.phrases import counted, difference, limit_phrases
from ..wording.searches import question

COMPARISON_CSS = beside(__file__, "comparison.css")

_MOST_ROWS = 100
_MOST_OUTPUTS = 12


@dataclass(frozen=True)
class Entry:
    """One feature in one scenario, as text."""

    value: str
    is_locked: bool
    limits: str


@dataclass(frozen=True, eq=False)
class Column:
    """A scenario, scored and put in words."""

    scenario: Scenario
    predictions: Floats
    entries: tuple[Entry, ...]
    other_limits: list[str]
    question: str


def column_of(model: Model, scenario: Scenario) -> Column:
    """Prepare a scenario that fits the model."""
    limits = scenario.limits
    entries = (
        Entry(
            feature.with_unit(scenario.point[feature.name]),
            feature.name in limits.locked,
            ", ".join(limit_phrases(limits, feature)),
        )
        for feature in model.features
    )
    predictions = model.predict(scenario.point).ravel()
    asked = _question(model, scenario.query)
    return Column(scenario, predictions, tuple(entries), _other_limits(model, limits), asked)


def _question(model: Model, query: Query) -> str:
    """Empty for the highest prediction, which is also what a scenario asks if nobody has said."""
    if query.goal == "max" and not (query.has_target or query.objective or query.against):
        return ""
    output = model.outputs[0] if query.output is None else query.output
    return question(model, replace(query, output=output).checked(model))


def _other_limits(model: Model, limits: Constraints) -> list[str]:
    phrases = list(limits.relations)
    for name, ends in limits.outputs.items():
        output = model.output_info[model.output_index(name)]
        phrases.append(f"{output.quantity} {bounds_text(output, ends)}")
    if limits.free is not None:
        phrases.append(free_text(model, limits))
    if limits.max_changes is not None:
        phrases.append(f"at most {counted(limits.max_changes, 'change')}")
    if limits.realistic:
        phrases.append("only settings like the real rows")
    return phrases


def differing_rows(columns: Sequence[Column]) -> list[int]:
    """The features in which any two scenarios differ, by value, lock or limit."""
    rows = zip(*(column.entries for column in columns), strict=True)
    return [index for index, entries in enumerate(rows) if len(set(entries)) > 1]


def comparison(
    model: Model, columns: Sequence[Column], heads: Sequence[Any], rows: Sequence[int]
) -> Node:
    """A table with some features' rows. Differences are from the first column."""
    first = columns[0]

    def prediction(column: Column, index: int) -> Node:
        output, value = model.output_info[index], column.predictions[index]
        change = column is not first and difference(output, first.predictions[index], value)
        return h("td", h("b", output.format(value)), change and h("div.small", change))

    def entry(column: Column, index: int) -> Node:
        own = column.entries[index]
        return h(
            "td" if own.value == first.entries[index].value else "td.differs",
            own.value,
            own.is_locked and h("span.locked", icon("lock"), role="img", aria_label="locked"),
            own.limits and h("div.small.muted", own.limits),
        )

    def line(selector: str, title: str, cells: Any) -> Node:
        return h(selector, h("th", title, scope="row"), cells)

    others = [h("td.small", (h("div", text) for text in c.other_limits)) for c in columns]
    left_out = len(rows) - _MOST_ROWS
    return h(
        "table.comparison",
        h("thead", h("tr", h("td"), (h("th", head, scope="col") for head in heads))),
        h(
            "tbody",
            (
                line("tr.outcome", output.quantity, (prediction(c, index) for c in columns))
                for index, output in enumerate(model.output_info[:_MOST_OUTPUTS])
            ),
            (
                line("tr", model.features[index].title, (entry(c, index) for c in columns))
                for index in rows[:_MOST_ROWS]
            ),
            left_out > 0 and line("tr", f"and {counted(left_out, 'more input')}", ()),
            any(column.other_limits for column in columns) and line("tr", "Other limits", others),
            any(column.question for column in columns)
            and line("tr", "Question", (h("td.small", column.question) for column in columns)),
        ),
    )
