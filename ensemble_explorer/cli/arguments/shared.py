"""The options that several commands have."""

import argparse
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ...server.table_options import add_table_arguments


class Command(NamedTuple):
    """A command's name, which is also that of the function that runs it, and its help."""

    name: str
    purpose: str
    add_arguments: Callable[[argparse.ArgumentParser], None]


def add_search(parser: argparse.ArgumentParser, *, resumable: bool = False) -> None:
    add_start(parser)
    add_limits(parser)
    running = add_running(parser)
    running.add_argument(
        "--threads", type=positive_count, metavar="N", help="default: one per core"
    )
    if resumable:
        running.add_argument("--checkpoint", metavar="FILE", help="save progress; resume from it")
    result = parser.add_argument_group("result")
    add_json(result)
    result.add_argument("--save-scenario", metavar="FILE", help="add the answer to this file")
    result.add_argument("--save-as", metavar="NAME", help="its name there; replaces a namesake")
    add_models(parser)


def add_goal(parser: argparse.ArgumentParser) -> Any:
    goal = parser.add_argument_group("goal")
    direction = goal.add_mutually_exclusive_group()
    for name, purpose in [("max", "the highest prediction (default)"), ("min", "the lowest")]:
        direction.add_argument(
            f"--{name}", dest="goal", action="store_const", const=name, help=purpose
        )
    goal.add_argument(
        "--objective", metavar="FORMULA", help="such as 'cost = 0.11 * cement + slag'"
    )
    add_output(goal)
    return goal


def add_target(group: Any) -> None:
    for flag in ("--at-least", "--at-most"):
        purpose = "the prediction to reach; 50%% is 0.5"
        group.add_argument(flag, type=prediction_value, metavar="VALUE", help=purpose)


def add_start(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("starting point (default: a typical row)")
    group.add_argument(
        "--row", type=positive_count, metavar="N", help="this row of the data, from 1"
    )
    add_repeated(group, "--set", "FEATURE=VALUE", "start from this value")
    group.add_argument("--scenario", metavar="FILE", help="take the point and limits from a file")
    group.add_argument("--scenario-name", metavar="NAME", help="which of that file's scenarios")


def add_limits(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("limits (repeat an option for more, or list features: a,b=5)")
    for flag, shape, purpose in [
        ("--lock", "FEATURE[=VALUE]", "hold it at a value, or where it starts"),
        ("--range", "FEATURE=LOW:HIGH", "both ends included; one may be left out"),
        ("--levels", "FEATURE=A,B", "the categories or numbers that it may take"),
        ("--step", "FEATURE=SIZE", "it takes multiples of this"),
        ("--free", "FEATURE", "only features named so may move"),
        ("--relation", "TEXT", "such as 'water <= 0.5 * cement'"),
        ("--rise-only", "FEATURE", "it may not fall below its start"),
        ("--fall-only", "FEATURE", "it may not rise above its start"),
        ("--allow-missing", "FEATURE", "the search may leave it blank"),
        ("--lift", "LAW", "this law in the data need not be obeyed"),
        ("--output-range", "OUTPUT=LOW:HIGH", "keep a prediction within bounds"),
    ]:
        add_repeated(group, flag, shape, purpose)
    group.add_argument("--max-changes", type=int, metavar="N", help="change at most N features")
    group.add_argument("--realistic", action="store_true", help="keep to points like the data's")
    group.add_argument("--lawful", action="store_true", help="only obey the laws in the data")
    add_repeated(group, "--price", "FEATURE=PRICE", "per unit; or up:2,down:0,fixed:5; or Gold:80")
    add_repeated(group, "--tolerance", "FEATURE=SIZE", "how far it may be off, such as 3 or 2%%")


def add_running(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("running")
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="then give the best so far, and a bound"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="search on this Dask cluster")
    return group


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [MODEL ...] [options]"
    parser.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a model file, or a demo's name; several are joined into one with several outputs",
    )
    group = parser.add_argument_group("model")
    group.add_argument("--data", metavar="TABLE", help="real rows; they set each feature's range")
    group.add_argument("--target", metavar="COLUMN", help="the table's column of real outcomes")
    group.add_argument("--description", metavar="FILE", help="display names, units and ranges")
    group.add_argument(
        "--allow-pickle", action="store_true", help="open a pickle, which can run any code"
    )
    add_table_arguments(parser)


def add_repeated(group: Any, flag: str, shape: str, purpose: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=shape, help=purpose)


def add_output(group: Any) -> None:
    group.add_argument("--output", metavar="NAME", help="the class or output, if there are several")


def add_out(group: Any, purpose: str) -> None:
    group.add_argument("-o", "--out", metavar="FILE", help=purpose)


def add_json(group: Any) -> None:
    group.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def add_formats(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="print CSV")
    add_json(formats)


def positive_count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def prediction_value(text: str) -> float:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number or a percentage")
    return value
