"""An answer, and how sure it is, on paper. The words come from wording/."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..advice.spread import spread
from ..advice.trade_offs import Front
from ..model.ensemble import Model
from ..model.query import Query
from ..plots.trade_offs import front_figure
from ..search.results import SearchResult
from ..support.markup import Node, h
from ..wording import trade_offs
from ..wording.phrases import counted
from ..wording.results import Row, Told, expectation_sentence, told, told_on_front
from ..wording.searches import Verdict, amount, objective_text, question, spread_sentences, subject

_FEW_CHANGES = 3
_SPREAD_SECONDS = 3.0
_FRONT_ROWS, _FRONT_COLUMNS = 12, 11
_IMPOSSIBLE = Verdict("Limits cannot be met", "warn")
_COLUMNS = ("Input", "Now", "Change to", "Contributes", "Same result for", "Cost")


class Advice(NamedTuple):
    """A checked query, and its answer or the sentence that says why there is none.

    Beside a recommendation, ``other`` is the model's own best. Beside a trade-off, it is the point
    that was chosen.
    """

    query: Query
    found: SearchResult | Front | str
    other: SearchResult | None = None


def badge(verdict: Verdict) -> Node:
    """A verdict in its colour."""
    return h(f"span.badge.{verdict.tone}", verdict.text)


def figures(words: Told, *, with_now: bool = True) -> list[Node]:
    """A result's numbers, large among their words."""
    return [
        h(
            "p.figure",
            [f"{one.lead} ", h("b", one.value), ", " if one.range else " "],
            h("span", f"{one.range} {one.now * with_now}".strip()),
        )
        for one in words.figures
    ]


def in_brief(advice: Advice) -> list[Any]:
    """An answer in a table's cell."""
    found = advice.found
    if isinstance(found, str):
        return [badge(_IMPOSSIBLE)]
    if isinstance(found, Front):
        return [trade_offs.sentences(found)[0], h("div", badge(trade_offs.verdict(found)))]
    words = told(found)
    changes = ", ".join(f"{row.title} to {row.after}" for row in words.rows)
    changes = counted(len(words.rows), "change") if len(words.rows) > _FEW_CHANGES else changes
    is_doubtful = found.point and (found.realistic is False or found.beyond_outcomes)
    care = bool(is_doubtful) and badge(Verdict("Treat with care", "warn"))
    listed = changes and h("p.small.muted", changes)
    return [figures(words, with_now=False), listed, badge(words.verdict), care]


def advice_section(model: Model, advice: Advice, conditions: Any) -> list[Any]:
    """The question with its ``conditions``, the answer, and what to change."""
    found, asked = advice.found, h("p.question", f"{question(model, advice.query)}.")
    parts: list[Any] = [h("h3", "The question"), asked, conditions, h("h3", "The answer")]
    if isinstance(found, str):
        return [*parts, h("p", badge(_IMPOSSIBLE), found)]
    if isinstance(found, Front):
        return parts + _front(found, advice.other)
    parts += _answer(told(found), found, badge(told(found).verdict))
    return parts + ([_models_best(advice.other)] if advice.other else [])


def _answer(words: Told, found: SearchResult, verdict: Node | None) -> list[Any]:
    expectation = found.query.basis == "model" and expectation_sentence(found)
    return [
        h(".answer", h(".grow", figures(words), expectation and h("p", expectation)), verdict),
        _changes(words.rows),
        bool(words.sentences) and h("p", " ".join(words.sentences)),
        _when_off(found),
        bool(words.cautions) and h("p.doubt", " ".join(words.cautions)),
    ]


def _when_off(found: SearchResult) -> Node | None:
    """The worst and best case of an answer's point, if there are tolerances."""
    query = found.query
    if not (found.point and query.tolerances):
        return None
    low, high = query.at_least, query.at_most
    if not query.has_target:
        low, high = query.limits.outputs.get(found.output, (None, None))
    asked: dict[str, Any] = {"at_least": low, "at_most": high, "output": found.output}
    seen = spread(found.model, found.point, query.tolerances, time_limit=_SPREAD_SECONDS, **asked)
    return h("p", " ".join(spread_sentences(found.output_info, seen, (low, high))[1:]))


def _changes(rows: Sequence[Row]) -> Node | None:
    lines = [
        (row.title, row.before, h("b", row.after), row.effect, row.leeway, row.price)
        for row in rows
    ]
    used = [place for place in range(len(_COLUMNS)) if any(line[place] for line in lines)]
    table = [[line[place] for place in used] for line in (_COLUMNS, *lines)]
    return _table("changes", table) if rows else None


def _table(kind: str, table: Sequence[Sequence[Any]]) -> Node:
    header, *rows = table
    body = (h("tr", (h("td", cell) for cell in row)) for row in rows)
    heads = h("tr", (h("th", cell) for cell in header))
    return h(f"table.{kind}", h("thead", heads), h("tbody", body))


def _models_best(found: SearchResult) -> Node:
    """For comparison: what the model alone would advise, and what would really come of that."""
    model, query = found.model, found.query
    outcome = f"a prediction of {found.output_info.format(found.prediction)}"
    if query.objective:
        value = objective_text(model, query, found.objective)
        outcome = f"{subject(model, query.objective)} {value} and {outcome}"
    elif found.cost:
        outcome += f", at a cost of {amount(found.cost)}"
    best = "proved best" if found.status == "optimal" else "best so far"
    takes = f"takes {counted(len(found.changes), 'change')}, for {outcome}"
    said = f"For comparison, the model's own {best} {takes}. {expectation_sentence(found)}"
    return h("p.muted.small", said)


def _front(front: Front, chosen: SearchResult | None) -> list[Any]:
    parts: list[Any] = [h("p", badge(trade_offs.verdict(front)), front.summary())]
    if front:
        place = front.results.index(chosen) if chosen else None
        table = trade_offs.front_table(front, _FRONT_ROWS)
        # On paper, a wide table keeps only the goals and what is expected.
        kept = None if len(table[0]) <= _FRONT_COLUMNS else 2 + (front.query.basis == "data")
        parts += [front_figure(front, 600, 200, place), _table("points", [r[:kept] for r in table])]
    if chosen:
        parts += [h("h3", "The chosen point"), _answer(told_on_front(front, chosen), chosen, None)]
    return parts
