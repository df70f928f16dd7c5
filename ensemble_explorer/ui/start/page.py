"""The start page: choose a model or a demo, or bring a model, a table or both."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

import pandas as pd
import panel as pn

from ...data.descriptions import describe
from ...data.tables import read_table
from ...importers.loading import load
from ...model.ensemble import Model
from ...state.jobs import Job, Jobs
from ...support.errors import DataError, ExplorerError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...training.demos import DEMOS
from ...training.train import train
from ..toolkit.elements import checkbox, icon_button, select
from ..toolkit.surface import SCRIPT, Surface
from .uploads import SUFFIXES, Uploads, without_folders

# `read_table`'s options: a label, and the choices (None for free text).
_READING: dict[str, tuple[str, dict[str, Any] | None]] = {
    "decimal": ("Decimal mark", {"Point (1.5)": ".", "Comma (1,5)": ","}),
    "day_first": ("Dates", {"Day first": True, "Month first": False}),
    "header": ("Header", {"None": 0} | {f"Row {row}": row for row in range(1, 21)}),
    "separator": ("Separator", {"Comma": ",", "Semicolon": ";", "Tab": "\t", "Space": " "}),
    "sheet": ("Sheet", None),
    "missing": ("Missing", None),
    "encoding": ("Encoding", None),
}


class Listed(NamedTuple):
    """A model that the server offers."""

    name: str
    has_table: bool
    problem: str


class DropSurface(Surface):
    """A surface that also sends dropped files, in pieces, to its action "receive"."""

    _esm = SCRIPT + beside(__file__, "start.js")


class StartPage(pn.viewable.Viewer):
    """Lets a visitor arrive at a model, which it hands to ``on_open``.

    Parameters
    ----------
    on_open : callable
    listed : sequence of Listed, or None
        None offers nothing, not even demos; the page then only waits or reports.
    upload_limit : int
        Bytes per file; 0 turns uploads off.
    """

    def __init__(
        self,
        on_open: Callable[[Model], None],
        *,
        listed: Sequence[Listed] | None,
        upload_limit: int,
    ) -> None:
        super().__init__()
        self._on_open, self._listed = on_open, listed
        self._uploads, self._jobs = Uploads(upload_limit), Jobs(self.fail)
        self._table: pd.DataFrame | None = None
        self._reading: dict[str, str] = {}
        self._target, self._busy, self._problem = "", "", ""
        self._excluded: set[str] = set()
        self._ticked: set[str] = set()
        actions: dict[str, Any] = {
            "receive": self._receive,
            "remove": self._remove,
            "reading": self._set_reading,
            "target": self._set_target,
            "use": lambda name, used: _tick(self._excluded, name, not used),
            "tick": lambda name, ticked: _tick(self._ticked, name, ticked),
            "open": self._open_uploads,
            "cancel": self._cancel,
        }
        self._surface = DropSurface(
            self._render,
            actions,
            guard=self._reporting,
            css=beside(__file__, "start.css"),
            sizing_mode="stretch_both",
        )

    def __panel__(self) -> Surface:
        return self._surface

    def open(self, opening: Callable[[], Model]) -> None:
        """Wait for a model that is slow to open."""
        self._busy = "Opening the model…"
        self._surface.refresh()
        # Panel can lose changes that are made while the browser is still building the page.
        pn.state.onload(partial(self._run, self._busy, lambda _: opening(), self._on_open))

    def fail(self, message: str) -> None:
        """Say what went wrong."""
        message = without_folders(message, self._uploads.files.values())
        if "table" in self._uploads.files:
            message = _naming_fields(message)
        self._busy, self._problem = "", message
        self._surface.refresh()

    def close(self) -> None:
        """Stop all work and delete the uploads."""
        self._jobs.close()
        self._uploads.close()
        self._table = None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ExplorerError as error:
            self.fail(str(error))

    def _run(self, doing: str, work: Callable[[Job], Any], done: Callable[[Any], None]) -> None:
        def finish(outcome: Any) -> None:
            self._busy = ""
            with self._reporting():
                done(outcome)
            self._surface.refresh()

        self._busy, self._problem = doing, ""
        self._surface.refresh()
        self._jobs.run("start", work, finish)

    def _cancel(self) -> None:
        self._jobs.drop("start")
        self._busy = ""

    def _receive(self, *piece: Any) -> None:
        kind = self._uploads.receive(*piece)
        if kind == "table":
            self._reading = {}
            self._read()
        elif kind and (self._table is not None or "table" not in self._uploads.files):
            self._problem = ""
        if kind == "model":
            self._target = ""

    def _remove(self, kind: str) -> None:
        self._uploads.remove(kind)
        self._problem = ""
        if kind == "table":
            self._cancel()
            self._table = None
        self._default_target()

    def _set_reading(self, option: str, choice: str) -> None:
        self._reading[option] = str(choice).strip()
        self._read()

    def _table_options(self) -> dict[str, Any]:
        given = {name: self._reading.get(name) for name in _READING}
        return {
            name: choices.get(text) if (choices := _READING[name][1]) else text
            for name, text in given.items()
            if text
        }

    def _read(self) -> None:
        self._table = None
        if path := self._uploads.files.get("table"):
            options = self._table_options()
            self._run("Reading the table…", lambda _: read_table(path, **options), self._take_table)

    def _take_table(self, table: pd.DataFrame) -> None:
        self._table, self._excluded = table, set()
        self._default_target()

    def _default_target(self) -> None:
        trains = self._table is not None and "model" not in self._uploads.files
        self._target = self._table.columns[-1] if trains and self._table is not None else ""

    def _set_target(self, name: str) -> None:
        self._target = str(name)

    def _open_uploads(self) -> None:
        files, options = dict(self._uploads.files), self._table_options()
        table, target, excluded = self._table, self._target, sorted(self._excluded)
        if "model" not in files and table is None:
            raise DataError("There is nothing to open yet; drop a model or a table.")

        def work(job: Job) -> Model:
            if "model" in files:
                path = files.get("table")
                model = load(files["model"], path, target=target or None, table_options=options)
            else:
                model = train(table, target, exclude=excluded, cancel=job.cancel)
            model = replace(model, name=(files.get("model") or files["table"]).stem)
            return describe(model, files["description"]) if "description" in files else model

        self._run("Opening the model…" if "model" in files else "Training…", work, self._on_open)

    def _render(self) -> Node:
        uploading = bool(self._uploads.files)
        waiting = self._busy and not uploading
        return h(
            "main",
            h(
                "header",
                h("h1", "Ensemble Explorer"),
                h("p.muted", "See what drives a prediction, and find the best you can do."),
            ),
            None if uploading else self._status(),
            None if waiting or not self._listed else self._catalogue(self._listed),
            None if waiting or not self._uploads.limit else self._own_files(),
            None if waiting or self._listed is None else _demos(),
        )

    def _status(self) -> Node | None:
        if self._problem:
            return h("p.row.problem", icon("warning"), self._problem, role="alert", key="status")
        if self._busy:
            return h("p.row.muted", h("progress"), self._busy, role="status", key="status")
        return None

    def _catalogue(self, listed: Sequence[Listed]) -> Node:
        ticked = [item.name for item in listed if item.name in self._ticked]
        together = (
            h("a.together", f"Open {len(ticked)} together", href=_link("model", ticked))
            if len(ticked) > 1
            else h("span.muted.small", "Tick several to compare them." if len(listed) > 1 else "")
        )
        cards = (
            _card(
                item.name,
                h("span.small.broken", item.problem)
                if item.problem
                else h("span.small.muted", "With real rows" if item.has_table else "Model only"),
                _link("model", [item.name]),
                len(listed) > 1
                and h(
                    "input",
                    type="checkbox",
                    checked=item.name in ticked,
                    aria_label=f"Compare {item.name}",
                    on_change=("tick", item.name),
                ),
            )
            for item in listed
        )
        heading = h("div.row.heading", h("h2.grow", "Models"), together)
        return h("section.stack", heading, h("ul.cards", cards), key="models")

    def _own_files(self) -> Node:
        uploads = self._uploads
        drop = h(
            "label.drop",
            icon("upload"),
            h("b", "Drop a model, a table or both, or choose files"),
            h(
                "span.small.muted",
                "XGBoost, LightGBM, CatBoost or skops; CSV, Excel or Parquet. "
                f"Up to {uploads.limit / 1e6:g} MB each. Only you see them.",
            ),
            h("input", type="file", multiple=True, accept=",".join(SUFFIXES)),
            uploads.progress is not None and h("progress.upload", value=f"{uploads.progress:.3f}"),
        )
        form = self._form() if uploads.files else None
        return h("section.stack", h("h2", "Your own"), drop, form, key="own")

    def _form(self) -> Node:
        files, table = self._uploads.files, self._table
        trains = "model" not in files
        shape = "" if table is None else f"{len(table):,} rows, {table.shape[1]:,} columns"
        rows = (
            h(
                "div.row",
                h("span.badge", kind.title()),
                h("b.clip", path.name),
                h("span.muted.grow", shape if kind == "table" else ""),
                icon_button("close", f"Remove the {kind}", on_click=("remove", kind)),
                key=kind,
            )
            for kind, path in files.items()
        )
        ready = (table is not None if "table" in files else not trains) and not self._busy
        return h(
            "div.sheet.stack.form",
            rows,
            None if table is None else self._column_choices(list(table.columns), trains),
            "table" in files and self._reading_fields(unfolded=table is None and not self._busy),
            self._status(),
            h(
                "div.row",
                h(
                    "button.primary",
                    "Train and open" if trains else "Open",
                    disabled=not ready,
                    on_click="open",
                ),
                bool(self._busy) and table is not None and h("button", "Cancel", on_click="cancel"),
                "table" not in files
                and h("span.muted.small", "Add its table for real ranges and realistic advice."),
                key="go",
            ),
        )

    def _column_choices(self, names: list[str], trains: bool) -> list[Node]:
        label = "Predict" if trains else "Real outcomes"
        options = [*([] if trains else [("", "Not stated")]), *zip(names, names, strict=True)]
        target = select(label, options, self._target, on_change="target")
        choices = [h("label.row", h("b", label), target, key="target")]
        if trains:
            ticks = (
                checkbox(name, name not in self._excluded, on_change=("use", name))
                for name in names
                if name != self._target
            )
            summary = h("summary", "Columns to learn from")
            choices.append(h("details", summary, h("div.fields", ticks), key="columns"))
        return choices

    def _reading_fields(self, *, unfolded: bool) -> Node:
        fields = []
        for name, (label, choices) in _READING.items():
            given, action = self._reading.get(name, ""), ("reading", name)
            options = [("", "Automatic"), *((text, text) for text in choices or ())]
            field = (
                select(label, options, given, on_change=action)
                if choices
                else h("input", value=given, placeholder="Automatic", on_change=action)
            )
            fields.append(h("label.stack", h("span.small.muted", label), field))
        summary = h("summary", "How the table is read")
        return h("details", summary, h("div.fields", fields), open=unfolded, key="reading")


def _naming_fields(message: str) -> str:
    """A reader's message with this page's fields in place of the command's options."""
    for name, (label, _) in _READING.items():
        message = message.replace(f"--{name.replace('_', '-')}", f"“{label}”")
    return message.replace(" or --month-first", "")


def _tick(names: set[str], name: str, ticked: bool) -> None:
    (names.add if ticked else names.discard)(str(name))


def _link(key: str, values: Sequence[str]) -> str:
    return "?" + urlencode({key: values}, doseq=True)


def _card(title: str, remark: Node, link: str, extra: Any = None) -> Node:
    return h("li.sheet.card", h("a", h("b", title), remark, href=link), extra)


def _demos() -> Node:
    cards = (
        _card(name.title(), h("span.small.muted", question), _link("demo", [name]))
        for name, question in DEMOS.items()
    )
    return h("section.stack", h("h2", "Or try a demo"), h("ul.cards", cards), key="demos")
