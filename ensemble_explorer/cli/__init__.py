"""The ``ensemble-explorer`` command."""

import atexit
import gc
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from ..support.errors import ExplorerError
from .arguments import build_parser
from .replies import ExitCode, Reply, complain, one_line, show


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    # Collecting numba's and pandas' objects on the way out would take a fifth of a quick command.
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_: f"ensemble-explorer: {one_line(str(message))}\n"
    try:
        parser = build_parser()
        args = parser.parse_args(arguments)
        if args.command is None:
            return show(Reply(parser.format_help()))
        return show(_run(args))
    except ExplorerError as error:
        complain(str(error))
        return ExitCode.BAD_INPUT
    except KeyboardInterrupt:
        return ExitCode.CANCELLED


def _run(args: Namespace) -> Reply:
    # Commands are imported late, so that help needs nothing but argparse.
    from ..support.compiling import on_first_compilation

    module, _, name = args.command.partition(":")
    command = getattr(import_module(f".{module}", __name__), name)
    if module == "serving":
        return command(args)
    # Whatever a library prints must not end up in the JSON or CSV.
    with redirect_stdout(sys.stderr), on_first_compilation(_announce_compiling):
        return command(args)


def _announce_compiling() -> None:
    if sys.stderr.isatty():
        print(
            "First run: compiling, which takes some seconds. Later runs skip it.", file=sys.stderr
        )
