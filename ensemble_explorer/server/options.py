"""The command-line options that our commands share with ``panel serve --args``."""

from argparse import ArgumentParser, Namespace
from typing import Any

_TABLE_OPTIONS = ("decimal", "day_first", "header", "separator", "encoding", "sheet", "missing")


def add_table_arguments(parser: ArgumentParser) -> None:
    """The options of `read_table`."""
    add = parser.add_argument_group("reading the table, where it is ambiguous").add_argument
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--day-first", action="store_const", const=True, help="01/02/2024 is in February")
    add("--month-first", action="store_const", const=False, dest="day_first", help="or in January")
    add("--header", type=int, metavar="ROW", help="the row with the names, from 1; 0 for none")
    add("--separator", metavar="MARK", help="what stands between cells, such as ';' or tab")
    add("--encoding", metavar="NAME", help="such as cp1250 or shift_jis")
    add("--sheet", metavar="NAME", help="a workbook's sheet")
    add("--missing", action="append", metavar="TEXT", help="another spelling of a missing value")


def table_options(args: Namespace) -> dict[str, Any]:
    """Keyword arguments for `read_table`."""
    given = {name: getattr(args, name, None) for name in _TABLE_OPTIONS}
    return {name: value for name, value in given.items() if value is not None}


def add_training_arguments(parser: ArgumentParser) -> None:
    """The options of `train`, besides the table and the target."""
    add = parser.add_argument_group("training a model").add_argument
    columns: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "COLUMN"}
    add("--exclude", help="do not learn from these columns", **columns)
    add("--keep", help="learn from these, even if they look like identifiers or leaks", **columns)
    add("--task", choices=("regression", "classification"), help="default: as the target suggests")


def training_options(args: Namespace) -> dict[str, Any]:
    """Keyword arguments for `train`."""
    chosen = {"exclude": args.exclude, "keep": args.keep, "task": args.task}
    return chosen | {"table_options": table_options(args)}


def add_catalogue_arguments(parser: ArgumentParser) -> None:
    """What to serve."""
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help="model files, which open together, or folders of models to choose from",
    )
    add("--data", metavar="FILE", help="a table of real rows: CSV, Excel or Parquet")
    add("--target", metavar="COLUMN", help="the outcome; without a model, one is trained for it")
    add("--description", metavar="FILE", help="a TOML file of display names, units and ranges")
    add("--allow-pickle", action="store_true", help="open pickled models, which can run any code")
    add("--scheduler", metavar="ADDRESS", help="run searches on this Dask cluster")
    add("--time-limit", type=float, metavar="S", help="for each search (default: 60)")
    add(
        "--upload-limit",
        type=float,
        default=200,
        metavar="MB",
        help="for each uploaded file; 0 turns uploads off (default: %(default)s)",
    )
    add_training_arguments(parser)
    add_table_arguments(parser)


def add_listening_arguments(parser: ArgumentParser) -> None:
    """Where to listen, and who may come in."""
    parser.add_argument("--port", type=int, metavar="N", help="default: 5006, or any free one")
    parser.add_argument("--no-show", action="store_true", help="do not open a browser")
    add = parser.add_argument_group("serving a team").add_argument
    add("--address", default="127.0.0.1", help="where to listen (default: this machine only)")
    add(
        "--allow-websocket-origin",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="the name under which visitors reach the server",
    )
    add("--prefix", default="", metavar="PATH", help="serve under this path, such as /explorer")
    add("--num-procs", type=int, default=1, metavar="N", help="server processes (default: 1)")
    add("--basic-auth", metavar="FILE", help="a JSON file of user names and passwords")
    add(
        "--oauth-provider", metavar="NAME", help="one of Panel's, set up by PANEL_OAUTH_* variables"
    )
    add("--no-login", action="store_true", help="let in anyone who can reach the address")


def catalogue_defaults() -> Namespace:
    """The catalogue's options when none is given."""
    parser = ArgumentParser()
    add_catalogue_arguments(parser)
    return parser.parse_args([])
