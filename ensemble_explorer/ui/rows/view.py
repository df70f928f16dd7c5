"""The view of a whole table: the question, the totals, whom to treat first, and the rows."""

import re
from functools import lru_cache, partial
from typing import Any

import numpy as np
import param
from param.parameters import NoNone

from ...advice.rows.plans import Plan
from ...advice.rows.policies import Policy
from ...advice.rows.results import RowAdvice
from ...data.spreadsheets import SPREADSHEET_SUFFIXES
from ...plots.spending import spending_plot, spending_points
from ...state.rows import RowsState
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...wording import policies
from ...wording.rows import (
    CHANGE_HEADER,
    aim,
    common_change_rows,
    gain_name,
    sentences,
    spending_name,
)
from ...wording.typed import read_number, typed
from ..toolkit.elements import select, slot
from ..toolkit.files import FileSurface
from ..toolkit.live import LivePlot
from ..toolkit.surface import Actions
from ..toolkit.view import View
from .form import Form
from .listing import PAGE_ROWS, listing, selections

_FILE_KINDS = ("Excel", "CSV", "Parquet")
_MOST_CHANGES, _MOST_GROUPS = 6, 50
_KEPT = ("is_policy", "goal", "target", "free", "prices", "relative", "by", "budget", "worth")


class RowsView(View):
    """Advice for every row of a table, or the best setting for all of them.

    Examples
    --------
    >>> view = ee.RowsView(ee.ExplorerState(ee.demo()))
    """

    css = beside(__file__, "rows.css")
    least_height = 640

    rows = param.ClassSelector(class_=RowsState, allow_None=NoNone)
    shown = param.String("", doc="Which list of rows is on show.")
    page = param.Integer(0, bounds=(0, None))

    def build(self) -> Any:
        self.rows = rows = RowsState(self.state)
        self.state.remember("rows", rows, *_KEPT)
        self._form = Form(rows)
        self._curve = LivePlot(
            partial(spending_plot, toolbar=None, xlabel="", ylabel="", responsive=True),
            np.zeros((2, 3)),
        )
        self._selections = lru_cache(maxsize=1)(selections)
        rows.param.watch(self._take_answer, ["answer", "plan"])
        parts = [self._curve.pane]
        return self.surface(self.render, FileSurface, parts=parts, sizing_mode="stretch_both")

    def _take_answer(self, *_: Any) -> None:
        if plan := self.rows.plan:
            self._curve.show(spending_points(plan))
        self.param.update(shown="", page=0)

    def actions(self) -> Actions:
        rows = self.rows
        return {
            **self._form.actions(),
            "budget": lambda text: rows.replan(read_number(text), rows.worth),
            "worth": lambda name: rows.replan(rows.budget, str(name)),
            "show": lambda name: self.param.update(shown=str(name), page=0),
            "page": lambda page: self.param.update(page=max(int(page), 0)),
            "open": lambda position: rows.open_row(int(position)),
            "download": self._download,
        }

    def _download(self, suffix: str) -> None:
        stem = re.sub(r"\W+", "-", self.state.model.name).strip("-").lower()[:60] or "model"
        name = f"{stem}-{'policy' if isinstance(self.rows.answer, Policy) else 'advice'}{suffix}"
        self.rows.write(suffix, partial(self.body.download, name, "application/octet-stream"))

    @param.depends("state.constraints", "state.output", "state.question", "rows.param")
    def render(self) -> Node:
        return h(".view", h(".table-tab", self._form.render(), self._answer()))

    def _answer(self) -> Node:
        rows, answer = self.rows, self.rows.answer
        if answer is None or rows.answered is None:
            words = (
                "Tick what may change, and get advice for every row: what to do, what it costs and "
                "whom to treat first. Or find the one setting that is best for all rows together."
            )
            return h(".sheet.answer", h("p.empty", words))
        downloads = [
            h(
                "button" + ".quiet" * bool(place),
                None if place else icon("download"),
                words,
                on_click=("download", suffix),
                disabled=bool(rows.task),
            )
            for place, (words, suffix) in enumerate(
                zip(_FILE_KINDS, SPREADSHEET_SUFFIXES, strict=True)
            )
        ]
        title = h("h2.grow", aim(answer.query, answer.output_info))
        stale = h("span.badge.warn", "For your earlier question") if rows.is_stale else None
        details: list[Node | None]
        if isinstance(answer, Policy):
            header, groups = policies.policy_table(answer)
            details = [h("p", answer.summary()), _table(header, groups[:_MOST_GROUPS])]
        else:
            details = [h("p", " ".join(sentences(answer))), self._totals(answer, rows.plan)]
        top = h(".row.wrap", title, stale, downloads)
        return h(".sheet.answer", top, details, self._list(answer, rows.answered.table.rows))

    def _totals(self, advice: RowAdvice, plan: Plan | None) -> Node | None:
        if plan is None or plan.order.empty:
            return None
        rows, table = self.rows, next(advice.store.each("rows"))
        budget = h("input", value=typed(rows.budget), placeholder="no limit", on_change=("budget",))
        numeric = [name for name in table.select_dtypes("number") if name != advice.model.target]
        worths = [("", "Rows count alike"), *((name, f"Weigh by {name}") for name in numeric)]
        first = h(
            "section.stack",
            h("h3", "Whom to treat first"),
            h(
                ".row.wrap",
                h("label.row", "Budget" if plan.is_priced else "Rows to treat", budget),
                select("What a row is worth", worths, rows.worth, on_change=("worth",)),
            ),
            h("p", plan.summary()),
            _table(CHANGE_HEADER, common_change_rows(advice)[:_MOST_CHANGES]),
        )
        curve = h(
            "section.curve",
            h(".small.muted", gain_name(plan)),
            slot(0),
            h(".small.muted.number", spending_name(plan)),
        )
        return h(".totals", first, curve)

    def _list(self, answer: RowAdvice | Policy, table: Any) -> list[Node]:
        by_name = self._selections(answer, self.rows.plan)
        shown = self.shown if self.shown in by_name else next(iter(by_name))
        positions = by_name[shown]
        first = min(self.page, max(len(positions) - 1, 0) // PAGE_ROWS) * PAGE_ROWS
        stop, page = min(first + PAGE_ROWS, len(positions)), first // PAGE_ROWS
        lists = [
            h(
                "button",
                f"{name.capitalize()} {len(own):,}",
                aria_pressed=name == shown,
                on_click=("show", name),
            )
            for name, own in by_name.items()
        ]
        turn = partial(h, "button.quiet", data_repeats=True)
        pager = h(
            ".row.pager",
            h("span.muted", f"{min(first + 1, stop):,} to {stop:,} of {len(positions):,}"),
            turn("Previous", on_click=("page", page - 1), disabled=not page),
            turn("Next", on_click=("page", page + 1), disabled=stop == len(positions)),
        )
        rows = h(".wide", listing(answer, table, positions[first:stop]))
        return [h(".row.wrap.lists", lists), rows, pager]


def _table(header: list[str], rows: list[list[str]]) -> Node:
    def line(tag: str, cells: list[str]) -> Node:
        return h("tr", h(tag, cells[0]), (h(f"{tag}.number", cell) for cell in cells[1:]))

    body = h("tbody", (line("td", row) for row in rows))
    return h(".wide", h("table", h("thead", line("th", header)), body))
