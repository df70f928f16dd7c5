"""Scenarios: a named point with its query."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from ..support.errors import ConstraintError, DataError, ExplorerError, listing, suggestion
from .constraints import Constraints
from .ensemble import Model
from .features import Value
from .query import Goal, Query, Start

MAX_SCENARIOS = 200
MAX_NAME_LENGTH = 200

# Each of these parts of a query fits a model, or is left out, by itself.
_SEPARATE_PARTS = [
    ("at_least", "at_most"),
    ("objective", "against"),
    ("start", "unlike"),
    ("costs",),
    ("prices",),
    ("tolerances",),
]


@dataclass(frozen=True, init=False)
class Scenario:
    """A situation worth keeping, with the question that is asked about it.

    Parameters
    ----------
    name : str
    point : mapping of feature to value
        A locked feature takes the value of its lock.
    limits, output, goal : optional
        Short for those parts of the query.
    query : Query, optional
        Without a start of its own, it is asked from the point.

    Examples
    --------
    >>> model = ee.demo()
    >>> weak = ee.Scenario("Weak", model.row(7), query=ee.Query(at_most=20))
    >>> ee.answer(model, weak.question).prediction <= 20
    True
    """

    name: str
    point: Mapping[str, Value]
    query: Query

    def __init__(
        self,
        name: str,
        point: Start,
        limits: Constraints | None = None,
        output: Hashable | None = None,
        goal: Goal | None = None,
        *,
        query: Query | None = None,
    ) -> None:
        if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME_LENGTH:
            raise DataError(f"A scenario needs a name, of at most {MAX_NAME_LENGTH} characters.")
        if not isinstance(point, Mapping | pd.Series):
            raise DataError(f"The point of {name!r} must be a dict of feature to value.")
        if not isinstance(query, Query | None):
            raise ConstraintError(f"Give the query of {name!r} as ee.Query(...).")
        parts: dict[str, Any] = {"limits": limits, "output": output, "goal": goal}
        query = replace(query or Query(), **{k: v for k, v in parts.items() if v is not None})
        self.__dict__.update(name=name, point=dict(point), query=query)

    @property
    def limits(self) -> Constraints:
        return self.query.limits

    @property
    def output(self) -> str | None:
        return None if self.query.output is None else str(self.query.output)

    @property
    def goal(self) -> Goal:
        return self.query.goal

    @property
    def question(self) -> Query:
        """The query, with a start."""
        return self.query if self.query.start is not None else replace(self.query, start=self.point)

    def checked(self, model: Model) -> Scenario:
        """This scenario with plain values, once all of it is known to fit a model."""
        query = self.query
        try:
            whole = _checked_query(self.question, model)
            point = whole.limits.origin(model.parse_point(self.point))
        except ExplorerError as error:
            misfits = " ".join(fitted(self, model)[1][:6]) or error
            raise DataError(
                f"The scenario {self.name!r} does not fit the model {model.name!r}. {misfits}"
            ) from None
        # What was left open stays open, so that a retrained model's defaults apply.
        given = [key for key in ("output", "start") if getattr(query, key) is not None]
        settled = {key: getattr(whole, key) for key in (*given, "limits", "goal", "unlike")}
        return Scenario(self.name, point, query=replace(query, **settled))


def _checked_query(query: Query, model: Model) -> Query:
    """A scenario need not say which output is meant unless it has a target."""
    is_open = query.output is None and not query.has_target
    return (replace(query, output=model.outputs[0]) if is_open else query).checked(model)


def checked_scenarios(model: Model, scenarios: Scenario | Iterable[Scenario]) -> list[Scenario]:
    """One scenario or several, as a list that fits a model and has no name twice."""
    listed = list(scenarios) if isinstance(scenarios, Iterable) else [scenarios]
    if not all(isinstance(scenario, Scenario) for scenario in listed):
        raise DataError("Give each scenario as ee.Scenario(name, point, limits).")
    if len(listed) > MAX_SCENARIOS:
        raise DataError(f"There are {len(listed):,} scenarios; keep at most {MAX_SCENARIOS}.")
    names = pd.Index([scenario.name for scenario in listed])
    if names.has_duplicates:
        twice = listing(names[names.duplicated()].unique())
        raise DataError(f"Several scenarios are named {twice}; give each its own name.")
    return [scenario.checked(model) for scenario in listed]


def pick(scenarios: Sequence[Scenario], name: str | None) -> Scenario:
    """The scenario of that name or, without a name, the only one."""
    by_name = {scenario.name: scenario for scenario in scenarios}
    if not by_name:
        raise DataError("There are no scenarios to choose from; save one first.")
    if name is None and len(by_name) > 1:
        raise DataError(f"There are several scenarios; name one of {listing(by_name)}.")
    if name is not None and name not in by_name:
        raise DataError(f"There is no scenario {name!r}; {suggestion(name, by_name)}")
    return scenarios[0] if name is None else by_name[name]


def unused_name(name: str, taken: Iterable[str]) -> str:
    """The name itself or, if that is taken, the name with the first free number."""
    used = set(taken)
    numbered = (f"{name[: MAX_NAME_LENGTH - 8]} ({number})" for number in range(2, len(used) + 2))
    return name if name not in used else next(one for one in numbered if one not in used)


def fitted(scenario: Scenario, model: Model) -> tuple[Scenario, list[str]]:
    """All of a scenario that fits a model, and a sentence on each thing that does not.

    Features without a usable value take the model's typical one.
    """
    point, misfits = model.typical_point(), []
    unknown = [name for name in scenario.point if name not in point]
    if unknown:
        misfits.append(f"The model has no {listing(unknown)}.")
    if absent := [name for name in point if name not in scenario.point]:
        misfits.append(f"The scenario has no value for {listing(absent)}.")
    for feature in model.features:
        try:
            point[feature.name] = feature.parse(
                scenario.point.get(feature.name, point[feature.name])
            )
        except DataError as error:
            misfits.append(str(error))
    limits = _fitted_limits(scenario.limits, model, set(unknown), misfits)
    output = scenario.output
    if output is not None and output not in model.outputs:
        misfits.append(f"The model does not predict {output!r}.")
        output = None
    query = Query(limits=limits, output=output, goal=scenario.goal, basis=scenario.query.basis)
    for keys in _SEPARATE_PARTS:
        fuller = replace(query, **{key: getattr(scenario.query, key) for key in keys})
        try:
            if any(getattr(fuller, key) is not getattr(query, key) for key in keys):
                _checked_query(fuller, model)
            query = fuller
        except ExplorerError as error:
            misfits.append(str(error))
    return Scenario(scenario.name, limits.origin(point), query=query), list(dict.fromkeys(misfits))


def _fitted_limits(
    limits: Constraints, model: Model, unknown: set[str], misfits: list[str]
) -> Constraints:
    try:
        return limits.checked(model)
    except ExplorerError:
        kept: dict[str, Any] = {}
    for key, name, part in _single_limits(limits):
        try:
            Constraints(**{key: part}).checked(model)
        except ExplorerError as error:
            misfits += [] if name in unknown else [str(error)]
        else:
            is_list = isinstance(part, list)
            kept[key] = [*kept.get(key, ()), *part] if is_list else _merged(kept.get(key), part)
    try:
        return Constraints(**kept).checked(model)
    except ExplorerError as error:  # Each limit fits, but they contradict each other.
        misfits.append(str(error))
        return Constraints()


def _merged(before: Any, part: Any) -> Any:
    return before | part if isinstance(before, dict) else part


def _single_limits(limits: Constraints) -> Iterator[tuple[str, str | None, Any]]:
    """Each lock or limit alone: its field, what it names, and that field's value."""
    for key in (entry.name for entry in fields(limits)):
        value = getattr(limits, key)
        if isinstance(value, Mapping):
            yield from ((key, name, {name: one}) for name, one in value.items())
        elif isinstance(value, tuple) and value:
            yield from ((key, one, [one]) for one in value)
        else:
            yield key, None, value


def compare_scenarios(model: Model, scenarios: Iterable[Scenario]) -> pd.DataFrame:
    """Scenarios side by side.

    Returns
    -------
    DataFrame
        A column per scenario. A row per output, with its prediction, then a row per feature.

    Examples
    --------
    >>> model = ee.demo()
    >>> ee.compare_scenarios(model, [ee.Scenario(f"Row {n}", model.row(n)) for n in (1, 7)]).shape
    (9, 2)
    """
    listed = checked_scenarios(model, scenarios)
    labels = [
        name if name.startswith("prediction") else f"predicted {name}" for name in model.outputs
    ]
    columns = {
        one.name: [*model.predict(one.point).ravel().tolist(), *one.point.values()]
        for one in listed
    }
    return pd.DataFrame(columns, pd.Index([*labels, *model.names], name="item"), dtype=object)
