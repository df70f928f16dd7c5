"""The commands that explain a model."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import ensemble_explorer as ee

from ..model.ensemble import Model
from ..model.features import Point, is_missing
from ..support.errors import ConstraintError
from ..support.files import csv_text, write_atomically
from ..support.numbers import format_number
from .inputs import destination, open_model
from .questions import data_row, starting_scenario
from .replies import Reply, aligned, json_text, one_line

_USUAL_RULES = 25


def rules(args: Namespace) -> Reply:
    """A rule list as sentences, CSV or JSON."""
    path = destination(args) if args.out else None
    pruning = {k: getattr(args, k) for k in ("entropy", "impact") if getattr(args, k) is not None}
    if args.all and pruning:
        raise ConstraintError("--all keeps every rule; leave it out to prune them.")
    count = args.max_rules or (None if args.all or pruning else _USUAL_RULES)
    model = open_model(args)
    outputs = [model.outputs[model.output_index(args.output)]] if args.output else model.outputs
    found = ee.extract_rules(model, max_rules=count, **pruning)
    suffix = path.suffix.lower() if path and not (args.csv or args.json) else ""
    if args.json or suffix == ".json":
        return _deliver(Reply(json_text(found.to_dict())), path)
    if args.csv or suffix == ".csv":
        return _deliver(Reply(found.to_csv(), verbatim=True), path)
    lists = [[found.summary(name), "", *map(one_line, found.sentences(name))] for name in outputs]
    return _deliver(Reply("\n\n".join(map("\n".join, lists)) + "\n"), path)


def dependence(args: Namespace) -> Reply:
    """Local, partial or pairwise dependence as CSV."""
    path = destination(args) if args.out else None
    model = open_model(args)
    point = starting_scenario(model, args).point
    if args.partial:
        table = ee.partial_dependence(model)
    elif args.pair:
        table = ee.pair_dependence(model, point, *args.pair)
    else:
        table = ee.local_dependence(model, point)
    return _deliver(Reply(csv_text(table), verbatim=True), path)


def compare(args: Namespace) -> Reply:
    """A file's scenarios side by side."""
    model = open_model(args)
    table = ee.compare_scenarios(model, ee.load_scenarios(args.scenario, model))
    if args.csv:
        return Reply(csv_text(table.reset_index()), verbatim=True)
    return Reply(table.to_string(na_rep="missing", float_format=format_number))


def explain(args: Namespace) -> Reply:
    """A point's prediction, each feature's share in it, and whether the point looks real."""
    model = open_model(args)
    model.require_data("Explaining a prediction")
    start = starting_scenario(model, args)
    predictions = model.predict(start.point).ravel()
    # For a classifier, what people ask about is the class that it picks.
    index = int(predictions.argmax()) if start.output is None else model.output_index(start.output)
    reference = None if args.against is None else data_row(model, args.against)
    shares = ee.contributions(model, start.point, reference)
    shares = shares[shares["output"] == model.outputs[index]]
    realism = ee.realism_of(model)
    facts = {
        "point": {name: None if is_missing(v) else v for name, v in start.point.items()},
        "output": model.outputs[index],
        "prediction": float(predictions[index]),
        "baseline": float(shares["baseline"].iloc[0]),
        "contributions": dict(zip(shares["feature"], shares["contribution"], strict=True)),
        "realistic": realism.accepts(start.point),
        "objections": realism.objections(start.point),
        "similar_rows": [int(row) + 1 for row in ee.similar_rows(model, start.point).index],
    }
    if args.json:
        return Reply(json_text(facts))
    against = "the data's average" if args.against is None else f"row {args.against}"
    return Reply("\n".join(map(one_line, _explanation(model, dict(start.point), facts, against))))


def _explanation(model: Model, point: Point, facts: dict[str, Any], against: str) -> list[str]:
    output = model.output_info[model.output_index(facts["output"])]
    rows = []
    for name, share in sorted(facts["contributions"].items(), key=lambda item: -abs(item[1])):
        feature = model.feature(name)
        value = feature.with_unit(point[name])
        rows.append(
            [feature.title, value, f"{'-' if share < 0 else '+'}{format_number(abs(share), 3)}"]
        )
    scale = "" if output.link == "identity" else ", on the score behind the prediction"
    return [
        f"{output.quantity}: {output.format(facts['prediction'])}",
        "",
        f"What makes the difference from {against} ({format_number(facts['baseline'])}{scale}):",
        *aligned(rows),
        "",
        f"This point {'looks' if facts['realistic'] else 'does not look'} like the real rows.",
        *facts["objections"],
        f"The most similar rows are {', '.join(map(str, facts['similar_rows']))}.",
    ]


def _deliver(reply: Reply, path: Path | None) -> Reply:
    if path is None:
        return reply
    write_atomically(path, reply.text.encode())
    return Reply(one_line(f"Wrote {path}."))
