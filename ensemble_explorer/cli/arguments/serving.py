"""The arguments of the commands that open the page."""

import argparse

from ...server import options
from .shared import Command


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "demo", nargs="?", default="concrete", metavar="NAME", help="concrete (default) or penguins"
    )
    options.add_store_arguments(parser)
    options.add_listening_arguments(parser)


def _serve(parser: argparse.ArgumentParser) -> None:
    options.add_catalogue_arguments(parser)
    options.add_listening_arguments(parser)


COMMANDS: list[Command] = [
    Command("demo", "open a demo in the browser", _demo),
    Command("serve", "open your own models or tables in the browser", _serve),
]
