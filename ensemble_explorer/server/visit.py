"""What one tab shows, which its address alone decides."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn
from panel.io.resources import LOCAL_DIST

from ..model.ensemble import Model
from ..support.errors import ExplorerError
from ..ui.shell.explorer import explore
from ..ui.start.draft import Draft
from ..ui.start.menu import Menu, Owned
from ..ui.start.page import Listed, StartPage
from .store import Shelf
from .uploads import Upload
from .visitors import Visitor

if TYPE_CHECKING:
    from .site import Site

_ACCESS_CHECK_MS = 2_000


class Visit:
    """One tab: the start page, or the explorer of a model.

    With a ``problem``, the page says that and offers nothing.
    """

    def __init__(self, site: Site, problem: str = "") -> None:
        self.root = pn.Column(sizing_mode="stretch_both", margin=0)
        self._site, self._visitor = site, Visitor.current()
        self._shelf = Shelf(site.store, self._visitor.owner)
        self._offers = site.is_choice and not problem
        self._view: Any = None
        self._upload: Upload | None = None
        pn.state.on_session_destroyed(lambda _: self._close())
        _keep_styles_local()
        try:
            if problem:
                raise ExplorerError(problem)
            self._follow_address()
        except ExplorerError as error:
            self._start_page().draft.fail(str(error))

    def _follow_address(self) -> None:
        site, catalogue = self._site, self._site.catalogue
        if not site.is_choice:
            self._open(site.only_model, at_once=catalogue.is_loaded(list(catalogue.entries())))
        elif names := _query("model"):
            is_ready = len(names) == 1 and catalogue.is_loaded(names)
            self._open(partial(catalogue.open, names), at_once=is_ready)
        elif demos := _query("demo"):
            self._open(partial(site.demo, demos[0]), at_once=True)
        elif uploads := _query("upload"):
            self._open_upload(self._shelf.find(uploads[0]))
        else:
            self._start_page()

    def _open_upload(self, upload: Upload) -> None:
        if not upload.record.is_ready:
            self._start_page(upload)
            return
        store = self._site.store
        self._open(partial(store.open, upload), at_once=store.is_loaded(upload), upload=upload)
        pn.state.add_periodic_callback(self._check_access, _ACCESS_CHECK_MS)

    def _check_access(self) -> None:
        """Close a model that has been deleted, or is no longer shared, in whichever process."""
        try:
            if self._upload:
                self._shelf.find(self._upload.id)
        except ExplorerError as error:
            self._start_page().draft.fail(str(error))

    def _open(
        self, opening: Callable[[], Model], *, at_once: bool, upload: Upload | None = None
    ) -> None:
        """Whatever is slow to open does so in the background, or it would stall other tabs."""
        if at_once:
            self._explore(upload, opening())
        else:
            self._start_page().wait_for(opening, partial(self._explore, upload))

    def _start_page(self, upload: Upload | None = None) -> StartPage:
        catalogue, visitor = self._site.catalogue, self._visitor
        listed = [
            Listed(name, entry.table is not None, catalogue.problem(name))
            for name, entry in catalogue.entries().items()
        ]
        draft, offered = Draft(self._shelf, upload), listed if self._offers else None
        page = StartPage(draft, offered, user=visitor.user, cookie=visitor.cookie)
        self._show(page)
        return page

    def _explore(self, upload: Upload | None, model: Model) -> None:
        args, home = self._site.args, "?" if self._offers else None
        # Given an address, each search connects anew, so a restarted scheduler is found again.
        options = {"client": args.scheduler, "time_limit": args.time_limit, "home": home}
        self._show(explore(model, menu=self._menu(upload), **options))
        self._upload = upload

    def _menu(self, upload: Upload | None) -> Menu:
        user = self._visitor.user
        if upload is None or not self._shelf.owns(upload):
            file = self._site.catalogue.trained
            return Menu(user, (lambda: file) if file else None)

        def delete() -> None:
            upload.delete()
            self._site.store.sweep()
            self._start_page().take_address()

        def start_again() -> None:
            self._start_page(self._shelf.copy(upload.id)).take_address()

        path = upload.trained
        trained = (lambda: (path.name, path.read_text(encoding="utf-8"))) if path else None
        return Menu(user, trained, Owned(upload, delete, start_again))

    def _show(self, view: Any) -> None:
        self._close()
        self._view = view
        self.root.objects = [view]

    def _close(self) -> None:
        if self._view is not None:
            self._view.close()
        self._view = self._upload = None


def _keep_styles_local() -> None:
    # Panel notes where its style sheets are only when it answers the request for the page. A
    # session made by the websocket, in another process or after a slow load, would use its CDN.
    folder = f"{pn.state.rel_path}/" if pn.state.rel_path else ""
    if pn.state.curdoc is not None:
        pn.state.curdoc.template_variables.setdefault("dist_url", folder + LOCAL_DIST)


def _query(key: str) -> list[str]:
    return [value.decode(errors="replace") for value in pn.state.session_args.get(key, ())]
