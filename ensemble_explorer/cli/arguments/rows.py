"""The arguments of the commands that advise many rows."""

import argparse
from typing import Any

from .shared import (
    Command,
    add_goal,
    add_json,
    add_limits,
    add_models,
    add_out,
    add_repeated,
    add_running,
    add_target,
    positive_count,
)


def _add_table(parser: argparse.ArgumentParser) -> tuple[Any, Any]:
    """What both commands take; returns the groups for running and for the result."""
    table = parser.add_argument_group("rows")
    table.add_argument(
        "--rows", metavar="TABLE", help="a table, or a folder of Parquet files (default: --data)"
    )
    add_repeated(table, "--relative", "FEATURE=LOW:HIGH", "change from each row's own: -20%%:0")
    table.add_argument("--scenario", metavar="FILE", help="take the goal and limits from a file")
    table.add_argument("--scenario-name", metavar="NAME", help="which of that file's scenarios")
    add_limits(parser)
    running = add_running(parser)
    running.add_argument(
        "--threads", type=positive_count, metavar="N", help="default: one per core"
    )
    result = parser.add_argument_group("result")
    add_out(result, "write the table with its results: .xlsx, .csv or .parquet")
    add_json(result)
    add_models(parser)
    parser.set_defaults(row=None, set=[])
    return running, result


def _advise(parser: argparse.ArgumentParser) -> None:
    goal = add_goal(parser)
    add_target(goal)
    add_repeated(goal, "--cost", "FEATURE=WEIGHT", "how hard a feature is to move (default 1)")
    running, result = _add_table(parser)
    running.add_argument(
        "--row-time-limit", type=float, default=10.0, metavar="SECONDS", help="default: 10"
    )
    running.add_argument("--checkpoint", metavar="FOLDER", help="save progress; resume from it")
    result.add_argument(
        "--budget", type=float, metavar="AMOUNT", help="to spend; without prices, rows to treat"
    )
    result.add_argument("--worth", metavar="COLUMN", help="multiplies each row's gain")


def _policy(parser: argparse.ArgumentParser) -> None:
    add_goal(parser).add_argument("--by", metavar="COLUMN", help="a policy for each of its values")
    _add_table(parser)


COMMANDS: list[Command] = [
    Command("advise", "advise every row of a table, and say whom to treat first", _advise),
    Command("policy", "find the one setting that is best on average over a table", _policy),
]
