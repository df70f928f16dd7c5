"""The command that writes a report."""

from argparse import Namespace
from pathlib import Path

import ensemble_explorer as ee

from ..model.scenario_files import load_scenarios
from .inputs import destination, open_client, open_model
from .questions import amended, starting_scenario
from .replies import Reply, one_line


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
