"""Putting the report together: first the advice, then how far to trust it, then the detail."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from html import escape
from typing import Any, Unpack

from ..analysis.realism.judge import realism_of
from ..model.ensemble import Model
from ..model.query import Query, split_title
from ..model.scenarios import Scenario
from ..plots.trade_offs import FRONT_CSS
from ..rules.extraction import extract_rules
from ..rules.ruleset import RuleSet
from ..rules.wording import amount_text, reading, start_text
from ..search.options import RunOptions
from ..search.results import SearchResult
from ..support.markup import THEME, Node, beside, h, to_html
from ..wording.laws import laws_of
from ..wording.limits import settings
from ..wording.phrases import counted, mostly_locked
from ..wording.searches import capitalised, formula_text, question
from .advice import advice_section, in_brief
from .cases import Case, cases_of
from .charts import charts
from .comparison import COMPARISON_CSS, Column, column_of, comparison, differing_rows
from .trust import trust_section

_COLUMNS_ON_PAPER = 4
_FEW_FEATURES = 16
_MOST_RULE_LISTS = 4
_MOST_LAWS = 5

_CAUTION = (
    "The data shows what went together, not what causes what, so test a change before relying on "
    "it. “Probably” means four times in five, for the average outcome. “Proved” means proved for "
    "this model and these limits."
)


def report_text(
    model: Model,
    scenarios: Scenario | Iterable[Scenario] = (),
    *,
    results: Sequence[Any] = (),
    advise: bool = True,
    rules: int = 20,
    title: str | None = None,
    **options: Unpack[RunOptions],
) -> str:
    """The whole report as HTML; see `write_report`."""
    cases = cases_of(model, scenarios, results, advise=advise, options=options)
    columns = [column_of(model, case.scenario) for case in cases]
    pairs, is_one = list(zip(cases, columns, strict=True)), len(cases) == 1
    lists_inputs = is_one or len(model.features) > _FEW_FEATURES
    title, cancel = title or model.name, options.get("cancel")
    body = [
        _heading(model, title),
        not is_one and [h("h2", "In short"), _summary(model, pairs)],
        (_section(model, case, column) for case, column in pairs),
        h("p.caution", _CAUTION),
        trust_section(model, cases[0].output(model), cancel=cancel),
        _side_by_side(model, columns),
        (_detail(model, *pair, is_one=is_one, lists_inputs=lists_inputs) for pair in pairs),
    ]
    lists = ""
    if rules:
        fitted = extract_rules(model, max_rules=rules, cancel=cancel)
        outputs = list(dict.fromkeys(case.output(model) for case in cases))[:_MOST_RULE_LISTS]
        parts = (
            to_html(h("h3", model.output_info[index].quantity)) * (len(model.outputs) > 1)
            + fitted.to_html(model.outputs[index], limit=rules, summary=_how_to_read(fitted, index))
            for index in outputs
        )
        lists = f'<section class="rules"><h2>The main rules</h2>{"".join(parts)}</section>'
    styles = THEME + COMPARISON_CSS + beside(__file__, "report.css") + FRONT_CSS
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>{escape(title)}</title><style>{styles.replace(':host', ':root')}</style></head>"
        f'<body><main class="root">{to_html(h("div", body))}{lists}</main></body></html>\n'
    )


def _how_to_read(rules: RuleSet, index: int) -> str:
    """`RuleSet.summary` without its measures, which a client has no use for."""
    model, seen = rules.model, rules.fidelity.data or rules.fidelity.uniform
    off = amount_text(model.output_info[index], seen.mean[index], 2)
    said = [
        f"These rules sum the model up. Start from {start_text(model, rules.base, index)}, and "
        "apply every rule that is true.",
        *reading(model, [index]),
        "They give exactly its prediction."
        if rules.exact
        else f"They miss its prediction by {off} on average.",
    ]
    return " ".join(filter(None, said))


def _heading(model: Model, title: str) -> Node:
    today = date.today()
    source = "a model" if title == model.name else f"the model “{model.name}”"
    source = f"Based on {source} of {counted(len(model.features), 'input')}"
    if model.data is not None:
        source += f" and on {counted(len(model.data), 'row')} of real data"
    return h(
        "header",
        h("p.kind", "Advice report"),
        h("h1", title),
        h("p.muted", f"{today.day} {today:%B %Y} · {source}"),
        bool(model.notes) and h("p.muted.small", " ".join(model.notes)),
    )


def _summary(model: Model, pairs: Sequence[tuple[Case, Column]]) -> Node:
    """A line for each scenario and each answer about it."""
    lines, is_advised = [], any(case.advice for case, _ in pairs)
    for case, column in pairs:
        for advice in [*case.advice] if case.advice else [None]:
            index = model.output_index(advice.query.output) if advice else case.output(model)
            output = model.output_info[index]
            what = len(model.outputs) > 1 and h("div.small.muted", output.quantity)
            asked = advice and h("div.small.muted", question(model, advice.query))
            cells = [
                [h("b", case.scenario.name), asked],
                [output.format(column.predictions[index]), what],
                *[advice and in_brief(advice)] * is_advised,
            ]
            lines.append(h("tr", (h("td", cell) for cell in cells)))
    titles = ["Scenario", "Predicted", *["With the advice"] * is_advised]
    return h("table.summary", h("thead", h("tr", (h("th", t) for t in titles))), h("tbody", lines))


def _section(model: Model, case: Case, column: Column) -> Node:
    scenario, index = case.scenario, case.output(model)
    output = model.output_info[index]
    doubts = [] if model.data is None else realism_of(model).objections(scenario.point)
    is_moved = scenario.query.start not in (None, scenario.point)
    return h(
        "section.scenario",
        h("h2", scenario.name),
        # An answer has its own figure for now, which goes by the data.
        (is_moved or not case.advice)
        and h(
            "p",
            f"{output.quantity} in this scenario, by the model: ",
            h("b", output.format(column.predictions[index])),
            is_moved and ". Below, “now” is where the question was first asked.",
        ),
        bool(doubts) and h("p.doubt", "This case is unlike the real data. ", " ".join(doubts)),
        not case.advice and _conditions(model, column, scenario.query),
        (advice_section(model, one, _conditions(model, column, one.query)) for one in case.advice),
    )


def _conditions(model: Model, column: Column, query: Query) -> Node:
    """All that an answer depends on besides the question's own sentence."""
    pairs = list(zip(model.features, column.entries, strict=True))
    locks = [f"{feature.title} at {entry.value}" for feature, entry in pairs if entry.is_locked]
    if mostly_locked(len(locks), len(pairs)):
        free = ", ".join(feature.title for feature, entry in pairs if not entry.is_locked)
        locks = [f"every input but {free}" if free else "every input"]
    limits = [f"{feature.title} {entry.limits}" for feature, entry in pairs if entry.limits]
    lines = {
        capitalised(title or "formula"): [formula_text(model, text)]
        for text in (query.objective, query.against and query.against[0])
        if text and text not in (*model.names, *model.outputs)
        for title in [split_title(text, model)[0]]
    }
    lines |= {"Locked": locks, "Limits": limits + column.other_limits, **settings(model, query)}
    if model.data is not None and query.limits.lifted:
        laws = laws_of(model)
        lifted = laws["sentence"][laws["name"].isin(query.limits.lifted)].str.removesuffix(".")
        more = [f"and {len(lifted) - _MOST_LAWS} more"] * (len(lifted) > _MOST_LAWS)
        lines["Set aside, though true of the data"] = [*lifted[:_MOST_LAWS], *more]
    items = (
        h("li", h("b", f"{k}: "), "; ".join(texts), ".") for k, texts in lines.items() if texts
    )
    return h("ul.conditions", items)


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


def _detail(model: Model, case: Case, column: Column, *, is_one: bool, lists_inputs: bool) -> Node:
    scenario = case.scenario
    if case.advice and scenario.query.start is not None:  # "Now" means what it does in the advice.
        scenario = replace(scenario, point=scenario.query.start)
        column = column_of(model, scenario)
    answers = (advice.found for advice in case.advice if isinstance(advice.found, SearchResult))
    advised = {change.feature: change.after for change in next((a.changes for a in answers), ())}
    pairs = zip(model.features, column.entries, strict=True)
    values = (h("li", h("span.muted", f.title), h("span", entry.value)) for f, entry in pairs)
    return h(
        "section.detail",
        h("h2", "What each input does", not is_one and f": {case.scenario.name}"),
        charts(model, scenario, case.output(model), advised),
        lists_inputs and [h("h3", "All inputs, as they are now"), h("ul.values.small", values)],
    )
