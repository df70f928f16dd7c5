"""The arguments of the commands that search."""

import argparse

from .shared import (
    Command,
    add_goal,
    add_output,
    add_repeated,
    add_search,
    positive_count,
    prediction_value,
)


def _optimize(parser: argparse.ArgumentParser) -> None:
    goal = add_goal(parser)
    goal.add_argument(
        "--by-changes",
        type=positive_count,
        metavar="N",
        help="also list the best with 1 to N changes",
    )
    goal.add_argument(
        "--alternatives",
        type=positive_count,
        metavar="N",
        help="also list N different, near-best points",
    )
    add_search(parser, resumable=True)


def _counterfactual(parser: argparse.ArgumentParser) -> None:
    goal = parser.add_argument_group("goal")
    target = goal.add_mutually_exclusive_group(required=True)
    for flag in ("--at-least", "--at-most"):
        target.add_argument(
            flag,
            type=prediction_value,
            metavar="VALUE",
            help="the prediction to reach; 50%% is 0.5",
        )
    add_output(goal)
    add_repeated(goal, "--cost", "FEATURE=WEIGHT", "how hard a feature is to move (default 1)")
    add_search(parser)


COMMANDS: list[Command] = [
    Command("optimize", "find the highest or lowest prediction, with proof", _optimize),
    Command("counterfactual", "reach a target by the fewest changes", _counterfactual),
]
