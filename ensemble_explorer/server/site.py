"""What a process shares between visitors."""

import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import cache
from typing import NoReturn

import panel as pn

from ..model.ensemble import Model
from ..support.errors import DataError, ExplorerError
from ..training.demos import demo
from .catalogue import Catalogue
from .options import add_catalogue_arguments, catalogue_defaults
from .store import Store
from .visit import Visit

TITLE = "Ensemble Explorer"


class Site:
    """The catalogue and the store, from a command's options."""

    demo = staticmethod(cache(demo))

    def __init__(self, args: Namespace) -> None:
        self.args = args = Namespace(**({"demo": None} | vars(catalogue_defaults()) | vars(args)))
        if args.time_limit is not None and not args.time_limit > 0:
            raise DataError(f"--time-limit is a number of seconds above 0, not {args.time_limit}.")
        if not 0 <= args.upload_limit < math.inf:
            raise DataError(f"--upload-limit is a number of MB, not {args.upload_limit}.")
        self.catalogue, self.store = Catalogue(args), Store(args)
        self.is_choice = self.catalogue.is_choice and not args.demo

    def only_model(self) -> Model:
        """The model of a site that offers no choice."""
        if self.args.demo:
            return self.demo(self.args.demo)
        return self.catalogue.open(list(self.catalogue.entries()))

    def visit(self) -> pn.Column:
        """A new visitor's page."""
        return Visit(self).root


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise DataError(f"The app's --args do not fit: {message}.")


@cache
def _site_for(argv: tuple[str, ...]) -> Site:
    parser = _Parser(add_help=False)
    add_catalogue_arguments(parser)
    site = Site(parser.parse_args(argv))
    site.store.sweep()
    return site


def app(argv: Sequence[str] | None = None) -> pn.viewable.Viewable:
    """One visitor's page, for a script that ``panel serve`` runs.

    Parameters
    ----------
    argv : sequence of str, optional
        The models and options, as for ``ensemble-explorer serve``; by default the script's.

    Examples
    --------
    >>> from ensemble_explorer.server.site import app
    >>> page = app(["concrete"])  # A script ends with app().servable().
    """
    try:
        return _site_for(tuple(sys.argv[1:] if argv is None else argv)).visit()
    except ExplorerError as error:
        return Visit(_site_for(()), problem=str(error)).root
