"""The arguments of the commands that check a model."""

import argparse
from typing import Any

from .shared import (
    Command,
    add_formats,
    add_json,
    add_limits,
    add_models,
    add_output,
    add_repeated,
    add_running,
    add_start,
    positive_count,
    prediction_value,
)

_EXIT_CODES = "exit codes: 4 if a promise is broken, or else 5 if one is unproved"


def _add_test(group: Any) -> None:
    group.add_argument("--test", metavar="TABLE", help="rows with outcomes, unseen in training")
    group.add_argument(
        "--threshold",
        type=prediction_value,
        metavar="CHANCE",
        help="from which a row counts as the class (default 50%%)",
    )


def _add_scale(group: Any) -> None:
    group.add_argument(
        "--scale",
        choices=["margin", "prediction"],
        help="what the gap measures if there is a link (default: the margin, which is quicker)",
    )


def _add_proof(parser: argparse.ArgumentParser) -> None:
    add_start(parser)
    add_limits(parser)
    add_running(parser).add_argument(
        "--threads", type=positive_count, metavar="N", help="default: one per core"
    )
    add_json(parser.add_argument_group("result"))
    add_models(parser)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    _add_test(parser)
    add_output(parser)
    add_formats(parser)
    add_models(parser)


def _importance(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    add_formats(parser)
    add_models(parser)


def _largest_effect(parser: argparse.ArgumentParser) -> None:
    question = parser.add_argument_group("question")
    question.add_argument("--feature", required=True, help="the input that changes, or goes up")
    question.add_argument(
        "--direction", choices=["rise", "fall"], default="rise", help="of the prediction"
    )
    question.add_argument(
        "--max-step", type=float, metavar="SIZE", help="it goes up by at most this"
    )
    question.add_argument(
        "--across", type=prediction_value, metavar="VALUE", help="count only moves that cross this"
    )
    _add_scale(question)
    add_output(question)
    _add_proof(parser)
    parser.usage = "%(prog)s MODEL --feature FEATURE [options]"


def _largest_difference(parser: argparse.ArgumentParser) -> None:
    question = parser.add_argument_group("question")
    _add_scale(question)
    add_output(question)
    _add_proof(parser)
    parser.usage = "%(prog)s OLD NEW [options]"


def _check(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXIT_CODES
    evidence = parser.add_argument_group("evidence")
    _add_test(evidence)
    evidence.add_argument("--against", metavar="MODEL", help="an earlier version to compare with")
    add_output(evidence)
    promises = parser.add_argument_group("promises (repeat an option for more)")
    for flag, shape, purpose in [
        ("--never-falls", "FEATURE", "raising it never lowers the prediction"),
        ("--never-rises", "FEATURE", "raising it never raises the prediction"),
        ("--max-effect", "FEATURE=SIZE", "it alone moves the prediction by at most this"),
    ]:
        add_repeated(promises, flag, shape, purpose)
    promises.add_argument(
        "--max-difference",
        type=prediction_value,
        metavar="SIZE",
        help="the versions are never further apart",
    )
    promises.add_argument("--only-promises", action="store_true", help="leave out everything else")
    _add_proof(parser)


COMMANDS: list[Command] = [
    Command("check", "list what is doubtful about a model, and prove promises", _check),
    Command("evaluate", "measure the error on rows with real outcomes", _evaluate),
    Command("importance", "measure what each input contributes", _importance),
    Command("largest-effect", "prove the most that one input alone can do", _largest_effect),
    Command("largest-difference", "prove where two versions disagree most", _largest_difference),
]
