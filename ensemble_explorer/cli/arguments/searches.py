"""The arguments of the commands that search."""

import argparse
from functools import partial

from .shared import (
    Command,
    add_formats,
    add_goal,
    add_json,
    add_limits,
    add_models,
    add_output,
    add_repeated,
    add_running,
    add_search,
    add_start,
    add_target,
    positive_count,
)


def _recommend(parser: argparse.ArgumentParser) -> None:
    goal = add_goal(parser)
    add_target(goal)
    _add_costs(goal)
    add_search(parser)


def _add_costs(group: object) -> None:
    add_repeated(group, "--cost", "FEATURE=WEIGHT", "how hard a feature is to move (default 1)")


def _optimize(parser: argparse.ArgumentParser) -> None:
    goal = add_goal(parser)
    add_target(goal)
    for flag, purpose in [
        ("--by-changes", "also list the best with 1 to N changes"),
        ("--alternatives", "also list N different, near-best points"),
    ]:
        goal.add_argument(flag, type=positive_count, metavar="N", help=purpose)
    add_search(parser, resumable=True)


def _counterfactual(parser: argparse.ArgumentParser) -> None:
    goal = parser.add_argument_group("goal (both ends make a band; default: the scenario's)")
    add_target(goal)
    add_output(goal)
    _add_costs(goal)
    add_search(parser)


def _with_goal(goal: str, formula: str) -> tuple[str, str]:
    return formula, goal


def _trade_off(parser: argparse.ArgumentParser) -> None:
    goals = parser.add_argument_group("goals (give two; default: the scenario's)")
    for goal, purpose in [("max", "an output or formula to raise"), ("min", "one to lower")]:
        goals.add_argument(
            f"--{goal}",
            dest="goals",
            action="append",
            type=partial(_with_goal, goal),
            metavar="FORMULA",
            help=purpose,
        )
    goals.add_argument("--points", type=positive_count, metavar="N", help="at most N (default 200)")
    goals.add_argument(
        "--recommend", action="store_true", help="what the data supports, at round steps"
    )
    add_start(parser)
    add_limits(parser)
    add_running(parser)
    add_formats(parser)
    add_models(parser)


def _estimate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", metavar="TABLE", help="print these rows as CSV, with estimates")
    add_output(parser)
    add_json(parser)
    add_start(parser)
    add_models(parser)


def _spread(parser: argparse.ArgumentParser) -> None:
    add_repeated(parser, "--tolerance", "FEATURE=SIZE", "how far it may be off, such as 3 or 2%%")
    add_target(parser)
    add_output(parser)
    add_json(parser)
    add_start(parser)
    add_models(parser)


COMMANDS: list[Command] = [
    Command("recommend", "advise what the data supports, and say what to expect", _recommend),
    Command("optimize", "find the highest or lowest prediction or formula, with proof", _optimize),
    Command("counterfactual", "reach a target by the fewest or cheapest changes", _counterfactual),
    Command("trade-off", "find every best compromise between two goals", _trade_off),
    Command("estimate", "give the likely real outcome, with its range", _estimate),
    Command("spread", "give the worst and best case when inputs are off", _spread),
]
