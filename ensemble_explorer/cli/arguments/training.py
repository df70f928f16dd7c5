"""The arguments of the commands that fit a model."""

import argparse

from ...server.table_options import add_table_arguments, add_training_arguments
from .shared import (
    Command,
    add_out,
)


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="CSV, TSV, Excel or Parquet")
    parser.add_argument("--data", metavar="TABLE", help="another way to name the table")
    parser.add_argument(
        "--target",
        required=True,
        action="append",
        dest="targets",
        metavar="COLUMN",
        help="the column to predict; repeat it for more",
    )
    add_out(parser, "a .json or .ubj file (default: the table's name with .json)")
    add_training_arguments(parser)
    add_table_arguments(parser)


COMMANDS: list[Command] = [
    Command("train", "fit a model to a table and save it", _train),
]
