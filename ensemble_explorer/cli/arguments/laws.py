"""The arguments of the command that lists the data's laws."""

import argparse

from .shared import Command, add_json, add_models


def _laws(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_models(parser)


COMMANDS: list[Command] = [Command("laws", "list the laws in the data, which advice obeys", _laws)]
