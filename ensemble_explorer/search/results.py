"""What a search found, in the user's terms."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..analysis.realism.cohort import Cohort
from ..analysis.realism.judge import realism_of
from ..analysis.realism.restrictions import restrictions_for
from ..model.constraints import Constraints
from ..model.ensemble import Model
from ..model.features import Point, Value, same_value
from ..model.outcomes import outcomes_of
from ..model.outputs import Output
from ..model.query import Goal, Query
from ..model.refining import with_cuts
from ..model.tolerances import tolerance_cuts
from ..support.accounts import plain
from .compile.formulation import Formulation
from .leeway import Leeway, find_leeway

if TYPE_CHECKING:
    from ..advice.estimating import Expected

type Status = Literal["optimal", "time_limit", "cancelled", "infeasible"]


class Change(NamedTuple):
    """One feature's value at the start and in the result."""

    feature: str
    before: Value
    after: Value


@dataclass(frozen=True)
class Blocker:
    """The limit whose release helps most, the best prediction without it, and the limits left.

    ``reaches`` says whether that prediction meets the target.
    """

    text: str
    prediction: float
    reaches: bool
    limits: Constraints = field(repr=False)


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The answer to a query.

    Attributes
    ----------
    point : dict or None
        A real input that obeys every limit; None if the search was stopped before it had one.
    prediction : float
        The model's prediction there.
    objective : float
        The formula's value or the price, if that was optimised, and otherwise the prediction.
        With tolerances, outputs count at their worst.
    bound : float
        What no input's objective can beat. NaN for an unfinished search for the fewest changes,
        which has ``fewest_changes`` instead.
    status : {"optimal", "time_limit", "cancelled", "infeasible"}
    query : Query
        What was asked, with no default left open.
    fewest_changes : int or None
        No input reaches the target with fewer changes.
    blocker : Blocker or None
        For a target out of reach, if releasing a single limit helps.
    cohort : Cohort or None
        The ranges of the real rows with the same locks, if a realistic search kept to them.

    Examples
    --------
    >>> found = ee.optimize(ee.demo(), ee.Constraints(free=["cement"]))
    >>> [change.feature for change in found.changes], found.prediction == found.bound
    (['cement'], True)
    """

    point: Point | None
    prediction: float
    bound: float
    status: Status
    model: Model = field(repr=False)
    query: Query = field(repr=False)
    seconds: float = field(repr=False)
    objective: float = field(default=math.nan, repr=False)
    fewest_changes: int | None = field(default=None, repr=False)
    blocker: Blocker | None = field(default=None, repr=False)
    cohort: Cohort | None = field(default=None, repr=False)

    @property
    def limits(self) -> Constraints:
        return self.query.limits

    @property
    def start(self) -> Point:
        return self.query.start

    @property
    def goal(self) -> Goal:
        return self.query.goal

    @property
    def output(self) -> str:
        return str(self.query.output)

    @property
    def output_info(self) -> Output:
        return self.model.output_info[self.model.output_index(self.output)]

    @property
    def target(self) -> float | None:
        """The target, or the end of a band that is nearer to the start."""
        low, high = self.query.at_least, self.query.at_most
        return high if low is None or (high is not None and self.goal == "min") else low

    @property
    def is_alternative(self) -> bool:
        return bool(self.query.unlike)

    @cached_property
    def start_prediction(self) -> float:
        """The prediction at the start."""
        return self.model.predict(self.start).item(self.model.output_index(self.output))

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """The features whose value differs from the start."""
        return tuple(
            Change(name, self.start[name], value)
            for name, value in (self.point or {}).items()
            if not same_value(self.start[name], value)
        )

    @cached_property
    def cost(self) -> float | None:
        """The total price of the changes; None without prices or a point."""
        has_cost = self.point is not None and self.query.prices
        return self.query.price_of(self.model, self.point or {}) if has_cost else None

    @cached_property
    def worst_case(self) -> float:
        """The worst prediction within the tolerances; for a formula over outputs, its worst."""
        from .worst_case import worst_case_of

        return worst_case_of(self)

    @cached_property
    def expected(self) -> Expected | None:
        """The likely real outcome at the point, with an 80% range; None without real outcomes."""
        from ..advice.estimating import expected_at

        index = self.model.output_index(self.output)
        return None if self.point is None else expected_at(self.model, self.point, index)

    @cached_property
    def leeway(self) -> dict[str, Leeway]:
        """For each feature, where it alone can move within the limits to the same prediction."""
        from ..wording.searches import leeway_text

        if self.point is None:
            return {}
        model, query = self.model, self.query
        laws = restrictions_for(model, query.limits, query.start)
        fine = with_cuts(model, tolerance_cuts(model, query.parsed_tolerances(model)))
        leeway = find_leeway(Formulation(fine, query, laws), self.point)
        return {
            n: replace(one, text=leeway_text(model.feature(n), one)) for n, one in leeway.items()
        }

    @cached_property
    def realistic(self) -> bool | None:
        """Whether the point looks like the model's data; None without data or a point."""
        if self.model.data is None or self.point is None:
            return None
        return realism_of(self.model).accepts(self.point)

    @cached_property
    def beyond_outcomes(self) -> bool:
        """Whether the prediction lies outside the range of the real outcomes, where known."""
        outcomes = outcomes_of(self.model, self.model.output_index(self.output))
        if outcomes is None or self.output_info.probability or np.isnan(outcomes).all():
            return False
        return bool(self.prediction < np.nanmin(outcomes) or self.prediction > np.nanmax(outcomes))

    def summary(self) -> str:
        """The outcome and how sure it is, in plain sentences."""
        from ..wording.searches import sentences

        return " ".join(sentences(self))

    def to_frame(self) -> pd.DataFrame:
        """A row per feature: ``feature``, ``start``, ``value``, ``changed`` and ``leeway``."""
        changed = {change.feature for change in self.changes}
        rows = [
            (name, self.start[name], value, name in changed, self.leeway[name].text)
            for name, value in (self.point or {}).items()
        ]
        columns = ["feature", "start", "value", "changed", "leeway"]
        return pd.DataFrame(rows, columns=columns, dtype=object).astype({"changed": bool})

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, in which missing values and open ends are None."""
        keys = ["point", "prediction", "bound", "status", "goal", "output", "start"]
        keys += ["start_prediction", "realistic", "seconds"]
        keys += ["objective", "cost"] + ["worst_case"] * bool(self.query.tolerances)
        entries = {key: getattr(self, key) for key in keys}
        entries["changes"] = [change._asdict() for change in self.changes]
        entries["leeway"] = {
            name: {"levels": leeway.levels}
            if leeway.levels
            else {"low": leeway.low, "high": leeway.high}
            for name, leeway in self.leeway.items()
        }
        if self.target is not None:
            keys = ["text", "prediction", "reaches"]
            blocker = self.blocker and {key: getattr(self.blocker, key) for key in keys}
            entries |= {
                "target": self.target,
                "at_least": self.query.at_least,
                "at_most": self.query.at_most,
                "fewest_changes": self.fewest_changes,
                "blocker": blocker,
            }
        return plain(entries)

    def _repr_html_(self) -> str:
        from ..wording.searches import result_html

        return result_html(self)


def result_at(
    model: Model, query: Query, point: Point, status: Status, seconds: float
) -> SearchResult:
    """The result for a checked query and a point that was found some other way; it has no bound."""
    prediction = model.predict(point).item(model.output_index(query.output))
    objective = query.value_at(model, point, prediction)
    return SearchResult(point, prediction, math.nan, status, model, query, seconds, objective)
