"""The commands that open the page."""

from argparse import Namespace

from ..server import listening
from .replies import Reply


def serve(args: Namespace) -> Reply:
    """Serve until Ctrl-C."""
    listening.serve(args)
    return Reply()


demo = serve
