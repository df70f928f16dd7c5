"""Running the same lines on this checkout and on another, such as an earlier release."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent.parent

_IMPORTS = "import json, sys, time, pandas as pd, ensemble_explorer as ee\n"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help="only the main figures")
    parser.add_argument(
        "--against", metavar="CHECKOUT", type=Path, help="another checkout to time beside this one"
    )


def run(checkout: Path, lines: str, *arguments: object) -> Any:
    """The JSON that some lines print in a process of their own, with that checkout's package."""
    command = [sys.executable, "-c", _IMPORTS + lines, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return json.loads(subprocess.check_output(command, cwd=checkout, env=environment))
