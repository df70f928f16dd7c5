"""Every command's arguments. Only argparse is loaded here, which keeps ``--help`` instant."""

import argparse
import math
from typing import Any, NoReturn

from .. import __version__
from ..errors import ExplorerError
from ..server import options

_EXAMPLES = """\
examples:
  ensemble-explorer demo
  ensemble-explorer optimize concrete --lock age=28 --range cement=100:300
  ensemble-explorer counterfactual concrete --row 7 --at-least 50
  ensemble-explorer serve model.json --data table.csv

`ensemble-explorer COMMAND --help` lists a command's options."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Otherwise --out would pass for --output, and each new option could break a script.
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ExplorerError(f"{message}; see `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    """The parser. Its ``command`` names the function to run, as ``module:function``."""
    parser = _Parser(
        prog="ensemble-explorer",
        description="Explore a tree ensemble, read it as rules, find its provably best setting.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.set_defaults(command=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, module, add_arguments, purpose in [
        ("demo", "serving", _demo, "open a demo in the browser"),
        ("serve", "serving", _serve, "open your own models or tables in the browser"),
        ("train", "files", _train, "fit a model to a table and save it"),
        ("optimize", "searches", _optimize, "find the highest or lowest prediction, with proof"),
        ("counterfactual", "searches", _counterfactual, "reach a target by the fewest changes"),
        ("explain", "explanations", _explain, "say what drives the prediction at one point"),
        ("dependence", "explanations", _dependence, "write how predictions vary with features"),
        ("rules", "explanations", _rules, "read a model as a short list of rules"),
        ("compare", "explanations", _compare, "show saved scenarios side by side"),
        ("report", "files", _report, "write a report as one HTML file"),
    ]:
        command = commands.add_parser(name, help=purpose, description=f"{_capital(purpose)}.")
        command.set_defaults(command=f"{module}:{name}")
        add_arguments(command)
        if module not in ("serving", "files") or name == "report":
            command.usage = "%(prog)s MODEL [MODEL ...] [options]"
    return parser


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "demo", nargs="?", default="concrete", metavar="NAME", help="concrete (default) or penguins"
    )
    options.add_listening_arguments(parser)


def _serve(parser: argparse.ArgumentParser) -> None:
    options.add_catalogue_arguments(parser)
    options.add_listening_arguments(parser)


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="CSV, TSV, Excel or Parquet")
    parser.add_argument("--data", metavar="TABLE", help="another way to name the table")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    _add_out(parser, "a .json or .ubj file (default: the table's name with .json)")
    options.add_training_arguments(parser)
    options.add_table_arguments(parser)


def _optimize(parser: argparse.ArgumentParser) -> None:
    goal = _add_goal(parser)
    goal.add_argument(
        "--by-changes", type=_count, metavar="N", help="also list the best with 1 to N changes"
    )
    goal.add_argument(
        "--alternatives", type=_count, metavar="N", help="also list N different, near-best points"
    )
    _add_search(parser, resumable=True)


def _counterfactual(parser: argparse.ArgumentParser) -> None:
    goal = parser.add_argument_group("goal")
    target = goal.add_mutually_exclusive_group(required=True)
    for flag in ("--at-least", "--at-most"):
        target.add_argument(
            flag, type=_prediction, metavar="VALUE", help="the prediction to reach; 50%% is 0.5"
        )
    _add_output(goal)
    _add_repeated(goal, "--cost", "FEATURE=WEIGHT", "how hard a feature is to move (default 1)")
    _add_search(parser)


def _explain(parser: argparse.ArgumentParser) -> None:
    _add_output(parser)
    parser.add_argument(
        "--against",
        type=_count,
        metavar="ROW",
        help="compare with this row, not the data's average",
    )
    _add_json(parser)
    _add_start(parser)
    _add_models(parser)


def _dependence(parser: argparse.ArgumentParser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--partial", action="store_true", help="average over the data")
    kind.add_argument("--pair", nargs=2, metavar="FEATURE", help="vary two features together")
    _add_out(parser, "a CSV file (default: standard output)")
    _add_start(parser)
    _add_models(parser)


def _rules(parser: argparse.ArgumentParser) -> None:
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--max-rules", type=_count, metavar="N", help="the best N rules (default 25)")
    size.add_argument("--all", action="store_true", help="every rule; together they are exact")
    for name, purpose in [
        ("entropy", "instead, merge leaves that differ by less than this"),
        ("impact", "instead, drop rules that matter less than this"),
    ]:
        parser.add_argument(f"--{name}", type=float, metavar="X", help=purpose)
    _add_output(parser)
    _add_formats(parser)
    _add_out(parser, "write to this file; .csv and .json choose the format")
    _add_models(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenario", required=True, metavar="FILE", help="saved scenarios")
    parser.add_argument("--csv", action="store_true", help="print CSV")
    _add_models(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    _add_out(parser, "an HTML file (default: report.html)")
    parser.add_argument("--title", metavar="TEXT", help="the report's heading")
    parser.add_argument(
        "--max-rules", type=_count, default=20, metavar="N", help="rules to list (default 20)"
    )
    _add_goal(parser)
    _add_start(parser)
    _add_limits(parser)
    _add_running(parser)
    _add_models(parser)


def _add_search(parser: argparse.ArgumentParser, *, resumable: bool = False) -> None:
    _add_start(parser)
    _add_limits(parser)
    running = _add_running(parser)
    running.add_argument("--threads", type=_count, metavar="N", help="default: one per core")
    if resumable:
        running.add_argument("--checkpoint", metavar="FILE", help="save progress; resume from it")
    result = parser.add_argument_group("result")
    _add_json(result)
    result.add_argument("--save-scenario", metavar="FILE", help="add the answer to this file")
    result.add_argument("--save-as", metavar="NAME", help="its name there; replaces a namesake")
    _add_models(parser)


def _add_goal(parser: argparse.ArgumentParser) -> Any:
    goal = parser.add_argument_group("goal")
    direction = goal.add_mutually_exclusive_group()
    for name, purpose in [("max", "the highest prediction (default)"), ("min", "the lowest")]:
        direction.add_argument(
            f"--{name}", dest="goal", action="store_const", const=name, help=purpose
        )
    _add_output(goal)
    return goal


def _add_start(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("starting point (default: a typical row)")
    group.add_argument("--row", type=_count, metavar="N", help="this row of the data, from 1")
    _add_repeated(group, "--set", "FEATURE=VALUE", "start from this value")
    group.add_argument("--scenario", metavar="FILE", help="take the point and limits from a file")
    group.add_argument("--scenario-name", metavar="NAME", help="which of that file's scenarios")


def _add_limits(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("limits (repeat an option for more)")
    for flag, shape, purpose in [
        ("--lock", "FEATURE[=VALUE]", "hold it at a value, or where it starts"),
        ("--range", "FEATURE=LOW:HIGH", "both ends included; one may be left out"),
        ("--levels", "FEATURE=A,B", "the categories that it may take"),
        ("--relation", "TEXT", "such as 'water <= 0.5 * cement'"),
        ("--rise-only", "FEATURE", "it may not fall below its start"),
        ("--fall-only", "FEATURE", "it may not rise above its start"),
        ("--allow-missing", "FEATURE", "the search may leave it blank"),
        ("--output-range", "OUTPUT=LOW:HIGH", "keep a prediction within bounds"),
    ]:
        _add_repeated(group, flag, shape, purpose)
    group.add_argument("--max-changes", type=int, metavar="N", help="change at most N features")
    group.add_argument("--realistic", action="store_true", help="keep to points like the data's")


def _add_running(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("running")
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="then give the best so far, and a bound"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="search on this Dask cluster")
    return group


def _add_models(parser: argparse.ArgumentParser) -> None:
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
    options.add_table_arguments(parser)


def _add_repeated(group: Any, flag: str, shape: str, purpose: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=shape, help=purpose)


def _add_output(group: Any) -> None:
    group.add_argument("--output", metavar="NAME", help="the class or output, if there are several")


def _add_out(group: Any, purpose: str) -> None:
    group.add_argument("-o", "--out", metavar="FILE", help=purpose)


def _add_json(group: Any) -> None:
    group.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def _add_formats(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="print CSV")
    _add_json(formats)


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _prediction(text: str) -> float:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number or a percentage")
    return value
