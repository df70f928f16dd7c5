"""Every command's arguments, in a file named as the one that runs it.

Only argparse is loaded here, which keeps ``--help`` instant.
"""

import argparse
from typing import Any, NoReturn

from ... import __version__
from ...support.errors import ExplorerError
from . import checks, explanations, laws, reports, rows, searches, serving, training

_EXAMPLES = """\
examples:
  ensemble-explorer demo
  ensemble-explorer optimize concrete --lock age=28 --range cement=100:300
  ensemble-explorer counterfactual concrete --row 7 --at-least 50
  ensemble-explorer serve model.json --data table.csv

`ensemble-explorer COMMAND --help` lists a command's options."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Otherwise --out would pass for --output, and each new option could break a script.
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ExplorerError(f"{message}; see `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    """The parser. Its ``command`` names the function to run, as ``module:function``."""
    parser = _Parser(
        prog="ensemble-explorer",
        description="Explore a tree ensemble, read it as rules, find its provably best setting.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.set_defaults(command=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for subject in serving, training, searches, rows, checks, laws, explanations, reports:
        for name, purpose, add_arguments in subject.COMMANDS:
            sentence = f"{purpose[0].upper()}{purpose[1:]}."
            command = commands.add_parser(name, help=purpose, description=sentence)
            module, function = subject.__name__.rpartition(".")[2], name.replace("-", "_")
            command.set_defaults(command=f"{module}:{function}")
            add_arguments(command)
    return parser
