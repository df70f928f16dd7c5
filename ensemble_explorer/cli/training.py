"""The command that fits a model."""

import shlex
from argparse import Namespace
from pathlib import Path

import ensemble_explorer as ee

from ..server.table_options import table_flags, training_options
from ..support.errors import DataError
from .inputs import destination
from .replies import Reply, one_line


def train(args: Namespace) -> Reply:
    """Fit a model to a table, save it, and say how good it is."""
    if bool(args.table) == bool(args.data):
        raise DataError("Name one table to learn from: ensemble-explorer train TABLE --target …")
    table = args.table or args.data
    path = destination(args, default=Path(f"{Path(table).stem}.json"))
    model = ee.train(table, args.targets, save=path, **training_options(args))
    opening = ["ensemble-explorer", "serve", str(path), "--data", table, *table_flags(args)]
    lines = [*model.notes, "", f"Saved as {path}. Open it with:", f"  {shlex.join(opening)}"]
    return Reply("\n".join(map(one_line, lines)))
