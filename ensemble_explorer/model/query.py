"""One value for every question: what to optimise, under which limits, from where."""

import math
import re
from collections.abc import Hashable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import pandas as pd

from ..support.errors import ConstraintError, DataError
from .constraints import NO_LIMITS, Constraints, by_name
from .ensemble import Model
from .expressions import Expression, parse_expression
from .features import Point, Value, is_missing
from .prices import Price, checked_amount, price_of
from .steps import multiples_of
from .tolerances import Tolerance, tolerance_of

type Goal = Literal["max", "min"]
type Start = Mapping[Any, Value] | pd.Series


@dataclass(frozen=True, kw_only=True)
class Query:
    """A question about a model. Change one with `dataclasses.replace`.

    Its objective is the formula if it has one; else, with a target, the price or the size of
    the change from the start; else the output.

    Parameters
    ----------
    goal : {"max", "min"}
        Which way is better. A target without a formula sets it.
    objective : str, optional
        A linear formula over features, categories and outputs. It may have a title for
        readers: ``'cost = 0.11 * cement + 80 * (plan == "Gold")'``.
    output : name, class label or position
        Needed if the model has several. For a class, it means the probability.
    at_least, at_most : float, optional
        A target for the output; both make a band.
    limits : Constraints
    start : point, optional
        Where the user is; by default a typical row. Values stay as near to it as they can.
    costs : mapping of feature to float, optional
        Weighs the moves towards a target, where there are no prices.
    prices : mapping of feature to price, optional
        A number per unit moved, a dict with ``up``, ``down`` and ``fixed``, or a dict by category.
    tolerances : mapping of feature to an amount or a share such as "2%", optional
        Outputs then count at their worst. Like ``prices``, they are laid over those in the
        model's description, which an empty dict turns off.
    unlike : tuple of points
        Earlier answers, from which this one must really differ.
    against : (formula, goal), optional
        A second objective, which makes the answer a trade-off.
    basis : {"model", "data"}
        Whether to ask the model, or what its data supports.

    Examples
    --------
    >>> query = ee.Query(goal="min", objective="cement", at_least=60)
    >>> ee.solve(ee.demo(), query).status
    'optimal'
    """

    goal: Goal = "max"
    objective: str | None = None
    output: Hashable | None = None
    at_least: float | None = None
    at_most: float | None = None
    limits: Constraints = NO_LIMITS
    start: Any = None
    costs: Mapping[str, float] | None = None
    prices: Mapping[str, Any] | None = None
    tolerances: Mapping[str, float | str] | None = None
    unlike: tuple[Point, ...] = ()
    against: tuple[str, Goal] | None = None
    basis: Literal["model", "data"] = "model"

    def __post_init__(self) -> None:
        if not isinstance(self.limits, Constraints | None):
            raise ConstraintError(
                f"limits must be ee.Constraints, not {type(self.limits).__name__}."
            )
        if self.basis not in ("model", "data"):
            raise ConstraintError(f"basis must be 'model' or 'data', not {self.basis!r}.")
        settled: dict[str, Any] = {"limits": self.limits or NO_LIMITS, "unlike": tuple(self.unlike)}
        for key in ("costs", "prices", "tolerances"):
            if (given := getattr(self, key)) is not None:
                settled[key] = by_name(key, given)
        if isinstance(self.start, Mapping):
            settled["start"] = dict(self.start)
        for key in ("at_least", "at_most"):
            if (end := getattr(self, key)) is not None:
                if not (hasattr(end, "__float__") and math.isfinite(end)):
                    raise ConstraintError(f"The target must be a number, not {end!r}.")
                settled[key] = float(end)
        _check_objective(self.objective, self.goal)
        if self.against is not None:
            if not (isinstance(self.against, tuple | list) and len(self.against) == 2):
                raise ConstraintError(f"against must be (formula, goal), not {self.against!r}.")
            _check_objective(self.against[0] or "", self.against[1])
            settled["against"] = tuple(self.against)
        self.__dict__.update(settled)
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ConstraintError(
                f"Nothing is at least {self.at_least:g} and at most {self.at_most:g}; swap them."
            )

    @property
    def has_target(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def minimises_change(self) -> bool:
        """Whether the objective is the price or the size of the change from the start."""
        return self.has_target and self.objective is None

    @property
    def minimises_price(self) -> bool:
        return self.minimises_change and bool(self.prices)

    @property
    def sign(self) -> int:
        """1 if higher is better, or else -1."""
        return 1 if self.goal == "max" else -1

    def formula(self, model: Model) -> Expression | None:
        """The objective in a model's names."""
        return None if self.objective is None else formula_of(self.objective, model)

    def names_outputs(self, model: Model) -> bool:
        """Whether there is a formula, and a prediction is part of it."""
        terms = formula.weights if (formula := self.formula(model)) else ()
        return any(term in model.outputs and term not in model.names for term in terms)

    def parsed_prices(self, model: Model) -> dict[str, Price]:
        return {n: price_of(model.feature(n), given) for n, given in (self.prices or {}).items()}

    def price_of(self, model: Model, point: Point) -> float:
        """The total price of going from the start to a point."""
        return math.fsum(
            price_of(feature, given).of_change(feature, self.start[name], point[name])
            for name, given in (self.prices or {}).items()
            if point[name] is not self.start[name]
            for feature in [model.feature(name)]
        )

    def value_at(self, model: Model, point: Point, prediction: float) -> float:
        """The objective at a point that has this prediction. A mere distance is not reported."""
        if formula := self.formula(model):
            predictions = model.predict(point).ravel().tolist()
            return formula.value(dict(zip(model.outputs, predictions, strict=True)) | point)
        return self.price_of(model, point) if self.minimises_price else prediction

    def bounded(self, output: str, low: float | None, high: float | None) -> Self:
        """This query with a further bound on an output among its limits."""
        old_low, old_high = self.limits.outputs.get(output, (None, None))
        ends = (
            max((end for end in (low, old_low) if end is not None), default=None),
            min((end for end in (high, old_high) if end is not None), default=None),
        )
        limits = copy(self.limits)
        # Bounds that cross leave no input, which a search reports; they are no user's mistake.
        limits.__dict__["outputs"] = {**limits.outputs, output: ends}
        return replace(self, limits=limits)

    def without_target(self) -> Self:
        """This query with its target among the limits."""
        untargeted = replace(self, at_least=None, at_most=None)
        ends = self.at_least, self.at_most
        return untargeted.bounded(str(self.output), *ends) if self.has_target else self

    def parsed_tolerances(self, model: Model) -> dict[str, Tolerance]:
        """The tolerances above zero."""
        parsed = {n: tolerance_of(model.feature(n), t) for n, t in (self.tolerances or {}).items()}
        return {name: one for name, one in parsed.items() if one != Tolerance()}

    def checked(self, model: Model) -> Self:
        """This query with plain values and no default left open, once it fits a model."""
        if not isinstance(model, Model):
            raise ConstraintError(f"Expected a model from ee.load, not {type(model).__name__}.")
        limits = self.limits.checked(model)
        start = _typical(model, limits) if self.start is None else model.parse_point(self.start)
        try:
            self._check_terms(model)
        except DataError as error:
            raise ConstraintError(str(error)) from None
        index = model.output_index(self._output(model, limits))
        for end in self.at_least, self.at_most:
            if end is not None and model.output_info[index].probability and not 0 <= end <= 1:
                raise ConstraintError(
                    f"The target {end:g} is not a probability; write 50% as 0.5, from 0 to 1."
                )
        goal = self.goal
        if self.minimises_change:
            above = self.at_most is not None and (
                self.at_least is None or model.predict(start).item(index) > self.at_most
            )
            goal = "min" if above else "max"
        return replace(
            self,
            goal=goal,
            output=model.outputs[index],
            limits=limits,
            start=start,
            prices=self.prices if self.costs else _over_described(model, "price", self.prices),
            tolerances=_over_described(model, "tolerance", self.tolerances),
            unlike=tuple(map(model.parse_point, self.unlike)),
        )

    def _check_terms(self, model: Model) -> None:
        self.formula(model)
        self.parsed_prices(model)
        self.parsed_tolerances(model)
        if self.against:
            formula_of(self.against[0], model)
        for name, cost in (self.costs or {}).items():
            checked_amount(cost, f"The cost of {model.feature(name).name!r}")
        if self.costs and self.prices:
            raise ConstraintError("Give either costs, which weigh moves, or prices, not both.")

    def _output(self, model: Model, limits: Constraints) -> Hashable | None:
        """With a formula, the output to report need not be named unless it has the target."""
        formula = self.formula(model)
        if self.output is not None or formula is None or self.has_target:
            return self.output
        named = [term for term in formula.weights if term not in model.names]
        return next(name for name in (*named, *limits.outputs, *model.outputs) if type(name) is str)


def formula_of(text: str, model: Model) -> Expression:
    """A formula in a model's names. A name alone needs no backticks, however odd it is."""
    if text in model.outputs or text in model.names:
        return Expression({text: 1.0}).resolved(model)
    return parse_expression(split_title(text, model)[1]).resolved(model)


def split_title(text: str, model: Model) -> tuple[str, str]:
    """``"cost = 2 * cement"`` as its title, which may be empty, and its formula."""
    titled = text not in model.outputs and re.match(r"\s*(\w[\w ]*)[:=](?!=)", text)
    return (titled[1].strip(), text[titled.end() :]) if titled else ("", text)


def _check_objective(formula: Any, goal: Any) -> None:
    if goal not in ("max", "min"):
        raise ConstraintError(f"goal must be 'max' or 'min', not {goal!r}.")
    if not isinstance(formula, str | None):
        raise ConstraintError(f"An objective is a formula like '0.11 * cement', not {formula!r}.")


def _over_described(model: Model, key: str, given: Mapping[str, Any] | None) -> Any:
    if given is not None and not given:
        return given
    described = {f.name: one for f in model.features if (one := getattr(f, key)) is not None}
    return {**described, **(given or {})} or None


def _typical(model: Model, limits: Constraints) -> Point:
    """A typical point, moved onto the steps: nobody chose its values, so none need survive."""
    point = model.typical_point()
    if limits.max_changes is None:
        for name, step in limits.steps.items():
            feature, value = model.feature(name), point[name]
            multiples = multiples_of(step, feature.whole)
            if multiples and limits.may_move(name) and not is_missing(value):
                point[name] = feature.parse(float(multiples.nearest(value)))
    return point
