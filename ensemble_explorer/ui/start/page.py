"""The start page: choose a model or a demo, or bring a model, a table or both."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode

import panel as pn
import param
from param.parameters import NoNone

from ...model.ensemble import Model
from ...support.errors import ExplorerError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ...training.demos import DEMOS
from ..connection import Connection
from ..toolkit.surface import SCRIPT, Surface
from .draft import SUFFIXES, Draft
from .form import TASKS, form, status
from .menu import account, deleting, kept_until

if TYPE_CHECKING:
    from ...server.uploads import Upload


class Listed(NamedTuple):
    """A model that the server offers."""

    name: str
    has_table: bool
    problem: str


class StartSurface(Surface):
    """A surface that sends dropped files, in pieces, to its action "receive"."""

    cookie = param.String(doc="Tells this browser from others. It is stored unless one is.")
    query = param.String(None, doc="What the address bar should hold, unless None.")
    destination = param.String(doc="An address to go to.")

    _esm = SCRIPT + beside(__file__, "start.js")


class StartPage(pn.viewable.Viewer):
    """Lets a visitor arrive at a model.

    Parameters
    ----------
    draft : Draft
    listed : sequence of Listed, or None
        None offers nothing, not even demos or uploads; the page then only waits or reports.
    user : str or None
    cookie : str
        For a visitor without a login.
    """

    draft = param.ClassSelector(class_=Draft, constant=True, allow_None=NoNone)
    ticked = param.ClassSelector(class_=frozenset, default=frozenset(), doc="To open together.")
    doomed = param.String(doc="The id of the upload whose deletion awaits confirmation.")

    def __init__(
        self, draft: Draft, listed: Sequence[Listed] | None, *, user: str | None, cookie: str
    ) -> None:
        super().__init__(draft=draft)
        self._listed, self._user = listed, user
        self._takes_files = listed is not None and draft.shelf.store.file_limit > 0
        actions: dict[str, Any] = {
            "remove": draft.remove,
            "reading": draft.set_reading,
            "target": draft.set_target,
            "outcomes": lambda name: draft.choose(outcomes=name if name in draft.columns else ""),
            "use": draft.set_used,
            "direction": draft.set_direction,
            "keep": lambda keeps_all: draft.choose(keeps_all=bool(keeps_all)),
            "task": lambda task: draft.choose(task=task if task in TASKS else ""),
            "open": draft.open,
            "cancel": draft.cancel,
            "tick": self._tick,
            "doom": lambda name: self.param.update(doomed=str(name)),
            "delete": lambda name: draft.shelf.own(name).delete(),
        }
        self._surface = StartSurface(
            self._render,
            actions | ({"receive": draft.receive} if self._takes_files else {}),
            guard=self._acting,
            css=beside(__file__, "menu.css", "start.css"),
            cookie=cookie if self._takes_files else "",
            sizing_mode="stretch_both",
        )
        self._layout = pn.Column(self._surface, Connection(), sizing_mode="stretch_both", margin=0)
        # Panel can lose changes that are made while the browser is still building the page.
        pn.state.onload(draft.read)

    def __panel__(self) -> pn.Column:
        return self._layout

    def wait_for(self, opening: Callable[[], Model], done: Callable[[Model], None]) -> None:
        """Open a slow model in the background."""
        self.draft.busy = doing = "Opening the model…"
        pn.state.onload(partial(self.draft.run, doing, lambda _: opening(), done))

    def take_address(self) -> None:
        """Make the address name this page, and the upload in its form."""
        upload = self.draft.upload
        self._surface.query = _link("upload", [upload.id]) if upload else ""

    def close(self) -> None:
        """Stop all work."""
        self.draft.close()

    @contextmanager
    def _acting(self) -> Iterator[None]:
        before = self.draft.upload
        try:
            yield
        except ExplorerError as error:
            self.draft.fail(str(error))
        if self.draft.upload is not before:
            self.take_address()

    @param.depends("draft.table", "draft.busy", "draft.problem", watch=True)
    def _redraw(self) -> None:
        self._surface.refresh()

    @param.depends("draft.opened", watch=True)
    def _go_to_model(self) -> None:
        # By its address, like any other model, so that a reload, Back and the link all work.
        if upload := self.draft.upload:
            self._surface.destination = _link("upload", [upload.id])

    def _tick(self, name: str, is_ticked: bool) -> None:
        self.ticked = self.ticked | {str(name)} if is_ticked else self.ticked - {str(name)}

    def _render(self) -> Node:
        has_form = bool(self.draft.files)
        offers = self._listed is not None and (has_form or not self.draft.busy)
        return h(
            "main",
            h(
                "header",
                h("div.row.wrap", h("h1", "Ensemble Explorer"), account(self._user)),
                h("p.muted", "See what drives a prediction, and find the best you can do."),
            ),
            not has_form and status(self.draft),
            offers and bool(self._listed) and self._catalogue(self._listed or ()),
            offers and self._uploads(),
            offers and self._takes_files and self._own_files(has_form),
            offers and _demos(),
        )

    def _catalogue(self, listed: Sequence[Listed]) -> Node:
        ticked = [item.name for item in listed if item.name in self.ticked]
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

    def _uploads(self) -> Node | None:
        current = self.draft.upload and self.draft.upload.id
        cards = [self._upload(one) for one in self.draft.shelf.uploads() if one.id != current]
        section = h("section.stack", h("h2", "Your uploads"), h("ul.cards", cards), key="uploads")
        return section if cards else None

    def _upload(self, upload: Upload) -> Node:
        record = upload.record
        if not record.is_ready:
            what = "Not opened yet"
        else:
            what = f"Predicts {', '.join(record.targets)}" if upload.trained else "Your model"
        facts = [what, *["shared"] * record.is_shared, f"kept until {kept_until(upload)}"]
        remark = h("span.small.muted", " · ".join(facts))
        delete = deleting(upload, self.doomed == upload.id, aria_label=f"Delete {upload.name}")
        return _card(upload.name, remark, _link("upload", [upload.id]), delete)

    def _own_files(self, has_form: bool) -> Node:
        draft, store, arrival = self.draft, self.draft.shelf.store, self.draft.arrival
        drop = h(
            "label.drop.brief" if has_form else "label.drop",
            icon("upload"),
            h("b", "Drop a model, a table or both, or choose files"),
            h(
                "span.small.muted",
                "XGBoost, LightGBM, CatBoost or skops; CSV, Excel or Parquet. "
                f"Up to {store.file_limit / 1e6:,g} MB each, and {store.visitor_limit / 1e6:,g} MB "
                f"in all. They are kept on this server for {store.days:g} days after you last "
                "open them. No other visitor sees them unless you share them.",
            ),
            h("input", type="file", multiple=True, accept=",".join(SUFFIXES)),
            arrival and h("progress.upload", value=arrival.received, max=arrival.size),
        )
        filled = has_form and draft.upload and form(draft, draft.upload.record)
        return h("section.stack", h("h2", "Your own files"), drop, filled, key="own")


def _link(key: str, values: Sequence[str]) -> str:
    return "?" + urlencode({key: values}, doseq=True)


def _card(title: str, remark: Node, link: str, extra: Any = None) -> Node:
    return h("li.sheet.card", h("a", h("b", title), remark, href=link), extra, key=link)


def _demos() -> Node:
    cards = (
        _card(name.title(), h("span.small.muted", question), _link("demo", [name]))
        for name, question in DEMOS.items()
    )
    return h("section.stack", h("h2", "Or try a demo"), h("ul.cards", cards), key="demos")
