"""The starting point, limits and goal that a command line asks about."""

from argparse import Namespace
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from ..model.constraints import Constraints, Range
from ..model.ensemble import Model
from ..model.features import Feature, Point, Value
from ..model.query import Query
from ..model.scenario_files import load_scenarios
from ..model.scenarios import Scenario, pick
from ..support.errors import ConstraintError, DataError, suggestion

_MISSING_WORDS = ("", "missing", "nan", "na")


def starting_scenario(model: Model, args: Namespace) -> Scenario:
    """The saved scenario, or a typical row, with the rest of the command line laid over it."""
    if args.scenario:
        return amended(pick(load_scenarios(args.scenario, model), args.scenario_name), model, args)
    if args.scenario_name is not None:
        raise ConstraintError("--scenario-name picks from a file; name that with --scenario.")
    name = "Typical case" if args.row is None else f"Row {args.row}"
    return amended(Scenario("Start" if args.set else name, model.typical_point()), model, args)


def asked_query(model: Model, args: Namespace) -> Query:
    """The query of `starting_scenario`. Its start stays open if nobody has chosen one."""
    scenario = starting_scenario(model, args)
    is_chosen = args.scenario or args.set or args.row is not None
    return scenario.question if is_chosen else scenario.query


def amended(scenario: Scenario, model: Model, args: Namespace) -> Scenario:
    """A scenario with whichever parts of its point and query the command line sets."""
    point = scenario.point if args.row is None else data_row(model, args.row)
    point = {**point, **_values("--set", args.set, model)}
    query = amended_query(scenario.query, point, model, args)
    is_moved = args.set or args.row is not None
    return Scenario(scenario.name, point, query=replace(query, start=None) if is_moved else query)


def amended_query(saved: Query, point: Point, model: Model, args: Namespace) -> Query:
    """A query with a command's options laid over it; ``--lock`` refers to the point."""
    given = {key: value for key, value in vars(args).items() if value not in (None, [])}
    parts: dict[str, Any] = {}
    if given.keys() & {"at_least", "at_most", "goal", "objective"}:
        # A new question is asked from the scenario's point, and replaces the saved one.
        parts = {key: given.get(key) for key in ("at_least", "at_most", "objective", "against")}
        parts |= {"start": None, "goal": given.get("goal", saved.goal)}
        if "goal" in given and saved.objective and "objective" not in given:
            parts = {"goal": given["goal"]}
    if "output" in given:
        parts["output"] = model.outputs[model.output_index(args.output)]
    if "lock" in args:
        parts["limits"] = _limits(saved.limits, point, model, args)
    readers = {"cost": lambda _, text: _number(text), "price": _price, "tolerance": lambda _, t: t}
    for key in readers.keys() & given.keys():
        entries = by_name(f"--{key}", given[key], model.names, readers[key])
        parts[f"{key}s"] = {**(getattr(saved, f"{key}s") or {}), **entries}
    return replace(saved, **parts)


def data_row(model: Model, number: int) -> Point:
    """A row counted from 1, as the page does."""
    rows = len(model.require_data("Picking a row"))
    if number > rows:
        raise DataError(f"There is no row {number}; choose from 1 to {rows}.")
    return model.row(number - 1)


def _limits(saved: Constraints, point: Point, model: Model, args: Namespace) -> Constraints:
    texts = _names(args.lock, model.names)
    in_place = {name: point[name] for name in texts if name in point}
    locked = _values("--lock", [text for text in texts if text not in point], model)
    levels: dict[str, list[Value]] = {}
    for text in args.levels:
        name, labels = _assignment("--levels", text, model.names)
        levels.setdefault(name, []).extend(_labels(model.feature(name), labels))
    ranges = by_name("--range", args.range, model.names, _range)
    outputs = by_name("--output-range", args.output_range, model.outputs, _range)
    return Constraints(
        locked={**saved.locked, **in_place, **locked},
        ranges={**saved.ranges, **ranges},
        levels={**saved.levels, **levels},
        relations=[*saved.relations, *args.relation],
        rise_only=[*saved.rise_only, *_names(args.rise_only, model.names)],
        fall_only=[*saved.fall_only, *_names(args.fall_only, model.names)],
        max_changes=saved.max_changes if args.max_changes is None else args.max_changes,
        outputs={**saved.outputs, **outputs},
        allow_missing=[*saved.allow_missing, *args.allow_missing],
        realistic=saved.realistic or args.realistic,
        steps={
            **saved.steps,
            **by_name("--step", args.step, model.names, lambda _, t: _number(t)),
        },
        free=[*(saved.free or ()), *_names(args.free, model.names)] if args.free else saved.free,
        lawful=saved.lawful or args.lawful,
        lifted=[*saved.lifted, *args.lift],
    ).checked(model)


def _values(flag: str, texts: Iterable[str], model: Model) -> Point:
    return by_name(flag, texts, model.names, lambda name, text: _value(model.feature(name), text))


def by_name[T](
    flag: str, texts: Iterable[str], names: Collection[str], parse: Callable[[str, str], T]
) -> dict[str, T]:
    given: dict[str, str] = {}
    for text in _one_name_each(texts, names):
        name, value = _assignment(flag, text, names)
        if given.setdefault(name, value) != value:
            raise ConstraintError(
                f"{flag} gives {name!r} both {given[name]!r} and {value!r}; keep one."
            )
    return {name: parse(name, value) for name, value in given.items()}


def _names(texts: Iterable[str], names: Collection[str]) -> list[str]:
    """Texts, with those that list several names by commas taken apart."""
    parts = ((text, [part.strip() for part in text.split(",")]) for text in texts)
    return [
        one
        for text, own in parts
        for one in (own if text not in names and set(own) <= set(names) else [text])
    ]


def _one_name_each(texts: Iterable[str], names: Collection[str]) -> list[str]:
    """``a,b=5`` as ``a=5`` and ``b=5``."""
    parts = (text.partition("=") for text in texts)
    return [f"{name}{sign}{value}" for left, sign, value in parts for name in _names([left], names)]


def _price(_: str, text: str) -> float | dict[str, float]:
    if ":" not in text:
        return _number(text)
    parts = (part.rpartition(":") for part in text.split(","))
    return {key.strip(): _number(amount) for key, _, amount in parts}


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
