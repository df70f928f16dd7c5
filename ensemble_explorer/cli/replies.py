"""What a command answers, and how that reaches the terminal."""

import io
import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

# Control characters can move the cursor or retitle a window; direction marks reorder a line.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class ExitCode(IntEnum):
    """1 is left to Python, so it always means a fault of ours."""

    ANSWERED = 0
    BAD_INPUT = 2
    INFEASIBLE = 3
    BROKEN = 4
    UNPROVED = 5
    CANCELLED = 130


@dataclass(frozen=True)
class Reply:
    """Text for standard output. ``verbatim`` text is data, escaped only for a terminal."""

    text: str = ""
    code: ExitCode = ExitCode.ANSWERED
    verbatim: bool = False


def json_text(content: Any) -> str:
    """Strict JSON in plain ASCII, which is safe in any terminal and encoding."""
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def one_line(text: str) -> str:
    """Text that can neither control a terminal nor pose as several lines."""
    return _printable(text).replace("\n", "\\n")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of an indented table."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(["", *map(str.ljust, row, widths, strict=True)]).rstrip() for row in cells]


def _printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def complain(message: str) -> None:
    """Print an error."""
    print(f"ensemble-explorer: {one_line(message)}", file=sys.stderr)


def show(reply: Reply) -> int:
    """Print a reply and return its exit code."""
    piped_data = reply.verbatim and not sys.stdout.isatty()
    text = reply.text if piped_data else _printable(reply.text.replace("\r\n", "\n"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        if piped_data:
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, end="\n" if text and not text.endswith("\n") else "", flush=True)
    except BrokenPipeError:
        # A reader such as `head` has seen enough; Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return reply.code
