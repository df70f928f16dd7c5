"""The findings of a check, and the measures and proofs behind them."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np
import param
from param.parameters import NoNone

from ...advice.checking.effects import Effect
from ...advice.checking.findings import Finding
from ...analysis.evaluation import Evaluation
from ...analysis.importance import Importance
from ...model.features import Point
from ...plots.checks import agreement, agreement_labels, agreement_points
from ...state.checks import MAX_BYTES, CheckState
from ...state.explorer import ExplorerState
from ...support.accounts import Table
from ...support.errors import DataError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...wording.findings import GRAVITIES, scope_sentence
from ...wording.proofs import quantity
from ...wording.typed import read_number, read_prediction, typed_prediction
from ..toolkit.elements import icon_button, select, slot
from ..toolkit.files import FileSurface
from ..toolkit.live import LivePlot
from ..toolkit.surface import Actions
from ..toolkit.view import View

_SECTIONS = {"findings": "Findings", "error": "Error", "leaning": "Leans on", "input": "One input"}
_FILES = {
    "test": ("Test table", "Rows with real outcomes that the model has not seen"),
    "old": ("Earlier version", "A model file to compare this one with"),
}
_BADGES = {"note": "plain", "good": "good"}
_MOST_BARS = 40


class TrustView(View):
    """Checks the model within the limits. A click on a finding moves the point to its setting.

    Examples
    --------
    >>> view = ee.TrustView(ee.ExplorerState(ee.demo()))
    >>> view.state.jobs.wait()
    True
    >>> any(finding.kind == "importance" for finding in view.checks.findings)
    True
    """

    css = beside(__file__, "trust.css")
    least_height = 560
    checks = param.ClassSelector(class_=CheckState, constant=True, allow_None=NoNone)
    section = param.Selector[str](default="findings", objects=list(_SECTIONS), doc="What is shown.")
    threshold = param.Magnitude(0.5, doc="The chance from which a row counts as the class.")
    feature = param.String("", doc="The input that the visitor asks about.")

    def __init__(self, state: ExplorerState, **params: Any) -> None:
        self._file_kind = "test"
        self._plot = LivePlot(agreement, np.empty((0, 3)))
        super().__init__(state, checks=CheckState(state), **params)

    def build(self) -> Any:
        parts = [self._plot.pane]
        body = self.surface(self.render, FileSurface, parts=parts, sizing_mode="stretch_both")
        self._follow()
        return body

    @param.depends("active", "state.constraints", "state.output", "checks.files", watch=True)
    def _follow(self) -> None:
        if self.active:
            self.checks.keep_current()

    def actions(self) -> Actions:
        return {
            "section": self._open,
            "again": self.checks.start,
            "stop": self.checks.stop,
            "choose": self._choose,
            "load": self._load,
            "remove": self.checks.remove_file,
            "go": self._go,
            "threshold": self._set_threshold,
            "feature": lambda name: self.param.update(feature=self.state.model.feature(name).name),
            "ask": self._ask,
        }

    def _open(self, section: str) -> None:
        if section in _SECTIONS:
            self.section = section

    def _choose(self, kind: str) -> None:
        if kind in _FILES:
            self._file_kind = kind

    def _load(self, name: str, encoded: str) -> None:
        self.checks.add_file(self._file_kind, str(name)[-80:], base64.b64decode(encoded))

    def _go(self, title: str | None, side: str) -> None:
        # By title, since a finding's place changes while others arrive.
        shown = next((one for one in self.checks.findings if one.title == title), None)
        if point := _settings(self.checks.effect if title is None else shown).get(side):
            self.state.change(point=point)

    def _set_threshold(self, text: str) -> None:
        chance = read_prediction(self.state.model.output_info[self.state.output_index], text)
        if chance is None or not 0 <= chance <= 1:
            raise DataError("The threshold is a chance from 0 to 100%.")
        self.threshold = chance

    def _ask(self, form: dict[str, str]) -> None:
        feature = self.state.model.feature(form["feature"])
        step = None if feature.levels else read_number(form.get("step", ""), feature.unit)
        self.checks.ask(feature.name, form["direction"], step)

    @param.depends(
        "section",
        "threshold",
        "feature",
        "state.point",
        "checks.files",
        "checks.findings",
        "checks.result",
        "checks.failure",
        "checks.effect",
    )
    def render(self) -> Any:
        switch = (
            h("button", label, aria_pressed=key == self.section, on_click=("section", key))
            for key, label in _SECTIONS.items()
        )
        toolbar = h(
            ".toolbar",
            h(".choices", switch, role="group", aria_label="Part of the check"),
            h(".grow"),
            h("input", type="file", hidden=True, data_limit=MAX_BYTES),
            self.checks.is_running("file") and h("span.muted", "Reading…", role="status"),
            map(self._file, _FILES),
        )
        content = getattr(self, f"_{self.section}")()
        return h(".view", toolbar, h(".sheet.body.padded", content, key=self.section))

    def _file(self, kind: str) -> Node:
        (label, hint), name = _FILES[kind], self.checks.files.get(kind)
        if name is None:
            choose = {"data_chooses": True, "on_click": ("choose", kind)}
            return h("button", icon("upload"), label, title=hint, key=kind, **choose)
        remove = icon_button("close", f"Remove the {label.lower()}", on_click=("remove", kind))
        return h(".row.file", h("span.clip", f"{label}: {name}", title=name), remove)

    def _findings(self) -> list[Any]:
        checks = self.checks
        status = checks.failure if checks.result is None else checks.result.summary()
        button = h("button", "Check again", on_click="again")
        if not status:
            status, button = "Checking…", h("button", "Stop", on_click="stop")
        scope = h("span.muted", scope_sentence(self.state.constraints))
        head = h(".row.head", h("p.grow", h("b", status, role="status"), " ", scope), button)
        return [head, h("ul.findings", map(self._finding, checks.findings))]

    def _finding(self, finding: Finding) -> Node:
        settings, title = _settings(finding), finding.title
        heading: Any = title
        if settings:
            heading = h("button.link", title, on_click=("go", title, list(settings)[-1]))
        return h(
            "li",
            h(f"span.badge.{_BADGES.get(finding.gravity, 'warn')}", GRAVITIES[finding.gravity]),
            h(".told", h("h3", heading), h("p.muted", finding.text)),
            self._setting_buttons(title, settings),
            key=title,
        )

    def _setting_buttons(self, title: str | None, settings: dict[str, Point]) -> Node:
        model, here = self.state.model, self.state.cell
        buttons = (
            h(
                "button",
                side,
                on_click=("go", title, side),
                aria_pressed=bool((model.locate(point) == here).all()),
                title="Move the inputs to this setting",
            )
            for side, point in settings.items()
        )
        return h(".choices" if settings else "", buttons)

    def _waiting(self, kind: str) -> Node:
        """Why a part of the check is not there."""
        reasons = [one.text for one in self.checks.findings if one.kind == kind]
        is_early = self.checks.result is None and not self.checks.failure
        lacking = "Working it out…" if is_early else "Open the model with its data to see this."
        return h("p.empty", (reasons or [self.checks.failure or lacking])[0])

    def _error(self) -> Any:
        if (measured := self.checks.evidence(Evaluation)) is None:
            return self._waiting("unmeasured")
        field = None
        if measured.threshold is not None:
            if measured.threshold != self.threshold:
                measured = replace(measured, threshold=self.threshold)
            output = measured.model.output_info[measured.outputs[0]]
            value = typed_prediction(output, self.threshold)
            entry = h("input.short", value=value, on_change="threshold", inputmode="decimal")
            field = h("label.row", f"Count a row as {output.title} from a chance of", entry, "%")
        self._plot.show(agreement_points(measured))
        sentences, tables = measured.account()
        across, up = agreement_labels(measured)
        chart = h(
            "figure",
            h("span.muted.up", up),
            slot(0),
            h("span.muted.across", across),
            h("figcaption.muted.small", "A perfect model's dots would lie on the line."),
        )
        lead = h("p.lead", " ".join(sentences))
        return [lead, h(".columns", chart, h(".stack", field, map(_table, tables)))]

    def _leaning(self) -> Any:
        if (weighed := self.checks.evidence(Importance)) is None:
            return self._waiting("importance")
        sentences, tables = weighed.account()
        scale = weighed.inputs["importance"].max() or 1
        columns = (
            _table(table, (frame["importance"] / scale).clip(upper=1).tolist())
            for table, frame in zip(tables, (weighed.inputs, weighed.pairs), strict=False)
        )
        return [h("p.lead", " ".join(sentences)), h(".columns", columns)]

    def _input(self) -> Any:
        model, checks = self.state.model, self.checks
        feature = model.feature(self.feature or model.names[0])
        names = [(one.name, one.title) for one in model.features]
        step = h("input.short", name="step", placeholder="any", aria_label="Largest step")
        form = h(
            "form.row.wrap",
            f"How far can {'changing' if feature.levels else 'raising'}",
            select("Input", names, feature.name, name="feature", on_change="feature"),
            not feature.levels and ["by up to", step, feature.unit],
            select(
                "Lower or raise", [("fall", "lower"), ("rise", "raise")], "fall", name="direction"
            ),
            f"{quantity(model.output_info[self.state.output_index])}?",
            h("button.primary", "Find out", type="submit"),
            on_submit="ask",
        )
        answer: Any = h("p.muted", scope_sentence(self.state.constraints))
        if checks.is_running("effect"):
            answer = h(".row", h("span.muted", "Searching…"), h("button", "Stop", on_click="stop"))
        elif effect := checks.effect:
            sentences, tables = effect.account()
            told = h("p.lead.grow", " ".join([*sentences, scope_sentence(effect.limits)]))
            answer = [h(".row", told, self._setting_buttons(None, _settings(effect)))]
            answer.append(h(".columns", map(_table, tables)))
        return h(".stack.asking", form, answer)


def _settings(shown: Finding | Effect | None) -> dict[str, Point]:
    """The settings that show something, by the names of their buttons; the telling one last."""
    if isinstance(shown, Finding):
        if shown.point is None or shown.feature is None:
            return {} if shown.point is None else {"Show": shown.point}
        shown = next(one for one in shown.evidence if isinstance(one, Effect))
    if shown is None or not (shown.gap and shown.before and shown.after):
        return {}
    return {"Before": shown.before, "After": shown.after}


def _table(table: Table, bars: list[float] | None = None) -> Node:
    rows = [
        h(
            "tr",
            h("th", name, scope="row"),
            bars and h("td.bar", h("", style=f"width:{100 * bars[place]:.1f}%")),
            (h("td.number", cell) for cell in cells),
        )
        for place, (name, *cells) in enumerate(table.rows[: _MOST_BARS if bars else None])
    ]
    first, *others = table.header
    head = h("tr", h("th", first), bars and h("td"), (h("th.number", cell) for cell in others))
    more = len(table.rows) - len(rows)
    note = bool(more) and h("p.muted.small", f"{more:,} more contribute less.")
    return h("section", h("h3", table.title), h("table", h("thead", head), h("tbody", rows)), note)
