"""The state's checked parameters, and how each is read against a model."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import param

from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point
from ..model.query import Query
from ..model.scenarios import Scenario, checked_scenarios
from ..support.errors import ConstraintError, DataError

type Names = Collection[str] | str | None


class Valid(NamedTuple):
    """A value that `ExplorerState.change` has parsed already."""

    value: Any


class Setting[T](param.ClassSelector[T]):
    """A parameter whose assignments go through `ExplorerState.change`.

    Param's own checks see neither the model nor the other parameters, and cannot be undone.
    """

    __slots__ = ("parse",)

    def __init__(self, kind: type, parse: Callable[[Model, Any], T], doc: str) -> None:
        # A copy per instance would see each assignment a second time, unwrapped.
        super().__init__(class_=(kind,), doc=doc, per_instance=False)
        self.parse = parse

    def __set__(self, state: Any, value: Any) -> None:
        if isinstance(value, Valid):
            super().__set__(state, value.value)
        else:
            state.change(**{str(self.name): value})


def moves(model: Model, given: Any) -> Point:
    if not isinstance(given, Mapping) or len(given) >= len(model.features):
        return model.parse_point(given)
    return {model.feature(name).name: model.feature(name).parse(v) for name, v in given.items()}


def constraints(model: Model, given: Any) -> Constraints:
    if not isinstance(limits := given or Constraints(), Constraints):
        raise ConstraintError(f"Give limits as ee.Constraints(...), not {given!r}.")
    return limits.checked(model)


def question(_: Model, given: Any) -> Query:
    if not isinstance(given, Query):
        raise ConstraintError(f"Give the question as ee.Query(...), not {given!r}.")
    # The state has a parameter of its own for each of these.
    return replace(given, output=None, limits=Constraints(), start=None, costs=None, unlike=())


def features(model: Model, names: Names) -> frozenset[str]:
    return frozenset(model.feature(name).name for name in _several(names))


def output(model: Model, name: str) -> str:
    return model.outputs[model.output_index(name)]


def outputs(model: Model, names: Names) -> frozenset[str]:
    return frozenset(output(model, name) for name in _several(names))


def _several(names: Names) -> Collection[str]:
    return [names] if isinstance(names, str) else () if names is None else names


def row(_: Model, given: Any) -> int | None:
    if given is not None and not hasattr(given, "__index__"):
        raise DataError(f"A row is a whole number, not {given!r}.")
    return None if given is None else int(given)


def scenarios(model: Model, given: Iterable[Scenario]) -> tuple[Scenario, ...]:
    return tuple(checked_scenarios(model, given))


def costs(model: Model, given: Mapping[str, Any] | None) -> dict[str, float]:
    checked = {}
    for name, cost in (given or {}).items():
        try:
            number = float(cost)
        except TypeError, ValueError:
            number = math.nan
        if not 0 < number < math.inf:
            raise ConstraintError(f"The cost of {name!r} must be a number above 0, not {cost!r}.")
        checked[model.feature(name).name] = number
    return checked
