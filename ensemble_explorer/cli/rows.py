"""The commands that advise many rows."""

import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..advice.rows.advising import advise_rows
from ..advice.rows.files import PARQUET_SUFFIXES, read_rows
from ..advice.rows.plans import check_budget, worths_in
from ..advice.rows.policies import best_policy
from ..advice.rows.stores import open_source, whole_table
from ..data.spreadsheets import check_fits, save_sheets
from ..model.ensemble import Model
from ..model.query import Query
from ..server.table_options import table_options
from ..support.errors import ConstraintError, DataError
from ..support.progress import waiting
from ..wording import policies
from ..wording.row_sheets import policy_sheets
from ..wording.rows import CHANGE_HEADER, common_change_rows
from .inputs import destination, open_client, open_model
from .questions import by_name, starting_scenario
from .replies import ExitCode, Reply, aligned, json_text, one_line

_MOST_CHANGES = 8


def advise(args: Namespace) -> Reply:
    """Advice for each row."""
    model = open_model(args)
    query, rows = _query(model, args), _rows(model, args)
    source = open_source(model, rows)
    out = _destination(args, source.length or 0)
    # What would fail after the search fails before it.
    check_budget(args.budget)
    worths_in(next(source.blocks), args.worth)
    keys = ["goal", "objective", "output", "at_least", "at_most", "prices", "costs", "tolerances"]
    with open_client(args) as client:
        advice = advise_rows(
            model,
            rows,
            query.limits,
            row_time_limit=args.row_time_limit,
            checkpoint=args.checkpoint,
            **{key: getattr(query, key) for key in keys},
            **_options(model, args, client),
        )
    plan = advice.plan(args.budget, worth=args.worth)
    is_planned = args.budget is not None
    if out:
        with waiting("Writing the spreadsheet"):
            advice.save(out, plan)
    code = ExitCode.CANCELLED if advice.counts["stopped"] else ExitCode.ANSWERED
    if args.json:
        planned = {"rows": len(plan.treated), "spent": plan.spent, "gain": plan.gain}
        return Reply(json_text(advice.to_dict() | {"plan": planned}), code)
    lines = [one_line(advice.summary()), *([one_line(plan.summary())] if is_planned else [])]
    if changes := common_change_rows(advice)[:_MOST_CHANGES]:
        lines += ["", *aligned([CHANGE_HEADER, *changes])]
    return Reply("\n".join([*lines, "", _where(out, "Each row's advice")]), code)


def policy(args: Namespace) -> Reply:
    """The best setting for all rows alike."""
    model = open_model(args)
    query = _query(model, args)
    if query.objective or query.has_target or args.price or args.tolerance:
        raise ConstraintError(
            "A policy raises or lowers the mean prediction; leave out the formula, target, prices "
            "and tolerances."
        )
    rows = whole_table(model, _rows(model, args))
    out = _destination(args, len(rows))
    with open_client(args) as client:
        options = _options(model, args, client)
        found = best_policy(
            model, rows, query.limits, query.goal, output=query.output, by=args.by, **options
        )
    if out:
        save_sheets(out, policy_sheets(found, rows))
    code = ExitCode.CANCELLED if found.status == "cancelled" else ExitCode.ANSWERED
    if args.json:
        return Reply(json_text(found.to_dict()), code)
    header, table = policies.policy_table(found)
    lines = [one_line(found.summary()), "", *aligned([header, *table])]
    return Reply("\n".join([*lines, "", _where(out, "The effect on each row")]), code)


def _query(model: Model, args: Namespace) -> Query:
    """A lock without a value, on the command line or in a scenario, keeps each row's own."""
    query = starting_scenario(model, args).query
    given = by_name(
        "--lock",
        [text for text in args.lock if "=" in text and text not in model.names],
        model.names,
        lambda *_: None,
    )
    limits = query.limits
    locked = {name: value for name, value in limits.locked.items() if name in given}
    free = [name for name in model.names if limits.may_move(name)]
    return replace(query, limits=replace(limits, locked=locked, free=free))


def _rows(model: Model, args: Namespace) -> Any:
    """A table, or the path of Parquet files to stream."""
    if (name := args.rows or args.data) is None:
        if model.data is None:
            raise DataError(
                "Name the table with --rows, or with --data if the model learned from it."
            )
        return model.data
    path = Path(name).expanduser()
    is_streamed = path.is_dir() or path.suffix.lower() in PARQUET_SUFFIXES
    return path if is_streamed else read_rows(model, path, **table_options(args))


def _destination(args: Namespace, rows: int) -> Path | None:
    if not args.out:
        return None
    path = destination(Namespace(**vars(args) | {"table": args.rows}))
    check_fits(path, rows)
    if args.rows and path.resolve().is_relative_to(Path(args.rows).expanduser().resolve()):
        raise DataError(f"{str(path)!r} is among this command's rows; give --out another place.")
    if not os.access(path.parent, os.W_OK):
        raise DataError(f"Cannot write in {str(path.parent)!r}; give --out another place.")
    return path


def _options(model: Model, args: Namespace, client: Any) -> dict[str, Any]:
    return {
        "relative": by_name("--relative", args.relative, model.names, _ends),
        "time_limit": args.time_limit,
        "threads": args.threads,
        "client": client,
        "progress": sys.stderr.isatty() or None,
    }


def _ends(name: str, text: str) -> tuple[str | None, ...]:
    if text.count(":") != 1:
        raise ConstraintError(f"Write the change of {name!r} as LOW:HIGH, such as -20%:0.")
    return tuple(end.strip() or None for end in text.split(":"))


def _where(out: Path | None, what: str) -> str:
    return one_line(f"{what} is in {out}." if out else f"{what} needs a file: add --out FILE.xlsx.")
