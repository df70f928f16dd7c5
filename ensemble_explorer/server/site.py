"""What a process shares between visitors, and what each visitor gets."""

import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NoReturn

import panel as pn
from panel.io.resources import LOCAL_DIST

from ..model.ensemble import Model
from ..support.errors import DataError, ExplorerError
from ..training.demos import demo
from ..ui.shell.explorer import explore
from ..ui.start.page import Listed, StartPage
from .catalogue import Catalogue
from .options import add_catalogue_arguments, catalogue_defaults

TITLE = "Ensemble Explorer"

_demo = cache(demo)


class Site:
    """The catalogue and the cluster's client, from a command's options."""

    def __init__(self, args: Namespace) -> None:
        self.args = args = Namespace(**({"demo": None} | vars(catalogue_defaults()) | vars(args)))
        if args.time_limit is not None and not args.time_limit > 0:
            raise DataError(f"--time-limit is a number of seconds above 0, not {args.time_limit}.")
        if not 0 <= args.upload_limit < math.inf:
            raise DataError(f"--upload-limit is a number of MB, not {args.upload_limit}.")
        self.catalogue = Catalogue(args)
        self.is_choice = self.catalogue.is_choice and not args.demo

    @cached_property
    def client(self) -> Any:
        """Connects on first use, which is after a server has forked."""
        if not self.args.scheduler:
            return None
        from ..search.runtime.connecting import connect

        return connect(self.args.scheduler)

    def only_model(self) -> Model:
        """The model of a site that offers no choice."""
        if self.args.demo:
            return _demo(self.args.demo)
        return self.catalogue.open(list(self.catalogue.entries()))

    def visit(self) -> pn.Column:
        """A new visitor's page."""
        return Visit(self).root


class Visit:
    """One tab: the start page, or the explorer of the model that was chosen on it."""

    def __init__(self, site: Site) -> None:
        self.root = pn.Column(sizing_mode="stretch_both", margin=0)
        self._site = site
        self._view: Any = None
        pn.state.on_session_destroyed(lambda _: self._close())
        _keep_styles_local()
        names, demos = _query("model"), _query("demo")
        catalogue = site.catalogue
        if not site.is_choice:
            self._open(site.only_model, at_once=catalogue.is_loaded(list(catalogue.entries())))
        elif names:
            is_ready = len(names) == 1 and catalogue.is_loaded(names)
            self._open(partial(catalogue.open, names), at_once=is_ready)
        elif demos:
            self._open(partial(_demo, demos[0]), at_once=True)
        else:
            self._start_page()

    def _open(self, opening: Callable[[], Model], *, at_once: bool) -> None:
        """Whatever is slow to open does so in the background, or it would stall other tabs."""
        if not at_once:
            self._start_page().open(opening)
            return
        try:
            self._explore(opening())
        except ExplorerError as error:
            self._start_page().fail(str(error))

    def _start_page(self) -> StartPage:
        site = self._site
        listed = [
            Listed(name, entry.table is not None, site.catalogue.problem(name))
            for name, entry in site.catalogue.entries().items()
        ]
        page = StartPage(
            self._explore,
            listed=listed if site.is_choice else None,
            upload_limit=int(site.args.upload_limit * 1e6) if site.is_choice else 0,
        )
        self._show(page)
        return page

    def _explore(self, model: Model) -> None:
        site = self._site
        home = "?" if site.is_choice else None
        self._show(explore(model, client=site.client, time_limit=site.args.time_limit, home=home))

    def _show(self, view: Any) -> None:
        self._close()
        self._view = view
        self.root.objects = [view]

    def _close(self) -> None:
        if self._view is not None:
            self._view.close()
            self._view = None


def _keep_styles_local() -> None:
    # Panel notes where its style sheets are only when it answers the request for the page. A
    # session made by the websocket, in another process or after a slow load, would use its CDN.
    folder = f"{pn.state.rel_path}/" if pn.state.rel_path else ""
    if pn.state.curdoc is not None:
        pn.state.curdoc.template_variables.setdefault("dist_url", folder + LOCAL_DIST)


def _query(key: str) -> list[str]:
    return [value.decode(errors="replace") for value in pn.state.session_args.get(key, ())]


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise DataError(f"The app's --args do not fit: {message}.")


@cache
def _site_for(argv: tuple[str, ...]) -> Site:
    parser = _Parser(add_help=False)
    add_catalogue_arguments(parser)
    return Site(parser.parse_args(argv))


def app(argv: Sequence[str] | None = None) -> pn.viewable.Viewable:
    """One visitor's page, for a script that ``panel serve`` runs.

    Parameters
    ----------
    argv : sequence of str, optional
        The models and options, as for ``ensemble-explorer serve``; by default the script's.
    """
    try:
        return _site_for(tuple(sys.argv[1:] if argv is None else argv)).visit()
    except ExplorerError as error:
        page = StartPage(lambda _: None, listed=None, upload_limit=0)
        page.fail(str(error))
        return pn.Column(page, sizing_mode="stretch_both", margin=0)
