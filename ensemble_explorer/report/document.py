"""Putting the report together: its searches, its sections and its HTML."""

import math
import threading
from collections.abc import Iterable, Sequence
from datetime import date
from html import escape
from typing import Any

import numpy as np

from ..analysis.realism.judge import realism_of
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point
from ..model.scenarios import Scenario, checked_scenarios, unused_name
from ..rules.extraction import extract_rules
from ..search.questions import optimize
from ..search.results import SearchResult
from ..support.errors import ConstraintError, DataError
from ..support.markup import THEME, Node, beside, h, to_html
from ..support.progress import waiting
from ..wording.phrases import counted, mostly_locked
from .advice import Advice, advice_section, summary_table
from .charts import charts
from .comparison import COMPARISON_CSS, Column, column_of, comparison, differing_rows

_COLUMNS_ON_PAPER = 4
_FEW_FEATURES = 16
_MOST_RULE_LISTS = 4
_MOST_ROWS_TRIED = 50

_CAUTION = (
    "A model shows what went together in its data, not what causes what. Changing an input in "
    "the real world may not change the outcome as predicted, so test a change before relying on "
    "it. “Proven” means proven for this model and these limits."
)


def report_text(
    model: Model,
    scenarios: Scenario | Iterable[Scenario] = (),
    *,
    results: Sequence[Any] = (),
    advise: bool = True,
    rules: int = 20,
    title: str | None = None,
    cancel: threading.Event | None = None,
    **search_options: Any,
) -> str:
    """The whole report as HTML; see `write_report`."""
    listed = checked_scenarios(model, scenarios)
    found = _place_results(model, listed, results)
    if not listed:
        limits = Constraints(realistic=model.data is not None)
        listed.append(Scenario("A typical case", model.typical_point(), limits))
    advice = []
    for scenario in listed:
        own = found.get(scenario.name, [])
        if advise and not own and not (cancel and cancel.is_set()):
            own = [_search(model, scenario, cancel=cancel, **search_options)]
        advice.append(own)

    columns = [column_of(model, scenario) for scenario in listed]
    charted = [_charted_output(model, one, own) for one, own in zip(listed, advice, strict=True)]
    shows_all_inputs = len(columns) > 1 and len(model.features) <= _FEW_FEATURES
    title = title or model.name
    body = [
        _heading(model, title),
        h("h2", "In short"),
        summary_table(model, columns, charted, advice),
        h("p.caution", _CAUTION),
        _side_by_side(model, columns),
        (
            _section(model, column, index, own, list_inputs=not shows_all_inputs)
            for column, index, own in zip(columns, charted, advice, strict=True)
        ),
    ]
    lists = ""
    if rules:
        fitted = extract_rules(model, max_rules=rules, cancel=cancel)
        outputs = list(dict.fromkeys(charted))[:_MOST_RULE_LISTS]
        parts = (
            to_html(h("h3", model.output_info[index].quantity)) * (len(model.outputs) > 1)
            + fitted.to_html(model.outputs[index], limit=rules)
            for index in outputs
        )
        lists = f'<section class="rules"><h2>The main rules</h2>{"".join(parts)}</section>'
    styles = THEME + COMPARISON_CSS + beside(__file__, "report.css")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>{escape(title)}</title><style>{styles.replace(':host', ':root')}</style></head>"
        f'<body><main class="root">{to_html(h("div", body))}{lists}</main></body></html>\n'
    )


def _place_results(
    model: Model, scenarios: list[Scenario], results: Sequence[Any]
) -> dict[str, list[Advice]]:
    """Each result under the scenario that it started from, which is added if there is none."""
    placed: dict[str, list[Advice]] = {}
    for result in results:
        if not isinstance(result, SearchResult) or result.model.fingerprint != model.fingerprint:
            raise DataError("Give as results what optimize or counterfactual found for this model.")
        name = row_name(model, result.start) or "Starting point"
        name = unused_name(name, (scenario.name for scenario in scenarios))
        start = Scenario(name, result.start, result.limits, result.output).checked(model)
        same = (one for one in scenarios if (one.point, one.limits) == (start.point, start.limits))
        if (owner := next(same, start)) is start:
            scenarios.append(start)
        placed.setdefault(owner.name, []).append(result)
    return placed


