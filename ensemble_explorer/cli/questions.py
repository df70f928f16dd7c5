"""The starting point, limits and goal that a command line asks about."""

from argparse import Namespace
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TypeVar

from ..model.constraints import Constraints, Range
from ..model.ensemble import Model
from ..model.features import Feature, Point, Value
from ..model.scenario_files import load_scenarios
from ..model.scenarios import Scenario, pick
from ..support.errors import ConstraintError, DataError, suggestion

T = TypeVar("T")

_MISSING_WORDS = ("", "missing", "nan", "na")


def starting_scenario(model: Model, args: Namespace) -> Scenario:
    """The saved scenario, or a typical row, with the rest of the command line laid over it."""
    if args.scenario:
        return amended(pick(load_scenarios(args.scenario, model), args.scenario_name), model, args)
    if args.scenario_name is not None:
        raise ConstraintError("--scenario-name picks from a file; name that with --scenario.")
    name = "Typical case" if args.row is None else f"Row {args.row}"
    return amended(Scenario("Start" if args.set else name, model.typical_point()), model, args)


def amended(scenario: Scenario, model: Model, args: Namespace) -> Scenario:
    """A scenario with whichever of point, limits, output and goal the command line sets."""
    point = scenario.point if args.row is None else data_row(model, args.row)
    point = {**point, **_values("--set", args.set, model)}
    limits = _limits(scenario.limits, point, model, args) if "lock" in args else scenario.limits
    output = getattr(args, "output", None)
    return replace(
        scenario,
        point=point,
        limits=limits,
        output=scenario.output if output is None else model.outputs[model.output_index(output)],
        goal=getattr(args, "goal", None) or scenario.goal,
    )


def data_row(model: Model, number: int) -> Point:
    """A row counted from 1, as the page does."""
    rows = len(model.require_data("Picking a row"))
    if number > rows:
        raise DataError(f"There is no row {number}; choose from 1 to {rows}.")
    return model.row(number - 1)


def costs(model: Model, args: Namespace) -> dict[str, float] | None:
    """The weights of ``--cost``."""
    return _by_name("--cost", args.cost, model.names, lambda _, text: _number(text)) or None


def _limits(saved: Constraints, point: Point, model: Model, args: Namespace) -> Constraints:
    in_place = {name: point[name] for name in args.lock if name in point}
    locked = _values("--lock", [text for text in args.lock if text not in point], model)
    levels: dict[str, list[Value]] = {}
    for text in args.levels:
        name, labels = _assignment("--levels", text, model.names)
        levels.setdefault(name, []).extend(_labels(model.feature(name), labels))
    ranges = _by_name("--range", args.range, model.names, _range)
    outputs = _by_name("--output-range", args.output_range, model.outputs, _range)
    return Constraints(
        locked={**saved.locked, **in_place, **locked},
        ranges={**saved.ranges, **ranges},
        levels={**saved.levels, **levels},
        relations=[*saved.relations, *args.relation],
        rise_only=[*saved.rise_only, *args.rise_only],
        fall_only=[*saved.fall_only, *args.fall_only],
        max_changes=saved.max_changes if args.max_changes is None else args.max_changes,
        outputs={**saved.outputs, **outputs},
        allow_missing=[*saved.allow_missing, *args.allow_missing],
        realistic=saved.realistic or args.realistic,
    ).checked(model)


def _values(flag: str, texts: Iterable[str], model: Model) -> Point:
    return _by_name(flag, texts, model.names, lambda name, text: _value(model.feature(name), text))


def _by_name[T](
    flag: str, texts: Iterable[str], names: Collection[str], parse: Callable[[str, str], T]
) -> dict[str, T]:
    given: dict[str, str] = {}
    for text in texts:
        name, value = _assignment(flag, text, names)
        if given.setdefault(name, value) != value:
            raise ConstraintError(
                f"{flag} gives {name!r} both {given[name]!r} and {value!r}; keep one."
            )
    return {name: parse(name, value) for name, value in given.items()}


def _assignment(flag: str, text: str, names: Collection[str]) -> tuple[str, str]:
    # Names and labels may both hold "=", so the split follows the longest known name.
    for position in reversed([i for i, character in enumerate(text) if character == "="]):
        for name in (text[:position], text[:position].strip()):
            if name in names:
                return name, text[position + 1 :]
    if text in names:
        raise ConstraintError(f"{flag} {text!r} has no value; add = and the value to the name.")
    wanted = text.partition("=")[0]
    raise ConstraintError(f"{flag}: the model has no {wanted!r}; {suggestion(wanted, names)}")


def _value(feature: Feature, text: str) -> Value:
    if text in map(str, feature.levels):
        return feature.parse(text)
    text = text.strip()
    labels = {feature.format(level): level for level in feature.levels}
    if text in labels:
        return labels[text]
    if text.casefold() in _MISSING_WORDS:
        return feature.parse(None)
    return feature.parse(text)


def _labels(feature: Feature, text: str) -> list[Value]:
    whole = text in map(str, feature.levels)
    return [_value(feature, label) for label in ([text] if whole else text.split(","))]


def _range(name: str, text: str) -> Range:
    if text.count(":") != 1:
        raise ConstraintError(f"Write the range of {name!r} as LOW:HIGH, not {text!r}.")
    low, high = (_number(end) if end.strip() else None for end in text.split(":"))
    return low, high


def _number(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ConstraintError(f"{text!r} is not a number; write it like 1234.5.") from None
