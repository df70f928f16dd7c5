"""The arguments of the commands that explain a model."""

import argparse

from .shared import (
    Command,
    add_formats,
    add_json,
    add_models,
    add_out,
    add_output,
    add_start,
    positive_count,
)


def _explain(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument(
        "--against",
        type=positive_count,
        metavar="ROW",
        help="compare with this row, not the data's average",
    )
    add_json(parser)
    add_start(parser)
    add_models(parser)


def _dependence(parser: argparse.ArgumentParser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--partial", action="store_true", help="average over the data")
    kind.add_argument("--pair", nargs=2, metavar="FEATURE", help="vary two features together")
    add_out(parser, "a CSV file (default: standard output)")
    add_start(parser)
    add_models(parser)


def _rules(parser: argparse.ArgumentParser) -> None:
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--max-rules", type=positive_count, metavar="N", help="the best N rules (default 25)"
    )
    size.add_argument("--all", action="store_true", help="every rule; together they are exact")
    for name, purpose in [
        ("entropy", "instead, merge leaves that differ by less than this"),
        ("impact", "instead, drop rules that matter less than this"),
    ]:
        parser.add_argument(f"--{name}", type=float, metavar="X", help=purpose)
    add_output(parser)
    add_formats(parser)
    add_out(parser, "write to this file; .csv and .json choose the format")
    add_models(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenario", required=True, metavar="FILE", help="saved scenarios")
    parser.add_argument("--csv", action="store_true", help="print CSV")
    add_models(parser)


COMMANDS: list[Command] = [
    Command("explain", "say what drives the prediction at one point", _explain),
    Command("dependence", "write how predictions vary with features", _dependence),
    Command("rules", "read a model as a short list of rules", _rules),
    Command("compare", "show saved scenarios side by side", _compare),
]
