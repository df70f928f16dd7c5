"""The arguments of the commands that write a report."""

import argparse

from .shared import (
    Command,
    add_goal,
    add_limits,
    add_models,
    add_out,
    add_running,
    add_start,
    add_target,
    positive_count,
)


def _report(parser: argparse.ArgumentParser) -> None:
    add_out(parser, "an HTML file (default: report.html)")
    parser.add_argument("--title", metavar="TEXT", help="the report's heading")
    parser.add_argument(
        "--max-rules",
        type=positive_count,
        default=20,
        metavar="N",
        help="rules to list (default 20)",
    )
    add_target(add_goal(parser))
    add_start(parser)
    add_limits(parser)
    add_running(parser)
    add_models(parser)


COMMANDS: list[Command] = [
    Command("report", "write a report as one HTML file", _report),
]
