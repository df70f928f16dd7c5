"""The commands that search."""

import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

import ensemble_explorer as ee

from ..advice.estimating import Expected
from ..model.ensemble import Model
from ..model.query import Query
from ..model.scenario_files import load_scenarios, save_scenarios
from ..model.scenarios import Scenario, unused_name
from ..search.options import RunOptions
from ..search.questions import with_few_changes
from ..search.results import SearchResult
from ..search.solving import solve
from ..server.table_options import table_options
from ..support.errors import ConstraintError
from ..support.files import csv_text
from ..wording import recommendations, searches, trade_offs
from ..wording.results import wording_of
from .inputs import open_client, open_model
from .questions import asked_query, starting_scenario
from .replies import ExitCode, Reply, aligned, json_text, one_line

_EXIT_CODES = {"infeasible": ExitCode.INFEASIBLE, "cancelled": ExitCode.CANCELLED}


def recommend(args: Namespace) -> Reply:
    """What the data supports best."""
    model = open_model(args)
    return _answer(model, replace(asked_query(model, args), basis="data"), args)


def optimize(args: Namespace) -> Reply:
    """The highest or lowest prediction or formula within the limits."""
    model = open_model(args)
    query = replace(asked_query(model, args), basis="model")
    if query.minimises_change and (args.at_least, args.at_most) != (None, None):
        query = query.checked(model).without_target()
        query = replace(query, goal=args.goal or "max")
    elif query.minimises_change:
        query = replace(query, at_least=None, at_most=None, costs=None)
    return _answer(model, query, args)


def counterfactual(args: Namespace) -> Reply:
    """The fewest or cheapest changes that reach a target."""
    model = open_model(args)
    query = replace(asked_query(model, args), basis="model")
    if not query.has_target:
        raise ConstraintError(
            "Give the target with --at-least or --at-most, or a --scenario with one."
        )
    return _answer(model, query, args)


def _answer(model: Model, query: Query, args: Namespace) -> Reply:
    query, kept, lists = replace(query, against=None), _kept_scenarios(model, args), {}
    with open_client(args) as client:
        options = _run_options(args, client)
        if query.basis == "data":
            from ..advice.recommending import recommended

            found: SearchResult = recommended(model, query, **options)
        else:
            found = solve(model, query, **options | {"checkpoint": vars(args).get("checkpoint")})
        if vars(args).get("by_changes") and found.status not in _EXIT_CODES:
            lists["by_changes"] = with_few_changes(model, query, args.by_changes, **options)
        if vars(args).get("alternatives") and found.status not in _EXIT_CODES:
            lists["alternatives"] = ee.alternatives(
                model, found, count=args.alternatives, **options
            )
    _keep(found, query, kept, args)
    return _reply(found, lists, args)


def trade_off(args: Namespace) -> Reply:
    """The front between two goals."""
    from ..advice.trade_offs import MAX_POINTS, front_of

    model = open_model(args)
    query = asked_query(model, args)
    if len(args.goals or ()) == 2:
        (formula, goal), against = args.goals
        query = replace(query, objective=formula, goal=goal, against=against, basis="model")
    elif args.goals or not query.against:
        raise ConstraintError("Give two goals, such as --max strength --min '0.11 * cement'.")
    query = replace(query, basis="data") if args.recommend else query
    with open_client(args) as client:
        most = args.points or MAX_POINTS
        front = front_of(model, query, max_points=most, **_run_options(args, client))
    code = _EXIT_CODES.get(front.status, ExitCode.ANSWERED)
    if args.json or args.csv:
        text = json_text(front.to_dict()) if args.json else csv_text(front.to_frame())
        return Reply(text, code, verbatim=True)
    table = aligned(trade_offs.front_table(front))
    return Reply("\n".join([one_line(front.summary()), "", *table]), code)