def row_name(model: Model, point: Point) -> str | None:
    """Such as "Row 12", if the point is that row of the data and no other."""
    if model.data is None:
        return None
    alike = np.flatnonzero((model.data_cells == model.cell(point)).all(axis=1))
    rows = [row for row in alike[:_MOST_ROWS_TRIED].tolist() if model.row(row) == point]
    return f"Row {rows[0] + 1:,}" if len(rows) == 1 else None


def _search(model: Model, scenario: Scenario, **options: Any) -> Advice:
    output = model.outputs[_charted_output(model, scenario, [])]
    seconds = options.get("time_limit") or math.inf
    try:
        with waiting("Searching") as advance:
            return optimize(
                model,
                scenario.limits,
                goal=scenario.goal,
                output=output,
                start=scenario.point,
                progress=lambda now: advance(min(now.seconds / seconds, 1)),
                **options,
            )
    except ConstraintError as error:  # One impossible scenario must not cost the whole report.
        return str(error)


def _charted_output(model: Model, scenario: Scenario, advice: list[Advice]) -> int:
    """The output that was searched or chosen; otherwise the likeliest class, or the first."""
    searched = (result.output for result in advice if not isinstance(result, str))
    if (name := next(searched, scenario.output)) is not None:
        return model.output_index(name)
    is_classifier = all(output.probability for output in model.output_info)
    return int(model.predict(scenario.point).argmax()) if is_classifier else 0


def _heading(model: Model, title: str) -> Node:
    today = date.today()
    facts = [
        f"{today.day} {today:%B %Y}",
        f"{'A model' if title == model.name else model.name + ', a model'} of "
        f"{counted(model.n_trees, 'tree')} and {counted(len(model.features), 'input')}",
    ]
    if model.data is not None:
        facts.append(f"{counted(len(model.data), 'row')} of real data")
    return h(
        "header",
        h("h1", title),
        h("p.muted", " · ".join(facts)),
        bool(model.notes) and h("p.muted.small", " ".join(model.notes)),
    )


def _side_by_side(model: Model, columns: list[Column]) -> Node | None:
    if len(columns) < 2:
        return None
    is_wide = len(model.features) > _FEW_FEATURES
    rows = differing_rows(columns) if is_wide else range(len(model.features))
    step = _COLUMNS_ON_PAPER - 1  # The first scenario is in every table.
    groups = ([columns[0], *columns[at : at + step]] for at in range(1, len(columns), step))
    note = f"Shaded values and differences are against “{columns[0].scenario.name}”."
    return h(
        "section",
        h("h2", "Side by side"),
        h("p.muted.small", note, is_wide and " Inputs that are the same in all are left out."),
        (comparison(model, group, [one.scenario.name for one in group], rows) for group in groups),
    )


def _section(
    model: Model, column: Column, index: int, advice: list[Advice], *, list_inputs: bool
) -> Node:
    scenario, output = column.scenario, model.output_info[index]
    pairs = list(zip(model.features, column.entries, strict=True))
    locks = [f"{feature.title} at {entry.value}" for feature, entry in pairs if entry.is_locked]
    if mostly_locked(len(locks), len(pairs)):
        free = ", ".join(feature.title for feature, entry in pairs if not entry.is_locked)
        locks = [f"every input but {free}" if free else "every input"]
    limits = [f"{feature.title} {entry.limits}" for feature, entry in pairs if entry.limits]
    limits += column.other_limits
    doubts = [] if model.data is None else realism_of(model).objections(scenario.point)
    changes = next((one.changes for one in advice if not isinstance(one, str)), ())
    values = (h("li", h("span.muted", f.title), h("span", entry.value)) for f, entry in pairs)
    return h(
        "section.scenario",
        h("h2", scenario.name),
        h("p.lead", f"{output.quantity}: ", h("b", output.format(column.predictions[index]))),
        bool(doubts) and h("p.doubt", "This case is unlike the real data. ", " ".join(doubts)),
        bool(locks) and h("p", h("b", "Locked: "), "; ".join(locks), "."),
        bool(limits) and h("p", h("b", "Limits: "), "; ".join(limits), "."),
        (advice_section(model, one) for one in advice),
        h("h3", "What each input does here"),
        charts(model, scenario, index, {change.feature: change.after for change in changes}),
        list_inputs and [h("h3", "All inputs"), h("ul.values.small", values)],
    )
