"""The commands that search."""

import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ensemble_explorer as ee

from ..model.ensemble import Model
from ..model.scenario_files import load_scenarios, save_scenarios
from ..model.scenarios import Scenario, unused_name
from ..search.results import SearchResult
from ..support.errors import ConstraintError
from .inputs import open_client, open_model
from .questions import costs, starting_scenario
from .replies import ExitCode, Reply, aligned, json_text, one_line

_EXIT_CODES = {"infeasible": ExitCode.INFEASIBLE, "cancelled": ExitCode.CANCELLED}


def optimize(args: Namespace) -> Reply:
    """The highest or lowest prediction within the limits."""
    model = open_model(args)
    start, kept = starting_scenario(model, args), _kept_scenarios(model, args)
    goal: dict[str, Any] = {"goal": start.goal, "output": start.output}
    lists = {}
    with open_client(args) as client:
        running = _run_options(args, client)
        found = ee.optimize(
            model, start.limits, start=start.point, checkpoint=args.checkpoint, **goal, **running
        )
        if args.by_changes and found.status not in _EXIT_CODES:
            lists["by_changes"] = ee.best_by_changes(
                model, start.point, start.limits, up_to=args.by_changes, **goal, **running
            )
        if args.alternatives and found.status not in _EXIT_CODES:
            lists["alternatives"] = ee.alternatives(
                model, found, count=args.alternatives, **running
            )
    _keep(
        found,
        replace(start, name={"max": "Highest", "min": "Lowest"}[start.goal]),
        kept,
        model,
        args,
    )
    return _reply(found, lists, args)


def counterfactual(args: Namespace) -> Reply:
    """The fewest changes that reach a target."""
    model = open_model(args)
    start, kept = starting_scenario(model, args), _kept_scenarios(model, args)
    weights = costs(model, args)
    with open_client(args) as client:
        found = ee.counterfactual(
            model,
            start.point,
            start.limits,
            at_least=args.at_least,
            at_most=args.at_most,
            output=start.output,
            costs=weights,
            **_run_options(args, client),
        )
    _keep(found, replace(start, name="Target"), kept, model, args)
    return _reply(found, {}, args)


def _run_options(args: Namespace, client: Any) -> dict[str, Any]:
    return {
        "time_limit": args.time_limit,
        "threads": args.threads,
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


def _keep(
    found: SearchResult, asked: Scenario, kept: list[Scenario], model: Model, args: Namespace
) -> None:
    if args.save_scenario is None or found.point is None:
        return
    name = args.save_as or unused_name(asked.name, [scenario.name for scenario in kept])
    answer = replace(asked, name=name, point=found.point)
    save_scenarios(args.save_scenario, model, [*(s for s in kept if s.name != name), answer])


def _reply(
    found: SearchResult, lists: Mapping[str, Sequence[SearchResult]], args: Namespace
) -> Reply:
    code = _EXIT_CODES.get(found.status, ExitCode.ANSWERED)
    if args.json:
        more = {key: [result.to_dict() for result in results] for key, results in lists.items()}
        return Reply(json_text(found.to_dict() | more), code)
    parts = [_described(found, with_unchanged=found.target is None)]
    for result in lists.get("by_changes", ()):
        heading = f"With at most {result.limits.max_changes} changed:"
        parts.append(f"{heading} {_described(result, with_unchanged=False)}")
    for number, result in enumerate(lists.get("alternatives", ()), 1):
        parts.append(f"Alternative {number}: {_described(result, with_unchanged=False)}")
    return Reply("\n\n".join(parts), code)


def _described(found: SearchResult, *, with_unchanged: bool) -> str:
    model, changed = found.model, {change.feature for change in found.changes}
    rows = []
    for name, value in (found.point or {}).items():
        feature = model.feature(name)
        if name in changed or with_unchanged:
            before = feature.with_unit(found.start[name]) if name in changed else "(unchanged)"
            leeway = "(locked)" if name in found.limits.locked else found.leeway[name].text
            rows.append([feature.title, feature.with_unit(value), before, leeway])
    if found.point is None or not rows:
        return one_line(found.summary())
    outcomes = zip(
        model.output_info, *model.predict([found.point, found.start]).reshape(2, -1), strict=True
    )
    ends = [[output.quantity, *map(output.format, both), ""] for output, *both in outcomes]
    table = aligned([["", "Answer", "Start", "Same result with"], *rows, [""] * 4, *ends])
    return "\n".join([one_line(found.summary()), "", *table])