def estimate(args: Namespace) -> Reply:
    """The likely real outcome of one setting, or of a table's rows."""
    model = open_model(args)
    scenario = starting_scenario(model, args)
    if args.rows:
        rows = ee.read_table(args.rows, features=model.features, **table_options(args))
        estimates = ee.estimate(model, rows, output=scenario.output).add_prefix("expected_")
        return Reply(csv_text(pd.concat([rows, estimates], axis=1)), verbatim=True)
    found = ee.estimate(model, scenario.point, output=scenario.output).iloc[0].to_dict()
    output = model.output_info[model.output_index(scenario.output)]
    text = f"At this setting, {recommendations.expectation(output, Expected(**found))}."
    return Reply(json_text(found) if args.json else one_line(text))


def spread(args: Namespace) -> Reply:
    """The worst and best case of one setting."""
    model = open_model(args)
    scenario = starting_scenario(model, args)
    query = scenario.question.checked(model).without_target()
    if not query.tolerances:
        raise ConstraintError("Say how far inputs may be off, such as --tolerance cement=2%.")
    low, high = query.limits.outputs.get(str(query.output), (None, None))
    seen = ee.spread(
        model, scenario.point, query.tolerances, at_least=low, at_most=high, output=query.output
    )
    output = model.output_info[model.output_index(query.output)]
    said = searches.spread_sentences(output, seen, (low, high))
    return Reply(json_text(asdict(seen)) if args.json else one_line(" ".join(said)))


def _run_options(args: Namespace, client: Any) -> RunOptions:
    return {
        "time_limit": args.time_limit,
        "threads": vars(args).get("threads"),
        "client": client,
        "progress": sys.stderr.isatty() or None,
    }


def _kept_scenarios(model: Model, args: Namespace) -> list[Scenario]:
    # Read before the search, so that a file which does not fit costs no waiting.
    if args.save_scenario is None:
        if args.save_as is not None:
            raise ConstraintError("--save-as names a scenario; give its file with --save-scenario.")
        return []
    path = Path(args.save_scenario).expanduser()
    return load_scenarios(path, model) if path.exists() else []


def _keep(found: SearchResult, query: Query, kept: list[Scenario], args: Namespace) -> None:
    if args.save_scenario is None or found.point is None:
        return
    kind = "Target" if query.minimises_change else {"max": "Highest", "min": "Lowest"}[query.goal]
    kind = "Recommended" if query.basis == "data" else kind
    name = args.save_as or unused_name(kind, [scenario.name for scenario in kept])
    # A plain optimum is searched again from itself; any other answer depends on where it began.
    is_plain = query.basis == "model" and not (query.has_target or query.objective)
    saved = Scenario(
        name, found.point, query=replace(query, start=None if is_plain else found.start)
    )
    save_scenarios(args.save_scenario, found.model, [*(s for s in kept if s.name != name), saved])


def _reply(
    found: SearchResult, lists: Mapping[str, Sequence[SearchResult]], args: Namespace
) -> Reply:
    code = _EXIT_CODES.get(found.status, ExitCode.ANSWERED)
    if args.json:
        more = {key: [result.to_dict() for result in results] for key, results in lists.items()}
        return Reply(json_text(found.to_dict() | more), code)
    parts = [_described(found, with_unchanged=not found.query.minimises_change)]
    for result in lists.get("by_changes", ()):
        heading = f"With at most {result.limits.max_changes} changed:"
        parts.append(f"{heading} {_described(result, with_unchanged=False)}")
    for number, result in enumerate(lists.get("alternatives", ()), 1):
        parts.append(f"Alternative {number}: {_described(result, with_unchanged=False)}")
    return Reply("\n\n".join(parts), code)


def _described(found: SearchResult, *, with_unchanged: bool) -> str:
    model, wording = found.model, wording_of(found)
    table = wording.change_table(found, with_unchanged=with_unchanged)
    if table and wording is searches:
        both = model.predict([found.start, found.point]).reshape(2, -1).T
        ends = [
            [one.quantity, *map(one.format, pair)]
            for one, pair in zip(model.output_info, both, strict=True)
        ]
        table += [row + [""] * (len(table[0]) - len(row)) for row in ([], *ends)]
    return "\n".join([one_line(found.summary()), *(["", *aligned(table)] if table else [])])
