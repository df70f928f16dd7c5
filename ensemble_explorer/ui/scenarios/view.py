"""The scenarios view: keep, compare, download, load, and make the report."""

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import param

from ...model import scenario_files
from ...model.query import Goal
from ...model.scenarios import (
    MAX_NAME_LENGTH,
    Scenario,
    compare_scenarios,
    fitted,
    pick,
    unused_name,
)
from ...report.cases import row_name
from ...report.comparison import COMPARISON_CSS, Column, column_of, comparison, differing_rows
from ...report.document import report_text
from ...search.results import SearchResult
from ...state.explorer import ExplorerState
from ...state.jobs import Job
from ...state.settings import question
from ...support.errors import DataError
from ...support.files import csv_text
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...wording.phrases import counted
from ..shell.address import misfit_message
from ..toolkit.elements import checkbox, icon_button, select
from ..toolkit.files import FileSurface
from ..toolkit.surface import Actions
from ..toolkit.view import View

_FEW_FEATURES = 16
_SEARCH_SECONDS = 10
_ADVICE = {
    "own": "Advise as searched",
    "max": "Advise on the highest",
    "min": "Advise on the lowest",
    "": "Without new advice",
}


def _aimed(scenario: Scenario, goal: Goal) -> Scenario:
    """A scenario that asks for the highest or lowest prediction, whatever it asked before."""
    plain = replace(scenario.query, objective=None, at_least=None, at_most=None, against=None)
    return replace(scenario, query=replace(plain, goal=goal, costs=None))


def _runs_between(result: SearchResult, kept: Sequence[Scenario]) -> bool:
    """Whether it only leads from a kept best case to a kept worst, which is no advice."""
    return any(one.point == result.point for one in kept) and any(
        one.point == result.start and one.goal != result.goal for one in kept
    )


