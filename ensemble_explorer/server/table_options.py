"""The command-line options for reading a table and training on it."""

from argparse import ArgumentParser, Namespace
from typing import Any

_TABLE_OPTIONS = (
    *("decimal", "day_first", "header", "separator", "encoding", "sheet"),
    *("missing", "real", "labels", "keep_totals"),
)
_TRAINING_OPTIONS = ("exclude", "keep", "raises", "lowers", "group", "time", "task")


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
    add(
        "--real", action="append", metavar="NUMBER", help="a value that only looks like such a code"
    )
    add("--labels", action="append", metavar="COLUMN", help="keep this column's text as it is")
    add("--keep-totals", action="store_const", const=True, help="a row that sums others is data")


def table_options(args: Namespace) -> dict[str, Any]:
    """Keyword arguments for `read_table`."""
    given = {name: getattr(args, name, None) for name in _TABLE_OPTIONS}
    return {name: value for name, value in given.items() if value is not None}


def table_flags(args: Namespace) -> list[str]:
    """The reading options again, for a command that must read the table in the same way."""
    flags = []
    for name, given in table_options(args).items():
        flag = "--" + name.replace("_", "-")
        if isinstance(given, bool):
            flags.append(flag if given else "--month-first")
        else:
            # With "=", a value such as -999 is not taken for an option.
            values = given if isinstance(given, list) else [given]
            flags += [f"{flag}={value}".replace("\t", "tab") for value in values]
    return flags


def add_training_arguments(parser: ArgumentParser) -> None:
    """The options of `train`, besides the table and the target."""
    add = parser.add_argument_group("training a model").add_argument
    columns: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "COLUMN"}
    add("--exclude", help="do not learn from these columns", **columns)
    add("--keep", help="learn from these, even if they look like identifiers or leaks", **columns)
    add("--raises", help="more of these can only raise the outcome", **columns)
    add("--lowers", help="or only lower it; COLUMN=TARGET for one of several", **columns)
    add("--group", metavar="COLUMN", help="test on whole groups of rows, such as batches")
    add("--time", metavar="COLUMN", help="test on the rows that come later in this column")
    add("--task", choices=("regression", "classification"), help="default: as the target suggests")


def training_options(args: Namespace) -> dict[str, Any]:
    """Keyword arguments for `train`."""
    chosen = {name: getattr(args, name) for name in _TRAINING_OPTIONS}
    return chosen | {"table_options": table_options(args)}
