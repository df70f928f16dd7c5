"""The commands that make a file."""

import shlex
from argparse import Namespace
from pathlib import Path

import ensemble_explorer as ee

from ..errors import DataError
from ..model.scenario_files import load_scenarios
from ..server.options import training_options
from .inputs import destination, open_client, open_model
from .questions import amended, starting_scenario
from .replies import Reply, one_line


def train(args: Namespace) -> Reply:
    """Fit a model to a table, save it, and say how good it is."""
    if bool(args.table) == bool(args.data):
        raise DataError("Name one table to learn from: ensemble-explorer train TABLE --target …")
    table = args.table or args.data
    path = destination(args, default=Path(f"{Path(table).stem}.json"))
    model = ee.train(table, args.target, save=path, **training_options(args))
    opening = shlex.join(["ensemble-explorer", "serve", str(path), "--data", table])
    lines = [*model.notes, "", f"Saved as {path}. Open it with:", f"  {opening}"]
    return Reply("\n".join(map(one_line, lines)))


def report(args: Namespace) -> Reply:
    """Write the report, on all of a file's scenarios unless one is named."""
    path = destination(args, default=Path("report.html"))
    model = open_model(args)
    if args.scenario and args.scenario_name is None:
        scenarios = [amended(saved, model, args) for saved in load_scenarios(args.scenario, model)]
    else:
        scenarios = [starting_scenario(model, args)]
    limit = {} if args.time_limit is None else {"time_limit": args.time_limit}
    with open_client(args) as client:
        ee.write_report(
            model, path, scenarios, rules=args.max_rules, title=args.title, client=client, **limit
        )
    return Reply(one_line(f"Wrote {path}."))