class ScenarioView(View):
    """The kept scenarios (``state.scenarios``) beside the current point.

    Examples
    --------
    >>> view = ee.ScenarioView(ee.ExplorerState(ee.demo()))
    >>> view.keep("Today")
    >>> [scenario.name for scenario in view.state.scenarios]
    ['Today']
    """

    advice = param.Selector[str](objects=list(_ADVICE), doc="What the report advises on.")
    title = param.String("", doc="The report's; by default the model's name.")
    only_differences = param.Boolean(False, doc="Whether inputs that never differ are left out.")

    css = COMPARISON_CSS + beside(__file__, "scenarios.css")
    least_height = 320
    _columns: Sequence[Column] = ()

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        params.setdefault("only_differences", len(state.model.features) > _FEW_FEATURES)
        super().__init__(state, **params)
        state.remember("scenarios", self, "advice", "title", "only_differences")

    def build(self) -> FileSurface:
        return self.surface(self.render, FileSurface, sizing_mode="stretch_both")

    def actions(self) -> Actions:
        state = self.state
        return {
            "keep": lambda form: self.keep(str(form["name"])),
            "open": lambda name: state.go_to(pick(state.scenarios, name)),
            "rename": self._rename,
            "remove": state.remove,
            "differences": lambda only: self.param.update(only_differences=only),
            "advice": lambda advice: self.param.update(advice=advice),
            "title": lambda title: self.param.update(title=title),
            "json": self._download_json,
            "csv": self._download_csv,
            "load": self._load,
            "report": self._start_report,
            "cancel": lambda: state.jobs.drop("report"),
        }

    def keep(self, name: str = "") -> None:
        """Keep the current point, question and limits. A name that is taken gets a number."""
        self.state.keep(name)

    def _rename(self, old: str, new: str) -> None:
        renamed = replace(pick(self.state.scenarios, old), name=str(new).strip())
        self.state.scenarios = tuple(renamed if s.name == old else s for s in self.state.scenarios)

    def _everything(self) -> list[Scenario]:
        """The kept scenarios, with the current one unless it is among them."""
        kept = list(self.state.scenarios)
        now = self.state.as_scenario(self.state.unused_name("Now")).checked(self.state.model)
        is_kept = (now.point, now.query) in [(s.point, replace(s.query, start=None)) for s in kept]
        return kept if is_kept else [*kept, now]

    def _download(self, ending: str, kind: str, text: str) -> None:
        stem = re.sub(r"\W+", "-", self.state.model.name).strip("-").lower()[:60] or "model"
        self.body.download(f"{stem}-{ending}", kind, text)

    def _download_json(self) -> None:
        text = scenario_files.file_text(self.state.model, self._everything())
        self._download("scenarios.json", "application/json", text)

    def _download_csv(self) -> None:
        table = compare_scenarios(self.state.model, self._everything())
        # Excel needs the mark to read UTF-8.
        text = "\ufeff" + csv_text(table.reset_index(allow_duplicates=True))
        self._download("scenarios.csv", "text/csv", text)

    def _load(self, name: str, encoded: str) -> None:
        model, source = self.state.model, repr(str(name)[:80])
        document = scenario_files.parse_file(base64.b64decode(encoded), source)
        kept, misfits = list(self.state.scenarios), []
        for saved in scenario_files.scenarios_in(document):
            if set(saved.point).isdisjoint(model.names):
                raise DataError(f"{source} is for another model: none of its inputs is here.")
            scenario, faults = fitted(saved, model)
            misfits += faults
            if scenario not in kept:
                kept.append(replace(scenario, name=unused_name(saved.name, (s.name for s in kept))))
        self.state.scenarios = tuple(kept)
        if misfits:
            self.state.tell(misfit_message(source, misfits))
        elif not scenario_files.is_for(document, model):
            self.state.tell(
                f"{source} was saved with another model. The predictions are this one's."
            )

    def _start_report(self) -> None:
        state, advice, search = self.state, self.advice, self.state.search
        result, front = (None, None) if search.outdated else (state.result, search.front)
        scenarios = self._everything()
        if (result or front is not None) and scenarios[-1] not in state.scenarios:
            scenarios.pop()  # The answer stands for it, told from where it started.
        elif scenarios[-1] not in state.scenarios and (row := row_name(state.model, state.point)):
            scenarios[-1] = replace(scenarios[-1], name=self.state.unused_name(row))
        if advice == "max" or advice == "min":
            scenarios = [_aimed(scenario, advice) for scenario in scenarios]
        elif advice and result and _runs_between(result, state.scenarios):
            result = None

        def work(job: Job) -> str:
            return report_text(
                state.model,
                scenarios,
                results=[one for one in (front, result) if one is not None],
                title=self.title.strip() or None,
                advise=bool(advice),
                time_limit=min(_SEARCH_SECONDS, state.jobs.time_limit / max(len(scenarios), 1)),
                client=state.client,
                threads=max(1, (os.cpu_count() or 1) - 1),
                cancel=job.cancel,
            )

        def finish(text: str) -> None:
            self._download("report.html", "text/html", text)
            self.body.refresh()

        def fail(message: str) -> None:
            state.tell(message)
            self.body.refresh()

        state.jobs.run("report", work, finish, failed=fail)

    @param.depends(
        *("state.point", "state.constraints", "state.output", "state.scenarios", "state.question"),
        *("advice", "only_differences"),
    )
    def render(self) -> Node:
        state, model = self.state, self.state.model
        known = {id(column.scenario): column for column in self._columns}
        self._columns = [known.get(id(one)) or column_of(model, one) for one in state.scenarios]
        columns = [column_of(model, state.as_scenario("Now")), *self._columns]
        heads = [h("b.now", "Now"), *(self._head(column.scenario) for column in self._columns)]
        narrowed = self.only_differences and len(columns) > 1
        rows = differing_rows(columns) if narrowed else range(len(model.features))
        return h(
            ".scenarios",
            self._toolbar(),
            h(".sheet.table", comparison(model, columns, heads, rows), tabindex=0, key="table"),
            h(".row.wrap.footer", self._footer()),
        )

    def _toolbar(self) -> Node:
        name = h(
            "input",
            name="name",
            placeholder="Name this scenario",
            aria_label="Name of the scenario",
            maxlength=MAX_NAME_LENGTH,
            autocomplete="off",
        )
        chooser = h(
            "input", type="file", accept=".json", hidden=True, data_limit=scenario_files.MAX_BYTES
        )
        if self.state.jobs.is_running("report"):
            report = [
                h("span.muted", "Writing the report…", role="status"),
                h("button", "Cancel", on_click=("cancel",), key="report"),
            ]
        else:
            report = [
                h(
                    "input",
                    value=self.title,
                    placeholder="Title of the report",
                    aria_label="Title of the report",
                    maxlength=MAX_NAME_LENGTH,
                    on_change=("title",),
                ),
                select("Advice in the report", _ADVICE.items(), self.advice, on_change=("advice",)),
                h("button", icon("download"), "Report", on_click=("report",), key="report"),
            ]
        return h(
            ".toolbar",
            h("form.row", name, h("button.primary", icon("plus"), "Keep"), on_submit=("keep",)),
            h(".grow"),
            chooser,
            h("button.quiet", icon("upload"), "Load", data_chooses=True, title="Add from a file"),
            h("button.quiet", icon("download"), "Save", on_click=("json",), title="As JSON"),
            h(
                "button.quiet",
                icon("download"),
                "CSV",
                on_click=("csv",),
                title="For a spreadsheet",
            ),
            report,
        )

    def _head(self, scenario: Scenario) -> Node:
        name, state = scenario.name, self.state
        here = state.point, state.constraints, state.question
        is_current = (
            scenario.point,
            scenario.limits,
            question(state.model, scenario.query),
        ) == here
        return h(
            ".stack",
            h(
                "input.name",
                value=name,
                title=name,
                aria_label=f"Rename {name}",
                maxlength=MAX_NAME_LENGTH,
                on_change=("rename", name),
            ),
            h(
                ".row",
                # One button for both, so that "remove" never moves under the pointer.
                h(
                    "button.go",
                    [icon("check"), "Same as now"] if is_current else "Go to",
                    aria_label=f"Go to {name}",
                    aria_pressed=is_current,
                    on_click=("open", name),
                ),
                icon_button("close", f"Remove {name}", on_click=("remove", name)),
            ),
        )

    def _footer(self) -> list[Any]:
        count = len(self.state.scenarios)
        hint = "Keep this setting, change some inputs, and come back to compare."
        return [
            count > 0
            and checkbox("Only what differs", self.only_differences, on_change=("differences",)),
            h("span.muted.grow", f"{counted(count, 'scenario')} kept." if count else hint),
        ]
