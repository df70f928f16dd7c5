"""The commands that check a model."""

import shutil
import sys
import textwrap
import time
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ensemble_explorer as ee

from ..advice.checking.findings import Finding
from ..model.ensemble import Model
from ..server.table_options import table_options
from ..support.errors import ConstraintError
from ..support.files import csv_text
from ..wording.findings import GRAVITIES
from .arguments.shared import prediction_value
from .inputs import open_client, open_model
from .questions import asked_query, by_name
from .replies import ExitCode, Reply, aligned, json_text, one_line

# A quicker check is over before anyone could read along.
_QUIET_SECONDS = 1.0
_INDENT = 10


def evaluate(args: Namespace) -> Reply:
    """The error on a test table, or on the model's own rows."""
    measured = ee.evaluate(
        open_model(args),
        args.test,
        output=args.output,
        threshold=args.threshold,
        target=args.target,
        table_options=table_options(args),
    )
    return _reply(measured, args)


def importance(args: Namespace) -> Reply:
    """What each input contributes, and the strongest pairs."""
    return _reply(ee.importance(open_model(args), output=args.output), args)


def largest_effect(args: Namespace) -> Reply:
    """The most that one input alone can move the prediction."""
    model = open_model(args)
    asked = {key: getattr(args, key) for key in ("direction", "max_step", "across", "scale")}
    with _proving(model, args) as settings:
        return _reply(ee.largest_effect(model, args.feature, **asked, **settings), args)


def largest_difference(args: Namespace) -> Reply:
    """Where two versions disagree most."""
    if len(args.models) != 2:
        raise ConstraintError("Name two models: the old version, then the new one.")
    old, new = (_version(args, name) for name in args.models)
    with _proving(new, args) as settings:
        return _reply(ee.largest_difference(old, new, scale=args.scale, **settings), args)


def check(args: Namespace) -> Reply:
    """Every finding, gravest first; the exit code says what became of the promises."""
    model = open_model(args)
    keys = "test threshold never_falls never_rises max_difference only_promises"
    with _proving(model, args) as settings:
        found = ee.check(
            model,
            against=args.against and _version(args, args.against),
            max_effect=by_name("--max-effect", args.max_effect, model.names, _size),
            table_options=table_options(args),
            on_finding=_announcer(),
            **{key: getattr(args, key) for key in keys.split()},
            **settings,
        )
    code = ExitCode.CANCELLED if found.is_cancelled else ExitCode.ANSWERED
    if found.verdict == "broken" or (found.verdict == "unproved" and not found.is_cancelled):
        code = ExitCode[found.verdict.upper()]
    if args.json:
        return Reply(json_text(found.to_dict()), code)
    entries = [f"{_heading(one)}\n{_wrapped(one.text, _INDENT)}" for one in found]
    return Reply("\n\n".join([*entries, _wrapped(found.summary())]), code)


def _size(name: str, text: str) -> float:
    try:
        return prediction_value(text)
    except ArgumentTypeError as error:
        raise ConstraintError(f"--max-effect for {name!r}: {error}.") from None


def _version(args: Namespace, name: str) -> Model:
    return open_model(Namespace(**vars(args) | {"models": [name]}))


@contextmanager
def _proving(model: Model, args: Namespace) -> Iterator[dict[str, Any]]:
    """The arguments that every proof takes."""
    if args.price or args.tolerance:
        raise ConstraintError("These proofs take no prices or tolerances; leave them out.")
    query = asked_query(model, args)
    settings = {"limits": query.limits, "output": query.output, "start": query.start}
    if args.time_limit is not None:
        settings["time_limit"] = args.time_limit
    with open_client(args) as client:
        progress = sys.stderr.isatty() or None
        yield settings | {"client": client, "threads": args.threads, "progress": progress}


def _heading(finding: Finding) -> str:
    return GRAVITIES[finding.gravity].ljust(_INDENT) + one_line(finding.title)


def _announcer() -> Callable[[Finding], None]:
    """Name findings on standard error as they come, once a check has kept someone waiting."""
    started, unsaid = time.monotonic(), []

    def announce(finding: Finding) -> None:
        unsaid.append(finding)
        if time.monotonic() - started > _QUIET_SECONDS:
            from tqdm import tqdm  # It writes above the progress bar.

            tqdm.write("\n".join(map(_heading, unsaid)), file=sys.stderr)
            unsaid.clear()

    return announce


def _wrapped(text: str, indent: int = 0) -> str:
    """Text for a terminal's width. Piped, it stays one line, which a script can search."""
    width = min(shutil.get_terminal_size().columns, 110) if sys.stderr.isatty() else sys.maxsize
    margin = " " * indent
    return textwrap.fill(one_line(text), width, initial_indent=margin, subsequent_indent=margin)


def _reply(result: Any, args: Namespace) -> Reply:
    is_cancelled = getattr(result, "status", None) == "cancelled"
    code = ExitCode.CANCELLED if is_cancelled else ExitCode.ANSWERED
    if args.json:
        return Reply(json_text(result.to_dict()), code)
    if getattr(args, "csv", False):
        return Reply(csv_text(result.to_frame()), code, verbatim=True)
    sentences, tables = result.account()
    parts = ["\n".join([title, *aligned([header, *rows])]) for title, header, rows in tables]
    return Reply("\n\n".join([_wrapped(" ".join(sentences)), *parts]), code)
